// SPDX-License-Identifier: MIT
#include "hetsched-ctl/outsiders/suspect.hpp"

#include "base/abi.hpp"
#include "hetsched-ctl/common/format.hpp"
#include "hetsched-ctl/common/proc.hpp"
#include "hetsched-ctl/outsiders/standing.hpp"
#include "intercept/cuda/machine.h"

#include <fmt/core.h>

#include <cmath>
#include <csignal>

namespace hetsched::ctl::outsiders {
namespace {

using namespace std::chrono_literals;

constexpr Time time_to_join = 900ms;
/// For a process that has one of our libraries, from its first use of the device. It may be finding
/// a host that has just started, and then reports that time itself.
constexpr Time time_to_rejoin = 10s;
constexpr Time use_is_recent = 10s;
constexpr double least_use = 0.005;
constexpr int uses_before_kill = 3;
constexpr Time watched_before_kill = 3s;

void set_flag(std::uint32_t &flags, std::uint32_t flag, bool on) {
    flags = on ? flags | flag : flags & ~flag;
}

bool has_hetsched_library(const ProcessHandle &process) {
    return has_mapped(process.folder(), {"/libhetsched", "/" HETSCHED_MACHINE_ALIAS});
}

} // namespace

bool Suspect::is_active(Clock::time_point now) const {
    return last_use_ && now - *last_use_ < use_is_recent;
}

void Suspect::observe(const DeviceUser &user, Time window, bool is_estimate,
                      Clock::time_point now) {
    bytes_ = user.bytes.value_or(0);
    set_flag(flags_, HETSCHED_OUTSIDER_MPS, user.is_mps_client);
    set_flag(flags_, HETSCHED_OUTSIDER_UNMEASURED, is_estimate);
    // With no figure at all, a context and CPU time are the only evidence.
    just_used_ = window > 0s && user.busy.value_or(1) >= least_use;
    if (!is_active(now)) {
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
        busy_ = std::lerp(busy, busy_.value_or(busy), std::exp(-1.0 * window / 1s));
    }
}

bool Suspect::has_had_time_to_join(Clock::time_point now) {
    if (now - first_seen_ < time_to_join) {
        return false;
    }
    if (!has_client_) {
        has_client_ = has_hetsched_library(*process_);
    }
    if (!*has_client_) {
        return true;
    }
    uncharged_ = {};
    return first_use_ && last_use_ && *last_use_ - *first_use_ >= time_to_rejoin;
}

void Suspect::add_to_host(const Connect &connect, const hetsched_unit &unit,
                          Clock::time_point now) {
    auto outsider = detail::sized<hetsched_process>();
    outsider.pid = process_->pid();
    outsider.unit = unit.id;
    detail::set_text(outsider.name, process_->status().name);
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
    is_outsider_ = is_outsider_ || has_had_time_to_join(now);
    if (is_outsider_ && !host_ && now >= retry_at_) {
        add_to_host(connect, unit.unit, now);
    }
    send_charge();
}

const char *Suspect::reason_to_spare(const WatchedUnit &unit, Clock::time_point now) const {
    // NVIDIA's manual warns that ending one with work outstanding can hang or corrupt the others.
    if ((flags_ & HETSCHED_OUTSIDER_MPS) != 0) {
        return "killing an MPS client can break the others";
    }
    // A library task rejoins only at its next checkpoint, however far off that is.
    const auto age = process_age(process_->pid());
    if (has_hetsched_library(*process_) && (!age || *age + 1s >= now - unit.since)) {
        return "it may have been scheduled by an earlier host";
    }
    return nullptr;
}

double Suspect::enforce(const WatchedUnit &unit, Clock::time_point now) {
    const std::string_view name = detail::text(unit.unit.name);
    const bool kills = unit.unit.outsiders == HETSCHED_OUTSIDERS_KILL;
    uses_under_kill_ = kills ? uses_under_kill_ + (just_used_ ? 1 : 0) : 0;
    const bool applies =
        kills ? uses_under_kill_ >= uses_before_kill && now - unit.since >= watched_before_kill
              : unit.unit.outsiders == HETSCHED_OUTSIDERS_THROTTLE;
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
