// SPDX-License-Identifier: MIT
// clang recurses over the source with no limit for most kinds of nesting.
#pragma once

#include <functional>
#include <string>

namespace hetsched::clc {

/// Runs `work`, and any parsing by libclang within it, on a large stack, and passes on what it
/// throws. If even that stack overflows, prints `complaint` and exits with status 2.
void run_on_large_stack(const std::function<void()> &work, const std::string &complaint);

} // namespace hetsched::clc
