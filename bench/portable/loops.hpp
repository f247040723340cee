// SPDX-License-Identifier: MIT
// The benchmarks' problems as a C++ programmer would solve them: plain loops with OpenMP.
#pragma once

#include <cstdint>

namespace hetsched::bench::loops {

/// Sets how many threads the loops use. Returns false if they were built without OpenMP.
bool use_threads(int count);

void map(const float *in, float *out, int count);
void matmul(const float *a, const float *b, float *c, int side);

/// The sum of each `group` consecutive values.
void reduce(const std::uint32_t *in, std::uint32_t *sums, int groups, int group);

/// Conjugate gradients, on arrays as in cg.cl. `rr` is r . r; returns it after the last round.
float solve(float *x, float *r, float *p, float *q, float rr, int side, int rounds);

} // namespace hetsched::bench::loops
