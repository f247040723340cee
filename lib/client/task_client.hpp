// SPDX-License-Identifier: MIT
// The client's side of the task protocol: acquire, checkpoint, move and release.
#pragma once

#include "client/connection_cache.hpp"
#include "client/holder_slice.hpp"
#include "client/unit_lock.hpp"

#include <chrono>
#include <functional>
#include <optional>

namespace hetsched::detail {

/// Opens a connection to a host. `fresh` says that the task has neither started nor lost a shared
/// host, so that a private host would do if there is no shared one.
using Connector = Connected (*)(bool fresh);

/// Whether an error from TaskClient means that the host is there, and the task must keep off the
/// device rather than run beside the queue.
inline bool denies_device(int error) {
    return error == -EACCES || error == -EDQUOT || is_out_of_files(error);
}

/// What a task asks for.
struct TaskRequest {
    std::string name;   ///< shown in status; empty for the program's name
    std::string wanted; ///< what the user asked for, in words for messages: "gpu0", "cpu,opencl"
    std::array<std::uint32_t, HETSCHED_KIND_SLOTS> affinity{};
    std::uint64_t memory = 0;
    bool can_save = false; ///< understands offers and eviction
    bool quiet = false;    ///< does not warn of a missing host, or of a lock that cannot be had

    /// Removes the units that the task cannot use. It is called whenever the task joins a host or
    /// acquires afresh. Units of a kind with no affinity are left out anyway. Without it, `wanted`
    /// is a unit's name or else a kind, `affinity` is ignored, and the task never leaves the first
    /// unit it gets.
    std::function<void(std::vector<hetsched_unit> &units)> filter_units;

    /// Told of a shared host's units whenever the task tries to join it, even if the host is off.
    void (*note_units)(const std::vector<hetsched_unit> &units) = nullptr;

    /// What the task has measured so far, for each time that it is set up with a host.
    std::function<std::vector<hetsched_hint>()> history;

    /// Polled during waits. Once it is true, calls give -ECANCELED, and only release() is left.
    std::function<bool()> cancelled;

    /// If not zero, the task can overlap with others, and belongs to this job.
    std::uint64_t job = 0;

    /// Called during a wait, for as long as it returns the time until its next call. It may call
    /// report(). Not for use with `cancelled`.
    std::function<std::optional<std::chrono::nanoseconds>()> while_waiting;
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

/// One task's connection to its host. It finds the host, keeps waiting through signals, and fails
/// open: once a task has started, the loss of its host or unit is never an error, though being
/// denied the device is. A task that can save hears of a new host, or of its unit's removal, as
/// HETSCHED_ANSWER_EVICT. Calls return 0 with grant() up to date, or a negative errno with
/// problem() set. Not thread-safe. The destructor releases.
class TaskClient {
  public:
    TaskClient(TaskRequest request, Connector connector);
    TaskClient(const TaskClient &) = delete;
    TaskClient &operator=(const TaskClient &) = delete;
    ~TaskClient();

    /// Gives it a connection with no task, to use before it makes one of its own.
    void adopt(std::unique_ptr<Connection> connection) {
        cached_ = {std::move(connection), {}, {}, current_origin()};
    }

    /// Waits for a grant. The task must hold none.
    int acquire();

    /// What to wait for after try_turn() has given -EAGAIN.
    struct Wakeup {
        int fd = -1;                                   ///< becomes readable; -1 if there is none
        std::optional<std::chrono::nanoseconds> delay; ///< after which to try again anyway

        /// Sleeps until then, for at most `limit`, or until a signal.
        void wait(std::chrono::nanoseconds limit) const;
    };

    /// acquire() or checkpoint(), whichever is due, for a task that cannot save. Where they would
    /// wait it gives -EAGAIN, and the task holds nothing and keeps its place until the next call or
    /// release(). `will_block`: the thread is going to sleep meanwhile, so -EDEADLK applies.
    int try_turn(bool will_block);
    [[nodiscard]] Wakeup wakeup() const;

    /// Whether the task may use its unit, as far as the last call knew.
    [[nodiscard]] bool running() const { return phase_ == Phase::running; }

    /// Whether checkpoint() has anything to do. With a host, it makes no system call.
    [[nodiscard]] bool attention() const {
        return grant_.scheduled ? cached_.connection->attention() || (exclusive_ && host_is_quiet())
                                : retry_is_due();
    }

