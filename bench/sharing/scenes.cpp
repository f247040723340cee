// SPDX-License-Identifier: MIT
// On simulated cards: a tenant alone, weights, kernels that wait, priority and limits.
#include "bench/sharing/contest.hpp"

#include <nlohmann/json.hpp>

#include <numeric>
#include <span>

namespace hetsched::bench {
namespace {

using support::TenantPlan;

double sum_of(std::span<const double> values) {
    return std::reduce(values.begin(), values.end());
}

Plans with_trainers(const TenantPlan &first, unsigned trainers) {
    Plans plans(1 + trainers, {"train", uid_of(1)});
    plans[0] = first;
    return plans;
}

/// In ms: the median over groups of steps, each long enough to hold the gate's periodic work.
double step_time(const Outcome &outcome) {
    std::vector<double> means;
    double total = 0;
    for (double count = 0; const double step : outcome.steps) {
        total += step;
        ++count;
        if (total >= 20) {
            means.push_back(total / count);
            total = count = 0;
        }
    }
    return percentile(means, 50);
}

Figure against_driver(const Contest &contest, const TenantPlan &plan, double most) {
    return {step_time(contest.run(Contest::scheduled, {plan}, 800ms)[0]),
            step_time(contest.run(Contest::driver, {plan}, 800ms)[0]),
            "driver",
            "ms",
            {Target::ratio_at_most, most}};
}

void tenant_alone(Contest &contest, const Record &record) {
    record("1ms", against_driver(contest, {"1ms"}, 1.003));
    record("launch-bound", against_driver(contest, {"tiny"}, 1.04));
}

void shim_cost(Contest &contest, const Record &record) {
    const TenantPlan plan{.work = "tiny", .env = {{"CUDA_DOUBLE_NOTHING", "1"}}};
    constexpr double launches = 1000;
    const auto launch_ns = [&](Contest::Side side) {
        return step_time(contest.run(side, {plan}, 200ms)[0]) * (one_ms / one_ns) / launches;
    };
    const double bare = launch_ns(Contest::driver);
    record("", {launch_ns(Contest::scheduled) - bare,
                bare,
                "the empty call",
                "ns",
                {Target::at_most, 100}});
}

void record_first_share(Contest &contest, unsigned trainers, double asked, const Record &record) {
    const Plans plans = with_trainers({"train", uid_of(0)}, trainers);
    const std::vector<double> ours = contest.shares(Contest::scheduled, plans, 3s);
    const std::vector<double> theirs = contest.shares(Contest::driver, plans, 500ms);
    record("", {100 * ours[0] / sum_of(ours), asked, "share asked", "%", {Target::within, 2}});
    record("sum",
           {sum_of(ours), sum_of(theirs), "driver", "share", {Target::ratio_at_least, 0.95}});
}

void one_against_four(Contest &contest, const Record &record) {
    record_first_share(contest, 4, 50, record);
}

void three_to_one(Contest &contest, const Record &record) {
    contest.host.must({"weight", "--user", std::to_string(uid_of(0)), "300"});
    record_first_share(contest, 1, 75, record);
}

void parked_stream(Contest &contest, const Record &record) {
    // A launch that is held lengthens the step, since the kernel in front waits for the last one.
    record("alone", against_driver(contest, {"autotune"}, 1.04));
    for (const unsigned trainers : {1, 4}) {
        const Outcome outcome = contest.run(
            Contest::scheduled, with_trainers({"autotune", uid_of(0)}, trainers), 1500ms)[0];
        record("expired-beside-" + std::to_string(trainers),
               {outcome.timeouts,
                static_cast<double>(outcome.steps.size()),
                "steps",
                "waits",
                {Target::at_most, 0}});
    }
}

void ranks_on_one_card(Contest &contest, const Record &record) {
    const Plans plans{{.work = "rank", .ranks = {0, 0}}};
    const auto step_ms = [&](Contest::Side side) {
        constexpr double computing_in_step = 2 * 20.1;
        return computing_in_step / contest.run(side, plans, 1s)[0].device;
    };
    record("", {step_ms(Contest::scheduled),
                step_ms(Contest::driver),
                "driver",
                "ms",
                {Target::ratio_at_most, 1.05}});
}

/// All the jobs use the first card, so each is due an equal part of its rate alone.
void jobs_on_two_cards(bool with_third, Contest &contest, const Record &record) {
    Plans plans{{.work = "rank", .uid = uid_of(0), .ranks = {0, 1}},
                {.work = "rank", .uid = uid_of(1), .ranks = {0, 1}}};
    if (with_third) {
        plans.push_back({"train", uid_of(2)});
    }
    const std::vector<Outcome> outcomes = contest.run(Contest::scheduled, plans, 3s);
    const double least = std::ranges::min(contest.shares(plans, outcomes));
    record("slowest", {least,
                       1.0 / static_cast<double>(plans.size()),
                       "fair rate",
                       "share",
                       {Target::ratio_at_least, 0.9}});
    record("driver", {least, std::ranges::min(contest.shares(Contest::driver, plans, 1s)), "driver",
                      "share"});

    double reached = 0;
    Time hold_limit{};
    for (const char *name : {"gpu0", "gpu1"}) {
        const nlohmann::json unit = contest.host.unit(name);
        reached += unit.at("revocations").get<double>();
        hold_limit = Time(unit.at("hold_limit_ns").get<Time::rep>());
    }
    for (const Outcome &outcome : outcomes) {
        reached += outcome.longest_stall >= hold_limit ? 1 : 0;
    }
    record("hold-limits",
           {reached, static_cast<double>(plans.size()), "jobs", "times", {Target::at_most, 0}});
}

void requests_with_priority(const std::string &work, Contest &contest, const Record &record) {
    constexpr double rate = 50;
    constexpr Time longest_kernel = 1ms; // of a trainer
    const TenantPlan requests{.work = work, .uid = uid_of(0), .rate = rate};
    const Plans plans = with_trainers(requests, 4);
    contest.host.must({"priority", "--user", std::to_string(uid_of(0)), "50%"});

    const double alone = step_time(contest.run(Contest::driver, {{work}}, 300ms)[0]);
    const double switches =
        2 * (contest.parameters.context_switch + contest.parameters.idle_wait) / one_ms;
    const std::vector<Outcome> ours = contest.run(Contest::scheduled, plans, 4s);
    const double p99 = percentile(ours[0].steps, 99);
    record("p99", {p99,
                   alone + (longest_kernel + 1ms) / one_ms + switches,
                   "bound",
                   "ms",
                   {Target::ratio_at_most, 1}});
    record("driver",
           {p99, percentile(contest.run(Contest::driver, plans, 1s)[0].steps, 99), "driver", "ms"});

    const double served = static_cast<double>(ours[0].steps.size());
    const std::vector<double> shares = contest.shares(plans, ours);
    record("trainers", {sum_of(std::span(shares).subspan(1)),
                        1 - served * (alone + switches) / (window(4s) / one_ms),
                        "what is left",
                        "share",
                        {Target::ratio_at_least, 0.85}});
}

void time_limit(Contest &contest, const Record &record) {
    contest.host.must({"limit", "--user", std::to_string(uid_of(0)), "--time", "25%"});
    const auto measure = [&](const char *detail, const char *work, unsigned processes,
                             unsigned trainers) {
        Plans plans = with_trainers({work, uid_of(0)}, trainers);
        plans.insert(plans.begin(), processes - 1, {work, uid_of(0)});
        double device = 0;
        const std::vector<Outcome> outcomes = contest.run(Contest::scheduled, plans, 2500ms);
        for (const Outcome &outcome : std::span(outcomes).first(processes)) {
            device += outcome.device;
        }
        record(detail, {100 * device, 25, "limit", "%", {Target::within, 2}});
    };
    measure("alone", "train", 1, 0);
    measure("four", "matmul", 4, 0);
    measure("contended", "train", 2, 1);
}

/// It asks for 57% of the card, so it is due half.
void pausing_tenant(Contest &contest, const Record &record) {
    const Plans plans{{"bursts", uid_of(0)}, {"long", uid_of(1)}};
    const double ours = 100 * contest.run(Contest::scheduled, plans, 3s)[0].device;
    record("", {ours, 50, "fair share", "%", {Target::ratio_at_least, 0.8}});
    record("driver",
           {ours, 100 * contest.run(Contest::driver, plans, 500ms)[0].device, "driver", "%"});
}

std::vector<Benchmark> scene_benchmarks() {
    std::vector<Benchmark> list;
    add_at_corners(list, "shim", shim_cost);
    list.resize(1); // a driver that does nothing has no corners
    list[0].name = "sharing/shim";
    add_at_corners(list, "alone", tenant_alone);
    add_at_corners(list, "users", one_against_four);
    add_at_corners(list, "weights", three_to_one);
    add_at_corners(list, "parked", parked_stream);
    add_at_corners(list, "ranks/one-card", ranks_on_one_card);
    add_at_corners(list, "ranks/two-jobs", std::bind_front(jobs_on_two_cards, false), 2);
    add_at_corners(list, "ranks/three-jobs", std::bind_front(jobs_on_two_cards, true), 2);
    for (const std::string work : {"graph", "eager"}) {
        add_at_corners(list, "priority/" + work, std::bind_front(requests_with_priority, work));
    }
    add_at_corners(list, "limit", time_limit);
    add_at_corners(list, "pauses", pausing_tenant);
    return list;
}

const Suite scene_suite(scene_benchmarks);

} // namespace
} // namespace hetsched::bench
