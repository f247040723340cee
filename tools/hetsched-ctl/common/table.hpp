// SPDX-License-Identifier: MIT
// Text laid out for 80 columns. Callers escape the text first, and each byte counts as a column.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace hetsched::ctl {

/// Shown only on a terminal, and not if NO_COLOR is set.
enum class Style { plain, bold, faint, good, warning, bad };

/// Prints a line, broken at spaces; further lines are indented a little more.
void print_wrapped(const std::string &line, Style style = Style::plain, std::size_t indent = 0);

/// Rows of text in aligned columns, under a row of titles.
class Table {
  public:
    enum Layout {
        left,
        right,
        elastic, ///< left, and cut short if the table would be too wide
    };

    struct Column {
        std::string title;
        Layout layout = left;
        std::size_t width = 0; ///< the minimum, so that repeated listings keep their shape
    };

    explicit Table(std::vector<Column> columns, std::size_t indent = 0);

    void add(std::vector<std::string> cells, Style style = Style::plain);
    void print();

  private:
    struct Row {
        std::vector<std::string> cells;
        Style style;
    };

    void shrink();

    std::vector<Column> columns_;
    std::vector<Row> rows_;
    std::size_t indent_;
};

} // namespace hetsched::ctl
