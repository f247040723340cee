// SPDX-License-Identifier: MIT
// A graph's threads. The caller of run() calls the functions, workers run the tasks, and a planner
// thread updates the plan. Whichever of them changes something starts the tasks that are then
// ready.
#include "graph/runner.hpp"

namespace hetsched::detail {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// How often the planner thread looks for late tasks.
constexpr auto poll_interval = 20ms;

/// After planning, the planner thread sleeps this many times as long as that took.
constexpr int sleep_ratio = 9;

} // namespace

/// The callbacks that keep one run of a task on its planned units. After each step, the runtime
/// calls must_stop(), then steer().
class GraphRunner::Steering {
  public:
    Steering(GraphRunner &graph, PlanExecutor &executor, Vertex vertex, unsigned unit)
        : graph_(graph), executor_(executor), vertex_(vertex), current_unit_(unit),
          next_unit_(unit) {}

    bool must_stop(Progress progress) {
        if (!on_plan_ || graph_.planning_) {
            return false;
        }
        const std::lock_guard guard(graph_.mutex_);
        const auto unit = executor_.stepped(vertex_, progress, graph_.now());
        next_unit_ = unit.value_or(current_unit_);
        graph_.dispatch();
        return !unit;
    }

    std::string_view steer(std::string_view unit) {
        if (on_plan_ && !unit.empty() && current_unit_ == next_unit_ && unit != unit_name()) {
            // The planned unit has failed, or we may not use it, and the runtime chose another.
            on_plan_ = false;
            const std::lock_guard guard(graph_.mutex_);
            executor_.forget(vertex_, graph_.now());
            graph_.dispatch();
        }
        current_unit_ = next_unit_;
        return on_plan_ ? unit_name() : std::string_view();
    }

    [[nodiscard]] std::string_view unit_name() const { return graph_.units_[current_unit_].name; }

  private:
    GraphRunner &graph_;
    PlanExecutor &executor_;
    Vertex vertex_;
    unsigned current_unit_;
    unsigned next_unit_;
    bool on_plan_ = true;
};

double GraphRunner::now() const {
    return std::chrono::duration<double>(Clock::now() - start_).count();
}

void GraphRunner::dispatch() {
    if (workers_ == nullptr) {
        return;
    }
    for (unsigned i = 0; i < lanes_.size(); ++i) {
        while (lanes_[i].room != 0) {
            const auto vertex = ready_.next(first_task_lane + i);
            if (!vertex) {
                break;
            }
            --lanes_[i].room;
            launch(*vertex, std::nullopt);
        }
    }
    if (executor_) {
        const double time = now();
        while (const auto next = executor_->next(time)) {
            if (ready_.state(next->task) == plan::ReadyQueue::State::ready) {
                ready_.take(next->task);
            }
            launch(next->task, next->unit);
        }
        if ((planner_sleeps_ && executor_->is_busy()) || executor_->needs_plan_update(time)) {
            for_planner_.notify_one();
        }
    }
    if (caller_waits_ && (ready_.has_ready(function_lane) || ready_.open() == 0)) {
        for_caller_.notify_one();
    }
}

void GraphRunner::launch(Vertex vertex, std::optional<unsigned> unit) {
    TaskItem &task = tasks_[items_[vertex].task];
    task.under_way = true;
    workers_->submit([this, vertex, &task, unit] { run_task(vertex, task, unit); });
}

