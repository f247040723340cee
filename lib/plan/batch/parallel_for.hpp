// SPDX-License-Identifier: MIT
// oneTBB's parallel loop, behind a function so that only one file parses its headers.
#pragma once

#include <cstddef>
#include <functional>

namespace hetsched::plan::batch {

/// Calls body(0) to body(count - 1) on up to eight threads, the caller's among them. If a call
/// throws, the items that have not begun are skipped, and the exception is rethrown.
void parallel_for(std::size_t count, const std::function<void(std::size_t)> &body);

} // namespace hetsched::plan::batch
