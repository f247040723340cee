// SPDX-License-Identifier: MIT
// A finished plan with its figures, as JSON and as a chart.
#pragma once

#include "plan/read.hpp"
#include "plan/schedule.hpp"

#include <functional>

namespace hetsched::ctl {

/// One algorithm's schedule, and how it was made.
struct PlanResult {
    std::string algorithm;
    plan::Schedule schedule{};
    double seconds = 0;
    std::string device{};                      ///< for the batch planners
    std::optional<std::uint64_t> iterations{}; ///< for the search; with `seed`, repeats it
    std::uint64_t seed = 0;
};

struct PlanReport {
    std::string file;
    plan::Input input;
    double lower_bound;
    std::vector<PlanResult> results; ///< the last is the plan
    bool compares;                   ///< whether the others are to be shown

    [[nodiscard]] const PlanResult &chosen() const { return results.back(); }
    [[nodiscard]] std::span<const PlanResult> compared() const {
        return std::span(results).first(compares ? results.size() : 0);
    }

    /// The mean over the units.
    [[nodiscard]] double utilisation_of(const PlanResult &result) const;

    /// Hands the text to `write` in parts.
    void write_json(const std::function<void(std::string_view)> &write) const;

    [[nodiscard]] std::string svg() const;
};

/// A time in a plan, and a share from 0 to 1, for people.
std::string plan_time_text(double time);
std::string plan_share_text(double share);

} // namespace hetsched::ctl
