// SPDX-License-Identifier: MIT
// Which processes are scheduled as one job.
#pragma once

#include <cstdint>

namespace hetsched::intercept {

/// The job of this process, which is never zero and does not change. Ranks that may wait for each
/// other have the same one.
///
/// The host keeps each user's jobs apart, and charges a job's tasks as it would if each were its
/// own. So a forged number gains nothing, and programs that are joined by mistake only take their
/// turns together. Ranks that are parted by mistake spin through theirs, which is far worse.
std::uint64_t job_number();

} // namespace hetsched::intercept
