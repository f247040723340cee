// SPDX-License-Identifier: MIT
// What trampolines.S and the C++ code agree on.
#pragma once

/// Without them the shim sees only the calls that it has hooks for, and so never parks.
#if defined(__LP64__) && (defined(__x86_64__) || defined(__aarch64__))
#define HETSCHED_HAS_TRAMPOLINES 1
#else
#define HETSCHED_HAS_TRAMPOLINES 0
#endif

// NOLINTBEGIN(modernize-macro-to-enum): the assembler reads them
#define HETSCHED_STUB_SIZE 16
#define HETSCHED_TARGET_SIZE 24
/// How many functions cuGetProcAddress may give: three times as many as CUDA 13.0 has.
#define HETSCHED_POOL_SIZE 2048
// NOLINTEND(modernize-macro-to-enum)

#ifndef __ASSEMBLER__
#include <string_view>

namespace hetsched::intercept::cuda {

/// A function that calls `function`, the driver's `name`, inside the entry. It is always the same
/// for the same arguments. `name` is empty if the signature may be newer than the shim.
void *trampoline_for(void *function, std::string_view name);

/// False for the functions that a locked driver still answers. They need no trampoline.
bool wakes_process(std::string_view name);

} // namespace hetsched::intercept::cuda
#endif
