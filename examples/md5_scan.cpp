// SPDX-License-Identifier: MIT
// The inner loop of the MD5 search, for the CPU, OpenCL and CUDA. Each compares only the first word
// of a hash, so a rare row is a false alarm.
#include "md5_rounds.hpp"
#include "md5_space.hpp"

#include <cstring>

namespace examples::md5 {
namespace {

template <typename Lanes>
[[gnu::always_inline]] inline bool row_may_match(const Space &space, std::uint64_t row) {
    constexpr unsigned width = sizeof(Lanes) / sizeof(std::uint32_t);
    std::uint32_t prefix[16] = {};
    const unsigned size = space.prefix(row, prefix);
    const unsigned at = size / 4;
    const unsigned shift = size % 4 * 8;
    const std::uint32_t wanted = space.first_word();

    Lanes block[16];
    for (unsigned i = 0; i < 16; ++i) {
        block[i] = Lanes{} + prefix[i];
    }
    Lanes misses = ~Lanes{};
    for (std::size_t column = 0; column < space.padded_columns; column += width) {
        Lanes suffix[3];
        for (std::size_t i = 0; i < 3; ++i) {
            std::memcpy(&suffix[i], &space.suffixes[i * space.padded_columns + column],
                        sizeof(Lanes));
        }
        block[at] = prefix[at] | suffix[0] << shift;
        block[at + 1] = suffix[1] << shift | suffix[0] >> 1 >> (31 - shift);
        block[at + 2] = suffix[1] >> 1 >> (31 - shift);
        block[14] = suffix[2] + size * 8;
        Lanes h[4];
        compress<first_word_operations>(block, h);
        // The top bit stays set unless the two are equal. With ==, compilers make poor code for
        // vectors that are wider than the CPU's.
        misses &= (h[0] - wanted) | (wanted - h[0]);
    }
    std::uint32_t all = ~0U;
    for (unsigned i = 0; i < width; ++i) {
        all &= misses[i];
    }
    return all >> 31 == 0;
}

using Lanes8 = std::uint32_t __attribute__((vector_size(32)));

bool row_may_match_anywhere(const Space &space, std::uint64_t row) {
    return row_may_match<Lanes8>(space, row);
}

#ifdef __x86_64__
using Lanes16 = std::uint32_t __attribute__((vector_size(64)));

[[gnu::target("avx2")]] bool row_may_match_avx2(const Space &space, std::uint64_t row) {
    return row_may_match<Lanes16>(space, row);
}
#endif

constexpr const char *operations = R"(
#define F0(b, c, d) (d ^ (b & (c ^ d)))
#define F1(b, c, d) (c ^ (d & (b ^ c)))
#define F2(b, c, d) (b ^ c ^ d)
#define F3(b, c, d) (c ^ (b | ~d))
#define OP(F, a, b, c, d, word, sine, bits) \
    a += block[word] + sine; a += F(b, c, d); a = b + (a << bits | a >> (32 - bits));
)";

// The blocks of a row are spread over the lanes of a vector on a CPU, and over work-items
// elsewhere.
constexpr const char *opencl_start = R"(
#if (defined(__SSE2__) || defined(__ARM_NEON)) && !defined(AS_ON_A_GPU)
typedef uint16 Lanes;
#define WIDTH 16
#define ITEMS_IN_ROW 1
#else
typedef uint Lanes;
#define WIDTH 1
#define ITEMS_IN_ROW 32
#endif

kernel void scan(global uint *hit, uint count, ulong first, uint wanted,
                 global const uint2 *alphabet, uint letters, uint length, ulong leading_place,
                 global const Lanes *suffixes, uint columns) {
    const uint vectors = columns / WIDTH;
    for (uint row = get_global_id(0) / ITEMS_IN_ROW; row < count;
         row += get_global_size(0) / ITEMS_IN_ROW) {
        uint prefix[16] = {0};
        uint size = 0;
        ulong rest = first + row, place = leading_place;
        for (uint i = 0; i < length; ++i, place /= letters) {
            const ulong letter = rest / place;
            rest -= letter * place;
            const ulong bytes = (ulong)alphabet[letter].x << (size % 4 * 8);
            prefix[size / 4] |= (uint)bytes;
            prefix[size / 4 + 1] = (uint)(bytes >> 32);
            size += alphabet[letter].y;
        }
        const uint at = size / 4, shift = size % 4 * 8, last = prefix[at];

        Lanes block[16];
        for (uint i = 0; i < 16; ++i)
            block[i] = prefix[i];
        union { Lanes all; uint lane[WIDTH]; } misses;
        misses.all = ~0u;
        for (uint i = get_global_id(0) % ITEMS_IN_ROW; i < vectors; i += ITEMS_IN_ROW) {
            const Lanes low = suffixes[i], high = suffixes[vectors + i];
            block[at] = last | low << shift;
            block[at + 1] = high << shift | low >> 1 >> (31 - shift);
            block[at + 2] = high >> 1 >> (31 - shift);
            block[14] = suffixes[2 * vectors + i] + size * 8;
)";

constexpr const char *opencl_end = R"(
            misses.all &= (h0 - wanted) | (wanted - h0);
        }
        uint missed = ~0u;
        for (uint i = 0; i < WIDTH; ++i)
            missed &= misses.lane[i];
        if (missed >> 31 == 0)
            atomic_min(hit, row);
    }
}
)";

