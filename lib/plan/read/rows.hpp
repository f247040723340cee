// SPDX-License-Identifier: MIT
// Text as rows of cells, in the dialects that spreadsheets and people write.
#pragma once

#include "plan/read/source.hpp"

namespace hetsched::plan::read {

/// A row's cells, trimmed and without their outer quotes. They point into the file's text.
using Row = std::vector<std::string_view>;

/// Splits text into rows, one at a time.
class Rows {
  public:
    /// The separator ' ' stands for any run of blanks.
    Rows(std::string_view text, char separator) : rest_(text), separator_(separator) {}

    /// Skips comments and rows with nothing in them. False at the end.
    bool next(Row &row);

    /// Up to `count` rows, which next() will give again.
    [[nodiscard]] std::vector<Row> peek(std::size_t count) const;

    [[nodiscard]] std::string_view rest() const { return rest_; }

  private:
    bool take_cell(Row &row);

    std::string_view rest_;
    char separator_;
};

/// Rows that are looked at to find a table's shape.
inline constexpr std::size_t sample_rows = 100;

/// Semicolon, tab, comma or ' '.
char find_separator(std::string_view text);

/// Point or comma, from the first number that can be read in only one way. Fails if the numbers
/// leave it ambiguous.
char find_decimal_mark(const Source &source, Rows rows, char separator,
                       std::span<const std::size_t> columns);

/// Accepts either decimal mark.
bool is_number(std::string_view cell);

/// A cell's text, with doubled quotes made single.
std::string unescaped(std::string_view cell);

} // namespace hetsched::plan::read
