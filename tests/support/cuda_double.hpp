// SPDX-License-Identifier: MIT
// For tests of CUDA code: doubles of the driver and of NVRTC that run it on the CPU (see
// tests/cuda/double/driver.hpp), and the real NVRTC. A test links support-cuda, and needs the
// target cuda-double.
#pragma once

#include <hetsched/cuda.hpp>

#include <string>
#include <vector>

namespace hetsched::test::cuda {

/// Why none of this works here, as the reason for a skip; empty if it does.
std::string missing();

/// Gives this process and its children up to four cards. Call it before the first task or scan,
/// while there is one thread. Does nothing without a toolkit.
void use_double(int cards = 1);

/// The same for a child only, as "NAME=value" items.
std::vector<std::string> double_environment(int cards = 1);

/// What the toolkit's NVRTC finds wrong with the source; empty if it compiles.
std::string compile_for_real(const hetsched::cuda::Source &source);

// The rest is for a process that has called use_double().

/// Fails a call, as "cuMemAlloc:1:2" does the next allocation with code 2; "" for none.
void inject(const std::string &fault);

/// How often a function has been called. Its name has no _v2.
long calls(const std::string &function);

std::size_t bytes_in_use(int card = 0);

} // namespace hetsched::test::cuda
