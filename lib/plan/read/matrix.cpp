// SPDX-License-Identifier: MIT
// Expected-time matrices: the classic files of one number a line, and the choice between those and
// tables.
#include "plan/read/table.hpp"

#include <charconv>

namespace hetsched::plan::read {
namespace {

constexpr std::size_t braun_tasks = 512;
constexpr std::size_t braun_units = 16;

/// A header line "TASKS MACHINES", sometimes with a third field.
struct Size {
    std::size_t tasks;
    std::size_t units;
    Place place;
    std::size_t fields;
    char separator;
};

std::optional<Size> size_in(std::string_view line) {
    const std::size_t at = line.find_first_of(";,");
    const char separator = at != line.npos ? line[at] : ' ';
    Row row;
    Rows(line, separator).next(row);
    std::erase(row, "");
    if (row.size() < 2 || row.size() > 3 || !is_number(row.back())) {
        return std::nullopt;
    }
    const std::size_t tasks = to_count(row[0]).value_or(0);
    const std::size_t units = to_count(row[1]).value_or(0);
    return tasks > 0 && units > 0
               ? std::optional(Size{tasks, units, line.data(), row.size(), separator})
               : std::nullopt;
}

/// The cell on a line of a one-column file, without the quotes and separators that a spreadsheet
/// may have added. Empty for a comment.
std::string_view lone_cell(std::string_view line) {
    line = trimmed(line.substr(0, line.find_last_not_of(" \t;,") + 1));
    const bool quoted =
        line.size() > 1 && line.front() == '"' && line.find('"', 1) == line.size() - 1;
    return line.starts_with('#') ? line.substr(0, 0)
           : quoted              ? line.substr(1, line.size() - 2)
                                 : line;
}

/// Blanks between digits separate numbers here, and so do several commas.
bool is_lone_number(std::string_view cell) {
    return cell.find_first_of(" \t") == cell.npos && std::ranges::count(cell, ',') <= 1 &&
           !cell.starts_with(',') && (cell.find(',') == cell.npos || cell.find('.') == cell.npos) &&
           is_number(cell);
}

std::size_t count_lines(std::string_view text) {
    std::size_t count = 0;
    while (!text.empty()) {
        count += lone_cell(take_line(text)).empty() ? 0 : 1;
    }
    return count;
}

class MatrixReader {
  public:
    explicit MatrixReader(Source &source) : source_(source), body_(source.text) {}

    Workload read() && {
        find_numbers();
        Workload workload = is_column() ? read_column() : read_rows();
        source_.check_own_units(workload.units);
        if (source_.platform.bandwidth) {
            source_.note(nullptr, "a matrix has no transfers, so --bandwidth changes nothing");
        }
        return workload;
    }

  private:
    /// Skips titles, to the first line that is only a number or a size.
    void find_numbers() {
        std::string_view rest = source_.text;
        for (std::size_t seen = 0; seen < sample_rows && !rest.empty();) {
            const std::string_view from = rest;
            const std::string_view cell = lone_cell(take_line(rest));
            seen += cell.empty() ? 0 : 1;
            size_ = size_in(cell);
            if (size_ || is_lone_number(cell)) {
                numbers_ = from;
                body_ = size_ ? rest : from;
                return;
            }
            if (!cell.empty()) {
                under_names_ = std::ranges::count(cell, ',') == 1 && cell.find(' ') == cell.npos;
            }
            // A row of a table, rather than a title.
            const auto marks = std::ranges::count_if(
                cell, [](char c) { return c == ',' || c == ';' || c == '\t'; });
            const bool ends_in_number =
                !cell.empty() && is_number(cell.substr(cell.find_last_of(",;\t ") + 1));
            if (ends_in_number &&
                (marks > 1 || is_number(cell.substr(0, cell.find_first_of(",;\t "))))) {
                return;
            }
        }
    }

    // "3,5" is a row of two times, unless a size or --processors shows that it is one.
    bool is_column() {
        std::size_t lines = 0;
        std::size_t lone = 0;
        std::size_t commas = 0;
        for (std::string_view rest = body_; lines < sample_rows && !rest.empty();) {
            const std::string_view line = take_line(rest);
            const std::string_view cell = lone_cell(line);
            lines += cell.empty() ? 0 : 1;
            lone +=
                is_lone_number(cell) || (!cell.empty() && cell.find_first_of(" \t;,") == cell.npos)
                    ? 1
                    : 0;
            commas += cell.find(',') != cell.npos && line.find('"') == line.npos ? 1 : 0;
        }
        if (numbers_.empty() || 2 * lone <= lines) {
            return false;
        }
        const auto processors = source_.platform.processors;
        if (size_ && size_->separator == ',') {
            // Among several lone numbers, even a wrong size is a size.
            if (commas == 0 && !under_names_ &&
                (lines > 2 || lines == size_->tasks * size_->units) &&
                (!processors || count_lines(body_) == size_->tasks * size_->units)) {
                return true;
            }
            if (size_->fields > 2) {
                return false;
            }
            size_.reset();
            body_ = numbers_;
        } else if (commas == 0) {
            return true;
        }
        if (size_) {
            return size_->units != 2 || count_lines(body_) != size_->tasks;
        }
        if (under_names_ ||
            (processors ? *processors == 2 : count_lines(body_) != braun_tasks * braun_units)) {
            return false;
        }
        source_.note(body_.data(), "each line is taken as one number, with a decimal comma");
        return true;
    }

