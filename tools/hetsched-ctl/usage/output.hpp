// SPDX-License-Identifier: MIT
// Formats a report. Names can hold any bytes.
#pragma once

#include "hetsched-ctl/usage/report.hpp"

namespace hetsched::ctl::usage {

void print_table(const std::vector<Row> &rows, Grouping by);

/// Scripts depend on the keys, which are also the CSV's titles, so those never change.
void print_json(const std::vector<Row> &rows, Grouping by);

/// As RFC 4180 has it, in UTF-8.
void print_csv(const std::vector<Row> &rows, Grouping by);

} // namespace hetsched::ctl::usage
