// SPDX-License-Identifier: MIT
// The calls that start work on a device.
#pragma once

#include "intercept/opencl/held.hpp"
#include "intercept/opencl/residency.hpp"

#include <functional>

namespace hetsched::intercept::opencl {

/// A malformed list counts as empty; the driver will refuse it.
inline std::span<const cl_event> wait_list(cl_uint count, const cl_event *events) {
    return {events, events != nullptr ? count : 0};
}

/// Makes one launch through its gate. `enqueue` calls the driver with the place for an event.
/// If `kernel` is not null, what.code is taken from it when the gate needs that.
cl_int launch(const Command &command, cl_kernel kernel, Launch what, const Uses &uses,
              cl_event *event, const std::function<cl_int(cl_event *)> &enqueue);

/// Holds a LaunchGuard during a call that may run the queue's kernels in the calling thread. It
/// does nothing unless the driver is of that kind (Target::runs_in_caller).
class InlineRunGuard {
  public:
    explicit InlineRunGuard(cl_command_queue queue);

  private:
    std::optional<LaunchGuard> guard_;
};

/// Makes a call that enqueues a command other than a launch. `event` is the place for its event.
template <typename Call> cl_int track(const Command &command, cl_event *event, Call call) {
    const InlineRunGuard guard(command.queue);
    const cl_int status = call();
    if (status == CL_SUCCESS) {
        held::add(command, event != nullptr ? *event : nullptr);
    }
    return status;
}

/// Whether the driver is running one of the program's event callbacks in this thread.
bool in_callback();

/// Each fills in its part of the layer's table.
void wrap_launches(cl_icd_dispatch &table);
void wrap_commands(cl_icd_dispatch &table);
void wrap_transfers(cl_icd_dispatch &table);
void wrap_extensions(cl_icd_dispatch &table);

} // namespace hetsched::intercept::opencl
