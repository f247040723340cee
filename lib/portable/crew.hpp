// SPDX-License-Identifier: MIT
// A job whose state stays in the host's memory: on the CPU, or on several units together.
#pragma once

#include "portable/executor.hpp"

#include <hetsched/untyped.hpp>

namespace hetsched::portable::detail {

/// What the tasks of one run share. It outlives them.
struct Venture {
    const std::string &name;
    const Sequence &sequence;
    const Tuning &tuning;
    const Options &options;
    Cursor &cursor;
    bool has_cpu_code;
    std::vector<UnitReport> helpers{};
};

/// Makes a member's executor, given what untyped::Loader is given for the device.
using Equip = std::function<std::unique_ptr<Executor>(void *device)>;

/// Gives the task code for each kind that can run the job. `loader` makes a kind's loader from the
/// way to equip a member there.
void give_code(untyped::Task &task, const Venture &venture, bool devices,
               const std::function<untyped::Loader(Kind, Equip)> &loader);

/// The leading member, whose steps are the job's own. It starts a helper thread, which is a task of
/// its own, for each further slot of the CPU and each further unit, and ends them in save().
std::unique_ptr<untyped::Loaded> lead_crew(Venture &venture, std::unique_ptr<Executor> executor,
                                           Pace &pace);

} // namespace hetsched::portable::detail
