// SPDX-License-Identifier: MIT
// An unmodified program on PoCL, under `hetsched-ctl run` and without it.
#include "bench/intercept/load_program.hpp"

#include <list>

namespace hetsched::bench {
namespace {

/// Microseconds for a launch. A scheduled and an unscheduled process run the load alternately, so
/// that drift in the machine's speed affects both; there are several such pairs, since processes
/// differ. The baseline is the unscheduled median, and our figure is that times the median ratio of
/// neighbouring runs.
Figure launch_overhead(const Installation &installation, const Load &load, int turns, double most) {
    std::vector<double> plain;
    std::vector<double> ratios;
    for (int pair = 0; pair < 5; ++pair) {
        const std::array<LoadProgram, 2> programs{{{installation, false}, {installation, true}}};
        for (int turn = 0; turn < turns; ++turn) {
            std::array<double, 2> times{};
            for (const int which : {turn % 2, 1 - turn % 2}) {
                times[which] = programs[which].time(load) / one_us;
            }
            plain.push_back(times[0] / static_cast<double>(load.launches));
            ratios.push_back(times[1] / times[0]);
        }
    }
    const double baseline = percentile(plain, 50);
    return {baseline * percentile(ratios, 50),
            baseline,
            "unscheduled",
            "us",
            {Target::ratio_at_most, most}};
}

void long_kernels(const Host &host, const Record &record) {
    const Installation installation(host);
    const std::uint32_t length = rounds(speed(installation), 1ms);
    record("waiting", launch_overhead(installation, {length, 1, deep}, 12, 1.01));
    record("queued", launch_overhead(installation, {length, deep, deep}, 12, 1.01));
}

void empty_kernels(const Host &host, const Record &record) {
    record("", launch_overhead(Installation(host), {0, 1, 1000}, 20, 1.05));
}

struct Party {
    unsigned processes;
    Load load;
};

/// The first user's percentage of the work. A kernel counts for the time that it takes alone: the
/// driver's profiling would count for both users the time in which their kernels overlap.
double first_user_share(const Installation &installation, bool scheduled,
                        const std::array<Party, 2> &parties) {
    std::array<double, 2> kernel_ms{};
    for (const unsigned user : {0, 1}) {
        const LoadProgram alone(installation, false);
        const Load batch{parties[user].load.rounds, deep, deep};
        alone.time(batch); // compiles
        kernel_ms[user] = alone.time(batch) / one_ms / deep;
    }
    std::array<std::list<LoadProgram>, 2> programs;
    for (const unsigned user : {0, 1}) {
        while (programs[user].size() < parties[user].processes) {
            programs[user].emplace_back(installation, scheduled, as_user(user));
        }
    }
    for (const unsigned user : {0, 1}) {
        for (const LoadProgram &program : programs[user]) {
            program.start(parties[user].load);
        }
    }
    const auto so_far = [&](unsigned user) {
        double sum = 0;
        for (const LoadProgram &program : programs[user]) {
            program.check();
            sum += static_cast<double>(program.control().finished) * kernel_ms[user];
        }
        return sum;
    };
    std::this_thread::sleep_for(500ms);
    const std::array before{so_far(0), so_far(1)};
    std::this_thread::sleep_for(scheduled ? 5s : 3s);
    const double first = so_far(0) - before[0];
    return 100 * first / (first + so_far(1) - before[1]);
}

void one_against_eight(const Host &host, const Record &record) {
    const Installation installation(host);
    const std::uint32_t length = rounds(speed(installation), 1ms);
    const std::array<Party, 2> parties{
        {{1, {length, 1, endless, true}}, {8, {length, deep, endless, true}}}};
    const double ours = first_user_share(installation, true, parties);
    record("", {ours, 50, "share asked", "%", {Target::within, 3}});
    record("unscheduled",
           {ours, first_user_share(installation, false, parties), "unscheduled", "%"});
}

void short_against_long(const Host &host, const Record &record) {
    const Installation installation(host);
    host.must({"weight", "--user", std::to_string(as_user(0).uid.value_or(0)), "300"});
    const double rounds_per_ms = speed(installation);
    const std::array<Party, 2> parties{{{1, {rounds(rounds_per_ms, 200us), deep, endless, true}},
                                        {1, {rounds(rounds_per_ms, 20ms), deep, endless, true}}}};
    record("", {first_user_share(installation, true, parties),
                75,
                "share asked",
                "%",
                {Target::within, 3}});
}

void two_sharing(const Host &host, const Record &record) {
    const Installation installation(host);
    const Load load{rounds(speed(installation), 1ms), deep, std::uint64_t{4} * deep};
    const std::array<LoadProgram, 4> programs{
        {{installation, false}, {installation, false}, {installation, true}, {installation, true}}};
    std::vector<double> in_turn;
    std::vector<double> sharing;
    for (int i = 0; i < 9; ++i) {
        const Time began = now();
        programs[0].time(load);
        programs[1].time(load);
        const Time middle = now();
        programs[2].start(load);
        programs[3].time(load);
        programs[2].wait();
        sharing.push_back((now() - middle) / one_ms);
        in_turn.push_back((middle - began) / one_ms);
    }
    record("", {percentile(sharing, 50),
                percentile(in_turn, 50),
                "in turn, unscheduled",
                "ms",
                {Target::ratio_at_most, 1.05}});
}

std::vector<Benchmark> unmodified_benchmarks() {
    return {{"unmodified/alone", on_serve, long_kernels},
            {"unmodified/launch", on_serve, empty_kernels},
            {"unmodified/users", on_serve, one_against_eight},
            {"unmodified/weights", on_serve, short_against_long},
            {"unmodified/sharing", on_serve, two_sharing}};
}

const Suite unmodified_suite(unmodified_benchmarks);

} // namespace
} // namespace hetsched::bench
