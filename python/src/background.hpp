// SPDX-License-Identifier: MIT
// Runs work that cannot look for signals itself, so that Ctrl-C ends the wait for it.
#pragma once

#include <atomic>
#include <functional>

namespace hetsched::python {

/// Runs `work` in a new thread, waits without the GIL, and rethrows what it throws. If a signal's
/// handler raises meanwhile, so does this: the flag is set, and the thread is left to end by
/// itself. So `work` must own all that it uses, and must not touch Python.
void run_in_background(std::function<void(const std::atomic<bool> &cancelled)> work);

} // namespace hetsched::python
