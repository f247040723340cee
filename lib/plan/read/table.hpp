// SPDX-License-Identifier: MIT
// A matrix with a row for each task, as a spreadsheet saves it.
#pragma once

#include "plan/read/rows.hpp"

namespace hetsched::plan::read {

/// Where a table's times are.
struct Shape {
    std::size_t margin = 0; ///< empty columns on the left
    std::size_t width = 0;  ///< columns after those, with the labels
    std::size_t start = 0;  ///< the first row of times
    std::optional<std::size_t> header;
    bool labels = false;
    bool header_lacks_corner = false; ///< as R writes it: nothing above the labels
};

/// Looks at a table's first rows. `start` is past them if they hold no times.
Shape find_shape(const std::vector<Row> &rows, char separator);

/// Whether it is what people write where a unit cannot run a task.
bool is_absent(std::string_view cell);

/// Whether it is the heading of a column of names, even if they are numbers.
bool heads_labels(std::string_view cell);

/// Whether the cells count up in steps of one, from 0 or from 1.
bool counts_up(std::span<const std::string_view> cells);

Workload read_table(Source &source, std::string_view text, char separator);

} // namespace hetsched::plan::read
