// SPDX-License-Identifier: MIT
// The syntax that slurm.conf and gres.conf share.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace hetsched::ctl::slurm {

/// A line's KEY=VALUE pairs. Keys are in lower case, and values have lost their quotes.
using Settings = std::map<std::string, std::string>;

/// The lines of a file and of those that it includes. Throws UsageError.
std::vector<Settings> read_config(const std::filesystem::path &file);

/// "n[08-09],m" gives n08, n09 and m. Throws UsageError.
std::vector<std::string> expand_hostlist(const std::string &list);

/// "64", or "2K" for 2048. Throws UsageError.
std::uint64_t parse_count(const std::string &text);

std::string lower_case(std::string text);
std::vector<std::string> split(const std::string &text, char separator);

} // namespace hetsched::ctl::slurm
