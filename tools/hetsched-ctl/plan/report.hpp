// SPDX-License-Identifier: MIT
// What `plan` prints.
#pragma once

#include "plan/read.hpp"
#include "plan/schedule.hpp"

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
    const std::string &file;
    const plan::Input &input;
    double lower_bound;
    const PlanResult &chosen;
    std::span<const PlanResult> compared; ///< empty without --compare

    void print_text() const;
    void print_json() const;
    [[nodiscard]] std::string svg() const;
};

} // namespace hetsched::ctl
