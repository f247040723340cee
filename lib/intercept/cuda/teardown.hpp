// SPDX-License-Identifier: MIT
// Lets a parked process exit without being restored just to free what it has.
//
// While it exits, calls that only tear down succeed at once, and are kept. If the thread then makes
// a call that needs the driver, as to read a result, the process is restored as ever and the kept
// calls are made first.
#pragma once

#include "intercept/cuda/driver.hpp"
#include "intercept/cuda/entry.hpp"

#include <array>
#include <string_view>

namespace hetsched::intercept::cuda {

/// Whether this thread's call is one of a parked process that is exiting.
bool exits_while_parked();

/// If the process exits while parked, keeps the call for later, and the hook must return `success`:
///
///     if (defer_at_exit(cuMemFree_v2, address))
///         return success;
template <typename Function, typename... Args> bool defer_at_exit(Function function, Args... args) {
    if (entry::state() == entry::State::open || !exits_while_parked()) {
        return false;
    }
    Caller::current().deferred.emplace_back([=] { function(args...); });
    return true;
}

/// The same for a function that has no hook.
enum class AtExit : std::uint8_t {
    unknown,
    restore,       ///< it needs the driver
    defer,         ///< it has no output, and takes only handles and numbers
    succeed,       ///< it asks for work to have ended, and all has
    not_capturing, ///< cuStreamIsCapturing
};

using Arguments = std::array<std::uintptr_t, 6>;

/// `name` may have the suffixes of an exported name.
AtExit treatment_at_exit(std::string_view name);

/// True if the call has succeeded without the driver.
bool answer_at_exit(AtExit treatment, void *function, const Arguments &arguments);

/// Call it inside the DriverCall that may have changed the thread's context.
void note_current_context();

} // namespace hetsched::intercept::cuda
