// SPDX-License-Identifier: MIT
// MD5's compression function (RFC 1321), for one block or for a vector of them.
#pragma once

#include <array>
#include <cstdint>

namespace examples::md5 {

inline constexpr std::array<std::uint32_t, 4> initial{0x67452301, 0xefcdab89, 0x98badcfe,
                                                      0x10325476};

inline constexpr std::array<std::uint32_t, 64> sines{
    0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613, 0xfd469501,
    0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193, 0xa679438e, 0x49b40821,
    0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d, 0x02441453, 0xd8a1e681, 0xe7d3fbc8,
    0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed, 0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a,
    0xfffa3942, 0x8771f681, 0x6d9d6122, 0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70,
    0x289b7ec6, 0xeaa127fa, 0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665,
    0xf4292244, 0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
    0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb, 0xeb86d391,
};

/// The hash's first word is final after this many of the 64 operations.
inline constexpr unsigned first_word_operations = 61;

constexpr unsigned rotation(unsigned operation) {
    constexpr unsigned bits[4][4] = {
        {7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
    return bits[operation / 16][operation % 4];
}

/// The word of the block that an operation adds.
constexpr unsigned word_of(unsigned operation) {
    constexpr unsigned stride[4] = {1, 5, 3, 7};
    constexpr unsigned start[4] = {0, 1, 5, 0};
    return (stride[operation / 16] * operation + start[operation / 16]) % 16;
}

/// Leaves the state, without the initial values added back, in `h`.
template <unsigned Operations, typename Word>
[[gnu::always_inline]] inline void compress(const Word (&block)[16], Word (&h)[4]) {
    for (unsigned i = 0; i < 4; ++i) {
        h[i] = Word{} + initial[i];
    }
#pragma GCC unroll 64
    for (unsigned i = 0; i < Operations; ++i) {
        Word &a = h[(64 - i) % 4];
        const Word &b = h[(65 - i) % 4];
        const Word &c = h[(66 - i) % 4];
        const Word &d = h[(67 - i) % 4];
        a += block[word_of(i)] + sines[i];
        a += i < 16   ? d ^ (b & (c ^ d))
             : i < 32 ? c ^ (d & (b ^ c))
             : i < 48 ? b ^ c ^ d
                      : c ^ (b | ~d);
        a = b + (a << rotation(i) | a >> (32 - rotation(i)));
    }
}

} // namespace examples::md5
