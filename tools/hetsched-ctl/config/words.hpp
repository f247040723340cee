// SPDX-License-Identifier: MIT
// From a line of the configuration file to options. Failures are thrown as UsageError.
#pragma once

#include "hetsched-ctl/common/command.hpp"

#include <span>

namespace hetsched::ctl {

/// Splits at blanks, except within quotes. A word that begins with '#' ends the line.
std::vector<std::string> split_words(std::string_view line);

/// Reads a line whose first word names it, and whose others are `options`.
Arguments read_options(std::span<const std::string> words, const std::vector<Option> &options);

} // namespace hetsched::ctl
