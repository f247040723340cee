// SPDX-License-Identifier: MIT
// The inner loop of trial division, for the CPU, OpenCL and CUDA.
#pragma once

#include <cstdint>
#include <string>

namespace examples::wheel {

/// Wheel factorisation: turn t of the wheel holds the 210 numbers from 210 t, of which only the 48
/// that are prime to 2, 3, 5 and 7 are tried. Turn 0 holds 1, and so always has a divisor.
inline constexpr std::uint64_t size = 210;

/// How many of `count` turns from `first` come before one that may hold a divisor of `number`.
std::uint32_t scan_on_cpu(std::uint64_t number, std::uint64_t first, std::uint32_t count);

/// The same in OpenCL C and in CUDA C++, as the kernel `scan`.
std::string opencl_source();
std::string cuda_source();

} // namespace examples::wheel
