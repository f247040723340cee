// SPDX-License-Identifier: MIT
// hetsched-ctl park and unpark. The host only passes the order on, so these watch the process's
// footprints for what comes of it.
#include "control/format.hpp"
#include "control/parse.hpp"
#include "control/proc.hpp"
#include "hetsched-ctl/common/memory_text.hpp"
#include "hetsched-ctl/common/task_wait.hpp"

#include <unistd.h>

#include <set>
#include <thread>

namespace hetsched::ctl {
namespace {

using namespace std::chrono_literals;
using ParkClock = std::chrono::steady_clock;

/// A busy process asks to come back within this of being parked, and a wait for room that is
/// shorter is not worth a message.
constexpr auto settling_time = 300ms;

/// A process's footprints as one, since it is parked as a whole. Nothing if it has none.
std::optional<hetsched_footprint> whole_process(const Footprints &all, std::int32_t pid) {
    std::optional<hetsched_footprint> whole;
    for (const hetsched_footprint &one : all) {
        if (one.pid == pid && !whole) {
            whole = one;
        } else if (one.pid == pid) {
            whole->flags |= one.flags;
            whole->bytes += one.bytes;
            whole->failure = std::max(whole->failure, one.failure);
            whole->parks = std::max(whole->parks, one.parks);
        }
    }
    return whole;
}

/// The process itself. If it has no memory, as a shell or a launcher has none, its descendants.
std::set<std::int32_t> processes_meant(const Footprints &all, std::int32_t pid) {
    std::set<std::int32_t> with_memory;
    std::set<std::int32_t> without;
    for (const hetsched_footprint &one : all) {
        if (one.pid != 0 && descends_from(one.pid, pid)) {
            (one.bytes != 0 ? with_memory : without).insert(one.pid);
        }
    }
    if (with_memory.contains(pid)) {
        return {pid};
    }
    if (!with_memory.empty() || !without.empty()) {
        return with_memory.empty() ? without : with_memory;
    }
    if (!is_alive(pid)) {
        fail("there is no process {}; `hetsched-ctl status` shows who has memory", pid);
    }
    fail("process {} has no device memory under the scheduler, nor have its descendants; only a "
         "program that `hetsched-ctl run` started can be parked, once it has used the device",
         pid);
}

/// Follows one process from the order to its outcome. Each step returns whether there is more to
/// wait for. It prints a success, and throws a failure.
class ParkOrder {
  public:
    ParkOrder(Host &host, bool undo, const hetsched_footprint &process)
        : host_(&host), undo_(undo), before_(process), now_(process) {}

    bool start(const Footprints &all) {
        const bool stopped = has(HETSCHED_FOOTPRINT_STOPPED);
        const bool in_motion = has(HETSCHED_FOOTPRINT_PARKING | HETSCHED_FOOTPRINT_RESTORING) ||
                               (has(HETSCHED_FOOTPRINT_ORDERED) && !stopped);
        const bool needless = !in_motion && is_parked(now_) != undo_;
        // An order to a stopped process would take effect long after this command had failed.
        if (stopped && !needless) {
            refuse(fmt::format("it is stopped; continue it, as with `kill -CONT {}`, and try again",
                               now_.pid));
        }
        give(all);
        return !needless || (undo_ ? report("is not parked") : report_parked(true));
    }

    bool step(const Footprints &all) {
        const auto process = whole_process(all, now_.pid);
        if (!process) {
            std::this_thread::sleep_for(settling_time); // its files close before it has ended
            refuse(is_alive(now_.pid) ? "its memory is no longer counted, as when its unit is "
                                        "removed; see `hetsched-ctl status`"
                                      : "it has ended meanwhile");
        }
        if (process->flags != now_.flags) {
            changed_ = ParkClock::now();
        }
        now_ = *process;
        const bool was_parked = is_parked(before_) || now_.parks != before_.parks;
        if (was_parked && !is_parked(now_) && now_.bytes == 0 && before_.bytes != 0) {
            // After a failed restore, a process has no memory and gives this obstacle.
            if (now_.obstacle == HETSCHED_OBSTACLE_DRIVER) {
                fail("{} has lost its device memory, which the driver failed to restore; start it "
                     "again",
                     process_text(now_));
            }
            if (!settled()) {
                return true;
            }
        }
        const bool pending = undo_ ? watch_unpark() : watch_park(all);
        if (pending && has(HETSCHED_FOOTPRINT_STOPPED) && settled()) {
            refuse(fmt::format("it has been stopped; it will act on the order once it is "
                               "continued, as with `kill -CONT {}`",
                               now_.pid));
        }
        return pending;
    }

    bool leave_pending() const { return report(undo_ ? "will come back" : "will be parked"); }

    bool give_up() const {
        if (!undo_ && now_.parks != before_.parks) {
            return report_parked();
        }
        fail("{} {}; the order stands, and `hetsched-ctl status` shows what comes of it",
             process_text(now_),
             !undo_                   ? "is not parked yet"
             : waits_for_memory(now_) ? "still waits for room"
                                      : "is not back yet");
    }

  private:
    [[nodiscard]] bool has(std::uint32_t flags) const { return (now_.flags & flags) != 0; }
    [[nodiscard]] bool settled() const { return ParkClock::now() - changed_ >= settling_time; }

