// SPDX-License-Identifier: MIT
// How several workers share the work-groups of one launch.
#pragma once

#include "portable/partition.hpp"
#include "portable/split.hpp"
#include "portable/state.hpp"

#include <atomic>
#include <condition_variable>
#include <mutex>

namespace hetsched::portable::detail {

/// One task's means of running pieces, for as long as the task is loaded on a unit.
struct Worker {
    std::unique_ptr<Executor> executor;
    ChunkSizer &sizer;      ///< guarded by the queue's lock
    std::uint64_t work = 0; ///< the work-items that it has run
};

/// A thread-safe queue that hands out the current launch in pieces.
///
/// Each worker is a task that holds a slot. It has a piece only while it is inside step(), so a
/// worker that is waiting for its slot delays no other.
///
/// Pieces go out in order, since the state names only the next group. A short launch is dealt out
/// whole instead, and nobody leaves step() until all of it has been taken.
class WorkQueue {
  public:
    /// Nothing else may use `state` until the queue is destroyed.
    WorkQueue(State &state, const Tuning &tuning);

    /// Runs pieces on `worker` for about Tuning::piece_time. Returns the job's progress, counting
    /// only finished launches and pieces. If any worker has failed, throws that failure.
    Progress step(Worker &worker);

    /// A device keeps its results until the launch ends. This brings them to the host sooner, so
    /// that the worker can go. A failure closes the queue.
    void collect(Worker &worker);

    /// Call before a worker is destroyed while others work. If results are lost, the job fails.
    void abandon(Worker &worker);

    /// Stops handing out pieces. Only the first failure is kept.
    void close(const std::exception_ptr &failure = nullptr);
    void throw_any_failure();

    [[nodiscard]] bool is_closed() const { return closed_; }

    /// Returns after `time`, or sooner if the queue closes.
    void wait_for_close(Seconds time);

  private:
    using Lock = std::unique_lock<std::mutex>;

    Lock lock();
    [[nodiscard]] bool admits_devices(const Operation &launch) const;
    [[nodiscard]] std::uint64_t next_piece_size(const Worker &worker, const Operation &launch,
                                                Seconds budget) const;
    void deal_if_short(const Operation &launch);
    Partition::Groups take(const Worker &worker, Seconds budget);
    void run(Lock &held, Worker &worker, Partition::Groups groups);
    void start_launch();
    void merge(Worker &worker);
    void finish_launch();
    void fail(const std::exception_ptr &failure);
    void run_tests();
    void show(std::optional<std::size_t> named, const std::function<void()> &call);
    void notify_change();
    void wait(Lock &held, Clock::time_point deadline);

    State &state_;
    const Sequence &sequence_;
    const Tuning &tuning_;
    const State::Access access_{.show = std::bind_front(&WorkQueue::show, this)};

    std::mutex mutex_;
    std::condition_variable changed_;
    std::atomic<std::uint64_t> changes_ = 0; ///< written under the lock
    std::atomic<bool> closed_ = false;       ///< likewise

    // Under the lock.
    Cursor &cursor_;                           ///< the first group that nobody has taken
    std::uint64_t in_flight_ = 0;              ///< groups taken and not yet finished
    std::vector<const Worker *> stepping_;     ///< the workers that are in step()
    std::vector<std::uint64_t> versions_;      ///< of buffers; fixed while groups are in flight
    std::optional<std::uint64_t> first_group_; ///< that this queue gave out, of the current launch
    bool admitted_devices_ = false;            ///< to that launch
    Seconds copy_time_{};                      ///< of its outputs, so far
    Seconds run_time_{};                       ///< of its pieces, so far
    std::vector<Seconds> group_times_;         ///< by shape: the mean in the latest whole launch
    Partition partition_;                      ///< its untaken groups count as in flight
    SharedOutputs outputs_;
    std::vector<Seconds> sharing_costs_; ///< by shape: the latest `copy_time_`
    std::vector<Worker *> unmerged_;     ///< the devices that have results of the current launch
    unsigned collecting_ = 0;            ///< workers that wait for the pieces in flight to end
    std::exception_ptr failure_;
};

} // namespace hetsched::portable::detail
