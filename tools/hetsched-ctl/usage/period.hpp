// SPDX-License-Identifier: MIT
// Parses the edges of a report's period.
#pragma once

#include "hetsched-ctl/usage/buckets.hpp"

#include <string>

namespace hetsched::ctl::usage {

/// A time before `now`, as in "90m" or "1d12h"; a date, as in "2026-03", "2026-03-01" or
/// "2026-03-01 14:30:00+01:00"; or "now", "today" or "yesterday". A date with no zone is local, and
/// one with no time is its first moment. Throws UsageError, which names `option`.
WallTime parse_time(const std::string &option, const std::string &value, WallTime now);

/// "2026-03-01 14:30:00", in local time.
std::string time_text(WallTime time);

} // namespace hetsched::ctl::usage
