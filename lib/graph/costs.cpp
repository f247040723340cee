// SPDX-License-Identifier: MIT
#include "graph/costs.hpp"

#include "base/abi.hpp"

namespace hetsched::detail {
namespace {

/// Thirty years. Sums of such times stay far from overflow.
constexpr double longest_time = 1e9;

void check(const Estimate::Entry &entry, std::span<const UnitInfo> units) {
    const std::string &name = entry.kind_or_unit;
    if (!parse_kind(name) && std::ranges::count(units, name, &UnitInfo::name) == 0) {
        std::string names;
        for (const UnitInfo &unit : units) {
            names += ", " + unit.name;
        }
        throw Error(Errc::usage, "an estimate is for \"" + name +
                                     "\", which is no kind or unit; give one of cpu, opencl, "
                                     "cuda, fpga" +
                                     names);
    }
    for (const Estimate::Seconds time : {entry.init, entry.compute, entry.fini}) {
        if (!(time.count() >= 0 && time.count() <= longest_time)) {
            throw Error(Errc::usage, "the estimate for " + name +
                                         " has a time that is negative or endless; to keep the "
                                         "task off a unit, leave that unit out");
        }
    }
}

/// A card of two kinds gets the shorter of their times.
plan::Cost cost_on(const UnitInfo &unit, const Estimate &estimate) {
    plan::Cost best;
    for (const Estimate::Entry &entry : estimate.entries()) {
        const plan::Cost cost{entry.init.count(), entry.compute.count(), entry.fini.count()};
        const auto kind = parse_kind(entry.kind_or_unit);
        if (!kind && entry.kind_or_unit == unit.name) {
            return cost;
        }
        const bool has_kind = kind && std::ranges::count(unit.kinds, static_cast<Kind>(*kind)) != 0;
        if ((has_kind || entry.kind_or_unit == unit.name) && cost.compute < best.compute) {
            best = cost;
        }
    }
    return best;
}

} // namespace

std::vector<plan::Cost> costs_of(const Estimate &estimate, std::span<const UnitInfo> units,
                                 const std::vector<bool> &usable) {
    if (estimate.checkpoints() == 0) {
        throw Error(Errc::usage, "an estimate has 0 checkpoints; give 1 or more");
    }
    for (const Estimate::Entry &entry : estimate.entries()) {
        check(entry, units);
    }
    std::vector<plan::Cost> costs;
    costs.reserve(units.size());
    for (std::size_t i = 0; i < units.size(); ++i) {
        costs.push_back(usable[i] ? cost_on(units[i], estimate) : plan::Cost{});
    }
    if (std::ranges::all_of(costs, [](const auto &cost) { return cost.compute == plan::never; })) {
        costs.clear();
    }
    return costs;
}

} // namespace hetsched::detail
