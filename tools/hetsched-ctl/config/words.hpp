// SPDX-License-Identifier: MIT
// Splits a line of the configuration file into words. Failures are thrown as UsageError.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hetsched::ctl {

/// Splits at blanks, except within quotes. A word that begins with '#' ends the line.
std::vector<std::string> split_words(std::string_view line);

} // namespace hetsched::ctl
