// SPDX-License-Identifier: MIT
// The private data of the public classes.
#pragma once

#include <hetsched/untyped.hpp>
#include <linux/hetsched.h>

#include <array>
#include <optional>
#include <vector>

namespace hetsched::detail {

struct Backend;

struct Affinity {
    unsigned speed = 10;
    unsigned speed_on_a_cpu = 1;
};

/// The data of an untyped::Task.
struct Definition {
    std::string name;
    std::string problem;
    /// Indexed by kind; empty where the task has no code.
    std::array<untyped::Loader, HETSCHED_KIND_SLOTS> loaders;
    std::array<Affinity, HETSCHED_KIND_SLOTS> affinity;

    bool cpu_in_place = false;
    opencl::Source opencl_source{""};
    std::function<void(opencl::Device &)> opencl_warm_up;
    std::optional<cuda::Source> cuda_source;
    std::optional<fpga::Image> fpga_image;
    std::function<Progress()> review_resumed;

    /// The progress that the state stands for as the run begins.
    Progress start{0, 1};

    /// Indexed by kind; null for the library's own.
    std::array<const Backend *, HETSCHED_KIND_SLOTS> own_backends{};

    /// The code is a framework's, as in Python. It moves its state by itself, so only a small one
    /// is copied. Its first step may start threads and processes, which must get their signals.
    bool uses_framework = false;
};

/// The data of an Options.
struct Settings {
    static const Settings &of(const Options &options) { return *options.settings_; }

    [[nodiscard]] bool holds_signals() const { return save_on_signals && !state_file.empty(); }
    [[nodiscard]] bool can_be_cancelled() const { return cancel_when || holds_signals(); }
    [[nodiscard]] bool should_stop(Progress progress) const;
    [[nodiscard]] bool should_cancel() const;

    std::vector<std::string> on; ///< empty for any unit
    std::string name;
    std::uint64_t memory = 0;
    Options::Watcher watcher;
    Options::Steering steer;
    std::function<bool(Progress)> stop_when;
    std::function<bool()> cancel_when;
    std::string state_file;
    std::chrono::nanoseconds save_every = std::chrono::minutes(1);
    std::function<void(Progress)> on_resume;
    bool save_on_signals = false;
    bool trials = true;
    bool force_migration = false;
    bool unscheduled = false;
};

/// The data of a Report.
struct ReportData {
    std::vector<UnitReport> units;
    std::uint64_t migrations = 0;
    std::uint64_t evictions = 0;
    std::uint64_t recoveries = 0;
    std::chrono::nanoseconds waited{};
    std::chrono::nanoseconds prepared{};
    std::chrono::nanoseconds elapsed{};
    bool scheduled = false;
    bool finished = false;
};

/// The items of "cpu,gpu0". Throws Errc::usage if one is empty.
std::vector<std::string> split_list(std::string_view kinds_or_units);

} // namespace hetsched::detail
