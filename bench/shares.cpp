// SPDX-License-Identifier: MIT
// Shares against weights, and the workloads on which plain virtual runtime fails.
#include "crew.hpp"

#include <csignal>

namespace hetsched::bench {
namespace {

constexpr Time window = 4s;

Figure share_of(const Crew &crew, double asked, double tolerance) {
    return {crew.share(0), asked, "share asked", "%", {Target::within, tolerance}};
}

double close() {
    return emulated() ? 2 : 1;
}

void record_exclusion(Crew &crew, const Record &record) {
    crew.finish();
    record("overlaps", {crew.overlaps(), crew.steps(), "all steps", "steps", {Target::at_most, 0}});
}

void measure_share(Crew &crew, double asked, const Record &record) {
    crew.measure(window);
    record("", share_of(crew, asked, close()));
    record_exclusion(crew, record);
}

void measure_rule(Crew &crew, double asked, double tolerance, const Record &record,
                  Time length = window) {
    crew.measure(length);
    record("", share_of(crew, asked, tolerance));
    record("busy", {crew.busy(), 100, "always busy", "%", {Target::at_least, 80}});
}

void nice_levels(const Host &host, const Record &record) {
    add_unit(host);
    Crew crew;
    crew.add(0, {});
    crew.add(1, {}, {.nice = 5});
    measure_share(crew, 100.0 * 1024 / (1024 + 335), record);
}

void users(const Host &host, const Record &record) {
    add_unit(host);
    Crew crew;
    crew.add(0, {}, as_user(0));
    for (int i = 0; i < 8; ++i) {
        crew.add(1, {}, as_user(1));
    }
    measure_share(crew, 50, record);
}

void step_lengths(const Host &host, const Record &record) {
    add_unit(host);
    host.must({"weight", "--user", std::to_string(as_user(0).uid.value()), "300"});
    Crew crew;
    crew.add(0, {.step = 200us}, as_user(0));
    crew.add(1, {.step = 17ms}, as_user(1));
    measure_share(crew, 75, record);
}

void nested_cgroups(const Host &host, const Record &record) {
    add_unit(host);
    const Cgroup lab("lab", 300);
    const Cgroup first("lab/first", 200);
    const Cgroup second("lab/second", 100);
    const Cgroup guests("guests", 100);
    Crew crew;
    crew.add(0, {}, first.inside());
    crew.add(1, {}, second.inside());
    crew.add(2, {}, guests.inside());
    crew.measure(window);
    record("before", share_of(crew, 75.0 * 2 / 3, close()));
    second.set_weight(600);
    guests.set_weight(200);
    crew.measure(window);
    record("after", share_of(crew, 60.0 / 4, close()));
    record_exclusion(crew, record);
}

void overruns(const Host &host, const Record &record) {
    add_unit(host);
    Crew crew;
    crew.add(1, {}, as_user(1));
    crew.add(0, {.step = 100ms, .steps = 1, .forks = true}, as_user(0));
    measure_rule(crew, 50, 3, record);
    crew.finish();
}

void short_tasks(const Host &host, const Record &record) {
    add_unit(host);
    Crew crew;
    crew.add(0, {});
    crew.add(1, {.steps = 10, .forks = true});
    crew.add(1, {.steps = 10, .forks = true});
    measure_rule(crew, 100.0 / 3, 4, record);
    crew.finish();
}

void bursts(const Host &host, const Record &record) {
    add_unit(host);
    Crew crew;
    crew.add(0, {.steps = 1}, as_user(0));
    crew.add(1, {.step = 50ms}, as_user(1));
    measure_rule(crew, 50, 8, record);
    crew.finish();
}

void stopped_holder(const Host &host, const Record &record) {
    add_unit(host, {"--hold-limit", "500ms"});
    const Process stopped = Process::fork(
        [] {
            const Grant grant;
            return raise(SIGSTOP);
        },
        as_user(0));
    if (!support::eventually([&] { return stopped.stopped(); })) {
        throw std::runtime_error("the holder did not stop: " + stopped.err());
    }
    Crew crew;
    crew.add(0, {}, as_user(0));
    crew.add(1, {}, as_user(1));
    measure_rule(crew, 50, 4, record);
    crew.finish();
}

void sleeper(const Host &host, const Record &record) {
    add_unit(host);
    Crew crew;
    crew.add(0, {.sleeps = true}, as_user(0));
    crew.add(1, {}, as_user(1));
    std::this_thread::sleep_for(2s);
    measure_rule(crew, 50, 2, record, 2s);
    crew.finish();
}

std::vector<Benchmark> benchmarks() {
    return {{"share/nice", on_both_hosts, nice_levels},
            {"share/users", on_both_hosts, users},
            {"share/steps", on_both_hosts, step_lengths},
            {"share/cgroups", on_patched, nested_cgroups},
            {"rule/overruns", on_both_hosts, overruns},
            {"rule/short-tasks", on_both_hosts, short_tasks},
            {"rule/bursts", on_both_hosts, bursts},
            {"rule/stopped", on_both_hosts, stopped_holder},
            {"rule/sleeper", on_both_hosts, sleeper}};
}

const Suite suite(benchmarks);

} // namespace
} // namespace hetsched::bench
