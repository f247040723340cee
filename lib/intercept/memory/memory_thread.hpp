// SPDX-License-Identifier: MIT
// The thread that makes every call to the host, the sources and the parker.
#pragma once

#include "intercept/memory/footprint.hpp"

namespace hetsched::intercept {

/// Serves the list that begins at `newest`, as it grows, until the process ends. It goes on during
/// exit(), whose handlers may need a restore. Returns false if no thread could be started.
bool start_memory_thread(MemoryShared &shared, const std::atomic<Footprint *> &newest);

} // namespace hetsched::intercept