    /// Call it after each step, from the thread that feeds the device. See HolderSlice.
    void after_step() { cpu_slice_.after_step(); }

    /// HETSCHED_SHARING_*. With no host, a task is alone unless the unit's lock makes it take
    /// turns.
    [[nodiscard]] std::uint32_t sharing() const;

    /// Fills in `size`. Returns whether the host took it. It leaves attention() and sharing() safe
    /// to call from another thread.
    bool report(hetsched_report &report);

    /// HETSCHED_FEATURE_*, of the last host that the task was set up with.
    [[nodiscard]] std::uint64_t features() const { return features_; }

    /// The task's id with that host.
    [[nodiscard]] std::uint64_t id() const { return cached_.task; }

    /// Yields if asked to, and answers an eviction. `saved`: the task has no state on the unit, so
    /// the new grant may be for another unit.
    int checkpoint(bool saved);

    /// Accepts or refuses an offer to move. Save the state before commit(), whose grant may be for
    /// any unit.
    int commit();
    int refuse();

    /// Reports measurements; fills in `size`, and `unit` if that is zero. Cannot fail. Like
    /// report(), it leaves attention() and sharing() safe to call.
    void hint(hetsched_hint hint);

    /// For use while there is no host: notes that the task, whose state is saved, has chosen this
    /// unit by itself, and takes the unit's lock if it needs one.
    int occupy(const hetsched_unit &unit);

    void release();

    [[nodiscard]] const Grant &grant() const { return grant_; }
    [[nodiscard]] const std::string &problem() const { return problem_; }

  private:
    enum class Phase {
        idle,     ///< before acquire(), and after release()
        joining,  ///< looks for a host, or waits in HETSCHED_ACQUIRE
        yielding, ///< waits in HETSCHED_CHECKPOINT or HETSCHED_MOVE
        locking,  ///< waits for the unit's lock
        running,
    };

    /// How wait() calls the host.
    enum class Mode { block, poll, poll_and_block };

    static constexpr std::chrono::milliseconds retry_interval{100};
    static constexpr std::chrono::milliseconds lock_interval{1};

    [[nodiscard]] bool is_gate() const { return request_.job != 0; }
    void set_phase(Phase phase);
    [[nodiscard]] bool retry_is_due() const;
    [[nodiscard]] bool host_is_quiet() const;
    [[nodiscard]] const std::string &target() const;
    int connect();
    int choose_units(hetsched_setup &setup);
    int set_up();
    bool is_cancelled();
    int call_and_wait(unsigned command, hetsched_wait &arg);
    int call_and_attend(unsigned command, hetsched_wait &arg);
    int call_once(unsigned command, hetsched_wait &arg, Mode mode);
    int wait(unsigned command, unsigned flags, Mode mode = Mode::block);
    int join(Mode mode = Mode::block);
    int start(Mode mode);
    int try_yield(Mode mode);
    int respond(unsigned command, unsigned flags, bool saved);
    int respond_and_lock(unsigned command, unsigned flags, bool saved);
    bool try_unit_lock();
    int take_unit_lock(bool saved);
    void pass_unit_lock();
    int rejoin(bool saved);
    void go_unscheduled();
    int fail(int error);

    Grant grant_;
    CachedConnection cached_;
    TaskRequest request_;
    Connector connector_;
    std::string pinned_; ///< the unit that a task which cannot move has started on
    Phase phase_ = Phase::idle;
    bool queued_ = false;           ///< the host's last answer was -EAGAIN
    bool deadlock_checked_ = false; ///< in this phase
    bool unanswered_ = false;       ///< a wait was unwound, so only closing can end its request
    bool started_ = false;
    bool host_was_late_ = false;
    bool cancelled_ = false;
    std::uint64_t features_ = 0;
    std::uint64_t seq_ = 0;
    bool exclusive_ = false;
    UnitLock lock_{!is_gate()};
    std::optional<std::chrono::nanoseconds> warn_of_lock_at_;
    HolderSlice cpu_slice_;
    std::chrono::nanoseconds retry_at_{};
    mutable std::uint32_t heartbeat_ = 0;
    mutable std::chrono::nanoseconds heartbeat_at_{};
    std::string problem_;
};

} // namespace hetsched::detail
