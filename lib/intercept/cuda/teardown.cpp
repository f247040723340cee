// SPDX-License-Identifier: MIT
#include "intercept/cuda/teardown.hpp"

#include "intercept/cuda/exit_watch.hpp"

#include <algorithm>

namespace hetsched::intercept::cuda {
namespace {

/// Not cuMemHostUnregister: the program may then unmap memory that a restore must register again.
constexpr std::string_view deferred_at_exit[] = {
    "cuArrayDestroy",     "cuEventDestroy",     "cuEventRecord",       "cuEventRecordWithFlags",
    "cuGraphDestroy",     "cuGraphExecDestroy", "cuLibraryUnload",     "cuLinkDestroy",
    "cuMemAddressFree",   "cuMemFreeHost",      "cuMemPoolDestroy",    "cuMemUnmap",
    "cuModuleUnload",     "cuProfilerStop",     "cuStreamWaitEvent",   "cuSurfObjectDestroy",
    "cuTexObjectDestroy", "cuTexRefDestroy",    "cuUserObjectRelease",
};

constexpr std::string_view done_at_exit[] = {
    "cuCtxSynchronize", "cuEventQuery",        "cuEventSynchronize",
    "cuStreamQuery",    "cuStreamSynchronize",
};

} // namespace

/// A park that is under way may yet fail, and leave work running.
bool exits_while_parked() {
    const Caller &caller = Caller::current();
    return !caller.nested() && !caller.in_callback && exit_watch::thread_is_leaving() &&
           entry::wait_for_outcome() == entry::State::parked;
}

AtExit treatment_at_exit(std::string_view name) {
    name = name.substr(0, name.find('_'));
    if (std::ranges::count(deferred_at_exit, name) != 0) {
        return AtExit::defer;
    }
    if (std::ranges::count(done_at_exit, name) != 0) {
        return AtExit::succeed;
    }
    return name == "cuStreamIsCapturing" ? AtExit::not_capturing : AtExit::restore;
}

bool answer_at_exit(AtExit treatment, void *function, const Arguments &arguments) {
    using Word = std::uintptr_t;
    switch (treatment) {
    case AtExit::defer:
        return defer_at_exit(
            [call = reinterpret_cast<Result (*)(Word, Word, Word)>(function)](auto... words) {
                return Real::failure() == success ? call(words...) : Real::failure();
            },
            arguments[0], arguments[1], arguments[2]);
    case AtExit::succeed:
        return exits_while_parked();
    case AtExit::not_capturing:
        if (arguments[1] == 0 || !exits_while_parked()) {
            return false;
        }
        *reinterpret_cast<int *>(arguments[1]) = 0; // NOLINT(performance-no-int-to-ptr)
        return true;
    default:
        return false;
    }
}

} // namespace hetsched::intercept::cuda
