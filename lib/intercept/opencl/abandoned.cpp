// SPDX-License-Identifier: MIT
// A program may release an object and at once make the next, trusting the driver to reuse the
// memory when the commands in flight have ended. At a limit the layer has to do that waiting.
#include "intercept/opencl/allocate.hpp"
#include "intercept/opencl/launch.hpp"

#include <algorithm>
#include <thread>

namespace hetsched::intercept::opencl {
namespace {

using namespace std::chrono_literals;

/// The commands may be waiting for the calling thread, so the wait is bounded. It is short where
/// that is likely: behind a user event, and in a callback.
constexpr auto longest_wait = 60s;
constexpr auto longest_doubtful_wait = 1s;
/// For an allocation that may well fit. If it does not, it waits in the host for the same frees.
constexpr auto longest_precaution = 5ms;

/// The end of all that has been enqueued so far in some objects' contexts.
struct Markers {
    explicit Markers(const std::vector<objects::Found> &of) {
        for (cl_command_queue queue : QueueLane::retain_all()) {
            const InlineRunGuard guard(queue);
            cl_context context = nullptr;
            cl_event marker = nullptr;
            query_value(next.clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT, context);
            if (std::ranges::any_of(of,
                                    [&](const auto &one) { return one.info.context == context; }) &&
                next.clEnqueueMarker(queue, &marker) == CL_SUCCESS) {
                events.push_back(adopt(marker));
                held = held || held::holds({queue, {}, Order::marker});
                next.clFlush(queue);
            }
            next.clReleaseCommandQueue(queue);
        }
    }

    bool ended() {
        std::erase_if(events, [](const SharedEvent &event) { return has_ended(event.get()); });
        return events.empty();
    }

    std::vector<SharedEvent> events;
    bool held = false;
};

/// How the allocation would fare, or Fit::sure if the abandoned objects' end could not help it.
Fit fit_unless_hopeless(Footprint &footprint, std::uint64_t bytes) {
    const Fit fit = objects::any_abandoned() ? fit_of(footprint, bytes) : Fit::sure;
    if (fit != Fit::past_limit) {
        return fit;
    }
    for (const objects::Found &one : objects::abandoned_in(footprint)) {
        bytes -= std::min(bytes, one.info.bytes);
    }
    return bytes != 0 && fit_of(footprint, bytes) == Fit::past_limit ? Fit::sure : fit;
}

/// Returns once the allocation is better off than `fit`, or nothing is left to wait for.
void await_abandoned(Footprint &footprint, std::uint64_t bytes, Fit fit) {
    const std::vector<objects::Found> abandoned = objects::abandoned_in(footprint);
    if (abandoned.empty()) {
        return;
    }
    Markers markers(abandoned);
    const Time longest = markers.held || in_callback() ? longest_doubtful_wait : longest_wait;
    const auto deadline = Clock::now() + (fit == Fit::past_limit ? longest : longest_precaution);
    for (Time pause = 20us; !markers.ended(); pause = std::min<Time>(2 * pause, 1ms)) {
        if (fit_of(footprint, bytes) < fit || objects::abandoned_in(footprint).empty() ||
            Clock::now() > deadline) {
            return;
        }
        std::this_thread::sleep_for(pause);
    }
    collect(); // the gates' events could keep them alive
    // Nothing can use them any more. What the driver has yet to destroy, it will when it needs to.
    for (const objects::Found &one : abandoned) {
        objects::destroyed(one.id);
    }
}

} // namespace

bool admit(std::optional<Allocation> &allocation, Footprint &footprint, std::uint64_t bytes,
           Patience patience) {
    const Fit fit = fit_unless_hopeless(footprint, bytes);
    if (fit != Fit::sure) {
        await_abandoned(footprint, bytes, fit);
    }
    if (allocation.emplace(footprint, bytes, patience).admit()) {
        return true;
    }
    if (fit == Fit::past_limit || fit_unless_hopeless(footprint, bytes) != Fit::past_limit) {
        return false;
    }
    // Only the refusal has shown how much of the limit the other processes have.
    await_abandoned(footprint, bytes, Fit::past_limit);
    return allocation.emplace(footprint, bytes, patience).admit();
}

} // namespace hetsched::intercept::opencl
