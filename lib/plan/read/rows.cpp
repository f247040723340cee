// SPDX-License-Identifier: MIT
#include "plan/read/rows.hpp"

namespace hetsched::plan::read {

/// Returns whether the row goes on.
bool Rows::take_cell(Row &row) {
    const auto separates = [&](char c) {
        return c == separator_ || (separator_ == ' ' && c == '\t');
    };
    std::size_t at = 0;
    while (at < rest_.size() && (rest_[at] == ' ' || (rest_[at] == '\t' && separator_ != '\t'))) {
        ++at;
    }
    const std::size_t begin = at;
    std::size_t quote = rest_.npos;
    if (at < rest_.size() && rest_[at] == '"') {
        constexpr std::size_t longest = 4096; // beyond that, the quote was never closed
        const std::string_view near = rest_.substr(0, at + longest);
        for (quote = near.find('"', at + 1);
             quote != near.npos && near.substr(quote).starts_with("\"\"");) {
            quote = near.find('"', quote + 2);
        }
        at = quote != rest_.npos ? quote : at;
    }
    while (at < rest_.size() && !separates(rest_[at]) && rest_[at] != '\n' && rest_[at] != '\r') {
        ++at;
    }
    std::string_view cell = trimmed(rest_.substr(begin, at - begin));
    const bool quoted = quote != rest_.npos && begin + cell.size() == quote + 1;
    if (quoted || separator_ != ' ' || !cell.empty()) {
        row.push_back(quoted ? trimmed(cell.substr(1, cell.size() - 2)) : cell);
    }
    const bool more = at < rest_.size() && separates(rest_[at]);
    rest_.remove_prefix(std::min(at + 1, rest_.size()));
    return more;
}

bool Rows::next(Row &row) {
    while (!rest_.empty()) {
        // "#,cpu,gpu" is a header, and "#1,2,3" a task.
        if (rest_.front() == '#' &&
            (separator_ == ' ' || rest_.starts_with("# ") || rest_.starts_with("##"))) {
            take_line(rest_);
            continue;
        }
        for (row.clear(); take_cell(row);) {
        }
        if (!std::ranges::all_of(row, &std::string_view::empty)) {
            return true;
        }
    }
    return false;
}

std::vector<Row> Rows::peek(std::size_t count) const {
    std::vector<Row> sample;
    Rows copy = *this;
    for (Row row; sample.size() < count && copy.next(row);) {
        sample.push_back(row);
    }
    return sample;
}

bool is_number(std::string_view cell) {
    return to_number(cell, '.') || to_number(cell, ',');
}

// The separator that yields the most rows of several cells with a number among them. Semicolons and
// tabs come first, and blanks before commas, since a comma may be a decimal mark.
char find_separator(std::string_view text) {
    char best = ' ';
    std::size_t most = 0;
    for (const char separator : {';', '\t', ' ', ','}) {
        std::size_t count = 0;
        for (const Row &row : Rows(text, separator).peek(sample_rows)) {
            const bool commas =
                separator == ' ' && std::ranges::any_of(row, [](std::string_view cell) {
                    return cell.ends_with(',') || cell.starts_with(',') ||
                           std::ranges::count(cell, ',') > 1 ||
                           (cell.find(',') != cell.npos && !is_number(cell));
                });
            count += row.size() > 1 && !commas && std::ranges::any_of(row, is_number) ? 1 : 0;
        }
        if (count > most + most / 2) {
            most = count;
            best = separator;
        }
    }
    return best;
}

char find_decimal_mark(const Source &source, Rows rows, char separator,
                       std::span<const std::size_t> columns) {
    if (rows.rest().find(separator == ',' ? '"' : ',') == std::string_view::npos) {
        return '.';
    }
    std::string_view comma;
    std::string_view point;
    bool padded = false; // as in 1,500
    bool whole = false;
    for (Row row; rows.next(row);) {
        row.resize(std::max(row.size(), columns.empty() ? 0 : columns.back() + 1));
        for (const std::size_t column : columns) {
            const auto with_point = to_number(row[column], '.');
            const auto with_comma = to_number(row[column], ',');
            if (with_point.has_value() != with_comma.has_value()) {
                return with_point ? '.' : ',';
            }
            if (with_point && with_point != with_comma) {
                (row[column].find(',') != std::string_view::npos ? comma : point) = row[column];
                padded = padded || row[column].ends_with('0');
            }
            whole = whole || (with_point && with_point == with_comma);
        }
    }
    // Spreadsheets separate with semicolons where the comma is the decimal mark. But one that pads
    // decimals with zeros would pad whole numbers too.
    if (!comma.empty() && (separator != ';' || !point.empty() || (padded && whole))) {
        source.refuse_ambiguous(comma.data(), comma);
    }
    return comma.empty() ? '.' : ',';
}

std::string unescaped(std::string_view cell) {
    std::string text;
    for (std::size_t at = 0; at < cell.size(); ++at) {
        text += cell[at];
        at += cell.substr(at).starts_with("\"\"") ? 1 : 0;
    }
    return text;
}

} // namespace hetsched::plan::read
