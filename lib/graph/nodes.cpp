// SPDX-License-Identifier: MIT
// A graph's nodes: adding them, ending them, and reporting their outcomes.
#include "graph/costs.hpp"
#include "graph/runner.hpp"

namespace hetsched::detail {
namespace {

using State = plan::ReadyQueue::State;

constexpr const char *cancelled_by_request = "the graph was cancelled";

std::uint32_t new_graph_id() {
    static std::atomic<std::uint32_t> last = 0;
    return ++last;
}

plan::ReadyQueue::Key key_for(Graph::Order order) {
    using Key = plan::ReadyQueue::Key;
    constexpr std::array keys{Key::arrival, Key::priority, Key::depth, Key::successors,
                              Key::height};
    return keys.at(static_cast<std::size_t>(order));
}

std::string message_of(const std::exception_ptr &error) {
    try {
        std::rethrow_exception(error);
    } catch (const std::exception &thrown) {
        return thrown.what();
    } catch (...) {
        return "it threw something that is not a std::exception";
    }
}

} // namespace

GraphRunner::GraphRunner(const Graph::Policy &policy)
    : id_(new_graph_id()), policy_(policy), ready_(key_for(policy.order)) {}

Vertex GraphRunner::vertex_of(Node node) const {
    if (node.graph_ != id_ || node.index_ >= ready_.size()) {
        throw Error(Errc::usage,
                    "a node is not in this graph; use one that its add() or call() gave");
    }
    return node.index_;
}

Vertex GraphRunner::add(std::span<const Node> after, unsigned priority, unsigned lane) {
    after_.clear();
    for (const Node node : after) {
        after_.push_back(vertex_of(node));
    }
    items_.make_room(1);
    const Vertex vertex = ready_.add(after_, priority, lane);
    Item &item = items_.append();
    if (ready_.state(vertex) == State::cancelled) {
        for (const Vertex predecessor : after_) {
            item.cause = std::min(item.cause, items_[predecessor].cause);
        }
    } else if (cancelled_) {
        ready_.fail(vertex);
    }
    return vertex;
}

Graph::Node GraphRunner::add_function(std::function<void()> &&function,
                                      std::span<const Node> after) {
    if (!function) {
        throw Error(Errc::usage,
                    "Graph::call() was given an empty function; give [] {} for a join");
    }
    const std::lock_guard guard(mutex_);
    const Vertex vertex = add(after, 0, function_lane);
    items_[vertex].function = std::move(function);
    if (caller_waits_) {
        for_caller_.notify_one();
    }
    return {id_, vertex};
}

unsigned GraphRunner::lane_for(std::vector<bool> usable) {
    std::size_t index = std::ranges::find(lanes_, usable, &Lane::usable) - lanes_.begin();
    if (first_task_lane + index == plan::ReadyQueue::most_lanes) {
        --index;
    } else if (index == lanes_.size()) {
        unsigned slots = 0;
        for (std::size_t unit = 0; unit < units_.size(); ++unit) {
            slots += usable[unit] ? units_[unit].slots : 0;
        }
        // A task that can use no unit is started anyway, so that the runtime reports why.
        lanes_.push_back({std::move(usable), std::max(slots, 1U)});
    }
    return first_task_lane + index;
}

Graph::Node GraphRunner::add_task(Run run, const std::function<bool(const UnitInfo &)> &can_use,
                                  const Graph::Job &job) {
    if (job.priority >= plan::ReadyQueue::keys) {
        throw Error(Errc::usage,
                    "a task has priority " + std::to_string(job.priority) + "; give 0 to 63");
    }
    std::call_once(have_units_, [&] { units_ = units(); });
    std::vector<bool> usable;
    std::vector<unsigned> slots;
    for (const UnitInfo &unit : units_) {
        usable.push_back(can_use(unit));
        slots.push_back(unit.slots);
    }
    std::vector<plan::Cost> costs = costs_of(job.estimate, units_, usable);
    Options options = job.options;
    if (!job.name.empty()) {
        options.name(job.name);
    }

    const std::lock_guard guard(mutex_);
    const unsigned lane = costs.empty() ? lane_for(std::move(usable)) : planned_lane;
    tasks_.push_back({std::move(run), job.name, options});
    Vertex vertex = 0;
    try {
        vertex = add(job.after, job.priority, lane);
    } catch (...) {
        tasks_.pop_back();
        throw;
    }
    items_[vertex].task = static_cast<std::uint32_t>(tasks_.size() - 1);
    if (lane == planned_lane && ready_.state(vertex) < State::finished) {
        if (!executor_) {
            executor_.emplace(ready_, slots, policy_.replan);
        }
        executor_->add(vertex, std::move(costs), job.estimate.checkpoints());
    }
    dispatch();
    return {id_, vertex};
}

void GraphRunner::finish(Vertex vertex) {
    ready_.finish(vertex);
    ++summary_.finished;
    if (executor_ && ready_.lane(vertex) == function_lane) {
        executor_->function_finished(vertex);
    } else if (executor_) {
        executor_->forget(vertex, now());
    }
}

/// Ends the node unfinished, and cancels all that come after it.
void GraphRunner::abandon(Vertex vertex, Vertex cause) {
    std::vector<Vertex> ended = ready_.fail(vertex);
    ended.push_back(vertex);
    for (const Vertex each : ended) {
        items_[each].cause = cause;
        if (executor_) {
            executor_->forget(each, now());
        }
    }
    if (cause != none && summary_.reason.empty()) {
        summary_.reason = reason(vertex);
    }
}

void GraphRunner::fail(Vertex vertex, const std::exception_ptr &error) {
    causes_[vertex] = {error, "failed: " + message_of(error)};
    summary_.failed.push_back({id_, vertex});
    abandon(vertex, vertex);
}

void GraphRunner::stop(Vertex vertex, const std::string &condition) {
    causes_[vertex] = {nullptr, "was stopped by its " + condition};
    abandon(vertex, vertex);
}

void GraphRunner::cancel_all() {
    cancelled_ = true;
    if (summary_.reason.empty()) {
        summary_.reason = cancelled_by_request;
    }
    for (Vertex vertex = 0; vertex < ready_.size(); ++vertex) {
        const State state = ready_.state(vertex);
        const std::uint32_t task = items_[vertex].task;
        if (state < State::taken ||
            (state == State::taken && task != none && !tasks_[task].under_way)) {
            abandon(vertex, none);
        }
    }
    for_caller_.notify_one();
}

void GraphRunner::cancel() {
    const std::lock_guard guard(mutex_);
    if (!cancelled_) {
        cancel_all();
    }
}

std::string GraphRunner::name(Vertex vertex) const {
    const std::uint32_t task = items_[vertex].task;
    if (task == none) {
        return "function " + std::to_string(vertex);
    }
    const std::string &given = tasks_[task].name;
    return "task " + (given.empty() ? std::to_string(vertex) : '"' + given + '"');
}

std::string GraphRunner::reason(Vertex vertex) const {
    const Vertex cause = items_[vertex].cause;
    if (cause == none) {
        return cancelled_by_request;
    }
    const std::string event = name(cause) + ' ' + causes_.at(cause).what_happened;
    return cause == vertex ? event : name(vertex) + " was cancelled because " + event;
}

Graph::Outcome GraphRunner::outcome(Node node) const {
    const std::lock_guard guard(mutex_);
    const Vertex vertex = vertex_of(node);
    const Item &item = items_[vertex];
    Graph::Outcome outcome;
    const State state = ready_.state(vertex);
    if (state == State::taken) {
        outcome.status = Graph::Status::started;
    } else if (state == State::finished) {
        outcome.status = Graph::Status::finished;
    } else if (state > State::finished) {
        outcome.reason = reason(vertex);
        outcome.error = item.cause != none ? causes_.at(item.cause).error : nullptr;
        outcome.status = item.cause == vertex && outcome.error ? Graph::Status::failed
                                                               : Graph::Status::cancelled;
    }
    if (item.task != none) {
        outcome.reports = tasks_[item.task].reports;
        outcome.migrations = tasks_[item.task].migrations;
    }
    return outcome;
}

} // namespace hetsched::detail
