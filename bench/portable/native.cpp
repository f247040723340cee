// SPDX-License-Identifier: MIT
// Portable kernels on the CPU against plain C++ loops with OpenMP, with a thread for each core on
// both sides. Our times are those of a whole run(), queueing included.
#include "bench/portable/loops.hpp"
#include "bench/portable/timing.hpp"

#include "base/cores.hpp"
#include "cg.cl.hpp"
#include "support/portable/problems.hpp"

#include <random>
#include <thread>

namespace hetsched::bench {
namespace {

constexpr int native_turns = 21;
constexpr Target near_loops{Target::ratio_at_most, 1.25};

void use_all_cores(const Host &host) {
    const unsigned cores = detail::usable_cores();
    host.must({"unit", "add", "cpu", "--kind", "cpu", "--slots", std::to_string(cores)});
    if (!loops::use_threads(static_cast<int>(cores))) {
        throw Skip("the compiler has no OpenMP");
    }
}

/// OpenMP's threads spin for a while after a loop, and would take cores from whatever came next. So
/// every measurement starts on idle cores.
double rested_ms(const std::function<void()> &work) {
    std::this_thread::sleep_for(30ms);
    return time_ms(work);
}

double job_ms(portable::Job &job) {
    return rested_ms([&] { job.run(Options().on("cpu")); });
}

void against_loops(const Host &host, const Record &record, test::Problem problem, Target target,
                   const std::function<void(test::Problem &)> &solve) {
    use_all_cores(host);
    test::Problem plain = problem;
    portable::Job job = problem.job();
    const auto times =
        least_times({[&] { return job_ms(job); }, [&] { return rested_ms([&] { solve(plain); }); }},
                    native_turns);
    if (const std::string differences = problem.differences(plain); !differences.empty()) {
        throw std::runtime_error("the result is not that of the loops: " + differences);
    }
    record("", {times[0], times[1], "OpenMP", "ms", target});
}

float *floats(test::Problem &problem, std::size_t array) {
    return reinterpret_cast<float *>(problem.arrays[array].words.data());
}

void map_loops(const Host &host, const Record &record) {
    constexpr int items = 1 << 21;
    against_loops(host, record, test::map(items), near_loops,
                  [](test::Problem &p) { loops::map(floats(p, 0), floats(p, 1), items); });
}

void matmul_loops(const Host &host, const Record &record) {
    constexpr int side = 512;
    against_loops(host, record, test::matmul(side), {}, [](test::Problem &p) {
        loops::matmul(floats(p, 0), floats(p, 1), floats(p, 2), side);
    });
}

void reduce_loops(const Host &host, const Record &record) {
    constexpr int items = 1 << 23;
    constexpr int group = 256;
    against_loops(host, record, test::reduce(items, group), {}, [](test::Problem &p) {
        loops::reduce(p.arrays[0].words.data(), p.arrays[1].words.data(), items / group, group);
    });
}

/// Conjugate gradients, as in cg.cl. Each way of solving starts afresh, and returns its time.
class Poisson {
  public:
    Poisson(int side, int rounds) : side_(side), rounds_(rounds) {
        std::mt19937 random(side);
        std::uniform_real_distribution<float> charge(-1, 1);
        std::generate(b_.begin() + side, b_.end() - side, [&] { return charge(random); });
    }

    double with_kernels(bool helper) {
        const auto all = portable::Range(cells_).in_groups(group);
        const auto one = portable::Range(group).in_groups(group);
        const auto &add = helper ? cg_cl::add_parts : cg_cl::add_parts_inlined;
        portable::Job job("poisson");
        job.repeat(rounds_, [&] {
            job.launch(helper ? cg_cl::multiply : cg_cl::multiply_inlined, all, p_, q_, parts_,
                       side_);
            job.launch(add, one, parts_, parts_.size(), pq_);
            job.launch(helper ? cg_cl::descend : cg_cl::descend_inlined, all, x_, r_, p_, q_, rr_,
                       pq_, parts_, side_);
            job.launch(add, one, parts_, parts_.size(), rr_);
            job.launch(cg_cl::turn, all, p_, r_, rr_, side_);
        });
        start();
        return checked(job_ms(job));
    }

    double with_loops() {
        start();
        return checked(rested_ms([&] {
            loops::solve(x_.data(), r_.data(), p_.data(), q_.data(), rr_[0], side_, rounds_);
        }));
    }

  private:
    static constexpr std::size_t group = 256;

    static double squares(const std::vector<float> &values) {
        double sum = 0;
        for (const double value : values) {
            sum += value * value;
        }
        return sum;
    }

    void start() {
        std::ranges::fill(x_, 0);
        std::ranges::copy(b_, r_.begin());
        std::ranges::copy(b_, p_.begin());
        rr_[0] = static_cast<float>(squares(b_));
    }

    /// The ways add in different orders, so their solutions agree only roughly.
    double checked(double time) {
        const double size = squares(x_);
        first_size_ = first_size_.value_or(size);
        if (!(std::abs(size / *first_size_ - 1) < 0.02)) {
            throw std::runtime_error("two ways of solving give different solutions");
        }
        return time;
    }

    int side_;
    int rounds_;
    std::size_t cells_ = static_cast<std::size_t>(side_) * side_;
    std::vector<float> b_ = std::vector<float>(cells_ + 2UL * side_);
    std::vector<float> x_ = b_, r_ = b_, p_ = b_, q_ = b_;
    std::vector<float> parts_ = std::vector<float>(cells_ / group);
    std::array<float, 2> rr_{}, pq_{};
    std::optional<double> first_size_;
};

/// The large grid's arrays take 64 MiB, and the small one's fit a processor's caches.
void solver(const Host &host, const Record &record) {
    use_all_cores(host);
    for (const bool small : {false, true}) {
        Poisson poisson(small ? 512 : 2048, small ? 200 : 25);
        const auto times = least_times({[&] { return poisson.with_kernels(true); },
                                        [&] { return poisson.with_kernels(false); },
                                        [&] { return poisson.with_loops(); }},
                                       native_turns);
        const std::string size = small ? "/small" : "";
        record("helper" + size,
               {times[0], times[1], "barriers inlined", "ms", {Target::ratio_at_most, 1.1}});
        record("openmp" + size,
               {times[0], times[2], "OpenMP", "ms", small ? Target{} : near_loops});
    }
}

std::vector<Benchmark> native_benchmarks() {
    return {{"portable/map/openmp", on_machine, map_loops},
            {"portable/matmul/openmp", on_machine, matmul_loops},
            {"portable/reduce/openmp", on_machine, reduce_loops},
            {"portable/solver", on_machine, solver}};
}

const Suite native_suite(native_benchmarks);

} // namespace
} // namespace hetsched::bench