// A warp takes a row. An array that is indexed by a variable cannot stay in registers, so each word
// of the block picks its part of the suffix.
constexpr const char *cuda_start = R"(
typedef unsigned Lanes;
typedef unsigned long long Wide;
struct Character { unsigned bytes, size; };

extern "C" __global__ void scan(unsigned *hit, unsigned count, Wide first, unsigned wanted,
                                const Character *alphabet, unsigned letters, unsigned length,
                                Wide leading_place, const unsigned *suffixes, unsigned columns) {
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    for (unsigned row = thread / 32; row < count; row += gridDim.x * blockDim.x / 32) {
        unsigned prefix[16] = {};
        unsigned size = 0;
        Wide rest = first + row, place = leading_place;
        for (unsigned i = 0; i < length; ++i, place /= letters) {
            const Wide letter = rest / place;
            rest -= letter * place;
            const Wide bytes = (Wide)alphabet[letter].bytes << (size % 4 * 8);
#pragma unroll
            for (unsigned j = 0; j < 14; ++j)
                prefix[j] |= j == size / 4 ? bytes : j == size / 4 + 1 ? bytes >> 32 : 0;
            size += alphabet[letter].size;
        }
        const unsigned at = size / 4, shift = size % 4 * 8;

        for (unsigned i = thread % 32; i < columns; i += 32) {
            const unsigned low = suffixes[i], high = suffixes[columns + i];
            const unsigned part0 = low << shift, part1 = __funnelshift_l(low, high, shift),
                           part2 = __funnelshift_l(high, 0, shift);
            unsigned block[16] = {};
#pragma unroll
            for (unsigned j = 0; j < 14; ++j)
                block[j] = prefix[j] | (j == at ? part0 : 0) | (j == at + 1 ? part1 : 0) |
                           (j == at + 2 ? part2 : 0);
            block[14] = suffixes[2 * columns + i] + size * 8;
)";

constexpr const char *cuda_end = R"(
            if (h0 == wanted)
                atomicMin(hit, row);
        }
    }
}
)";

/// Between `start` and `end`, `block` is hashed into h0.
std::string kernel(const char *start, const char *end) {
    using std::to_string;
    std::string source = std::string(operations) + start;
    for (unsigned i = 0; i < 4; ++i) {
        source += "Lanes h" + to_string(i) + " = " + to_string(initial[i]) + "u;\n";
    }
    for (unsigned i = 0; i < first_word_operations; ++i) {
        source += "OP(F" + to_string(i / 16);
        for (unsigned word = 0; word < 4; ++word) {
            source += ", h" + to_string((64 + word - i) % 4);
        }
        source += ", " + to_string(word_of(i)) + ", " + to_string(sines[i]) + "u, " +
                  to_string(rotation(i)) + ")\n";
    }
    return source + end;
}

} // namespace

std::uint32_t scan_on_cpu(const Space &space, std::uint64_t first, std::uint32_t count) {
    auto *may_match = row_may_match_anywhere;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        may_match = row_may_match_avx2;
    }
#endif
    std::uint32_t passed = 0;
    while (passed < count && !may_match(space, first + passed)) {
        ++passed;
    }
    return passed;
}

std::string opencl_source() {
    return kernel(opencl_start, opencl_end);
}

std::string cuda_source() {
    return kernel(cuda_start, cuda_end);
}

} // namespace examples::md5
