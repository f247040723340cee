// SPDX-License-Identifier: MIT
// Holds SIGTERM and SIGINT back until runs have saved their states.
#pragma once

#include "runtime/task/definition.hpp"

namespace hetsched::detail {

/// Makes the run, during which SIGTERM and SIGINT only make signal_is_held() true. An ignored
/// signal stays ignored, and a forked child is not affected. After it, a held signal waits for the
/// other such runs, and goes to the action that the program had, which by default ends the process.
/// It is dropped only if the save failed, since that is what the program must hear of.
ReportData with_signals_held(const std::function<ReportData()> &run);

bool signal_is_held();

/// Puts the handlers back, if a task's code has replaced them. What it set gets the signal later.
void renew_signal_handlers();

} // namespace hetsched::detail
