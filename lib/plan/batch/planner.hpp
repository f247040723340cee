// SPDX-License-Identifier: MIT
// The tuned CPU code, one step at a time.
#pragma once

#include "plan/batch/batch.hpp"

#include <memory>

namespace hetsched::plan::batch {

/// A batch planner that assigns one task at each call.
class Planner {
  public:
    Planner() = default;
    Planner(const Planner &) = delete;
    Planner &operator=(const Planner &) = delete;
    virtual ~Planner() = default;

    /// The next step. A task must be waiting.
    virtual Assignment next() = 0;
};

/// Continues after the steps `so_far`. The matrix has passed validate(), and outlives the planner.
std::unique_ptr<Planner> make_planner(Rule rule, const Matrix &matrix, const Schedule &so_far = {});

/// What make_planner() chooses from: the first is Min-Min, the second takes the other rules.
std::unique_ptr<Planner> make_queue_planner(const Matrix &matrix, const Schedule &so_far);
std::unique_ptr<Planner> make_shortlist_planner(Rule rule, const Matrix &matrix,
                                                const Schedule &so_far);

/// When each machine is free.
std::vector<double> loads_after(const Matrix &matrix, const Schedule &so_far);

} // namespace hetsched::plan::batch
