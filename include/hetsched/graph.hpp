// SPDX-License-Identifier: MIT
// Tasks with dependencies. Link with -lhetsched-graph -lhetsched.
//
//     hetsched::Graph graph;
//     const auto a = graph.add(task, first);
//     const auto b = graph.add(task, second, {.after = {a}});
//     graph.call([&] { print(second); }, {b});
//     const auto summary = graph.run();
#pragma once

#include <hetsched/hetsched.hpp>

#include <exception>
#include <initializer_list>
#include <span>

namespace hetsched {

namespace detail {
class GraphRunner;
}

namespace portable {
class Job;
}

/// How long a task is expected to take. It is planned only on the units that this covers.
class Estimate {
  public:
    using Seconds = std::chrono::duration<double>;

    struct Entry {
        std::string kind_or_unit;
        Seconds init, compute, fini;
    };

    /// Empty until on() is called. The plan will not split the task.
    Estimate() = default;

    /// The plan may move the task after any of this many equal parts of Progress::total.
    explicit Estimate(std::uint32_t checkpoints) : checkpoints_(checkpoints) {}

    /// The time for all steps. An entry for a unit overrides one for its kind.
    Estimate &on(std::string kind_or_unit, Seconds compute) {
        return on(std::move(kind_or_unit), {}, compute, {});
    }

    /// The same, with the times to load and to save, which are paid each time that the task visits
    /// the unit.
    Estimate &on(std::string kind_or_unit, Seconds init, Seconds compute, Seconds fini) {
        entries_.push_back({std::move(kind_or_unit), init, compute, fini});
        return *this;
    }

    [[nodiscard]] std::uint32_t checkpoints() const { return checkpoints_; }
    [[nodiscard]] const std::vector<Entry> &entries() const { return entries_; }

  private:
    std::uint32_t checkpoints_ = 1;
    std::vector<Entry> entries_;
};

/// A graph of tasks and functions, each of which starts when those before it have finished.
///
/// Every function may be called from any thread, the graph's own tasks and functions included,
/// except that run() is not re-entrant. The graph has threads only within run(), so the destructor
/// waits for nothing, and must not be called before run() has returned.
class Graph {
  public:
    /// A cheap handle for a task or a function in one graph.
    class Node {
      public:
        Node() = default; ///< in no graph

        /// From 0, in the order added.
        [[nodiscard]] std::uint32_t index() const { return index_; }
        bool operator==(const Node &) const = default;

      private:
        friend class detail::GraphRunner;
        Node(std::uint32_t graph, std::uint32_t index) : graph_(graph), index_(index) {}

        std::uint32_t graph_ = 0;
        std::uint32_t index_ = 0;
    };

    /// Which ready node without an estimate starts first. Ties go to the one that became ready
    /// first.
    enum class Order {
        arrival,
        priority,   ///< the highest Job::priority
        depth,      ///< the furthest from a source
        successors, ///< the one with most direct successors
        height,     ///< the furthest from a sink, among nodes that were added before run()
    };

    struct Policy {
        Order order = Order::priority;
        bool replan = true; ///< false: keeps to a plan until more tasks are to be planned
    };

    struct Job {
        std::string name{};        ///< for status and for messages
        std::vector<Node> after{}; ///< it starts once these have all finished
        Estimate estimate{};
        unsigned priority = 0; ///< up to 63, within this graph only
        Options options{};     ///< to plan the task, the graph sets steer() and trials()
    };

    /// A task that its own stop_when() or cancel_when() ends early is cancelled, with its state
    /// saved, and so are all that come after it. If save_on_signals() ends one and the program
    /// survives the signal, the whole graph is cancelled.
    enum class Status { waiting, started, finished, failed, cancelled };

    struct Outcome {
        Status status = Status::waiting;
        std::string reason;          ///< why it failed or was cancelled
        std::exception_ptr error;    ///< what it threw, or what the node that cancelled it threw
        std::vector<Report> reports; ///< several if the task waited off its unit between pieces
        std::uint64_t migrations = 0;
    };

    /// Counts since the graph was made.
    struct Summary {
        std::size_t finished = 0;
        std::size_t cancelled = 0;
        std::vector<Node> failed;
        std::string reason; ///< of the first failure or cancellation
        std::uint64_t migrations = 0;
        std::uint64_t plans = 0; ///< plans adopted: the first, and each that replaced another

        [[nodiscard]] bool ok() const { return failed.empty() && cancelled == 0; }
    };

    HETSCHED_EXPORT Graph();
    HETSCHED_EXPORT explicit Graph(const Policy &policy);
    Graph(const Graph &) = delete;
    Graph &operator=(const Graph &) = delete;
    HETSCHED_EXPORT ~Graph();

    /// Adds a copy of the task, to be run on `state`, which must last until the node has ended.
    /// Throws Errc::usage, and adds nothing, for another graph's node or a faulty estimate.
    template <typename State> Node add(const Task<State> &task, State &state, const Job &job) {
        return add_untyped([task, &state](const Options &how) { return task.run(state, how); },
                           [&](const UnitInfo &unit) { return task.can_use(unit, job.options); },
                           job);
    }
    template <typename State> Node add(const Task<State> &task, State &state) {
        return add(task, state, Job{});
    }

    /// Adds a portable::Job, to be run as by its run(), which also gives its outcome(). The node
    /// shares the job, so the object may be moved or destroyed, but its buffers must stay in place
    /// until the node has ended. They are first read when the node starts. If several nodes have
    /// the same job, each must come after another.
    template <typename Portable>
    requires std::same_as<std::remove_reference_t<Portable>, portable::Job>
        Node add(Portable &&launches, const Job &job) {
        return add_untyped(
            launches.runner(),
            [&](const UnitInfo &unit) { return launches.can_use(unit, job.options); }, job);
    }
    template <typename Portable>
    requires std::same_as<std::remove_reference_t<Portable>, portable::Job>
        Node add(Portable &&launches) {
        return add(launches, Job{});
    }

    /// Adds a plain function, to join results, prepare a state or add more nodes. Functions hold no
    /// unit, and are called one at a time in the thread of run(), so keep them short.
    HETSCHED_EXPORT Node call(std::function<void()> function, std::span<const Node> after = {});
    Node call(std::function<void()> function, std::initializer_list<Node> after) {
        return call(std::move(function), std::span(after.begin(), after.size()));
    }

    /// Returns when every node has ended, those added meanwhile included. A node that throws fails
    /// and cancels all that come after it; the rest go on. More may be added and run afterwards.
    [[nodiscard]] HETSCHED_EXPORT Summary run();

    /// Cancels permanently: nothing more starts, and running tasks save their states after the
    /// current step.
    HETSCHED_EXPORT void cancel();

    [[nodiscard]] HETSCHED_EXPORT Outcome outcome(Node node) const;

  private:
    HETSCHED_EXPORT Node add_untyped(std::function<Report(const Options &)> run,
                                     const std::function<bool(const UnitInfo &)> &can_use,
                                     const Job &job);

    detail::GraphRunner *runner_;
};

} // namespace hetsched
