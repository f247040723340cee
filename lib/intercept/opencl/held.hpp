// SPDX-License-Identifier: MIT
// Which commands wait, directly or not, for a user event that the program has not set yet.
//
// Such a launch is not in flight, and waiting for it could hang. It goes to the driver at once, and
// through the gate when the program sets the last event that holds it.
#pragma once

#include "intercept/opencl/event_work.hpp"

#include <span>
#include <vector>

namespace hetsched::intercept::opencl {

/// How a command relates to the others in a queue that runs out of order.
enum class Order {
    plain,
    marker,  ///< with no wait list, it waits for all before it
    barrier, ///< likewise, and all after it wait for it
};

struct Command {
    cl_command_queue queue;
    std::span<const cl_event> waits;
    Order order = Order::plain;
};

/// All thread-safe. Events are known by address only, so that their lifetimes do not change.
namespace held {

/// False while no user event is pending. The rest then has nothing to do.
bool any();

void add_user_event(cl_event event);

bool holds(const Command &command);

/// Notes a command that the driver has accepted; `event` may be null. If it is held, this takes
/// over `launch` and returns true.
bool add(const Command &command, cl_event event, Enqueued *launch = nullptr);

/// The gates of the launches that set() would return, in an order that all processes share.
std::vector<Gate *> gates_behind(cl_event user_event);

/// Returns the launches that nothing holds any more.
std::vector<Enqueued> set(cl_event user_event);

} // namespace held
} // namespace hetsched::intercept::opencl
