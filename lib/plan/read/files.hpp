// SPDX-License-Identifier: MIT
// The files that a workflow's tasks read and write, which imply edges and give them their sizes.
#pragma once

#include "plan/dag.hpp"
#include "plan/read/source.hpp"

#include <functional>
#include <unordered_map>

namespace hetsched::plan::read {

class Files {
  public:
    /// The name must outlive this.
    void add(TaskId task, std::string_view name, double bytes, bool written);

    [[nodiscard]] bool empty() const { return indices_.empty(); }

    /// Call this between the last add() and the functions below.
    void index(std::size_t tasks);

    /// Visits, once each, the edges from a file's writer to its reader that `declared` lacks.
    ///
    /// A file with several writers, or one that its writer also reads, has several versions. There
    /// the declared edges decide: a reader with a writer among its parents needs no other, and no
    /// reader waits for a writer that is declared to come after it.
    void for_each_implied_edge(const Dag &declared,
                               const std::function<void(TaskId from, TaskId to)> &visit) const;

    /// The files that `from` writes and `to` reads, at the writer's size.
    [[nodiscard]] double bytes_between(TaskId from, TaskId to) const;

  private:
    struct Use {
        std::uint32_t file;
        double bytes;
    };
    using Uses = std::vector<Use>;

    static const Use *find(const Uses &uses, std::uint32_t file);

    std::unordered_map<std::string_view, std::uint32_t> indices_;
    std::vector<Uses> inputs_, outputs_;       ///< for each task, sorted by file
    std::vector<std::vector<TaskId>> writers_; ///< for each file, sorted
};

} // namespace hetsched::plan::read
