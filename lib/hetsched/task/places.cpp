// SPDX-License-Identifier: MIT
#include "hetsched/task/places.hpp"

#include "hetsched/abi.hpp"
#include "hetsched/cpu/discover.hpp"
#include "hetsched/scan.hpp"

namespace hetsched::detail {
namespace {

/// Indexed by kind. A task can have code only for these.
constexpr std::array backends{&cpu_backend, &opencl_backend};

void append(std::string &list, std::string_view separator, std::string_view item) {
    list.append(list.empty() ? "" : separator).append(item);
}

std::string kinds_with_code(const Definition &task, std::string_view separator) {
    std::string list;
    for (unsigned kind = 0; kind < backends.size(); ++kind) {
        if (task.loaders[kind]) {
            append(list, separator, kind_names[kind]);
        }
    }
    return list;
}

bool names_units(const Settings &settings) {
    return std::ranges::any_of(settings.on, [](const auto &item) { return !parse_kind(item); });
}

} // namespace

Places::Places(const Definition &task, const Settings &settings)
    : task_(task), settings_(settings) {
    const auto kinds = kinds_with_code(task, " or ");
    if (kinds.empty()) {
        throw Error(Errc::usage, "the task has no code; call on_cpu() or on_opencl() before run()");
    }
    const char *absence = nullptr;
    bool reachable = false;
    for (unsigned kind = 0; kind < backends.size(); ++kind) {
        if (task.loaders[kind] && (names_units(settings) || allows(kind_names[kind]))) {
            const Affinity &declared = task.affinity[kind];
            affinity_[kind] =
                backends[kind]->is_only_a_cpu() ? declared.speed_on_a_cpu : declared.speed;
            absence = backends[kind]->absence();
            reachable = reachable || absence == nullptr;
        }
    }
    if (affinity_ == decltype(affinity_){}) {
        throw Error(Errc::usage, "the task has no code for " + wanted() + "; run it on " + kinds);
    }
    if (!reachable) {
        throw Error(Errc::no_unit, absence);
    }
}

std::string Places::wanted() const {
    std::string list;
    for (const auto &item : settings_.on) {
        append(list, ",", item);
    }
    return list.empty() ? kinds_with_code(task_, ",") : list;
}

bool Places::allows(std::string_view kind_or_unit) const {
    return settings_.on.empty() ||
           std::ranges::find(settings_.on, kind_or_unit) != settings_.on.end();
}

void Places::check_names(const std::vector<hetsched_unit> &units) const {
    for (const auto &item : settings_.on) {
        if (parse_kind(item) ||
            std::ranges::any_of(units, [&](const auto &unit) { return text(unit.name) == item; })) {
            continue;
        }
        std::string names;
        for (const auto &unit : units) {
            append(names, ", ", text(unit.name));
        }
        throw Error(Errc::usage, "no kind or unit is called \"" + item + "\"; give a kind (" +
                                     kinds_with_code(task_, ", ") + ") or " +
                                     (names.empty() ? "add units with `hetsched-ctl unit scan`"
                                                    : "a unit (" + names + ")"));
    }
}

Place *Places::find(const hetsched_unit &unit) {
    const auto found = std::ranges::find_if(places_, [&](const Place &place) {
        return place.name == text(unit.name) && place.identity == text(unit.identity) &&
               (unit.kinds & (1U << place.kind)) != 0;
    });
    return found == places_.end() ? nullptr : &*found;
}

bool Places::open(const hetsched_unit &unit) {
    const std::string name(text(unit.name));
    std::vector<unsigned> kinds;
    for (unsigned kind = 0; kind < backends.size(); ++kind) {
        if ((unit.kinds & (1U << kind)) != 0 && affinity_[kind] != 0 &&
            (allows(name) || allows(kind_names[kind]))) {
            kinds.push_back(kind);
        }
    }
    if (kinds.empty() && !settings_.on.empty() && allows(name)) {
        obstacle_ = "the task has no code for unit " + name + "; run it on " +
                    kinds_with_code(task_, " or ");
    }
    std::ranges::stable_sort(kinds, std::greater(), [&](unsigned kind) { return affinity_[kind]; });

    for (const unsigned kind : kinds) {
        try {
            auto session = backends[kind]->open(task_, unit);
            Place &place = places_.emplace_back();
            place.name = name;
            place.identity = text(unit.identity);
            place.kind = kind;
            place.session = std::move(session);
            return true;
        } catch (const Error &error) {
            if (error.code() != Errc::no_unit) {
                throw;
            }
            obstacle_ = "cannot use unit " + name + ": " + error.what();
        }
    }
    return false;
}

void Places::keep_usable(std::vector<hetsched_unit> &units) {
    const auto start = Clock::now();
    obstacle_.clear();
    std::erase_if(units, [&](const hetsched_unit &unit) {
        if (find(unit) == nullptr && !open(unit)) {
            return true;
        }
        if (unit.memory != 0 && unit.memory < settings_.memory) {
            obstacle_ = "the task needs " + std::to_string(settings_.memory) +
                        " bytes of memory, and unit " + std::string(text(unit.name)) + " has " +
                        std::to_string(unit.memory) + "; use a larger unit or a smaller problem";
            return true;
        }
        return false;
    });
    preparation_ += Clock::now() - start;
}

std::vector<hetsched_unit> Places::local_units() const {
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

const hetsched_unit &Places::best(const std::vector<hetsched_unit> &units) {
    return *std::ranges::max_element(
        units, {}, [&](const hetsched_unit &unit) { return affinity_[find(unit)->kind]; });
}

} // namespace hetsched::detail
