// SPDX-License-Identifier: MIT
// Random numbers that are the same with every compiler and standard library (SplitMix64).
#pragma once

#include <cstddef>
#include <cstdint>

namespace hetsched::plan {

class Random {
  public:
    explicit Random(std::uint64_t seed) : state_(seed) {}

    std::uint64_t next() {
        std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
        z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
        z = (z ^ z >> 27) * 0x94d049bb133111eb;
        return z ^ z >> 31;
    }

    /// For a `count` that fits 32 bits.
    std::uint32_t below(std::size_t count) { return (next() >> 32) * count >> 32; }

    /// Above 0, and at most 1.
    double fraction() { return static_cast<double>((next() >> 11) + 1) * 0x1p-53; }

    double between(double low, double high) { return low + (high - low) * fraction(); }
    bool one_in(std::size_t count) { return below(count) == 0; }

  private:
    std::uint64_t state_;
};

} // namespace hetsched::plan
