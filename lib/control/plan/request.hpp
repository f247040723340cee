// SPDX-License-Identifier: MIT
// The options of `hetsched-ctl plan` and hetsched.plan(): chooses the algorithms, and runs them.
#pragma once

#include "control/command.hpp"
#include "control/plan/report.hpp"
#include "plan/planners.hpp"

namespace hetsched::ctl {

/// Is told how planning goes, in the thread that plans. Either function may throw, to cancel it.
class PlanObserver {
  public:
    virtual ~PlanObserver() = default;

    /// What is being done now. The batch planners and the search call it many times a second.
    virtual void set(std::string activity) = 0;

    /// Something that was assumed. The report has these too.
    virtual void note(const std::string &text) = 0;
};

struct PlanAlgorithm;

class PlanRequest {
  public:
    /// FILE is the workload's name in messages. Throws UsageError.
    explicit PlanRequest(Arguments arguments);

    /// For reading the workload.
    [[nodiscard]] const plan::Platform &platform() const { return platform_; }

    /// Throws UsageError if the options do not fit the workload, and Error if a device fails.
    PlanReport run(plan::Input input, PlanObserver &observer) const;

  private:
    Arguments arguments_;
    const PlanAlgorithm *algorithm_; ///< null if it depends on the workload
    plan::Platform platform_;
    plan::Search search_;
};

} // namespace hetsched::ctl