    Workload read_column() {
        Workload workload;
        if (size_) {
            source_.check_size(size_->place, size_->tasks, size_->units);
            workload.compute.reserve(std::min(size_->tasks * size_->units, body_.size() / 2 + 1));
        }
        const char *end = body_.data() + body_.size();
        const bool has_commas = body_.find(',') != body_.npos;
        for (std::string_view rest = body_;
             !rest.empty() && workload.compute.size() <= limits::entries;) {
            // Nearly every line of a large file is a plain number and its end.
            double time = -1;
            const char *after = std::from_chars(rest.data(), end, time).ptr;
            if (!has_commas && time > 0 && time <= limits::time && after != end &&
                (*after == '\n' || *after == '\r')) {
                workload.compute.push_back(time);
                rest = {after + (after + 1 != end && after[1] == '\n' ? 2 : 1), end};
            } else if (const std::string_view cell = lone_cell(take_line(rest)); !cell.empty()) {
                const auto value = source_.number(cell, [&] { return cell.data(); });
                workload.compute.push_back(
                    source_.amount(cell.data(), value, cell, [] { return "this time"; }));
            }
        }
        give_size(workload);
        return workload;
    }

    void give_size(Workload &workload) {
        const std::size_t count = workload.compute.size();
        const Place last = &source_.text.back();
        source_.check_size(last, count > limits::entries ? count : 0, 1);
        if (size_) {
            check_declared_size(count);
            workload.units = size_->units;
        } else if (source_.platform.processors) {
            workload.units = *source_.platform.processors;
        } else if (count == braun_tasks * braun_units) {
            workload.units = braun_units;
            source_.note(nullptr,
                         "{} numbers without a header are taken as Braun's {}x{} matrix; give "
                         "--processors for another shape",
                         count, braun_tasks, braun_units);
        } else {
            source_.fail(nullptr,
                         "its {} numbers have no header to give their shape; give --processors N, "
                         "or a first line 'TASKS MACHINES'",
                         count);
        }
        if (workload.units == 0 || count % workload.units != 0) {
            source_.fail(
                last,
                "the last row is short: {} numbers do not make rows of {}; complete it, or "
                "correct --processors",
                count, workload.units);
        }
        workload.tasks = count / workload.units;
        source_.check_size(nullptr, workload.tasks, workload.units);
    }

    void check_declared_size(std::size_t count) const {
        if (size_ && count != size_->tasks * size_->units) {
            source_.fail(size_->place,
                         "this line promises {} tasks on {} machines, but the file is {}: it has "
                         "{} times, not {}; correct one or the other",
                         size_->tasks, size_->units,
                         count < size_->tasks * size_->units ? "short" : "long", count,
                         size_->tasks * size_->units);
        }
    }

    // A first line of two numbers may be the size or a task. It is the size if it is narrower than
    // the rows, or else if it matches their count.
    Workload read_rows() {
        const char separator =
            find_separator(source_.text.substr(size_ ? size_->place - source_.text.data() : 0));
        if (size_) {
            const std::vector<Row> rows = Rows(body_, separator).peek(2);
            const bool as_wide = std::ranges::any_of(rows, [&](const Row &row) {
                return static_cast<std::size_t>(std::ranges::count_if(row, is_number)) ==
                       size_->units;
            });
            const bool right = count_lines(body_) == size_->tasks;
            const bool like_a_row = size_->separator == separator && size_->fields >= size_->units;
            if (as_wide &&
                (like_a_row ? right && separator == ' ' : right || size_->separator == ' ')) {
                if (size_->separator == separator && (like_a_row || separator != ' ')) {
                    source_.note(size_->place,
                                 "this line is taken as the matrix's size, not as a task");
                }
                source_.check_size(size_->place, size_->tasks, size_->units);
                Workload workload = read_table(source_, body_, separator);
                check_declared_size(workload.compute.size());
                return workload;
            }
        }
        return read_table(source_, source_.text, separator);
    }

    Source &source_;
    std::string_view numbers_; ///< from the size, or the first lone number; empty without either
    std::string_view body_;    ///< after the size
    std::optional<Size> size_;
    bool under_names_ = false; ///< the line above `numbers_` is like "cpu,gpu"
};

} // namespace

Workload read_matrix(Source &source) {
    return MatrixReader(source).read();
}

} // namespace hetsched::plan::read
