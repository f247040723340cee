// SPDX-License-Identifier: MIT
// A launch in flight, as its event shows it.
//
// Profiling may be off, and some drivers' figures are dummies. So a callback notes when the launch
// ends. It is taken to have begun at the latest of: when it was made, when the events in its wait
// list ended, and when the lane's previous launch ended.
#pragma once

#include "intercept/opencl/queue_lane.hpp"

#include <span>

namespace hetsched::intercept::opencl {

/// A launch that the driver has accepted.
struct Enqueued {
    std::shared_ptr<QueueLane> lane; ///< null if there is no launch
    Launch what;
    SharedEvent event;
};

/// Gives the launch to its lane and to the gate, with a Work if the guard is metered. From `start`
/// on, only its queue and `waits` held it back.
void submit(LaunchGuard &guard, const Enqueued &launch, std::chrono::steady_clock::time_point start,
            std::span<const cl_event> waits = {});

} // namespace hetsched::intercept::opencl
