// SPDX-License-Identifier: MIT
#include "plan/read/builder.hpp"

#include "plan/dag.hpp"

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

TaskId Builder::task(Place place, std::string_view name) const {
    const auto task = names_.find(name);
    if (!task) {
        source_.fail(place, "unknown task {}; define it, or correct the name", cite(name));
    }
    return *task;
}

void Builder::add_edge(Place place, TaskId from, TaskId to, double transfer) {
    if (workload.edges.size() == limits::edges) {
        source_.fail(place, "there are too many edges; the limit is {}", limits::edges);
    }
    workload.edges.push_back({from, to, transfer});
}

double Builder::transfer(Place place, double bytes) {
    has_sizes_ = has_sizes_ || bytes > 0;
    return source_.amount(place, bytes / source_.platform.bandwidth.value_or(never), "",
                          [] { return "a size divided by --bandwidth"; });
}

void Builder::add_file(TaskId task, std::string_view name, double bytes, bool written) {
    inputs_.resize(workload.task_names.size());
    outputs_.resize(workload.task_names.size());
    (written ? outputs_ : inputs_)[task].push_back({name, bytes});
}

/// An edge carries the files that its first task writes and its second reads, at the writer's size.
void Builder::transfer_files() {
    for (auto *lists : {&inputs_, &outputs_}) {
        lists->resize(workload.task_names.size());
        for (std::vector<File> &files : *lists) {
            std::ranges::sort(files, {}, &File::name);
            const auto same = [](const File &a, const File &b) { return a.name == b.name; };
            files.erase(std::unique(files.begin(), files.end(), same), files.end());
        }
    }
    for (Edge &edge : workload.edges) {
        const bool few_written = outputs_[edge.from].size() <= inputs_[edge.to].size();
        const std::vector<File> &few = few_written ? outputs_[edge.from] : inputs_[edge.to];
        const std::vector<File> &many = few_written ? inputs_[edge.to] : outputs_[edge.from];
        double bytes = 0;
        for (const File &file : few) {
            const auto match = std::ranges::lower_bound(many, file.name, {}, &File::name);
            if (match != many.end() && match->name == file.name) {
                const auto [written, read] = few_written ? std::pair(file.bytes, match->bytes)
                                                         : std::pair(match->bytes, file.bytes);
                bytes += written > 0 ? written : read;
            }
        }
        edge.transfer = transfer(names_.place(edge.to), bytes);
    }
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
    if (!inputs_.empty()) {
        transfer_files();
    }
    workload.tasks = workload.task_names.size();
    try {
        const Dag acyclic(workload);
    } catch (const CycleError &cycle) {
        source_.raise(names_.place(cycle.task), cycle.what());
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
