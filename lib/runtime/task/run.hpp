// SPDX-License-Identifier: MIT
#pragma once

#include "runtime/task/definition.hpp"

namespace hetsched::detail {

/// The task loop, behind Task::run().
ReportData run_task(const Definition &task, const Settings &settings, const untyped::State &state);

} // namespace hetsched::detail
