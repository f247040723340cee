// SPDX-License-Identifier: MIT
// A graph's threads. The caller of run() calls the functions, workers run the tasks, and a reviewer
// plans. Whichever of them changes something starts the tasks that this has freed.
#include "graph/runner.hpp"

namespace hetsched::detail {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// How often the reviewer looks for late tasks.
constexpr auto watch_interval = 20ms;

/// After a review, the reviewer rests this many times as long.
constexpr int rest_for_work = 9;

} // namespace

/// Keeps one run of a task to the plan. After each step, the library asks must_stop(), then
/// steer().
class GraphRunner::Guide {
  public:
    Guide(GraphRunner &graph, Follower &follower, Vertex vertex, unsigned unit)
        : graph_(graph), follower_(follower), vertex_(vertex), here_(unit), there_(unit) {}

    bool must_stop(Progress progress) {
        if (!followed_ || graph_.reviewing_) {
            return false;
        }
        const std::lock_guard guard(graph_.mutex_);
        const auto unit = follower_.stepped(vertex_, progress, graph_.now());
        there_ = unit.value_or(here_);
        graph_.dispatch();
        return !unit;
    }

    std::string_view steer(std::string_view unit) {
        if (followed_ && !unit.empty() && here_ == there_ && unit != unit_name()) {
            // The planned unit has failed, or is closed to us, and the library has found another.
            followed_ = false;
            const std::lock_guard guard(graph_.mutex_);
            follower_.forget(vertex_, graph_.now());
            graph_.dispatch();
        }
        here_ = there_;
        return followed_ ? unit_name() : std::string_view();
    }

    [[nodiscard]] std::string_view unit_name() const { return graph_.units_[here_].name; }

  private:
    GraphRunner &graph_;
    Follower &follower_;
    Vertex vertex_;
    unsigned here_;
    unsigned there_;
    bool followed_ = true;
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
    if (follower_) {
        const double time = now();
        while (const auto next = follower_->next(time)) {
            if (ready_.state(next->task) == plan::Ready::State::ready) {
                ready_.take(next->task);
            }
            launch(next->task, next->unit);
        }
        if ((reviewer_sleeps_ && follower_->is_busy()) || follower_->wants_review(time)) {
            for_reviewer_.notify_one();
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

/// In a worker. `unit` is the plan's, for a task that has one.
void GraphRunner::run_task(Vertex vertex, TaskItem &task, std::optional<unsigned> unit) {
    std::optional<Guide> guide;
    std::optional<Report> report;
    std::exception_ptr error;
    try {
        Options options = task.options;
        options.cancel_when([&] { return cancelled_.load(); });
        options.stop_when(
            [&](Progress progress) { return cancelled_ || (guide && guide->must_stop(progress)); });
        if (unit && follower_) {
            Guide &planned = guide.emplace(*this, *follower_, vertex, *unit);
            options.trials(false).steer(
                [&](Progress, std::string_view actual) { return planned.steer(actual); });
        }
        if (!cancelled_) {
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
    } else if (guide && follower_ && !error && !cancelled_) {
        task.paused_on = guide->unit_name();
        follower_->paused(vertex);
    } else {
        fail(vertex, error);
    }
    dispatch();
}

/// Until the run with these workers is over.
void GraphRunner::review_plans(const Workers *workers) {
    std::unique_lock lock(mutex_);
    const auto is_over = [&] { return workers_ != workers; };
    while (!is_over()) {
        if (!follower_ || review_error_ || !follower_->wants_review(now())) {
            reviewer_sleeps_ = !follower_ || !follower_->is_busy();
            for_reviewer_.wait_for(lock, reviewer_sleeps_ ? Clock::duration(1h) : watch_interval);
            reviewer_sleeps_ = false;
            continue;
        }
        const auto before = Clock::now();
        reviewing_ = true;
        try {
            follower_->review(now());
            dispatch();
        } catch (...) {
            review_error_ = std::current_exception();
            cancel_all();
        }
        reviewing_ = false;
        for_reviewer_.wait_for(lock, rest_for_work * (Clock::now() - before), is_over);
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
    Workers workers;
    std::jthread reviewer;
    std::unique_lock lock(mutex_);
    if (workers_ != nullptr) {
        throw Error(Errc::usage, "the graph is already running; what is added meanwhile will run "
                                 "without another call of run()");
    }
    reviewer = std::jthread([this, &workers] { review_plans(&workers); });
    workers_ = &workers;
    ready_.measure_heights();
    try {
        call_functions(lock);
    } catch (...) {
        cancelled_ = true;
        workers_ = nullptr;
        for_reviewer_.notify_all();
        throw;
    }
    workers_ = nullptr;
    for_reviewer_.notify_all();
    if (review_error_) {
        std::rethrow_exception(review_error_);
    }
    summary_.cancelled = ready_.size() - summary_.finished - summary_.failed.size();
    summary_.plans = follower_ ? follower_->plans() : 0;
    return summary_;
}

} // namespace hetsched::detail
