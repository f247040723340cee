// SPDX-License-Identifier: MIT
#pragma once

#include "graph/plan_executor.hpp"
#include "graph/thread_pool.hpp"

#include <hetsched/graph.hpp>

#include <atomic>

namespace hetsched::detail {

/// The implementation of Graph. One mutex guards it all, and no task or function is called under
/// it. Lock order: mutex_, then the thread pool's.
class GraphRunner {
  public:
    using Node = Graph::Node;
    using Run = std::function<Report(const Options &)>;

    explicit GraphRunner(const Graph::Policy &policy);

    // nodes.cpp
    Node add_function(std::function<void()> &&function, std::span<const Node> after);
    Node add_task(Run run, const std::function<bool(const UnitInfo &)> &can_use,
                  const Graph::Job &job);
    void cancel();
    [[nodiscard]] Graph::Outcome outcome(Node node) const;

    // runner.cpp
    Graph::Summary run();

  private:
    static constexpr unsigned planned_lane = 1;
    static constexpr unsigned first_task_lane = 2;
    static constexpr std::uint32_t none = UINT32_MAX;

    /// What is stored for each vertex.
    struct Item {
        std::function<void()> function;
        std::uint32_t task = none; ///< in tasks_
        Vertex cause = none; ///< the node whose failure or stop ended it; none if cancel() did
    };

    struct TaskItem {
        const Run run;
        const std::string name;
        const Options options;
        bool under_way = false;
        std::vector<Report> reports{};
        std::uint64_t migrations = 0;
        std::string paused_on{};
    };

    /// The queue of the tasks without estimates that can use the same units. With one for each set
    /// of units, a task that waits for a GPU never blocks one that could run on a CPU.
    struct Lane {
        std::vector<bool> usable;
        unsigned room; ///< the units' slots, less the lane's tasks that are under way
    };

    /// Why a node ended unfinished, other than by cancel() or because of another node.
    struct Cause {
        std::exception_ptr error; ///< null if its own condition stopped it
        std::string what_happened;
    };

    class Steering;

    // nodes.cpp
    [[nodiscard]] Vertex vertex_of(Node node) const;
    Vertex add(std::span<const Node> after, unsigned priority, unsigned lane);
    unsigned lane_for(std::vector<bool> usable);
    void finish(Vertex vertex);
    void abandon(Vertex vertex, Vertex cause);
    void fail(Vertex vertex, const std::exception_ptr &error);
    void stop(Vertex vertex, const std::string &condition);
    void cancel_all();
    [[nodiscard]] std::string name(Vertex vertex) const;
    [[nodiscard]] std::string reason(Vertex vertex) const;

    // runner.cpp
    void dispatch();
    void launch(Vertex vertex, std::optional<unsigned> unit);
    void run_task(Vertex vertex, TaskItem &task, std::optional<unsigned> unit);
    void call_functions(std::unique_lock<std::mutex> &lock);
    void keep_plan_updated(const ThreadPool *workers);
    [[nodiscard]] double now() const;

    const std::uint32_t id_;
    const Graph::Policy policy_;
    const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();

    std::once_flag have_units_;
    std::vector<UnitInfo> units_; ///< constant from the first task on

    std::atomic<bool> cancelled_ = false;
    std::atomic<bool> planning_ = false; ///< running tasks then skip the mutex

    mutable std::mutex mutex_;
    std::condition_variable for_caller_;
    std::condition_variable for_planner_;
    plan::ReadyQueue ready_;
    plan::StableVector<Item> items_;
    std::deque<TaskItem> tasks_;
    std::vector<Lane> lanes_; ///< from first_task_lane on
    std::optional<PlanExecutor> executor_;
    std::map<Vertex, Cause> causes_;
    std::vector<Vertex> after_; ///< add()'s buffer
    Graph::Summary summary_;
    std::exception_ptr planning_error_;
    ThreadPool *workers_ = nullptr; ///< set while run() is running
    bool caller_waits_ = false;
    bool planner_sleeps_ = false; ///< no planned task is under way, so it has no timer
};

} // namespace hetsched::detail
