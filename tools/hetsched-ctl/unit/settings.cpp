// SPDX-License-Identifier: MIT
#include "hetsched-ctl/unit/settings.hpp"

#include "control/format.hpp"
#include "control/parse.hpp"
#include "control/rules.hpp"

#include <limits>

namespace hetsched::ctl {
namespace {

using namespace std::chrono_literals;

// What a host fills in for a setting that is zero.
constexpr std::uint64_t default_slice_ns = 10ms / 1ns;
constexpr std::uint64_t default_max_slice_ns = 1s / 1ns;
constexpr std::uint64_t fpga_max_slice_ns = 10s / 1ns;
constexpr std::uint64_t default_hold_limit_ns = 2s / 1ns;
constexpr std::uint64_t default_park_after_ns = 30s / 1ns;
constexpr std::uint64_t default_memory_wait_ns = 10min / 1ns;

constexpr std::uint32_t gpu_kinds = 1U << HETSCHED_KIND_CUDA | 1U << HETSCHED_KIND_OPENCL;

constexpr auto longest_memory_time = std::chrono::days(30);

std::uint32_t parse_slots(const std::string &option, const std::string &value) {
    return parse_number(option, value, 1, std::numeric_limits<std::uint32_t>::max());
}

std::uint64_t parse_slice(const std::string &option, const std::string &value) {
    return parse_duration(option, value, 100us, 1h);
}

std::uint64_t parse_hold_limit(const std::string &option, const std::string &value) {
    return parse_duration(option, value, 1ms, 1h);
}

std::uint64_t parse_park_after(const std::string &option, const std::string &value) {
    try {
        return value == "never" ? 0 : parse_duration(option, value, 1ms, longest_memory_time);
    } catch (const UsageError &error) {
        fail_usage("{}, or the word never", error.what());
    }
}

/// A host takes zero for its default, so no wait becomes the shortest one.
std::uint64_t parse_memory_wait(const std::string &option, const std::string &value) {
    return std::max<std::uint64_t>(
        value == "0" ? 0 : parse_duration(option, value, 0s, longest_memory_time), 1ms / 1ns);
}

std::uint32_t parse_outsider_policy(const std::string &option, const std::string &value) {
    for (const auto policy :
         {HETSCHED_OUTSIDERS_REPORT, HETSCHED_OUTSIDERS_THROTTLE, HETSCHED_OUTSIDERS_KILL}) {
        if (value == outsider_policy_name(policy)) {
            return policy;
        }
    }
    fail_usage("{} cannot be {}; choose report, throttle or kill", option, quote(value));
}

bool parks_by_default(const hetsched_unit &unit) {
    return (unit.flags & HETSCHED_UNIT_NO_PARKING) == 0 &&
           unit.park_after_ns == default_park_after_ns;
}

void check_slices(std::uint64_t slice_ns, std::uint64_t max_slice_ns) {
    if (max_slice_ns < slice_ns) {
        fail_usage("--max-slice {} is shorter than the slice of {}; raise it, or lower --slice",
                   duration_text(max_slice_ns), duration_text(slice_ns));
    }
}

} // namespace

std::vector<Option> UnitSettings::options(std::vector<Option> first) {
    first.insert(
        first.end(),
        {{"--slots", "N", "Holders at one time (default 1)"},
         {"--slice", "TIME", "The base slice (default 10ms)"},
         {"--max-slice", "TIME", "The longest slice (default 1s; FPGA 10s)"},
         {"--hold-limit", "TIME", "Time to answer a request to yield (default 2s)"},
         {"--overrun", "MODE", "share, wait or kill (default share; FPGA wait)"},
         {"--memory", "SIZE", "Room for tasks' state, as 8G (default 0: any)"},
         {"--park-after", "TIME|never", "Park those idle this long for room (default 30s)"},
         {"--memory-wait", "TIME", "An allocation's longest wait (default 10m; or 0)"},
         {"--outsiders", "POLICY", "report, throttle or kill (default report)"},
         {"--group", "NAME_OR_GID", "Admit only this Unix group, and root"},
         {"--no-group", nullptr, "Admit everyone (the default)"}});
    return first;
}

UnitSettings::UnitSettings(const Arguments &arguments)
    : slots_(arguments.parsed("--slots", parse_slots)),
      slice_ns_(arguments.parsed("--slice", parse_slice)),
      max_slice_ns_(arguments.parsed("--max-slice", parse_slice)),
      hold_limit_ns_(arguments.parsed("--hold-limit", parse_hold_limit)),
      overrun_(arguments.parsed("--overrun", parse_overrun)),
      memory_(arguments.parsed("--memory", parse_size)),
      park_after_ns_(arguments.parsed("--park-after", parse_park_after)),
      memory_wait_ns_(arguments.parsed("--memory-wait", parse_memory_wait)),
      outsiders_(arguments.parsed("--outsiders", parse_outsider_policy)),
      gid_(arguments.parsed("--group", parse_group)), no_group_(arguments.has("--no-group")) {
    if (gid_ && no_group_) {
        fail_usage("--group and --no-group contradict each other; give one of them");
    }
    if (slice_ns_ && max_slice_ns_) {
        check_slices(*slice_ns_, *max_slice_ns_);
    }
}

void UnitSettings::apply(hetsched_unit &unit, const hetsched_info &limits) const {
    unit.slots = slots_.value_or(unit.slots);
    if (unit.slots > limits.max_slots) {
        fail_usage("--slots cannot be {}; this host allows 1 to {}", unit.slots, limits.max_slots);
    }
    unit.slice_ns = slice_ns_.value_or(unit.slice_ns);
    if (max_slice_ns_) {
        check_slices(unit.slice_ns != 0 ? unit.slice_ns : default_slice_ns, *max_slice_ns_);
        unit.max_slice_ns = *max_slice_ns_;
    } else if (unit.max_slice_ns != 0) {
        unit.max_slice_ns = std::max(unit.max_slice_ns, unit.slice_ns);
    }
    unit.hold_limit_ns = hold_limit_ns_.value_or(unit.hold_limit_ns);
    unit.overrun = overrun_.value_or(unit.overrun);
    unit.memory = memory_.value_or(unit.memory);
    if (park_after_ns_ || memory_wait_ns_) {
        try {
            check_footprints(limits, park_after_ns_ ? "set --park-after" : "set --memory-wait");
        } catch (const std::runtime_error &error) {
            throw UsageError(error.what()); // so that start-up skips only this line
        }
    }
    if (park_after_ns_ == 0) {
        unit.flags |= HETSCHED_UNIT_NO_PARKING;
    } else if (park_after_ns_) {
        unit.flags &= ~HETSCHED_UNIT_NO_PARKING;
        unit.park_after_ns = *park_after_ns_;
    }
    unit.memory_wait_ns = memory_wait_ns_.value_or(unit.memory_wait_ns);
    unit.outsiders = outsiders_.value_or(unit.outsiders);
    if (unit.outsiders != HETSCHED_OUTSIDERS_REPORT &&
        (limits.features & HETSCHED_FEATURE_OUTSIDERS) == 0) {
        fail_usage("cannot set --outsiders: the host is of an earlier release; restart it, or "
                   "load the new module");
    }
    if (gid_) {
        unit.flags |= HETSCHED_UNIT_RESTRICTED;
        unit.gid = *gid_;
    } else if (no_group_) {
        unit.flags &= ~HETSCHED_UNIT_RESTRICTED;
        unit.gid = 0;
    }
}

UnitSettings UnitSettings::except_changed(const hetsched_unit &unit,
                                          std::uint64_t scanned_memory) const {
    const auto drop_if = [](bool changed, auto &setting) {
        if (changed) {
            setting = {};
        }
    };
    const bool fpga = (unit.kinds & 1U << HETSCHED_KIND_FPGA) != 0;
    const bool restricted = (unit.flags & HETSCHED_UNIT_RESTRICTED) != 0;
    const bool max_slice_changed =
        unit.max_slice_ns !=
        std::max<std::uint64_t>(unit.slice_ns, fpga ? fpga_max_slice_ns : default_max_slice_ns);
    UnitSettings rest = *this;
    drop_if(unit.slots != 1, rest.slots_);
    drop_if(unit.slice_ns != default_slice_ns ||
                (max_slice_changed && slice_ns_ > unit.max_slice_ns),
            rest.slice_ns_);
    drop_if(max_slice_changed || max_slice_ns_ < rest.slice_ns_.value_or(unit.slice_ns),
            rest.max_slice_ns_);
    drop_if(unit.hold_limit_ns != default_hold_limit_ns, rest.hold_limit_ns_);
    drop_if(unit.overrun != (fpga ? HETSCHED_OVERRUN_WAIT : HETSCHED_OVERRUN_SHARE), rest.overrun_);
    drop_if(unit.memory != 0 && unit.memory != scanned_memory, rest.memory_);
    drop_if(!parks_by_default(unit), rest.park_after_ns_);
    drop_if(unit.memory_wait_ns != default_memory_wait_ns, rest.memory_wait_ns_);
    drop_if(unit.outsiders != HETSCHED_OUTSIDERS_REPORT, rest.outsiders_);
    drop_if(restricted, rest.gid_);
    drop_if(restricted, rest.no_group_);
    return rest;
}

std::string outsider_settings_text(const hetsched_unit &unit) {
    if (unit.outsiders == HETSCHED_OUTSIDERS_REPORT && (unit.kinds & gpu_kinds) == 0) {
        return {};
    }
    return fmt::format("outsiders {}", outsider_policy_name(unit.outsiders));
}

std::string memory_settings_text(const hetsched_unit &unit) {
    const bool defaults = parks_by_default(unit) && unit.memory_wait_ns == default_memory_wait_ns;
    // A host without HETSCHED_FEATURE_FOOTPRINTS gives zero.
    if (unit.memory_wait_ns == 0 || (defaults && (unit.kinds & gpu_kinds) == 0)) {
        return {};
    }
    return fmt::format(
        "park after {}, memory wait {}",
        (unit.flags & HETSCHED_UNIT_NO_PARKING) != 0 ? "never" : duration_text(unit.park_after_ns),
        duration_text(unit.memory_wait_ns));
}

} // namespace hetsched::ctl
