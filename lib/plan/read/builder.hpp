// SPDX-License-Identifier: MIT
#pragma once

#include "plan/read/files.hpp"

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

    /// For a file that gives no task a time. Each takes 1.
    TaskId add_untimed_task(Place place, std::string_view name);

    /// Fails for an unknown name.
    [[nodiscard]] TaskId task(Place place, std::string_view name) const;

    void add_edge(Place place, TaskId from, TaskId to, double transfer);

    /// The transfer time for a size, at the platform's bandwidth.
    double transfer(Place place, double bytes);

    /// Zero for a negative size, which SimGrid's files and Pegasus's generator have for no data.
    static std::optional<double> size_or_zero(std::optional<double> bytes);

    Workload finish() &&;

    Workload workload;
    Files files;

  private:
    void spread_times();
    void add_implied_edges(const Dag &declared);
    [[nodiscard]] Dag checked_dag(const char *advice) const;

    Source &source_;
    Names names_;
    std::vector<double> times_;
    bool untimed_ = false;
    bool has_sizes_ = false;
};

} // namespace hetsched::plan::read
