// SPDX-License-Identifier: MIT
#include "runtime/task/unit_set.hpp"

#include "base/abi.hpp"
#include "base/warn.hpp"
#include "devices/cpu.hpp"
#include "devices/scan.hpp"
#include "devices/signal_guard.hpp"
#include "runtime/task/exclusions.hpp"

namespace hetsched::detail {
namespace {

void append_item(std::string &list, std::string_view separator, std::string_view item) {
    list.append(list.empty() ? "" : separator).append(item);
}

std::string kinds_with_code(const Definition &task, std::string_view separator) {
    std::string list;
    for (unsigned kind = 0; kind < backends.size(); ++kind) {
        if (task.loaders[kind]) {
            append_item(list, separator, kind_names[kind]);
        }
    }
    return list;
}

bool names_units(const Settings &settings) {
    return std::ranges::any_of(settings.on, [](const auto &item) { return !parse_kind(item); });
}

bool allows(const Settings &settings, std::string_view kind_or_unit) {
    return settings.on.empty() || std::ranges::find(settings.on, kind_or_unit) != settings.on.end();
}

/// Whether the task has code for the kind, and the settings might allow some unit of that kind.
bool considers_kind(const Definition &task, const Settings &settings, unsigned kind) {
    return task.loaders[kind] && (names_units(settings) || allows(settings, kind_names[kind]));
}

} // namespace

std::vector<unsigned> usable_kinds(const Definition &task, const Settings &settings,
                                   const UnitInfo &unit) {
    // A simulated FPGA is slower than any CPU. It is used only on request, or for lack of other
    // code.
    if (unit.simulated && unit.kinds == std::vector{Kind::fpga} && settings.on.empty() &&
        kinds_with_code(task, ",") != kind_names[HETSCHED_KIND_FPGA]) {
        return {};
    }
    std::vector<unsigned> kinds;
    for (const Kind offered : unit.kinds) {
        const auto kind = static_cast<unsigned>(offered);
        if (kind < backends.size() && considers_kind(task, settings, kind) &&
            (allows(settings, unit.name) || allows(settings, kind_names[kind]))) {
            kinds.push_back(kind);
        }
    }
    return kinds;
}

UnitInfo unit_info(const hetsched_unit &unit) {
    UnitInfo info;
    info.name = text(unit.name);
    info.slots = unit.slots;
    info.simulated = (unit.flags & HETSCHED_UNIT_SIMULATED) != 0;
    for (unsigned kind = 0; kind < kind_names.size(); ++kind) {
        if ((unit.kinds & (1U << kind)) != 0) {
            info.kinds.push_back(static_cast<Kind>(kind));
        }
    }
    return info;
}

std::optional<std::string> OpenUnit::exclusion() const {
    hetsched_unit unit{};
    set_text(unit.name, name);
    set_text(unit.identity, identity);
    unit.kinds = kinds;
    return why_excluded(unit);
}

UnitSet::UnitSet(const Definition &task, const Settings &settings)
    : task_(task), settings_(settings) {
    const auto kinds = kinds_with_code(task, " or ");
    if (kinds.empty()) {
        throw Error(Errc::usage, "the task has no code; call on_cpu() or its like before run()");
    }
    const char *unavailable = nullptr;
    bool reachable = false;
    for (unsigned kind = 0; kind < backends.size(); ++kind) {
        if (considers_kind(task, settings, kind)) {
            const Affinity &declared = task.affinity[kind];
            affinity_[kind] =
                backend_for(task, kind).is_only_a_cpu() ? declared.speed_on_a_cpu : declared.speed;
            unavailable = backend_for(task, kind).why_unavailable();
            reachable = reachable || unavailable == nullptr;
        }
    }
    if (affinity_ == decltype(affinity_){}) {
        throw Error(Errc::usage, "the task has no code for " + wanted() + "; run it on " + kinds);
    }
    if (!reachable) {
        throw Error(Errc::no_unit, unavailable);
    }
}

std::string UnitSet::wanted() const {
    std::string list;
    for (const auto &item : settings_.on) {
        append_item(list, ",", item);
    }
    return list.empty() ? kinds_with_code(task_, ",") : list;
}

void UnitSet::check_names(const std::vector<hetsched_unit> &units) const {
    for (const auto &item : settings_.on) {
        if (parse_kind(item) ||
            std::ranges::any_of(units, [&](const auto &unit) { return text(unit.name) == item; })) {
            continue;
        }
        std::string names;
        for (const auto &unit : units) {
            append_item(names, ", ", text(unit.name));
        }
        throw Error(Errc::usage, "no kind or unit is called \"" + item + "\"; give a kind (" +
                                     kinds_with_code(task_, ", ") + ") or " +
                                     (names.empty() ? "add units with `hetsched-ctl unit scan`"
                                                    : "a unit (" + names + ")"));
    }
}

OpenUnit *UnitSet::find(const hetsched_unit &unit) {
    const auto found = std::ranges::find_if(opened_, [&](const OpenUnit &opened) {
        return opened.name == text(unit.name) && opened.identity == text(unit.identity) &&
               (unit.kinds & (1U << opened.kind)) != 0;
    });
    return found == opened_.end() ? nullptr : &*found;
}

void UnitSet::set_listed(const std::vector<hetsched_unit> &units) {
    for (OpenUnit &opened : opened_) {
        opened.id = 0;
    }
    for (const hetsched_unit &unit : units) {
        OpenUnit &opened = *find(unit);
        opened.id = unit.id;
        opened.exclusive = unit.overrun == HETSCHED_OVERRUN_WAIT;
    }
}

bool UnitSet::has_other_than(const OpenUnit &opened) const {
    return std::ranges::any_of(opened_, [&](const OpenUnit &other) {
        return &other != &opened && !other.failed && !other.too_small;
    });
}

void UnitSet::keep_ready(const OpenUnit &opened) {
    for (OpenUnit &other : opened_) {
        if (&other != &opened) {
            other.session->set_aside();
        }
    }
}

/// Until the host has chosen, one device stays open, since most runs start on their fastest.
void UnitSet::keep_likeliest_ready() {
    keep_ready(*std::ranges::max_element(opened_, {}, [&](const OpenUnit &opened) {
        return std::tuple(opened.report_index.has_value(), opened.kind != HETSCHED_KIND_CPU,
                          affinity_[opened.kind]);
    }));
}

std::unique_ptr<Session> UnitSet::open_session(const hetsched_unit &unit, unsigned kind) {
    std::optional<DriverSignalGuard> guard;
    if (kind != HETSCHED_KIND_CPU) {
        guard.emplace(DriverSignalGuard::Block::handled);
    }
    return backend_for(task_, kind).open(task_, unit);
}

bool UnitSet::open(const hetsched_unit &unit, std::vector<unsigned> kinds) {
    const std::string name(text(unit.name));
    // With equal affinities the later kind wins, as in the hosts' policy: CUDA before OpenCL.
    std::ranges::sort(kinds, std::greater(),
                      [&](unsigned kind) { return std::pair(affinity_[kind], kind); });

    for (const unsigned kind : kinds) {
        if (const auto fault = faults_.find({name, kind}); fault != faults_.end()) {
            last_rejection_ = fault->second;
            continue;
        }
        try {
            auto session = open_session(unit, kind);
            OpenUnit &opened = opened_.emplace_back();
            opened.name = name;
            opened.identity = text(unit.identity);
            opened.kinds = unit.kinds;
            opened.kind = kind;
            opened.session = std::move(session);
            keep_likeliest_ready();
            return true;
        } catch (const Error &error) {
            if (error.code() != Errc::no_unit && error.code() != Errc::device) {
                throw;
            }
            last_rejection_ = "cannot use unit " + name + ": " + error.what();
            if (error.code() == Errc::device) {
                faults_.emplace(std::pair(name, kind), last_rejection_);
                new_faults_.push_back(last_rejection_);
            }
        }
    }
    return false;
}

void UnitSet::keep_usable(std::vector<hetsched_unit> &units) {
    const auto start = Clock::now();
    last_rejection_.clear();
    last_exclusion_.clear();
    std::erase_if(units, [&](const hetsched_unit &unit) {
        const UnitInfo info = unit_info(unit);
        const auto kinds = usable_kinds(task_, settings_, info);
        if (kinds.empty()) {
            if (!settings_.on.empty() && allows(settings_, info.name)) {
                last_rejection_ = "the task has no code for unit " + info.name + "; run it on " +
                                  kinds_with_code(task_, " or ");
            }
            return true;
        }
        if (auto why = why_excluded(unit)) {
            last_exclusion_ = std::move(*why);
            return true;
        }
        const bool too_small = unit.memory != 0 && unit.memory < settings_.memory;
        if (OpenUnit *opened = find(unit)) {
            opened->too_small = too_small;
        }
        if (too_small) {
            last_rejection_ = "the task needs " + std::to_string(settings_.memory) +
                              " bytes of memory, and unit " + info.name + " has " +
                              std::to_string(unit.memory) +
                              "; use a larger unit or a smaller problem";
            return true;
        }
        return (find(unit) == nullptr && !open(unit, kinds)) || find(unit)->failed;
    });
    // With no unit left, the run's error names the fault.
    for (const std::string &fault : std::exchange(new_faults_, {})) {
        if (!units.empty()) {
            warn("carrying on with other units; " + fault);
        }
    }
    time_opening_ += Clock::now() - start;
}

std::vector<hetsched_unit> UnitSet::local_units() const {
    // A task that stays on the CPU starts no driver.
    const bool cpu_only = std::all_of(affinity_.begin() + HETSCHED_KIND_CPU + 1, affinity_.end(),
                                      [](auto speed) { return speed == 0; });
    auto units =
        cpu_only && std::ranges::all_of(
                        settings_.on, [](const auto &item) { return parse_kind(item).has_value(); })
            ? std::vector{cpu_unit()}
            : scan_units();
    for (std::size_t i = 0; i < units.size(); ++i) {
        units[i].id = i + 1;
    }
    return units;
}

const hetsched_unit &UnitSet::best(const std::vector<hetsched_unit> &units) {
    return *std::ranges::max_element(
        units, {}, [&](const hetsched_unit &unit) { return affinity_[find(unit)->kind]; });
}

} // namespace hetsched::detail
