// SPDX-License-Identifier: MIT
#include "hetsched-ctl/outsiders/suspect.hpp"

#include "base/abi.hpp"
#include "control/format.hpp"
#include "control/proc.hpp"
#include "control/status/standing.hpp"
#include "intercept/cuda/machine.h"

#include <fmt/core.h>

#include <cmath>
#include <csignal>

namespace hetsched::ctl::outsiders {
namespace {

using namespace std::chrono_literals;

constexpr Time time_to_join = 900ms;
/// From the first use of the device, for a process that has one of our libraries.
constexpr Time client_time_to_join = 2s;
/// The same if it may be finding its host again. It then reports that time itself.
constexpr Time time_to_rejoin = 10s;
/// Measured device time. The driver's samples lag a task's work by two seconds at most.
constexpr Time most_use_with_idle_tasks = 5s;
constexpr Time most_use_by_helper = 1s;
/// The host holds a lead against an outsider only once it knows who else wants the unit, and it
/// begins to look when the first one is charged.
constexpr Time backlog_delay = 700ms;
constexpr Time use_is_recent = 10s;
constexpr double least_use = 0.005;
constexpr int uses_before_kill = 3;
constexpr Time watched_before_kill = 3s;

void set_flag(std::uint32_t &flags, std::uint32_t flag, bool on) {
    flags = on ? flags | flag : flags & ~flag;
}

bool has_tasks(Excuse excuse) {
    return excuse == Excuse::idle_tasks || excuse == Excuse::busy_tasks;
}

} // namespace

bool Suspect::has_used_lately(Clock::time_point now) const {
    return last_use_ && now - *last_use_ < use_is_recent;
}

bool Suspect::is_active(Clock::time_point now) const {
    return has_used_lately(now) && (is_outsider_ || excuse_ == Excuse::none);
}

Time Suspect::span_of_use() const {
    return first_use_ && last_use_ ? *last_use_ - *first_use_ : Time{};
}

void Suspect::observe(const DeviceUser &user, Time window, bool is_estimate, Excuse excuse,
                      Clock::time_point now) {
    // Only the driver's own figure for the process counts against an excuse, and not for ever.
    const bool is_excused = excuse == Excuse::busy_tasks || (excuse != Excuse::none && is_estimate);
    if (is_excused || has_tasks(excuse) != has_tasks(excuse_) ||
        (excuse != Excuse::none && last_use_ && !has_used_lately(now))) {
        const bool was_scheduled = was_scheduled_ || has_tasks(excuse);
        *this = Suspect(process_, now);
        was_scheduled_ = was_scheduled;
    }
    excuse_ = excuse;
    if (is_excused) {
        return;
    }
    bytes_ = user.bytes.value_or(0);
    set_flag(flags_, HETSCHED_OUTSIDER_MPS, user.is_mps_client);
    set_flag(flags_, HETSCHED_OUTSIDER_UNMEASURED, is_estimate);
    // With no figure at all, a context and CPU time are the only evidence.
    just_used_ = window > 0s && user.busy.value_or(1) >= least_use;
    if (!has_used_lately(now)) {
        uses_under_kill_ = 0;
        first_use_.reset();
    }
    if (just_used_) {
        first_use_ = first_use_.value_or(now);
        last_use_ = now;
    }
    if (window > 0s) {
        const double busy = user.busy.value_or(0);
        uncharged_ += duration_cast<Time>(window * busy);
        if (!busy_) { // the window may have begun before the process did
            uncharged_ = std::min<Time>(uncharged_, process_age(process_->pid()).value_or(0s));
        }
        busy_ = std::lerp(busy, busy_.value_or(busy), std::exp(-1.0 * window / 1s));
    }
}

// A library task rejoins only at its next checkpoint, however far off that is.
bool Suspect::may_rejoin(const WatchedUnit &unit, Clock::time_point now) const {
    if (was_scheduled_ || !has_client_) {
        return was_scheduled_;
    }
    const auto age = process_age(process_->pid());
    return !age || *age + 1s >= now - unit.since;
}

bool Suspect::has_become_outsider(const WatchedUnit &unit, Clock::time_point now) {
    if (excuse_ != Excuse::none) {
        return uncharged_ >= (has_tasks(excuse_) ? most_use_with_idle_tasks : most_use_by_helper);
    }
    if (!has_client_ && !was_scheduled_) {
        has_client_ = has_mapped(process_->folder(), {"/libhetsched", "/" HETSCHED_MACHINE_ALIAS});
    }
    if (may_rejoin(unit, now)) {
        uncharged_ = {};
        return span_of_use() >= time_to_rejoin;
    }
    if (has_client_) {
        return span_of_use() >= client_time_to_join;
    }
    // The driver still lists a process that is exiting, when its tasks and libraries have gone.
    return (now - first_seen_ >= time_to_join || uncharged_ > 0s) &&
           (span_of_use() >= client_time_to_join || !process_->is_exiting());
}

void Suspect::add_to_host(const Connect &connect, const hetsched_unit &unit,
                          Clock::time_point now) {
    auto outsider = detail::sized<hetsched_process>();
    outsider.pid = process_->pid();
    outsider.unit = unit.id;
    detail::set_text(outsider.name, process_->name());
    host_ = connect();
    const int error = host_ ? host_->call(HETSCHED_OUTSIDER_ADD, outsider) : -EHOSTDOWN;
    // If the process is still there, the host did not take a later one for it.
    const bool exists = process_->exists();
    if (error != 0 || !exists) {
        host_.reset();
        retry_at_ = now + 2s;
    }
    if (error != 0 && error != -EHOSTDOWN && error != -ESRCH && exists) {
        say_once(fmt::format("cannot charge the outsider {} on {}: {}", process_->description(),
                             detail::text(unit.name), detail::explain(error)));
    }
}

/// Returns the excess.
Time Suspect::send_charge() {
    auto charge = detail::sized<hetsched_charge>();
    charge.flags = flags_;
    charge.device_ns = uncharged_.count();
    charge.bytes = bytes_;
    charge.busy = std::lround(std::clamp(busy_.value_or(0), 0.0, 1.0) * HETSCHED_LOAD_SCALE);
    if (!host_ || host_->call(HETSCHED_CHARGE, charge) != 0) {
        host_.reset();
        return {};
    }
    uncharged_ = {};
    return Time(std::min<std::uint64_t>(charge.excess_ns, Time(1h).count()));
}

void Suspect::charge(const Connect &connect, const WatchedUnit &unit, Clock::time_point now) {
    if (!is_outsider_ && has_become_outsider(unit, now)) {
        is_outsider_ = true;
        backlog_ = std::exchange(uncharged_, {});
        backlog_due_ = now + backlog_delay;
    }
    if (now >= backlog_due_) {
        uncharged_ += std::exchange(backlog_, {});
    }
    if (is_outsider_ && !host_ && now >= retry_at_) {
        add_to_host(connect, unit.unit, now);
    }
    send_charge();
}

void Suspect::settle() {
    uncharged_ += std::exchange(backlog_, {});
    send_charge();
}

const char *Suspect::reason_to_spare(const WatchedUnit &unit, Clock::time_point now) const {
    // NVIDIA's manual warns that ending one with work outstanding can hang or corrupt the others.
    if ((flags_ & HETSCHED_OUTSIDER_MPS) != 0) {
        return "killing an MPS client can break the others";
    }
    if (may_rejoin(unit, now)) {
        return was_scheduled_ ? "it has or had a task"
                              : "it may have been scheduled by an earlier host";
    }
    return nullptr;
}

double Suspect::enforce(const WatchedUnit &unit, Clock::time_point now) {
    const std::string_view name = detail::text(unit.unit.name);
    const bool kills = unit.unit.outsiders == HETSCHED_OUTSIDERS_KILL;
    uses_under_kill_ = kills ? uses_under_kill_ + (just_used_ ? 1 : 0) : 0;
    const bool is_due = uses_under_kill_ >= uses_before_kill && now - first_seen_ >= time_to_join &&
                        now - unit.since >= watched_before_kill &&
                        (!has_client_ || span_of_use() >= time_to_rejoin);
    const bool applies = kills ? is_due : unit.unit.outsiders == HETSCHED_OUTSIDERS_THROTTLE;
    double fraction = 1;
    if (applies && is_outsider_ && is_active(now) && process_->pid() != 1 &&
        !is_display_server(process_->pid())) {
        const char *reason = kills ? reason_to_spare(unit, now) : nullptr;
        if (kills && reason == nullptr) {
            const std::string who = process_->description();
            if (const int error = process_->signal(SIGKILL); error == 0) {
                say_once(fmt::format("killed {}: it used {} outside the scheduler, and the unit's "
                                     "policy for outsiders is kill",
                                     who, name));
            } else if (error != ESRCH) {
                say_once(fmt::format("cannot kill the outsider {} on {}: {}", who, name,
                                     std::strerror(error)));
            }
            return 1;
        }
        if (kills) {
            say_once(fmt::format("the outsider {} on {} is throttled instead of killed: {}",
                                 process_->description(), name, reason));
        }
        // Asked again, so that a user's processes all see the sum of their charges.
        fraction = controller_.run_fraction(send_charge(), now);
    }
    set_flag(flags_, HETSCHED_OUTSIDER_THROTTLED, fraction < 1);
    return fraction;
}

void Suspect::say_once(const std::string &message) {
    constexpr std::size_t most_messages = 4; // a process can change its name
    if (said_.size() < most_messages && std::ranges::count(said_, message) == 0) {
        print_message(said_.emplace_back(message));
    }
}

} // namespace hetsched::ctl::outsiders
