// SPDX-License-Identifier: MIT
#include "plan/read/files.hpp"

#include <utility>

namespace hetsched::plan::read {
namespace {

constexpr TaskId no_task = std::numeric_limits<TaskId>::max();

/// Sets the marks of `task` and its descendants to `task`, unless that has just been done.
void mark_descendants(const Dag &dag, TaskId task, std::vector<TaskId> &marks) {
    if (std::exchange(marks[task], task) == task) {
        return;
    }
    for (std::vector<TaskId> stack{task}; !stack.empty();) {
        const TaskId parent = stack.back();
        stack.pop_back();
        for (const auto &child : dag.after(parent)) {
            if (std::exchange(marks[child.task], task) != task) {
                stack.push_back(child.task);
            }
        }
    }
}

} // namespace

void Files::add(TaskId task, std::string_view name, double bytes, bool written) {
    std::vector<Uses> &lists = written ? outputs_ : inputs_;
    lists.resize(std::max<std::size_t>(lists.size(), task + std::size_t{1}));
    lists[task].push_back({indices_.try_emplace(name, indices_.size()).first->second, bytes});
}

void Files::index(std::size_t tasks) {
    for (auto *lists : {&inputs_, &outputs_}) {
        lists->resize(tasks);
        for (Uses &uses : *lists) {
            std::ranges::sort(uses, {}, [](Use use) { return std::pair(use.file, -use.bytes); });
            const auto same = [](Use a, Use b) { return a.file == b.file; };
            uses.erase(std::unique(uses.begin(), uses.end(), same), uses.end());
        }
    }
    writers_.resize(indices_.size());
    for (TaskId task = 0; task < tasks; ++task) {
        for (const Use &use : outputs_[task]) {
            writers_[use.file].push_back(task);
        }
    }
}

const Files::Use *Files::find(const Uses &uses, std::uint32_t file) {
    const auto found = std::ranges::lower_bound(uses, file, {}, &Use::file);
    return found != uses.end() && found->file == file ? &*found : nullptr;
}

void Files::for_each_implied_edge(const Dag &declared,
                                  const std::function<void(TaskId, TaskId)> &visit) const {
    // For each task, the latest reader that it has an edge to, and that it comes after.
    std::vector<TaskId> linked_to(inputs_.size(), no_task);
    std::vector<TaskId> descends_from(inputs_.size(), no_task);
    for (TaskId reader = 0; reader < inputs_.size(); ++reader) {
        const auto parents = declared.before(reader);
        linked_to[reader] = reader;
        for (const auto &parent : parents) {
            linked_to[parent.task] = reader;
        }
        for (const Use &input : inputs_[reader]) {
            const std::vector<TaskId> &writers = writers_[input.file];
            if (writers.size() > 1 && std::ranges::any_of(parents, [&](const auto &parent) {
                    return std::ranges::binary_search(writers, parent.task);
                })) {
                continue;
            }
            for (const TaskId writer : writers) {
                if (linked_to[writer] == reader) {
                    continue;
                }
                if (writers.size() > 1 || find(inputs_[writer], input.file) != nullptr) {
                    mark_descendants(declared, reader, descends_from);
                    if (descends_from[writer] == reader) {
                        continue;
                    }
                }
                linked_to[writer] = reader;
                visit(writer, reader);
            }
        }
    }
}

double Files::bytes_between(TaskId from, TaskId to) const {
    const bool few_written = outputs_[from].size() <= inputs_[to].size();
    double bytes = 0;
    for (const Use &use : few_written ? outputs_[from] : inputs_[to]) {
        if (const Use *other = find(few_written ? inputs_[to] : outputs_[from], use.file)) {
            const auto [written, read] = few_written ? std::pair(use.bytes, other->bytes)
                                                     : std::pair(other->bytes, use.bytes);
            bytes += written > 0 ? written : read;
        }
    }
    return bytes;
}

} // namespace hetsched::plan::read
