// SPDX-License-Identifier: MIT
// Launches with their data, which can run as a job or directly on an OpenCL driver. The tests, the
// GPU check and the benchmarks share them.
#pragma once

#include <hetsched/opencl.hpp>
#include <hetsched/portable.hpp>

#include <variant>

namespace hetsched::test {

struct Problem {
    struct Array {
        std::vector<std::uint32_t> words;
        bool is_real = false;
    };
    struct Index {
        std::size_t array;
    };
    using Object = std::vector<std::byte>;
    using Value = std::variant<Index, Object, portable::Local>;
    struct Launch {
        const portable::Kernel *kernel;
        portable::Range range;
        std::vector<Value> arguments;
    };

    std::vector<Array> arrays;
    std::vector<Launch> launches;

    // These add an array. Random values are the same in every run; reals are from 0 to 1.
    Index zeros(std::size_t count, bool is_real = false);
    Index integers(std::size_t count);
    Index reals(std::size_t count);

    template <typename T> static Object value(const T &object) {
        const auto bytes = std::as_bytes(std::span(&object, 1));
        return {bytes.begin(), bytes.end()};
    }

    /// A job of the launches. It refers to `arrays`.
    portable::Job job(bool split = false);

    /// Runs the source as it was written, each launch whole, on an OpenCL unit. Returns the least
    /// time that the launches took in `runs` runs, without compiling or copying.
    std::chrono::nanoseconds run_directly(const Options &options, int runs = 1);

    /// The first difference, or nothing. Integers must be equal, and reals within `tolerance`.
    [[nodiscard]] std::string differences(const Problem &expected) const;
};

/// Relative to the expected value, or to 1 if the value is smaller.
inline constexpr double tolerance = 1e-4;

struct NamedProblem {
    const char *name;
    Problem (*make)();
};

Problem map(std::size_t items);
Problem matmul(std::size_t side);
Problem reduce(std::size_t items, std::size_t group);

/// Small sizes of the eight kernels.
std::vector<NamedProblem> eight_kernels();

/// Kernels for the language's corner cases.
std::vector<NamedProblem> corners();

} // namespace hetsched::test
