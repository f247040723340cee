// SPDX-License-Identifier: MIT
#pragma once

#include "graph/batch/kernel.hpp"
#include "plan/batch/planner.hpp"

#include <hetsched/error.hpp>

#include <algorithm>

namespace hetsched::plan::batch {

/// A batch planner whose data is on an OpenCL or a CUDA device.
template <typename Device> class DevicePlanner {
  public:
    /// Uploads the matrix, and finds the candidates for the step after `so_far`.
    DevicePlanner(Device &device, Rule rule, const Matrix &matrix, const Schedule &so_far)
        : rule_(rule), matrix_(matrix), load_(loads_after(matrix, so_far)),
          groups_((matrix.tasks + kernel::group_tasks - 1) / kernel::group_tasks),
          times_(device.upload(matrix.times)), device_load_(device.upload(load_)),
          list_times_(device.upload(empty_lists())),
          list_machines_(device.upload(std::vector<std::uint32_t>(list_times_.size()))),
          waiting_(device.upload(waiting_after(so_far))),
          old_candidates_(device.upload(std::vector<kernel::Candidate>(
              groups_, {-cannot_run, 0, kernel::none, kernel::none}))),
          new_candidates_(device.template allocate<kernel::Candidate>(groups_)),
          order_(device.template allocate<std::uint32_t>(2 * matrix.tasks)) {
        launch(device, 0);
    }

    /// Roughly what the members below take on the device.
    static std::uint64_t bytes(const Matrix &matrix) {
        return matrix.times.size_bytes() + 8 * matrix.machines + 72 * matrix.tasks;
    }

    /// Appends `count` steps.
    void advance(Device &device, Schedule &schedule, std::size_t count) {
        const std::size_t first = schedule.size();
        for (std::size_t step = first; step < first + count; ++step) {
            launch(device, step);
        }
        std::vector<std::uint32_t> pairs(2 * count);
        order_.read(pairs, 2 * first);
        for (std::size_t i = 0; i < pairs.size(); i += 2) {
            const std::uint32_t task = pairs[i];
            const std::uint32_t machine = pairs[i + 1];
            if (task >= matrix_.tasks || machine >= matrix_.machines) {
                throw Error(Errc::device, device.name() + " gave an impossible schedule; check "
                                                          "its driver, or plan on the CPU");
            }
            const double start = load_[machine];
            load_[machine] += matrix_.row(task)[machine];
            schedule.push_back({task, machine, start, load_[machine]});
        }
    }

  private:
    template <typename T> using Buffer = decltype(std::declval<Device &>().template allocate<T>(0));

    /// No machine is listed, and the others finish no sooner than 0.
    [[nodiscard]] std::vector<double> empty_lists() const {
        std::vector<double> times((kernel::list_length + 1) * matrix_.tasks);
        std::fill_n(times.begin(), kernel::list_length * matrix_.tasks, cannot_run);
        return times;
    }

    [[nodiscard]] std::vector<std::uint8_t> waiting_after(const Schedule &so_far) const {
        std::vector<std::uint8_t> waiting(matrix_.tasks, 1);
        for (const Assignment &step : so_far) {
            waiting[step.task] = 0;
        }
        return waiting;
    }

    void launch(Device &device, std::size_t step) {
        const auto word = [](auto value) { return static_cast<std::uint32_t>(value); };
        device.launch("plan_step", {groups_ * kernel::group_threads, kernel::group_threads}, times_,
                      device_load_, list_times_, list_machines_, waiting_, old_candidates_,
                      new_candidates_, order_, word(step), word(matrix_.tasks),
                      word(matrix_.machines), word(rule_));
        std::swap(old_candidates_, new_candidates_);
    }

    Rule rule_;
    Matrix matrix_;
    std::vector<double> load_;
    std::size_t groups_;
    Buffer<double> times_, device_load_, list_times_;
    Buffer<std::uint32_t> list_machines_;
    Buffer<std::uint8_t> waiting_;
    Buffer<kernel::Candidate> old_candidates_, new_candidates_;
    Buffer<std::uint32_t> order_;
};

} // namespace hetsched::plan::batch
