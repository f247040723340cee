// SPDX-License-Identifier: MIT
// A CPU divides vectors of doubles much faster than it does integers. Above 2^14, a divisor leaves
// a quotient below 2^50, so that the two roundings are off by a quarter at most. Adding 2^52 rounds
// that to the exact quotient, in the double's low bits; multiplying back modulo 2^32 tests it.
// The products of the doubles' high halves are even, and so never equal the number, which is odd.
#include "factor_scan.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

namespace examples::wheel {
namespace {

constexpr std::uint64_t first_vector_turn = (1 << 14) / size + 1;

template <typename T>
constexpr auto spokes = [] {
    std::array<T, 48> found{};
    std::size_t count = 0;
    for (std::uint64_t spoke = 1; spoke < size; ++spoke) {
        if (std::gcd(spoke, size) == 1) {
            found[count++] = static_cast<T>(spoke);
        }
    }
    return found;
}();

bool turn_divides(std::uint64_t number, std::uint64_t turn) {
    return std::ranges::any_of(spokes<std::uint64_t>, [&](std::uint64_t spoke) {
        return number % (turn * size + spoke) == 0;
    });
}

template <typename Reals, typename Halves>
[[gnu::always_inline]] inline std::uint64_t next_hit(std::uint64_t number, std::uint64_t turn,
                                                     std::uint64_t end) {
    constexpr std::size_t width = sizeof(Reals) / sizeof(double);
    const auto real = static_cast<double>(number);
    const auto low = static_cast<std::uint32_t>(number);
    for (; turn < end; ++turn) {
        const auto base = static_cast<double>(static_cast<std::int64_t>(turn * size));
        Halves hits{};
#pragma GCC unroll 24
        for (std::size_t i = 0; i < spokes<double>.size(); i += width) {
            Reals divisors;
            std::memcpy(&divisors, &spokes<double>[i], sizeof divisors);
            divisors += base;
            hits |= reinterpret_cast<Halves>(reinterpret_cast<Halves>(real / divisors + 0x1p52) *
                                                 reinterpret_cast<Halves>(divisors + 0x1p52) ==
                                             low);
        }
        std::array<std::uint64_t, width> words;
        std::memcpy(words.data(), &hits, sizeof hits);
        std::uint64_t any = 0;
        for (const std::uint64_t word : words) {
            any |= word;
        }
        if (any != 0) {
            break;
        }
    }
    return turn;
}

std::uint64_t next_hit_anywhere(std::uint64_t number, std::uint64_t turn, std::uint64_t end) {
    using Reals = double __attribute__((vector_size(16)));
    using Halves = std::uint32_t __attribute__((vector_size(16)));
    return next_hit<Reals, Halves>(number, turn, end);
}

#ifdef __x86_64__
[[gnu::target("avx2")]] std::uint64_t next_hit_avx2(std::uint64_t number, std::uint64_t turn,
                                                    std::uint64_t end) {
    using Reals = double __attribute__((vector_size(32)));
    using Halves = std::uint32_t __attribute__((vector_size(32)));
    return next_hit<Reals, Halves>(number, turn, end);
}
#endif

// Most GPUs are slow with doubles, and divide integers.
constexpr const char *opencl_kernel = R"(
#if defined(cl_khr_fp64) && (defined(__SSE2__) || defined(__ARM_NEON)) && !defined(AS_ON_A_GPU)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define VECTORS
constant union { double one[48]; double4 four[12]; } real_spokes = {{SPOKES}};
#endif
constant uchar spokes[48] = {SPOKES};

bool turn_divides(ulong number, ulong turn) {
#ifdef VECTORS
    if (turn >= FIRST_VECTOR_TURN) {
        int8 hits = 0;
#pragma unroll
        for (uint i = 0; i < 12; ++i) {
            const double4 divisors = real_spokes.four[i] + (double)(long)(turn * SIZE);
            hits |= as_uint8((double)number / divisors + 0x1p52) * as_uint8(divisors + 0x1p52) ==
                    (uint)number;
        }
        const long4 words = as_long4(hits);
        return (words.x | words.y | words.z | words.w) != 0;
    }
#endif
    bool divides = false;
    for (uint i = 0; i < 48; ++i)
        divides |= number % (turn * SIZE + spokes[i]) == 0;
    return divides;
}

kernel void scan(global uint *hit, uint count, ulong first, ulong number) {
    for (uint i = get_global_id(0); i < count; i += get_global_size(0))
        if (turn_divides(number, first + i))
            atomic_min(hit, i);
}
)";

constexpr const char *cuda_kernel = R"(
__constant__ unsigned spokes[48] = {SPOKES};

extern "C" __global__ void scan(unsigned *hit, unsigned count, unsigned long long first,
                                unsigned long long number) {
    const unsigned threads = gridDim.x * blockDim.x;
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += threads) {
        bool divides = false;
        for (unsigned spoke : spokes)
            divides |= number % ((first + i) * SIZE + spoke) == 0;
        if (divides)
            atomicMin(hit, i);
    }
}
)";

std::string with_constants(const char *kernel) {
    std::string source = "#define SIZE " + std::to_string(size) + "\n#define FIRST_VECTOR_TURN " +
                         std::to_string(first_vector_turn) + "\n#define SPOKES ";
    for (const std::uint64_t spoke : spokes<std::uint64_t>) {
        source += std::to_string(spoke) + ',';
    }
    return source + kernel;
}

} // namespace

std::uint32_t scan_on_cpu(std::uint64_t number, std::uint64_t first, std::uint32_t count) {
    const std::uint64_t end = first + count;
    std::uint64_t turn = first;
    for (; turn < std::min(end, first_vector_turn); ++turn) {
        if (turn_divides(number, turn)) {
            return turn - first;
        }
    }
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        return next_hit_avx2(number, turn, end) - first;
    }
#endif
    return next_hit_anywhere(number, turn, end) - first;
}

std::string opencl_source() {
    return with_constants(opencl_kernel);
}

std::string cuda_source() {
    return with_constants(cuda_kernel);
}

} // namespace examples::wheel
