// SPDX-License-Identifier: MIT
// Light and heavy tenants of equal users on a simulated card, against the driver's own sharing.
#include "bench/sharing/contest.hpp"

#include <numeric>

namespace hetsched::bench {
namespace {

struct MixUser {
    std::string work;
    unsigned processes = 1;
};

using Mix = std::vector<MixUser>;

std::vector<double> user_shares(Contest &contest, Contest::Side side, const Mix &mix) {
    Plans plans;
    for (unsigned user = 0; user < mix.size(); ++user) {
        plans.insert(plans.end(), mix[user].processes, {mix[user].work, uid_of(user)});
    }
    // Each user should have ten turns or more.
    const Time length = std::max<Time>(2s, mix.size() * 600ms);
    const std::vector<double> each =
        contest.shares(side, plans, side == Contest::driver ? 1s : length);
    std::vector<double> sums(mix.size());
    for (std::size_t i = 0; i < plans.size(); ++i) {
        sums[plans[i].uid.value_or(0) - uid_of(0)] += each[i];
    }
    return sums;
}

/// Records the sum of shares, and for each kind of work the user who fared worst.
void measure_mix(const Mix &mix, Contest &contest, const Record &record) {
    const std::vector<double> ours = user_shares(contest, Contest::scheduled, mix);
    std::vector<double> theirs = user_shares(contest, Contest::driver, mix);
    record("sum", {std::reduce(ours.begin(), ours.end()),
                   std::reduce(theirs.begin(), theirs.end()),
                   "driver",
                   "share",
                   {Target::ratio_at_least, 0.95}});

    if (std::ranges::any_of(mix, [](const MixUser &user) { return user.processes > 1; })) {
        Mix one_each = mix;
        for (MixUser &user : one_each) {
            user.processes = 1;
        }
        theirs = user_shares(contest, Contest::driver, one_each);
    }
    std::map<std::string, std::size_t> worst;
    for (std::size_t user = 0; user < mix.size(); ++user) {
        std::size_t &known = worst.try_emplace(mix[user].work, user).first->second;
        known = ours[user] / theirs[user] < ours[known] / theirs[known] ? user : known;
    }
    for (const auto &[work, user] : worst) {
        record(
            "user-" + work,
            {ours[user], theirs[user], "driver, 1 each", "share", {Target::ratio_at_least, 0.9}});
    }
}

std::vector<Benchmark> mix_benchmarks() {
    const std::map<std::string, Mix> mixes{
        {"small", Mix(4, {"small"})},
        {"eager", Mix(4, {"eager"})},
        {"small-train", {{"small"}, {"train"}}},
        {"eager-train", {{"eager"}, {"train"}}},
        {"heavy", {{"graph"}, {"tiny"}, {"matmul"}}},
        {"eight",
         {{"train"}, {"train"}, {"matmul"}, {"graph"}, {"tiny"}, {"eager"}, {"small"}, {"small"}}},
        {"small-4train", {{"small"}, {"train", 4}}},
        {"4small-train", {{"small", 4}, {"train"}}},
        {"3eager-2train-graph", {{"eager", 3}, {"train", 2}, {"graph"}}}};
    std::vector<Benchmark> list;
    for (const auto &[name, mix] : mixes) {
        add_at_corners(list, "mix/" + name, std::bind_front(measure_mix, mix));
    }
    return list;
}

const Suite mix_suite(mix_benchmarks);

} // namespace
} // namespace hetsched::bench
