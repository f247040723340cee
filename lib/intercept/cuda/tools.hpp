// SPDX-License-Identifier: MIT
// Notices profilers and debuggers, under which the driver's checkpoint calls do not work.
#pragma once

namespace hetsched::intercept::cuda {

/// Notes a tool that the environment has the driver load. Call it on a thread of the program's.
void note_injected_tool();

/// A profiler counts for good, since nothing shows that it has left. A debugger counts while it is
/// attached.
bool has_tool_attached();

} // namespace hetsched::intercept::cuda
