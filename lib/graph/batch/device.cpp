// SPDX-License-Identifier: MIT
// The batch planners as an ordinary task. Its state is the schedule so far, from which any device
// can carry on.
#include "graph/batch/device_planner.hpp"

#include <hetsched/hetsched.hpp>

namespace hetsched::plan::batch {

void serialize(auto &archive, Assignment &step) {
    archive(step.task, step.machine, step.start, step.finish);
}

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto step_time = 4ms;
constexpr std::size_t most_launches = 1024;

/// "auto" times the CPU for this long, and looks for a GPU only if what is left would take longer
/// than starting one.
constexpr auto cpu_trial = 250ms;
constexpr auto gpu_start = 1s;

struct State {
    Schedule schedule;

    void serialize(auto &archive) { archive(schedule); }
};

/// A step takes time in proportion to the tasks that are waiting.
Progress work_done(const Matrix &matrix, const Schedule &schedule) {
    const std::uint64_t all = matrix.tasks;
    const std::uint64_t left = all - schedule.size();
    return {all * all - left * left, all * all};
}

Progress step_on_cpu(Planner &planner, const Matrix &matrix, Schedule &schedule) {
    const auto end = Clock::now() + step_time;
    do {
        schedule.push_back(planner.next());
    } while (schedule.size() < matrix.tasks && (schedule.size() % 8 != 0 || Clock::now() < end));
    return work_done(matrix, schedule);
}

template <typename Device> struct OnDevice {
    DevicePlanner<Device> planner;
    std::size_t launches = 8; ///< in one step
};

Task<State> make_task(Rule rule, const Matrix &matrix) {
    const auto load = [=]<typename Device>(Device &device, const State &state) {
        return OnDevice<Device>{{device, rule, matrix, state.schedule}};
    };
    const auto step = [=](auto &device, State &state, auto &loaded) {
        const auto start = Clock::now();
        loaded.planner.advance(device, state.schedule,
                               std::min(loaded.launches, matrix.tasks - state.schedule.size()));
        loaded.launches = Clock::now() - start < step_time
                              ? std::min(2 * loaded.launches, most_launches)
                              : (loaded.launches + 1) / 2;
        return work_done(matrix, state.schedule);
    };
    const auto nothing_to_save = [](auto &...) {};

    Task<State> task("plan");
    task.on_cpu([=](const State &state) { return make_planner(rule, matrix, state.schedule); },
                [=](State &state, const std::unique_ptr<Planner> &planner) {
                    return step_on_cpu(*planner, matrix, state.schedule);
                },
                nothing_to_save);
    task.on_opencl(kernel::opencl_source(), load, step, nothing_to_save);
    task.on_cuda(kernel::cuda_source(), load, step, nothing_to_save);
    task.warm_up_opencl([](opencl::Device &device) {
        const double time = 0;
        const DevicePlanner<opencl::Device> trial(device, Rule::minmin, {{&time, 1}, 1, 1}, {});
        device.finish();
    });
    task.affinity(Kind::cpu, 100).affinity(Kind::opencl, 500, 1).affinity(Kind::cuda, 1000);
    return task;
}

/// Continues from `state`, and returns the units used.
std::string run_task(Options options, Rule rule, const Matrix &matrix, State &state,
                     const ProgressCallback &on_progress) {
    options.memory(DevicePlanner<opencl::Device>::bytes(matrix));
    if (on_progress) {
        options.on_progress(
            [&](Progress, std::string_view) { on_progress(state.schedule.size(), matrix.tasks); });
    }
    const Report report = make_task(rule, matrix).run(state, options);
    std::string used;
    for (const UnitReport &unit : report.units()) {
        used += (used.empty() ? "" : ",") + unit.name;
    }
    return used;
}

/// "cpu" and the units that are cards, or nothing if there is no card.
std::string cpu_and_cards() {
    std::string list;
    for (const UnitInfo &unit : units()) {
        if (std::ranges::count(unit.kinds, Kind::cuda) != 0 ||
            (std::ranges::count(unit.kinds, Kind::opencl) != 0 && unit.name.starts_with("gpu"))) {
            list += "," + unit.name;
        }
    }
    return list.empty() ? list : "cpu" + list;
}

/// A long run goes on as a task, which the host places by the rates that it measures.
Computed schedule_on_fastest(Rule rule, const Matrix &matrix, const ProgressCallback &on_progress) {
    State state;
    auto planner = make_planner(rule, matrix);
    const auto plan_until = [&](Clock::time_point end) {
        while (state.schedule.size() < matrix.tasks && Clock::now() < end) {
            step_on_cpu(*planner, matrix, state.schedule);
            if (on_progress) {
                on_progress(state.schedule.size(), matrix.tasks);
            }
        }
    };
    const auto start = Clock::now();
    plan_until(start + cpu_trial);
    const Progress progress = work_done(matrix, state.schedule);
    const double to_come = static_cast<double>(progress.total - progress.done) /
                           static_cast<double>(std::max<std::uint64_t>(progress.done, 1));
    if ((Clock::now() - start) * to_come > gpu_start) {
        try {
            if (const std::string list = cpu_and_cards(); !list.empty()) {
                State moved = state;
                const std::string used =
                    run_task(Options().on(list), rule, matrix, moved, on_progress);
                return {std::move(moved.schedule), used};
            }
        } catch (const Error &) {
            // The user did not ask for a card, so if it fails the CPU carries on.
        } catch (const std::system_error &) {
            // Likewise if the task's threads cannot be started.
        }
    }
    plan_until(Clock::time_point::max());
    return {std::move(state.schedule), "cpu"};
}

} // namespace

Computed schedule_on(std::string_view device, Rule rule, const Matrix &matrix,
                     const ProgressCallback &on_progress) {
    // Min-Min on the CPU takes a few passes over the matrix, and a card needs a launch for each
    // task.
    if (device == "cpu" || (device == "auto" && rule == Rule::minmin) || matrix.tasks == 0) {
        return {schedule(rule, matrix, on_progress), "cpu"};
    }
    validate(matrix);
    if (device == "auto") {
        return schedule_on_fastest(rule, matrix, on_progress);
    }
    State state;
    std::string used = run_task(Options().on(device), rule, matrix, state, on_progress);
    return {std::move(state.schedule), std::move(used)};
}

} // namespace hetsched::plan::batch
