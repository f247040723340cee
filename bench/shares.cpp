// SPDX-License-Identifier: MIT
// Shares against weights, and the workloads on which plain virtual runtime fails.
#include "bench/worker_group.hpp"

#include <csignal>

namespace hetsched::bench {
namespace {

constexpr Time share_window = 4s;

Figure share_of(const WorkerGroup &group, double asked, double tolerance) {
    return {group.share(0), asked, "share asked", "%", {Target::within, tolerance}};
}

double share_tolerance() {
    return emulated() ? 2 : 1;
}

void record_exclusion(WorkerGroup &group, const Record &record) {
    group.finish();
    record("overlaps",
           {group.overlaps(), group.steps(), "all steps", "steps", {Target::at_most, 0}});
}

void measure_share(WorkerGroup &group, double asked, const Record &record) {
    group.measure(share_window);
    record("", share_of(group, asked, share_tolerance()));
    record_exclusion(group, record);
}

void measure_rule(WorkerGroup &group, double asked, double tolerance, const Record &record,
                  Time length = share_window) {
    group.measure(length);
    record("", share_of(group, asked, tolerance));
    record("busy", {group.busy(), 100, "always busy", "%", {Target::at_least, 80}});
}

void nice_levels(const Host &host, const Record &record) {
    add_unit(host);
    WorkerGroup group;
    group.add(0, {});
    group.add(1, {}, {.nice = 5});
    measure_share(group, 100.0 * 1024 / (1024 + 335), record);
}

void users(const Host &host, const Record &record) {
    add_unit(host);
    WorkerGroup group;
    group.add(0, {}, as_user(0));
    for (int i = 0; i < 8; ++i) {
        group.add(1, {}, as_user(1));
    }
    measure_share(group, 50, record);
}

void step_lengths(const Host &host, const Record &record) {
    add_unit(host);
    host.must({"weight", "--user", std::to_string(as_user(0).uid.value()), "300"});
    WorkerGroup group;
    group.add(0, {.step = 200us}, as_user(0));
    group.add(1, {.step = 17ms}, as_user(1));
    measure_share(group, 75, record);
}

void nested_cgroups(const Host &host, const Record &record) {
    add_unit(host);
    const Cgroup lab("lab", 300);
    const Cgroup first("lab/first", 200);
    const Cgroup second("lab/second", 100);
    const Cgroup guests("guests", 100);
    WorkerGroup group;
    group.add(0, {}, first.inside());
    group.add(1, {}, second.inside());
    group.add(2, {}, guests.inside());
    group.measure(share_window);
    record("before", share_of(group, 75.0 * 2 / 3, share_tolerance()));
    second.set_weight(600);
    guests.set_weight(200);
    group.measure(share_window);
    record("after", share_of(group, 60.0 / 4, share_tolerance()));
    record_exclusion(group, record);
}

void overruns(const Host &host, const Record &record) {
    add_unit(host);
    WorkerGroup group;
    group.add(1, {}, as_user(1));
    group.add(0, {.step = 100ms, .steps = 1, .forks = true}, as_user(0));
    measure_rule(group, 50, 3, record);
    group.finish();
}

void short_tasks(const Host &host, const Record &record) {
    add_unit(host);
    WorkerGroup group;
    group.add(0, {});
    group.add(1, {.steps = 10, .forks = true});
    group.add(1, {.steps = 10, .forks = true});
    measure_rule(group, 100.0 / 3, 4, record);
    group.finish();
}

void bursts(const Host &host, const Record &record) {
    add_unit(host);
    WorkerGroup group;
    group.add(0, {.steps = 1}, as_user(0));
    group.add(1, {.step = 50ms}, as_user(1));
    measure_rule(group, 50, 8, record);
    group.finish();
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
    WorkerGroup group;
    group.add(0, {}, as_user(0));
    group.add(1, {}, as_user(1));
    measure_rule(group, 50, 4, record);
    group.finish();
}

void sleeper(const Host &host, const Record &record) {
    add_unit(host);
    WorkerGroup group;
    group.add(0, {.sleeps = true}, as_user(0));
    group.add(1, {}, as_user(1));
    std::this_thread::sleep_for(2s);
    measure_rule(group, 50, 2, record, 2s);
    group.finish();
}

std::vector<Benchmark> shares_benchmarks() {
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

const Suite shares_suite(shares_benchmarks);

} // namespace
} // namespace hetsched::bench
