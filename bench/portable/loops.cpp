// SPDX-License-Identifier: MIT
// Built with -O3 -march=native. It uses no inline function of a library, since the linker could
// give this file's copy to code that runs on another CPU, as in a guest.
#include "bench/portable/loops.hpp"

namespace hetsched::bench::loops {
namespace {

int threads = 1;

} // namespace

bool use_threads(int count) {
    threads = count;
#ifdef _OPENMP
    return true;
#else
    return false;
#endif
}

void map(const float *in, float *out, int count) {
#pragma omp parallel for simd num_threads(threads)
    for (int i = 0; i < count; ++i) {
        const float c = in[i];
        float x = 0;
        for (int k = 0; k < 128; ++k) {
            x = 0.25F * x * x + c;
        }
        out[i] = x;
    }
}

void matmul(const float *a, const float *b, float *c, int side) {
    const long n = side;
#pragma omp parallel for num_threads(threads)
    for (long row = 0; row < n; ++row) {
        for (long column = 0; column < n; ++column) {
            c[row * n + column] = 0;
        }
        for (long k = 0; k < n; ++k) {
            const float factor = a[row * n + k];
#pragma omp simd
            for (long column = 0; column < n; ++column) {
                c[row * n + column] += factor * b[k * n + column];
            }
        }
    }
}

void reduce(const std::uint32_t *in, std::uint32_t *sums, int groups, int group) {
#pragma omp parallel for num_threads(threads)
    for (long g = 0; g < groups; ++g) {
        std::uint32_t sum = 0;
        for (int i = 0; i < group; ++i) {
            sum += in[g * group + i];
        }
        sums[g] = sum;
    }
}

float solve(float *x, float *r, float *p, float *q, float rr, int side, int rounds) {
    const int end = side * side + side;
    for (int round = 0; round < rounds; ++round) {
        float pq = 0;
#pragma omp parallel for simd reduction(+ : pq) num_threads(threads)
        for (int i = side; i < end; ++i) {
            q[i] = 4 * p[i] - p[i - 1] - p[i + 1] - p[i - side] - p[i + side];
            pq += p[i] * q[i];
        }
        const float alpha = rr / pq;
        float next = 0;
#pragma omp parallel for simd reduction(+ : next) num_threads(threads)
        for (int i = side; i < end; ++i) {
            x[i] += alpha * p[i];
            r[i] -= alpha * q[i];
            next += r[i] * r[i];
        }
        const float beta = next / rr;
#pragma omp parallel for simd num_threads(threads)
        for (int i = side; i < end; ++i) {
            p[i] = r[i] + beta * p[i];
        }
        rr = next;
    }
    return rr;
}

} // namespace hetsched::bench::loops
