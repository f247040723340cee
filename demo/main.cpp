// SPDX-License-Identifier: MIT
// Real programs share the CPU and an OpenCL device, and move between them. Run by `make demo`.
#include "control/format.hpp"
#include "hetsched-ctl/common/table.hpp"
#include "scenarios.hpp"

#include <fmt/core.h>

#include <csignal>

namespace hetsched::demo {
namespace {

using ctl::Style;
using ctl::Table;

void print_now(const std::string &line) {
    ctl::print_wrapped(line);
    std::fflush(stdout);
}

Speeds warm_up(DemoHost &host, Jobs &jobs) {
    print_now(fmt::format("Compiling the two programs' OpenCL code for {} (slow the first time).",
                          host.device()));
    constexpr double little = 1e5;
    const Job &md5 = jobs.start(Program::md5, little, host.device());
    const Job &factor = jobs.start(Program::factor, little, host.device());
    jobs.await(md5);
    jobs.await(factor);

    print_now("Measuring the units, to size the jobs.");
    return {.md5_on_cpu = jobs.measure(Program::md5, "cpu"),
            .md5_on_device = jobs.measure(Program::md5, host.device()),
            .factor_on_cpu = jobs.measure(Program::factor, "cpu")};
}

void print_shares(const std::vector<Share> &shares) {
    ctl::print_wrapped("Shares of each unit's time, while all its parties competed", Style::bold);
    Table table({{"UNIT"},
                 {"PARTY"},
                 {"ASKED", Table::right},
                 {"GOT", Table::right},
                 {"OVER", Table::right}},
                2);
    for (const Share &share : shares) {
        table.add({share.unit, share.party, fmt::format("{:.1f}%", 100 * share.asked),
                   fmt::format("{:.1f}%", 100 * share.got),
                   fmt::format("{:.1f} s", share.period.count())});
    }
    table.print();
}

void print_mix(const MixResult &mixed) {
    ctl::print_wrapped("Mixed workload", Style::bold);
    fmt::print("  {} jobs took {:.1f} s, with a mean turnaround of {:.1f} s.\n", mixed.jobs,
               mixed.total.count(), mixed.mean_turnaround.count());
    fmt::print("  {}: {} carried on with another unit, part-way through.\n",
               ctl::counted(mixed.migrations, "migration"), ctl::counted(mixed.jobs_moved, "job"));
}

void print_unmodified(const UnmodifiedResult &result) {
    ctl::print_wrapped("Unmodified program", Style::bold);
    fmt::print("  clpeak, sharing with a search: {}.\n", result.statistics);
    fmt::print("  Its own output: {}\n", result.output);
}

void print_results(const Jobs &jobs, const std::vector<std::string> &wrong) {
    ctl::print_wrapped("Results", Style::bold);
    if (wrong.empty()) {
        ctl::print_wrapped(
            fmt::format("All verified, warm-up included: {} words by md5sum, {} numbers by factor.",
                        jobs.count(Program::md5), jobs.count(Program::factor)),
            Style::good, 2);
    }
    for (const std::string &problem : wrong) {
        ctl::print_wrapped("WRONG: " + ctl::printable(problem), Style::bad, 2);
    }
}

int demonstrate(support::Host::Kind kind) {
    DemoHost host(kind);
    print_now(host.control().is_kernel()
                  ? "The host is the kernel module."
                  : "The host is `hetsched-ctl serve`, on a private socket.");
    Jobs jobs(host);
    const Speeds speeds = warm_up(host, jobs);
    const std::vector<Share> shares = compete(host, jobs);
    const MixResult mixed = mix(host, jobs, speeds);
    const UnmodifiedResult result = unmodified(host, jobs);
    const std::vector<std::string> wrong = jobs.verify();

    host.clear();
    print_shares(shares);
    fmt::print("\n");
    print_mix(mixed);
    fmt::print("\n");
    print_unmodified(result);
    fmt::print("\n");
    print_results(jobs, wrong);
    fmt::print("\nTo run a host of your own, see docs/quick-start.md.\n");
    return wrong.empty() ? 0 : 1;
}

} // namespace
} // namespace hetsched::demo

int main(int argc, char **argv) {
    using namespace hetsched;
    const bool on_module = argc == 2 && argv[1] == std::string_view("--module");
    if (argc > 1 && !on_module) {
        std::fputs("usage: hetsched-demo [--module]\n", stderr);
        return 2;
    }
    setvbuf(stdout, nullptr, _IOFBF, 0); // a frame in one write does not flicker
    try {
        return demo::demonstrate(on_module ? support::Host::Kind::kernel
                                           : support::Host::Kind::serve);
    } catch (const demo::Interrupted &interrupted) {
        std::signal(interrupted.signal, SIG_DFL);
        std::raise(interrupted.signal);
    } catch (const std::exception &error) {
        std::fflush(stdout);
        std::fprintf(stderr, "hetsched-demo: %s\n", error.what());
    }
    return 1;
}
