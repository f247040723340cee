// SPDX-License-Identifier: MIT
// Real jobs with the scheduler and without it.
#include "bench/fixture.hpp"

#include "base/cores.hpp"
#include "examples/factor.hpp"
#include "examples/md5.hpp"

#include <atomic>
#include <cmath>
#include <future>
#include <numeric>
#include <random>

namespace hetsched::bench {
namespace {

using ExampleJob = std::function<Report(const Options &)>;

/// Searches the words of six letters for the one at `position`.
ExampleJob md5_job(std::uint64_t position) {
    std::string word(6, 'a');
    for (std::size_t i = word.size(); i-- > 0; position /= 26) {
        word[i] = static_cast<char>('a' + position % 26);
    }
    return [word](const Options &options) {
        const auto result = examples::search_md5({examples::md5_of(word), 6}, options);
        if (result.word != word) {
            throw std::runtime_error("the search for " + word + " went wrong");
        }
        return result.report;
    };
}

/// Factors the square of the first prime from `size` on.
ExampleJob factor_job(std::uint64_t size) {
    std::uint64_t prime = size | 1;
    for (std::uint64_t divisor = 3; divisor * divisor <= prime; divisor += 2) {
        if (prime % divisor == 0) {
            prime += 2;
            divisor = 1;
        }
    }
    return [prime](const Options &options) {
        const auto result = examples::factor(prime * prime, options);
        if (result.factors != std::vector{prime, prime}) {
            throw std::runtime_error("factoring the square of " + std::to_string(prime) +
                                     " failed");
        }
        return result.report;
    };
}

/// Shrinks a job under emulation, which is some thirty times slower.
std::uint64_t scaled(double size) {
    return static_cast<std::uint64_t>(size / (emulated() ? 30 : 1));
}

void run_scheduled(const ExampleJob &job, const Options &options) {
    if (!job(options).scheduled()) {
        throw std::runtime_error("a job ran unscheduled");
    }
}

/// Compiling is the same with and without a scheduler, so it is done beforehand.
void prepare_jobs(const Host &host) {
    if (host.must({"unit", "scan"}).find("opencl") == std::string::npos) {
        throw Skip("there is no OpenCL device; install pocl-opencl-icd");
    }
    for (const ExampleJob &job : {md5_job(scaled(1e8)), factor_job(scaled(1e9))}) {
        job(Options().unscheduled().on("opencl"));
    }
}

double seconds_for(const std::function<void()> &work) {
    const Time start = now();
    work();
    return (now() - start) / one_s;
}

void single_job(const Host &host, const Record &record) {
    prepare_jobs(host);
    for (const auto &[name, size] : {std::pair{"cpu", 2e7}, {"opencl", 4e7}}) {
        const char *kind = name;
        const ExampleJob job = md5_job(scaled(size));
        // The machine's speed drifts by more than the difference, so runs are compared in pairs,
        // in alternating order, and the median pair is reported.
        std::vector<std::pair<double, double>> pairs(emulated() ? 31 : 61);
        for (std::size_t i = 0; i < 2 * pairs.size(); ++i) {
            auto &[ours, bare] = pairs[i / 2];
            if (i % 4 == 0 || i % 4 == 3) {
                ours = seconds_for([&] { run_scheduled(job, Options().on(kind)); });
            } else {
                bare = seconds_for([&] { job(Options().unscheduled().on(kind)); });
            }
        }
        std::ranges::sort(pairs, {}, [](const auto &pair) { return pair.first / pair.second; });
        const auto [ours, bare] = pairs[pairs.size() / 2];
        record(kind, {ours, bare, "unscheduled", "s", {Target::ratio_at_most, 1.01}});
    }
}

struct Batch {
    double total = 0;
    double turnaround = 0; ///< the jobs' mean time to finish
};

/// Starts `threads` at once. Each calls `run(thread, job)` for one job after another, in order.
Batch run_batch(const std::vector<ExampleJob> &jobs, std::size_t threads,
                const std::function<void(std::size_t, const ExampleJob &)> &run) {
    std::vector<double> ends(jobs.size());
    std::atomic<std::size_t> next = 0;
    const Time start = now();
    std::vector<std::future<void>> workers;
    workers.reserve(threads);
    for (std::size_t thread = 0; thread < threads; ++thread) {
        workers.push_back(std::async(std::launch::async, [&, thread] {
            for (std::size_t i = next++; i < jobs.size(); i = next++) {
                run(thread, jobs[i]);
                ends[i] = (now() - start) / one_s;
            }
        }));
    }
    for (auto &worker : workers) {
        worker.get();
    }
    return {std::ranges::max(ends),
            std::reduce(ends.begin(), ends.end()) / static_cast<double>(ends.size())};
}

/// Searches and factorings in turn, whose lengths are spread evenly over two orders of magnitude.
std::vector<ExampleJob> mixed_jobs(unsigned count) {
    std::vector<double> lengths;
    lengths.reserve(count);
    for (unsigned i = 0; i < count; ++i) {
        lengths.push_back(std::pow(100.0, -1.0 * i / (count - 1)));
    }
    std::ranges::shuffle(lengths, std::minstd_rand(1));
    std::vector<ExampleJob> jobs;
    jobs.reserve(count);
    for (const double length : lengths) {
        jobs.push_back(jobs.size() % 2 == 0 ? md5_job(scaled(8e7 * length))
                                            : factor_job(scaled(4.2e9 * length)));
    }
    return jobs;
}

/// In the baseline, each slot takes the next job in order and runs it to its end, with no host.
void mixed(const Host &host, const Record &record) {
    prepare_jobs(host);
    const std::size_t cores = detail::usable_cores();
    for (const unsigned count : {25, 75}) {
        const std::vector<ExampleJob> jobs = mixed_jobs(count);
        std::vector<std::pair<Batch, Batch>> pairs(count == 25 ? 11 : 5);
        for (auto &[ours, bare] : pairs) {
            ours = run_batch(jobs, count,
                             [](std::size_t, const ExampleJob &job) { run_scheduled(job, {}); });
            bare = run_batch(jobs, cores + 1, [&](std::size_t slot, const ExampleJob &job) {
                job(Options().unscheduled().on(slot < cores ? "cpu" : "opencl"));
            });
        }
        std::ranges::sort(pairs, {},
                          [](const auto &pair) { return pair.first.total / pair.second.total; });
        const auto [ours, bare] = pairs[pairs.size() / 2];
        const std::string name = std::to_string(count);
        record(name + "/total",
               {ours.total, bare.total, "run to completion", "s", {Target::ratio_at_most, 1.03}});
        record(name + "/turnaround", {ours.turnaround, bare.turnaround, "run to completion", "s"});
    }
}

std::vector<Benchmark> jobs_benchmarks() {
    return {{"alone", on_both_hosts, single_job}, {"mixed", on_both_hosts, mixed}};
}

const Suite jobs_suite(jobs_benchmarks);

} // namespace
} // namespace hetsched::bench
