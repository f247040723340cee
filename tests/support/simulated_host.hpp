// SPDX-License-Identifier: MIT
// A host for the real policy, with a simulated clock.
#pragma once

#include "base/abi.hpp"
#include "serve/policy.hpp"

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <vector>

extern "C" {
#include <sched/footprint.h>
#include <sched/outsider.h>
}

namespace hetsched::sim {

using namespace std::chrono_literals;
using Time = std::chrono::nanoseconds;

struct Identity {
    u32 uid = 1;
    s32 nice = 0;
    std::vector<hs_identity::hs_level> levels{};
    std::string cgroup = "/";
    std::vector<u32> gids{}; ///< besides the one that equals `uid`
    u64 process = 0;         ///< read once, by Sim::open(); zero if the host cannot tell
};

/// Whom a rule is for, and on which unit.
struct Party {
    u32 type = HETSCHED_GROUP_USER;
    u32 id = 0;
    std::string path{};
    std::string unit{}; ///< the units are named unit1, unit2 and so on; empty for all
};

struct Unit {
    unsigned kind = HETSCHED_KIND_CUSTOM;
    u32 slots = 1;
    Time slice = 10ms;
    Time max_slice{};
    Time hold_limit = 2s;
    u32 overrun = HETSCHED_OVERRUN_SHARE;
    u64 memory = 0;
    u32 flags = 0;
    Time park_after{};
    Time memory_wait{};
};

struct Requirements {
    std::map<unsigned, u32> affinity{{HETSCHED_KIND_CUSTOM, 1}};
    u32 flags = 0;
    u64 memory = 0;
    u32 unit = 0; ///< the only one to use, if not zero
    u64 job = 0;
};

inline Requirements overlapping(u32 unit, u64 job, unsigned kind = HETSCHED_KIND_CUSTOM) {
    return {.affinity{{kind, 1}}, .flags = HETSCHED_SETUP_OVERLAP, .unit = unit, .job = job};
}

/// With a `limit`, for the footprints of `job` together.
inline Requirements footprint(u32 unit, u64 limit = 0, u64 job = 1) {
    return {.flags = HETSCHED_SETUP_FOOTPRINT,
            .memory = limit,
            .unit = unit,
            .job = limit != 0 ? job : 0};
}

class Sim;

/// What the host knows about a task, kept apart from what the policy counts.
struct Task : hs_task {
    Sim *sim = nullptr;
    Identity identity;
    bool admin = false;
    bool paused = false;
    bool favoured = false; ///< by the CPU scheduler
    long early_wakes = 0;  ///< while favoured
    bool attention = false;
    u32 page_sharing = 0;
    bool was_killed = false;
    Time accounted{};
    hs_request call{}; ///< the last request that could wait
    bool blocked = false;
    int result = 0; ///< of that call, once it is not blocked
    std::function<void()> on_return;
    std::function<void()> on_attention; ///< for a footprint, when its flag has been raised

    [[nodiscard]] bool holds() const { return hs_holds(this); }
    [[nodiscard]] const hetsched_wait &grant() const { return call.arg.wait; }
};

/// Measures what a host would do under its lock.
class Meter {
  public:
    static constexpr unsigned tick = 0, close = 1, abort = 2;

    virtual ~Meter() = default;
    virtual void start() = 0;
    /// `event` is a command, or one of the constants above.
    virtual void stop(unsigned event) = 0;
};

/// A host that a test steps by hand: time passes only in run().
class Sim : private hs_sched {
  public:
    Sim();
    Sim(const Sim &) = delete;
    Sim &operator=(const Sim &) = delete;
    ~Sim();

    /// Makes a request that cannot wait; `arg` gets the answer.
    template <typename T> int request(unsigned command, T &arg, Task *task = nullptr) {
        return request(command, &arg, sizeof arg, task != nullptr ? *task : admin_);
    }

    /// Every record of type T, as `viewer` or an administrator sees them.
    template <typename T>
    std::vector<T> list(u32 what, Task *viewer = nullptr, std::size_t page = 32) {
        std::vector<T> records;
        hetsched_list arg{};
        arg.what = what;
        arg.record_size = sizeof(T);
        do {
            const std::size_t done = records.size();
            records.resize(done + page);
            arg.count = page;
            if (request(HETSCHED_LIST, &arg, sizeof arg, viewer != nullptr ? *viewer : admin_,
                        &records[done]) != 0) {
                return {};
            }
            records.resize(done + arg.count);
        } while (arg.cursor != 0);
        return records;
    }

    u32 add_unit(const Unit &unit = {});
    [[nodiscard]] hs_unit *unit(u32 id);
    void set_weight(u32 uid, u32 weight);
    void set_weight(const std::string &cgroup, u32 weight);
    void set_rule(const Party &party, u32 setting, u64 value);

    /// The reference is good until close().
    Task &open(const Identity &identity = {}, const Requirements &requirements = {});
    int set_up(Task &task, const Requirements &requirements);
    Task &open_outsider(const Identity &identity, u32 unit);
    void close(Task &task);

    /// Returns as hs_handle(). When a blocked call returns, it sets `result` and calls `on_return`.
    int wait(Task &task, unsigned command, u32 flags = 0);
    int interrupt(Task &task);
    void release(Task &task);
    void hint(Task &task, hetsched_hint hint);
    /// Returns how busy the others are.
    u32 report(Task &task, hetsched_report report);
    /// Returns the outsider's excess.
    Time charge(Task &task, hetsched_charge charge);

    void after(Time delay, std::function<void()> event);
    void run(Time duration);
    /// Lets time pass with the host stopped.
    void stall(Time duration);

    [[nodiscard]] Time time() const { return time_; }
    [[nodiscard]] hs_sched &sched() { return *this; }
    [[nodiscard]] const std::vector<std::unique_ptr<Task>> &all() const { return tasks_; }

    /// Counts down to an allocation that fails, if not zero.
    unsigned fail_in = 0;
    long objects = 0;
    long stop_checks = 0;
    long path_reads = 0;
    /// Of a failed check. The call then throws, unless that is expected.
    long warnings = 0;
    bool expects_fault = false;
    /// If not, other calls can come while an administrator's command is still being carried out.
    bool finishes_commands = true;
    /// Called after every call into the policy.
    std::function<void()> after_call;
    Meter *meter = nullptr;

  private:
    static const hs_ops host_ops;

    int request(unsigned command, void *arg, std::size_t size, Task &task, void *records = nullptr);
    Task &open_file(const Identity &identity);
    void deliver_wakeups();

    template <typename Call> void metered(unsigned event, Call call) {
        if (meter != nullptr) {
            meter->start();
        }
        call();
        if (meter != nullptr) {
            meter->stop(event);
        }
    }

    Time time_ = 1s;
    Task admin_;
    u32 names_ = 0;
    void *freed_ = nullptr; ///< a chain of objects that are kept until the end
    std::vector<std::unique_ptr<Task>> tasks_;
    std::vector<Task *> woken_;
    std::multimap<Time, std::function<void()>> events_;
};

} // namespace hetsched::sim
