// SPDX-License-Identifier: MIT
// Notices that a parked process is exiting, and keeps its exit from hanging in the locked driver.
// It is restored only if its exit handlers do more than free things, or block in the driver.
#pragma once

namespace hetsched::intercept::cuda::exit_watch {

/// Call it before the first park, from a thread of the program. It takes the dynamic linker's lock.
void find_functions();

/// Call it before each park.
void arm();

/// Whether exit() has been called since arm().
bool in_exit();

/// The same, or this thread is on its way there: Python tears most things down before exit().
bool thread_is_leaving();

/// Whether the exit cannot go on until the process is restored. wake_memory() announces it.
bool needs_restore();

} // namespace hetsched::intercept::cuda::exit_watch
