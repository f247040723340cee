// SPDX-License-Identifier: MIT
#include "support/portable/problems.hpp"

#include "language.cl.hpp"

namespace hetsched::test {
namespace {

using portable::Range;
using portable::Vector;

Problem ids() {
    Problem p;
    p.launches = {{&language_cl::ids, Range(8, 6, 6).in_groups(4, 2, 3), {p.zeros(288 * 22UL)}}};
    return p;
}

Problem integers() {
    Problem p;
    p.launches = {
        {&language_cl::integers, Range(160).in_groups(16), {p.integers(320), p.zeros(160 * 96UL)}}};
    const std::uint32_t edges[] = {0, 1, 0x7fffffff, 0x80000000, 0xffffffff};
    for (std::size_t i = 0; i < 25; ++i) {
        p.arrays[0].words[2 * i] = edges[i / 5];
        p.arrays[0].words[2 * i + 1] = edges[i % 5];
    }
    return p;
}

Problem reals() {
    const struct {
        float x;
        Vector<int, 2> lo;
        unsigned list[2];
    } record{0.5F, {{10, 20}}, {100, 200}};
    Problem p;
    p.launches = {{&language_cl::reals,
                   Range(96).in_groups(8),
                   {p.reals(192), p.zeros(96 * 96UL, true), Problem::value(record),
                    Problem::value(Vector<float, 4>{{1, 2, -1, 0.5F}})}}};
    return p;
}

Problem atomics() {
    Problem p;
    p.launches = {{&language_cl::atomics,
                   Range(320).in_groups(32),
                   {p.integers(320), p.zeros(9), p.zeros(2)}}};
    return p;
}

Problem winding() {
    Problem p;
    p.launches = {{&language_cl::winding,
                   Range(144).in_groups(16),
                   {p.integers(144), p.zeros(144), Problem::value(77), Problem::value(5)}}};
    return p;
}

} // namespace

std::vector<NamedProblem> corners() {
    return {{"ids", ids},
            {"integers", integers},
            {"reals", reals},
            {"atomics", atomics},
            {"winding", winding}};
}

} // namespace hetsched::test
