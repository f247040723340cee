// SPDX-License-Identifier: MIT
// OpenCL C's built-in functions in C++17, for the CPU. It is included after vectors.hpp. Its
// includer defines HS_LIBC(name) as the C library's function, and HS_LIBM(name) likewise for the
// functions that a CPU has in vector form.
//
// NVRTC reads these headers too, all but the first, so they include nothing. Each may use those
// above it, and lib/portable/sources.cpp lists them in the same order. Most functions that few
// kernels call are templates, which cost the others little time to compile.
#pragma once

// clang-format off
#include <hetsched/portable/builtins/host.hpp>
#include <hetsched/portable/builtins/overloads.hpp>
#include <hetsched/portable/builtins/reals.hpp>
#include <hetsched/portable/builtins/relations.hpp>
#include <hetsched/portable/builtins/parts.hpp>
#include <hetsched/portable/builtins/angles.hpp>
#include <hetsched/portable/builtins/integers.hpp>
#include <hetsched/portable/builtins/geometry.hpp>
#include <hetsched/portable/builtins/conversions.hpp>
#include <hetsched/portable/builtins/copies.hpp>
#include <hetsched/portable/builtins/atomics.hpp>
// clang-format on
