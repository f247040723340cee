// SPDX-License-Identifier: MIT
// What the benchmarks share.
#pragma once

#include "support/host.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <stdexcept>
#include <system_error>

namespace hetsched::bench {

using namespace std::chrono_literals;
using Time = std::chrono::nanoseconds;
using support::Host;
using support::Process;

/// Dividing a Time by one of these gives a double.
inline constexpr std::chrono::duration<double, std::nano> one_ns = 1ns, one_us = 1us, one_ms = 1ms,
                                                          one_s = 1s;

struct Target {
    enum Type { none, ratio_at_most, ratio_at_least, at_most, at_least, within } type = none;
    double value = 0;
};

struct Figure {
    double ours;
    double baseline;
    std::string baseline_name;
    std::string unit;
    Target target{};
    bool simulated = false; ///< measured on a simulated card
};

/// Thrown by a benchmark that cannot run here, with the reason.
struct Skip : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Records a figure as "<benchmark>[/<detail>]/<host>".
using Record = std::function<void(const std::string &detail, const Figure &figure)>;

enum Where : unsigned {
    on_serve = 1,
    on_patched = 2, ///< the module on the patched kernel
    on_plain = 4,   ///< the module on the same kernel without the patch
    on_machine = 8, ///< as on_serve, for figures that no host affects; no host in the name
    counted = 16,   ///< with the patch and without, in guests whose clocks count instructions
    on_other_kernels = 32, ///< the module on patched-7.3, and on Debian's 6.12 and 7.3
    counted_7_3 = 64,      ///< as `counted`, on 7.3
    counted_stock = 128,   ///< on Debian's 6.12 and 7.3, with such a clock
    on_both_hosts = on_serve | on_patched,
};

struct Benchmark {
    std::string name;
    unsigned where;
    std::function<void(const Host &host, const Record &record)> run;
};

/// Registers a list of benchmarks. Each file defines one, at namespace scope.
struct Suite {
    explicit Suite(std::vector<Benchmark> (*list)()) { all().push_back(list); }

    static std::vector<std::vector<Benchmark> (*)()> &all() {
        static std::vector<std::vector<Benchmark> (*)()> suites;
        return suites;
    }
};

bool emulated();

inline Time now() {
    return std::chrono::steady_clock::now().time_since_epoch();
}

inline void spin(Time length) {
    for (const Time end = now() + length; now() < end;) {
    }
}

inline double percentile(std::vector<double> samples, unsigned percent) {
    if (samples.empty()) {
        throw std::runtime_error("nothing was measured");
    }
    std::ranges::sort(samples);
    return samples[(samples.size() - 1) * percent / 100];
}

/// A T that forked children share.
template <typename T> class Shared {
  public:
    Shared() {
        void *memory =
            mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (memory == MAP_FAILED) {
            throw std::system_error(errno, std::generic_category(), "mmap");
        }
        object_ = new (memory) T{};
    }
    Shared(const Shared &) = delete;
    Shared &operator=(const Shared &) = delete;
    ~Shared() { munmap(object_, sizeof(T)); }

    T *operator->() const { return object_; }

  private:
    T *object_;
};

} // namespace hetsched::bench
