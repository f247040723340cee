// SPDX-License-Identifier: MIT
// One task's place with whichever host there is, or with none.
#pragma once

#include "client/connection_cache.hpp"
#include "client/unit_lock.hpp"

#include <chrono>
#include <functional>

namespace hetsched::detail {

/// Opens a connection to a host. `fresh` says that the task has neither started nor lost a shared
/// host, so that a private host would do if there is no shared one.
using Connector = Connected (*)(bool fresh);

/// What a task asks for.
struct TaskRequest {
    std::string name;   ///< shown in status; empty for the program's name
    std::string wanted; ///< what the user asked for, in words for messages: "gpu0", "cpu,opencl"
    std::array<std::uint32_t, HETSCHED_KIND_SLOTS> affinity{};
    std::uint64_t memory = 0;
    bool can_save = false; ///< understands offers and eviction

    /// Chooses among the host's units, each time that one is joined or the task acquires afresh.
    /// Units of a kind with no affinity are left out anyway. Without it, `wanted` is a unit's name
    /// or else a kind, `affinity` is ignored, and the task never leaves the first unit it gets.
    std::function<void(std::vector<hetsched_unit> &units)> filter_units;

    /// What the task has measured so far, for each time that it is set up with a host.
    std::function<std::vector<hetsched_hint>()> history;

    /// Polled during waits. Once it is true, calls give -ECANCELED, and only release() is left.
    std::function<bool()> cancelled;
};

/// What a task holds.
struct Grant {
    /// False while there is no host: stay on `unit`, or on any device if its name is empty.
    bool scheduled = false;
    hetsched_unit unit{};
    unsigned kind = 0;
    hetsched_answer answer = HETSCHED_ANSWER_RUN;
    hetsched_unit target{}; ///< with HETSCHED_ANSWER_OFFER
};

/// Finds a host, waits through signals, and fails open: once a task has started, the loss of its
/// host or unit is never an error. A task that can save hears of a new host, or of its unit's
/// removal, as HETSCHED_ANSWER_EVICT. Calls return 0 with grant() up to date, or a negative errno
/// with problem() set. Not thread-safe. The destructor releases.
class TaskClient {
  public:
    TaskClient(TaskRequest request, Connector connector);
    TaskClient(const TaskClient &) = delete;
    TaskClient &operator=(const TaskClient &) = delete;
    ~TaskClient();

    /// Waits for a grant. The task must hold none.
    int acquire();

    /// Whether checkpoint() has anything to do. With a host, it makes no system call.
    [[nodiscard]] bool attention() const {
        return grant_.scheduled ? cached_.connection->attention() : retry_is_due();
    }

    /// Yields if asked to, and answers an eviction. `saved`: nothing of the task's is on the unit,
    /// so that another may come back.
    int checkpoint(bool saved);

    /// Answers an offer; before committing, save. Any unit may come back from a commit.
    int commit();
    int refuse();

    /// Reports measurements; fills in `size`, and `unit` if that is zero. Cannot fail.
    void hint(hetsched_hint hint);

    /// While there is no host: the task, whose state is saved, has chosen this unit by itself.
    int occupy(const hetsched_unit &unit);

    void release();

    [[nodiscard]] const Grant &grant() const { return grant_; }
    [[nodiscard]] const std::string &problem() const { return problem_; }

  private:
    [[nodiscard]] bool retry_is_due() const;
    [[nodiscard]] const std::string &target() const;
    int connect();
    int choose(hetsched_setup &setup);
    int set_up();
    bool is_cancelled();
    int call_and_wait(unsigned command, hetsched_wait &arg);
    int wait(unsigned command, unsigned flags);
    int join();
    int answer(unsigned command, unsigned flags, bool saved);
    int reply(unsigned command, unsigned flags, bool saved);
    int secure(bool saved);
    void rejoin(bool saved);
    void go_unscheduled();
    int fail(int error);

    Grant grant_;
    CachedConnection cached_;
    TaskRequest request_;
    Connector connector_;
    std::string pinned_; ///< the unit that a task which cannot move has started on
    bool started_ = false;
    bool cancelled_ = false;
    std::uint64_t seq_ = 0;
    bool exclusive_ = false;
    UnitLock lock_;
    std::chrono::nanoseconds retry_at_{};
    std::string problem_;
};

} // namespace hetsched::detail