    void give(const Footprints &all) {
        for (const hetsched_footprint &one : all) {
            if (one.pid != now_.pid) {
                continue;
            }
            auto target = detail::sized<hetsched_target>();
            target.flags = undo_ ? HETSCHED_PARK_UNDO : 0;
            target.task = one.id;
            const int error = host_->call(HETSCHED_PARK, target);
            if (error == -EPERM && one.uid != geteuid()) {
                refuse(fmt::format("permission denied, since it is user {}'s; run this as that "
                                   "user, or as root",
                                   printable(user_name(one.uid))));
            }
            if (error != -ESRCH && error != -EIDRM) { // step() sees that it has gone
                host_->check(error, action());
            }
        }
        changed_ = ParkClock::now();
    }

    bool watch_park(const Footprints &all) {
        const bool stays = is_parked(now_) && !has(HETSCHED_FOOTPRINT_RESTORING);
        if (now_.parks != before_.parks && !has(HETSCHED_FOOTPRINT_PARKING)) {
            return (stays && !settled()) || report_parked();
        }
        if (has(HETSCHED_FOOTPRINT_ORDERED | HETSCHED_FOOTPRINT_PARKING) || is_parked(now_)) {
            return !(stays && settled()) || report_parked();
        }
        if (now_.failure != HETSCHED_OBSTACLE_NONE) {
            const ObstacleText obstacle = obstacle_text(now_.failure);
            refuse(fmt::format("{}; {}", obstacle.cause, obstacle.remedy));
        }
        // It was on its way back when the order came, and so counted as parked.
        if (settled()) {
            give(all);
        }
        return true;
    }

    bool watch_unpark() {
        if (!is_parked(now_) && !has(HETSCHED_FOOTPRINT_PARKING | HETSCHED_FOOTPRINT_ORDERED)) {
            return report(is_parked(before_) || now_.parks != before_.parks
                              ? fmt::format("is back, with {}", size_text(now_.bytes))
                              : "is not parked");
        }
        if (is_parked(before_) && now_.parks != before_.parks) {
            return report("came back, and has been parked again to make room");
        }
        if (waits_for_memory(now_) && settled() && !told_of_wait_) {
            told_of_wait_ = true;
            print_message(fmt::format("{} waits for {} of room; `hetsched-ctl status` shows who "
                                      "has the memory",
                                      process_text(now_), size_text(now_.want)));
        }
        return true;
    }

    bool report_parked(bool already = false) const {
        if (!is_parked(now_) || has(HETSCHED_FOOTPRINT_RESTORING)) {
            return report("was parked, but came straight back, since it is using the device");
        }
        return report(
            fmt::format("is parked{}, with {}{}", already ? " already" : "", size_text(now_.bytes),
                        waits_for_memory(now_) ? ", but waits for room to come back" : ""));
    }

    bool report(std::string_view outcome) const {
        fmt::print("{} {}\n", process_text(now_), outcome);
        return false;
    }

    [[nodiscard]] std::string action() const {
        return fmt::format("{} {}", undo_ ? "unpark" : "park", process_text(now_));
    }

    [[noreturn]] void refuse(std::string_view why) const { fail("cannot {}: {}", action(), why); }

    Host *host_;
    bool undo_;
    hetsched_footprint before_;
    hetsched_footprint now_;
    ParkClock::time_point changed_; ///< when the order was given, or the flags last changed
    bool told_of_wait_ = false;
};

void park_or_unpark(const Arguments &arguments, bool undo) {
    const std::int32_t pid = parse_pid("PID", arguments.at("PID"));
    const auto timeout = parse_wait(arguments, 2min);
    Host host;
    check_footprints(host.info(), undo ? "unpark a process" : "park a process");
    Footprints all = host.footprints();
    std::vector<ParkOrder> orders;
    for (const std::int32_t one : processes_meant(all, pid)) {
        if (const auto process = whole_process(all, one)) {
            orders.emplace_back(host, undo, *process);
        }
    }

    // One process's failure does not end the others' orders.
    std::vector<std::string> failures;
    const auto advance = [&](const std::function<bool(ParkOrder &)> &step) {
        std::vector<ParkOrder> pending;
        for (ParkOrder &order : orders) {
            try {
                if (step(order)) {
                    pending.push_back(order);
                }
            } catch (const std::runtime_error &error) {
                failures.emplace_back(error.what());
            }
        }
        orders = std::move(pending);
    };
    advance([&](ParkOrder &order) { return order.start(all); });
    const auto deadline = ParkClock::now() + timeout;
    while (!orders.empty() && ParkClock::now() < deadline) {
        std::this_thread::sleep_for(task_poll_interval);
        all = host.footprints();
        advance([&](ParkOrder &order) { return order.step(all); });
    }
    advance(timeout == 0s ? &ParkOrder::leave_pending : &ParkOrder::give_up);
    if (!failures.empty()) {
        std::for_each(failures.begin(), failures.end() - 1, print_message);
        fail("{}", failures.back());
    }
}

std::vector<Option> park_options() {
    return {{"PID", "", "The process; if it has no memory, its descendants", true},
            {wait_option.name, "TIME", "How long to wait for that (default 2m; 0: don't)"}};
}

} // namespace

Command park_command() {
    return {"park", "Move a program's device memory to host memory", park_options(),
            [](const Arguments &arguments) { park_or_unpark(arguments, false); }};
}

Command unpark_command() {
    return {"unpark", "Bring a parked program back to its device", park_options(),
            [](const Arguments &arguments) { park_or_unpark(arguments, true); }};
}

} // namespace hetsched::ctl
