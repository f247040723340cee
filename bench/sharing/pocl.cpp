// SPDX-License-Identifier: MIT
// The rows that a real driver can show: OpenCL programs on PoCL, whose device is the CPU.
#include "bench/intercept/load_program.hpp"
#include "bench/sharing/contest.hpp"

#include <list>
#include <numeric>
#include <random>

namespace hetsched::bench {
namespace {

struct UserLoad {
    unsigned user;
    Load load;
};

class PoclContest {
  public:
    explicit PoclContest(const Host &host)
        : installation_(host), rounds_per_ms_(speed(installation_)) {}

    /// Endless kernels of one length. With a pause, each is waited for.
    [[nodiscard]] Load load(Time kernel, std::uint32_t depth, Time pause = {}) const {
        return {rounds(rounds_per_ms_, kernel), depth, endless, true, pause};
    }

    [[nodiscard]] LoadProgram program(bool scheduled, unsigned user) const {
        return {installation_, scheduled, as_user(user)};
    }

    /// Returns when they have settled.
    [[nodiscard]] std::list<LoadProgram> start(bool scheduled,
                                               const std::vector<UserLoad> &loads) const {
        std::list<LoadProgram> programs;
        for (const UserLoad &one : loads) {
            programs.push_back(program(scheduled, one.user));
        }
        for (auto one = loads.begin(); const LoadProgram &started : programs) {
            started.start(one++->load);
        }
        std::this_thread::sleep_for(500ms);
        return programs;
    }

    /// Each program's kernels for a second.
    [[nodiscard]] std::vector<double> rates(bool scheduled, const std::vector<UserLoad> &loads,
                                            Time length) const {
        const std::list<LoadProgram> programs = start(scheduled, loads);
        std::vector<double> all;
        for (const LoadProgram &one : programs) {
            all.push_back(static_cast<double>(one.control().finished));
        }
        const Time begin = now();
        std::this_thread::sleep_for(window(length));
        for (auto rate = all.begin(); const LoadProgram &one : programs) {
            one.check();
            *rate =
                (static_cast<double>(one.control().finished) - *rate) / ((now() - begin) / one_s);
            ++rate;
        }
        return all;
    }

    [[nodiscard]] double rate_alone(const Load &load) const {
        return rates(false, {{0, load}}, 1s)[0];
    }

  private:
    Installation installation_;
    double rounds_per_ms_;
};

void four_tenths(const Host &host, const Record &record) {
    const PoclContest contest(host);
    const Load load = contest.load(100us, 1, 900us);
    const std::vector<UserLoad> loads{{0, load}, {1, load}, {2, load}, {3, load}};
    const double alone = contest.rate_alone(load);
    const std::vector<double> ours = contest.rates(true, loads, 2s);
    const std::vector<double> theirs = contest.rates(false, loads, 2s);
    const double their_sum = std::reduce(theirs.begin(), theirs.end()) / alone;
    record("sum", {std::reduce(ours.begin(), ours.end()) / alone,
                   their_sum,
                   "driver",
                   "share",
                   {Target::ratio_at_least, 0.95}});
    record("user", {std::ranges::min(ours) / alone,
                    their_sum / 4,
                    "driver, 1 each",
                    "share",
                    {Target::ratio_at_least, 0.9}});
}

void parked_queue(const Host &host, const Record &record) {
    const PoclContest contest(host);
    const auto queueing_ms = [&](bool scheduled, const std::vector<UserLoad> &others) {
        const LoadProgram program = contest.program(scheduled, 0);
        const Load parked{.rounds = 1, .depth = 200, .launches = 200, .parks = true};
        program.time({.rounds = 1, .depth = 1, .launches = 1, .parks = true}); // compiles
        const std::list<LoadProgram> running = contest.start(scheduled, others);
        Time longest{};
        for (int i = 0; i < 10 && longest < 1s; ++i) {
            longest = std::max(longest, program.time(parked));
        }
        return longest / one_ms;
    };
    const std::vector<UserLoad> trainer{{1, contest.load(1ms, deep)}};
    record("alone",
           {queueing_ms(true, {}), queueing_ms(false, {}), "driver", "ms", {Target::at_most, 100}});
    record("contended", {queueing_ms(true, trainer),
                         queueing_ms(false, trainer),
                         "driver",
                         "ms",
                         {Target::at_most, 100}});
}

/// It asks for 57% of the device, so it is due half.
void pausing_program(const Host &host, const Record &record) {
    const PoclContest contest(host);
    const std::vector<UserLoad> loads{{0, contest.load(4ms, 1, 3ms)}, {1, contest.load(200ms, 1)}};
    const double alone = contest.rate_alone(loads[0].load);
    const double ours = contest.rates(true, loads, 3s)[0] / alone;
    record("", {ours, 0.5 / (4.0 / 7), "fair rate", "share", {Target::ratio_at_least, 0.8}});
    record("driver", {ours, contest.rates(false, loads, 2s)[0] / alone, "driver", "share"});
}

void limited_programs(const Host &host, const Record &record) {
    const PoclContest contest(host);
    host.must({"limit", "--user", std::to_string(uid_of(0)), "--time", "25%"});
    const Load load = contest.load(1ms, deep);
    const double alone = contest.rate_alone(load);
    const auto measure = [&](const char *detail, const std::vector<UserLoad> &loads, int limited) {
        const std::vector<double> rates = contest.rates(true, loads, 3s);
        record(detail, {100 * std::reduce(rates.begin(), rates.begin() + limited) / alone,
                        25,
                        "limit",
                        "%",
                        {Target::within, 2}});
    };
    measure("alone", {{0, load}}, 1);
    measure("contended", {{0, load}, {0, load}, {1, load}}, 2);
}

void urgent_program(const Host &host, const Record &record) {
    const PoclContest contest(host);
    host.must({"priority", "--user", std::to_string(uid_of(0)), "50%"});
    const Load request{contest.load(1ms, 1).rounds, 3, 3};
    const auto p99_ms = [&](bool scheduled, unsigned trainers, Time length) {
        const LoadProgram program = contest.program(scheduled, 0);
        const std::list<LoadProgram> running =
            contest.start(scheduled, std::vector(trainers, UserLoad{1, contest.load(1ms, deep)}));
        std::mt19937 chance(trainers);
        std::vector<double> times;
        for (const Time end = now() + window(length); now() < end;) {
            std::this_thread::sleep_for(17ms * std::exponential_distribution<>()(chance));
            times.push_back(program.time(request) / one_ms);
        }
        return percentile(times, 99);
    };
    const double ours = p99_ms(true, 4, 4s);
    constexpr Time longest_kernel = 1ms;
    record("p99", {ours,
                   p99_ms(false, 0, 2s) + (longest_kernel + 1ms) / one_ms,
                   "bound",
                   "ms",
                   {Target::ratio_at_most, 1}});
    record("driver", {ours, p99_ms(false, 4, 2s), "driver", "ms"});
}

std::vector<Benchmark> pocl_benchmarks() {
    return {{"sharing/pocl/light", on_serve, four_tenths},
            {"sharing/pocl/parked", on_serve, parked_queue},
            {"sharing/pocl/pauses", on_serve, pausing_program},
            {"sharing/pocl/limit", on_serve, limited_programs},
            {"sharing/pocl/priority", on_serve, urgent_program}};
}

const Suite pocl_suite(pocl_benchmarks);

} // namespace
} // namespace hetsched::bench
