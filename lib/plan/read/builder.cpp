// SPDX-License-Identifier: MIT
#include "plan/read/builder.hpp"

#include <cmath>

namespace hetsched::plan::read {

std::uint32_t Names::add(const Source &source, Place place, const char *kind,
                         std::string_view name) {
    const auto [entry, added] = indices_.try_emplace(name, places_.size());
    if (!added) {
        source.fail(place, "duplicate {} {}, first on line {}; give each its own name", kind,
                    cite(name), source.line(places_[entry->second]));
    }
    places_.push_back(place);
    return entry->second;
}

std::optional<std::uint32_t> Names::find(std::string_view name) const {
    const auto entry = indices_.find(name);
    return entry != indices_.end() ? std::optional(entry->second) : std::nullopt;
}

TaskId Builder::name_task(Place place, std::string_view name) {
    source_.check_size(place, workload.task_names.size() + 1, workload.units);
    workload.task_names.emplace_back(name);
    return names_.add(source_, place, "task id", name);
}

TaskId Builder::add_task(Place place, std::string_view name, double time) {
    times_.push_back(time);
    return name_task(place, name);
}

TaskId Builder::add_untimed_task(Place place, std::string_view name) {
    untimed_ = true;
    return add_task(place, name, 1);
}

TaskId Builder::task(Place place, std::string_view name) const {
    const auto task = names_.find(name);
    if (!task) {
        source_.fail(place, "unknown task {}; define it, or correct the name", cite(name));
    }
    return *task;
}

void Builder::add_edge(Place place, TaskId from, TaskId to, double transfer) {
    source_.check_edges(place, workload.edges.size() + 1);
    workload.edges.push_back({from, to, transfer});
}

double Builder::transfer(Place place, double bytes) {
    has_sizes_ = has_sizes_ || bytes > 0;
    return source_.amount(place, bytes / source_.platform.bandwidth.value_or(never), "",
                          [] { return "a size divided by --bandwidth"; });
}

std::optional<double> Builder::size_or_zero(std::optional<double> bytes) {
    return bytes && *bytes < 0 && std::isfinite(*bytes) ? 0 : bytes;
}

Dag Builder::checked_dag(const char *advice) const {
    try {
        return Dag(workload);
    } catch (const CycleError &cycle) {
        source_.fail(names_.place(cycle.task), "{}{}", cycle.what(), advice);
    }
}

/// They are counted first, since a few writers and readers can imply very many.
void Builder::add_implied_edges(const Dag &declared) {
    std::size_t count = workload.edges.size();
    files.for_each_implied_edge(
        declared, [&](TaskId, TaskId to) { source_.check_edges(names_.place(to), ++count); });
    if (count == workload.edges.size()) {
        return;
    }
    source_.note(nullptr, "a task that reads a file comes after its writer; edges added: {}",
                 count - workload.edges.size());
    workload.edges.reserve(count);
    files.for_each_implied_edge(declared, [&](TaskId from, TaskId to) {
        workload.edges.push_back({from, to});
    });
    static_cast<void>(checked_dag(" (a task that reads a file comes after its writer)"));
}

void Builder::spread_times() {
    const Platform &platform = source_.platform;
    workload.units =
        platform.speeds.empty() ? platform.processors.value_or(0) : platform.speeds.size();
    if (workload.units == 0) {
        source_.fail(nullptr, "it does not say what the tasks run on; give --processors N, or "
                              "--speeds as in 1,1,2.5");
    }
    source_.check_size(nullptr, workload.tasks, workload.units);
    workload.compute.reserve(workload.tasks * workload.units);
    for (TaskId task = 0; task < workload.tasks; ++task) {
        for (UnitId unit = 0; unit < workload.units; ++unit) {
            const double speed = platform.speeds.empty() ? 1 : platform.speeds[unit];
            workload.compute.push_back(
                source_.amount(names_.place(task), times_[task] / speed, "",
                               [] { return "a time divided by its speed"; }));
        }
    }
}

Workload Builder::finish() && {
    if (workload.task_names.empty()) {
        source_.fail(nullptr, "it has no tasks; there is nothing to plan");
    }
    workload.tasks = workload.task_names.size();
    if (const Dag declared = checked_dag(""); !files.empty()) {
        files.index(workload.tasks);
        add_implied_edges(declared);
        for (Edge &edge : workload.edges) {
            edge.transfer =
                transfer(names_.place(edge.to), files.bytes_between(edge.from, edge.to));
        }
    }
    if (untimed_) {
        source_.note(nullptr, "it has no times, so each task is given a time of 1");
    }
    if (times_.empty()) {
        source_.check_own_units(workload.units);
    } else {
        spread_times();
    }
    if (has_sizes_ && !source_.platform.bandwidth && workload.units > 1) {
        source_.note(nullptr, "transfers are taken as free; give --bandwidth to count their sizes");
    } else if (!has_sizes_ && source_.platform.bandwidth) {
        source_.note(nullptr, "no edge has a size, so --bandwidth changes nothing");
    }
    return std::move(workload);
}

} // namespace hetsched::plan::read