/// Runs in a worker thread. `unit` is the planned one, if the task is in the plan.
void GraphRunner::run_task(Vertex vertex, TaskItem &task, std::optional<unsigned> unit) {
    std::optional<Steering> steering;
    std::optional<Report> report;
    std::exception_ptr error;
    const char *stopped_by = nullptr; // which of the task's own conditions, if any
    bool signalled = false;
    bool pauses = false;
    try {
        Options options = task.options;
        const Options signals = options.cancel_when({}).stop_when({});
        // A held signal makes both conditions true.
        const auto must_end = [&](bool condition, const char *name) {
            if (condition) {
                signalled = signalled || signals.should_cancel();
                stopped_by = name;
            }
            return stopped_by != nullptr || cancelled_;
        };
        const auto must_cancel = [&] {
            return must_end(task.options.should_cancel(), "cancel_when()");
        };
        options.cancel_when(must_cancel);
        options.stop_when([&](Progress progress) {
            if (must_end(task.options.should_stop(progress), "stop_when()")) {
                return true;
            }
            pauses = steering && steering->must_stop(progress);
            return pauses;
        });
        if (unit && executor_) {
            Steering &planned = steering.emplace(*this, *executor_, vertex, *unit);
            options.trials(false).steer(
                [&](Progress, std::string_view actual) { return planned.steer(actual); });
        }
        // The task has waited in the graph, even if it need not wait at the host.
        if (!must_cancel()) {
            report = task.run(options);
        }
    } catch (...) {
        error = std::current_exception();
    }

    const std::lock_guard guard(mutex_);
    task.under_way = false;
    if (!unit) {
        ++lanes_[ready_.lane(vertex) - first_task_lane].room;
    }
    if (report && !report->units().empty()) {
        const bool moved = !task.paused_on.empty() && task.paused_on != report->units()[0].name;
        const std::uint64_t migrations = report->migrations() + (moved ? 1 : 0);
        task.migrations += migrations;
        summary_.migrations += migrations;
        task.reports.push_back(*report);
    }
    if (report && report->finished()) {
        finish(vertex);
    } else if (error) {
        fail(vertex, error);
    } else if (signalled || (stopped_by == nullptr && !pauses && !cancelled_)) {
        // The runtime may have seen the signal first.
        stop(vertex, "save_on_signals()");
        cancel_all();
    } else if (stopped_by != nullptr) {
        stop(vertex, stopped_by);
    } else if (steering && executor_ && !cancelled_) {
        task.paused_on = steering->unit_name();
        executor_->paused(vertex);
    } else {
        abandon(vertex, none);
    }
    dispatch();
}

/// The planner thread. It returns when the run that owns `workers` is over.
void GraphRunner::keep_plan_updated(const ThreadPool *workers) {
    std::unique_lock lock(mutex_);
    const auto is_over = [&] { return workers_ != workers; };
    while (!is_over()) {
        if (!executor_ || planning_error_ || !executor_->needs_plan_update(now())) {
            planner_sleeps_ = !executor_ || !executor_->is_busy();
            for_planner_.wait_for(lock, planner_sleeps_ ? Clock::duration(1h) : poll_interval);
            planner_sleeps_ = false;
            continue;
        }
        const auto before = Clock::now();
        planning_ = true;
        try {
            executor_->update_plan(now());
            dispatch();
        } catch (...) {
            planning_error_ = std::current_exception();
            cancel_all();
        }
        planning_ = false;
        for_planner_.wait_for(lock, sleep_ratio * (Clock::now() - before), is_over);
    }
}

void GraphRunner::call_functions(std::unique_lock<std::mutex> &lock) {
    for (dispatch(); ready_.open() != 0; dispatch()) {
        const auto vertex = ready_.next(function_lane);
        if (!vertex) {
            caller_waits_ = true;
            for_caller_.wait(lock);
            caller_waits_ = false;
            continue;
        }
        // Items never move, and nobody else touches a function that has been taken.
        std::function<void()> &function = items_[*vertex].function;
        std::exception_ptr error;
        lock.unlock();
        try {
            function();
        } catch (...) {
            error = std::current_exception();
        }
        function = nullptr;
        lock.lock();
        if (error) {
            fail(*vertex, error);
        } else {
            finish(*vertex);
        }
    }
}

Graph::Summary GraphRunner::run() {
    // Destroyed last to first: the threads are joined with the mutex free.
    ThreadPool workers;
    std::jthread planner;
    std::unique_lock lock(mutex_);
    if (workers_ != nullptr) {
        throw Error(Errc::usage, "the graph is already running; what is added meanwhile will run "
                                 "without another call of run()");
    }
    planner = std::jthread([this, &workers] { keep_plan_updated(&workers); });
    workers_ = &workers;
    ready_.measure_heights();
    try {
        call_functions(lock);
    } catch (...) {
        cancelled_ = true;
        workers_ = nullptr;
        for_planner_.notify_all();
        throw;
    }
    workers_ = nullptr;
    for_planner_.notify_all();
    if (planning_error_) {
        std::rethrow_exception(planning_error_);
    }
    summary_.cancelled = ready_.size() - summary_.finished - summary_.failed.size();
    summary_.plans = executor_ ? executor_->plans() : 0;
    return summary_;
}

} // namespace hetsched::detail
