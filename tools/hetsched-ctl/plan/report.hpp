// SPDX-License-Identifier: MIT
// What `plan` prints.
#pragma once

#include "plan/read.hpp"
#include "plan/schedule.hpp"

namespace hetsched::ctl {

struct Planned {
    std::string algorithm;
    plan::Schedule schedule{};
    double seconds = 0;
    std::string device{};                      ///< for the batch planners
    std::optional<std::uint64_t> iterations{}; ///< for the search, which these two repeat
    std::uint64_t seed = 0;
};

struct PlanReport {
    const std::string &file;
    const plan::Input &input;
    double lower_bound;
    const Planned &chosen;
    std::span<const Planned> compared; ///< empty without --compare

    void print_text() const;
    void print_json() const;
    [[nodiscard]] std::string svg() const;
};

} // namespace hetsched::ctl
