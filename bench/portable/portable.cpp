// SPDX-License-Identifier: MIT
// Portable kernels against PoCL with the untouched source, on the same cores. Our times are those
// of a whole run(), queueing included; PoCL's are of the launch alone. Each is the least of
// several.
#include "bench/portable/timing.hpp"

#include "support/portable/problems.hpp"
#include "switches.cl.hpp"

#include <sched.h>
#include <ucontext.h>

namespace hetsched::bench {
namespace {

using portable::Job;
using test::Problem;

Options on(std::string_view units) {
    return Options().on(units);
}

void add_units(const Host &host) {
    setenv("OCL_ICD_VENDORS", "pocl.icd", 1);
    host.must({"unit", "scan"});
    try {
        test::map(1).run_directly(on("opencl"));
    } catch (const Error &error) {
        throw Skip(std::string("PoCL is needed: ") + error.what());
    }
}

void needs_threads() {
    if (!portable::has_user_threads()) {
        throw Skip("this build has no user-level threads");
    }
}

double run_ms(Job &job, const Options &options) {
    return time_ms([&] { job.run(options); });
}

void against_pocl(const Host &host, const Record &record, Problem problem, double target,
                  bool barriers) {
    add_units(host);
    Problem plain = problem;
    Job job = problem.job();
    const auto pocl = [&] { return plain.run_directly(on("opencl"), 2) / one_ms; };
    const auto measure = [&](const std::string &detail, Target goal) {
        const auto times = least_times({[&] { return run_ms(job, on("cpu")); }, pocl});
        if (const std::string differences = problem.differences(plain); !differences.empty()) {
            throw std::runtime_error("the result is not PoCL's: " + differences);
        }
        record(detail, {times[0], times[1], "PoCL", "ms", goal});
    };
    measure("", {Target::ratio_at_most, target});
    if (barriers && portable::has_user_threads()) {
        job.prefer_user_threads();
        measure("threads", {});
    }
}

void map(const Host &host, const Record &record) {
    against_pocl(host, record, test::map(1 << 21), 0.5, false);
}

void matmul(const Host &host, const Record &record) {
    against_pocl(host, record, test::matmul(512), 1.5, true);
}

void reduce(const Host &host, const Record &record) {
    against_pocl(host, record, test::reduce(1 << 23, 256), 15, true);
}

double swapcontext_ns() {
    constexpr int trips = 100'000;
    static int trip;
    static ucontext_t here;
    static ucontext_t there;
    std::vector<char> stack(1 << 16);
    getcontext(&there);
    there.uc_stack = {.ss_sp = stack.data(), .ss_flags = 0, .ss_size = stack.size()};
    const auto bounce = [] {
        for (;;) {
            swapcontext(&there, &here);
        }
    };
    makecontext(&there, bounce, 0);
    const Time start = now();
    for (trip = 0; trip < trips; ++trip) {
        swapcontext(&here, &there);
    }
    return (now() - start) / one_ns / (2 * trips);
}

void barrier_switch(const Host &host, const Record &record) {
    needs_threads();
    host.must({"unit", "add", "cpu", "--kind", "cpu"});
    constexpr int items = 256;
    constexpr int count = 50'000;
    Job job;
    job.launch(switches_cl::switches, portable::Range(items).in_groups(items), count);
    job.prefer_user_threads();
    const auto times =
        least_times({[&] { return run_ms(job, on("cpu")) * 1e6 / items / count; }, swapcontext_ns});
    record("", {times[0], times[1], "swapcontext", "ns", {Target::ratio_at_most, 0.02}});
}

/// The cost of running a launch in pieces. The CPU gets one worker, since an undivided launch
/// cannot use more.
void pieces(const Host &host, const Record &record) {
    add_units(host);
    for (const std::string unit : {"cpu", "opencl"}) {
        Problem problem = test::map(1 << (unit == "cpu" ? 22 : 20));
        Job in_pieces = problem.job();
        Job whole = problem.job();
        in_pieces.workers(1);
        whole.workers(1).piece_groups(UINT64_MAX);
        const auto times = least_times(
            {[&] { return run_ms(in_pieces, on(unit)); }, [&] { return run_ms(whole, on(unit)); }},
            11);
        record(unit, {times[0], times[1], "one whole launch", "ms", {Target::ratio_at_most, 1.02}});
    }
}

/// A wrong affinity starts the job on the slower of the CPU's own code and PoCL. Measures how much
/// of the work ends up on the faster.
void learns(const Host &host, const Record &record, Problem problem, bool threads) {
    add_units(host);
    const auto once = problem.launches;
    const auto lengthen = [&](double times) {
        while (static_cast<double>(problem.launches.size()) < times) {
            problem.launches.push_back(once.front());
        }
        Job job = problem.job();
        job.prefer_user_threads(threads);
        return job;
    };
    Job trial = lengthen(8);
    const auto times = least_times(
        {[&] { return run_ms(trial, on("cpu")); }, [&] { return run_ms(trial, on("opencl")); }}, 2);
    const bool cpu_wins = times[0] < times[1];
    Job job = lengthen(8 * 3000 / std::min(times[0], times[1]));
    job.affinity(Kind::cpu, cpu_wins ? 1 : 2).affinity(Kind::opencl, cpu_wins ? 2 : 1);
    double all = 0;
    double well_placed = 0;
    const Report report = job.run(on("cpu,opencl"));
    for (const UnitReport &unit : report.units()) {
        all += static_cast<double>(unit.work);
        well_placed += (unit.kind == Kind::cpu) == cpu_wins ? static_cast<double>(unit.work) : 0;
    }
    record("", {100 * well_placed / all,
                100,
                cpu_wins ? "all on the CPU's code" : "all on PoCL",
                "%",
                {Target::at_least, 80}});
}

void learns_pocl(const Host &host, const Record &record) {
    needs_threads();
    learns(host, record, test::reduce(1 << 18, 256), true);
}

void learns_cpu(const Host &host, const Record &record) {
    learns(host, record, test::map(1 << 16), false);
}

void pin(int core) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(core, &set);
    sched_setaffinity(0, sizeof set, &set);
}

/// PoCL's one thread inherits the second core, and ours the first. On user-level threads the two
/// are about as fast; otherwise ours alone would reach the target.
void together(const Host &host, const Record &record) {
    needs_threads();
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    std::vector<int> cores;
    for (int core = 0; core < CPU_SETSIZE; ++core) {
        if (CPU_ISSET(core, &allowed)) {
            cores.push_back(core);
        }
    }
    if (cores.size() < 2) {
        throw Skip("it needs two cores");
    }
    setenv("POCL_MAX_PTHREAD_COUNT", "1", 1);
    pin(cores[1]);
    add_units(host);
    pin(cores[0]);

    Problem problem = test::matmul(512);
    Job alone = problem.job();
    Job both = problem.job(true);
    alone.workers(1).prefer_user_threads();
    both.workers(1).prefer_user_threads().together("cpu,opencl");
    const auto times =
        least_times({[&] { return run_ms(both, {}); }, [&] { return run_ms(alone, on("cpu")); },
                     [&] { return run_ms(alone, on("opencl")); }},
                    5);
    const double sum = 1e3 / times[1] + 1e3 / times[2];
    record("", {1e3 / times[0], sum, "sum of both rates", "1/s", {Target::at_least, 0.85 * sum}});
}

std::vector<Benchmark> portable_benchmarks() {
    return {{"portable/map", on_machine, map},
            {"portable/matmul", on_machine, matmul},
            {"portable/reduce", on_machine, reduce},
            {"portable/switch", on_machine, barrier_switch},
            {"portable/pieces", on_machine, pieces},
            {"portable/learns/pocl", on_machine, learns_pocl},
            {"portable/learns/cpu", on_machine, learns_cpu},
            {"portable/together", on_machine, together}};
}

const Suite portable_suite(portable_benchmarks);

} // namespace
} // namespace hetsched::bench
