// SPDX-License-Identifier: MIT
#pragma once

#include "plan/read/source.hpp"

#include <unordered_map>

namespace hetsched::plan::read {

/// An index of names, with the place in the file of each. The names must outlive it.
class Names {
  public:
    /// Fails for a name that is taken. `kind` is for the message.
    std::uint32_t add(const Source &source, Place place, const char *kind, std::string_view name);

    [[nodiscard]] std::optional<std::uint32_t> find(std::string_view name) const;
    [[nodiscard]] Place place(std::uint32_t index) const { return places_[index]; }

  private:
    std::unordered_map<std::string_view, std::uint32_t> indices_;
    std::vector<Place> places_;
};

/// Builds a workload from named tasks and their edges, and remembers where each task was written.
class Builder {
  public:
    explicit Builder(Source &source) : source_(source) {}

    /// The name must outlive the builder. The caller adds the task's times to the workload.
    TaskId name_task(Place place, std::string_view name);

    /// For the formats with one time for a task, which the platform's speeds divide.
    TaskId add_task(Place place, std::string_view name, double time);

    /// Fails for an unknown name.
    [[nodiscard]] TaskId task(Place place, std::string_view name) const;

    void add_edge(Place place, TaskId from, TaskId to, double transfer);

    /// The transfer time for a size, at the platform's bandwidth.
    double transfer(Place place, double bytes);

    /// The files that a task reads or writes, which make up the sizes of its edges.
    void add_file(TaskId task, std::string_view name, double bytes, bool written);

    Workload finish() &&;

    Workload workload;

  private:
    struct File {
        std::string_view name;
        double bytes;
    };

    void spread_times();
    void transfer_files();

    Source &source_;
    Names names_;
    std::vector<double> times_;
    std::vector<std::vector<File>> inputs_, outputs_;
    bool has_sizes_ = false;
};

} // namespace hetsched::plan::read
