// SPDX-License-Identifier: MIT
// A job whose state stays in the host's memory: on the CPU, or on several units together.
#pragma once

#include "portable/executor.hpp"
#include "portable/state.hpp"

#include <hetsched/untyped.hpp>

namespace hetsched::portable::detail {

/// The data that all tasks of one Job::run() share. It outlives them.
struct RunContext {
    const std::string &name;
    State &state;
    const Tuning &tuning;
    const Options &options;
    bool has_cpu_code;
    std::vector<UnitReport> helpers{};
};

/// Makes a worker's executor. `device` is the one that untyped::Loader receives.
using ExecutorFactory = std::function<std::unique_ptr<Executor>(void *device)>;

/// Adds code to `task` for each kind of unit that can run the job, or for the CPU alone if
/// `devices` is false. `loader` makes a kind's loader from its executor factory.
void add_code(untyped::Task &task, const RunContext &context, bool devices,
              const std::function<untyped::Loader(Kind, ExecutorFactory)> &loader);

/// Loads the job as a group of workers. The calling task is the first, and its steps are the job's.
/// Each further CPU slot or unit gets a helper thread, which is a task of its own, until save().
std::unique_ptr<untyped::Loaded>
make_worker_group(RunContext &context, std::unique_ptr<Executor> executor, ChunkSizer &sizer);

} // namespace hetsched::portable::detail
