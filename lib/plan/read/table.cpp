// SPDX-License-Identifier: MIT
// A matrix with a row for each task, as a spreadsheet saves it.
#include "plan/read/table.hpp"
#include "plan/read/builder.hpp"

#include <cmath>
#include <unordered_set>
#include <utility>

namespace hetsched::plan::read {
namespace {

class TableReader {
  public:
    TableReader(Source &source, std::string_view text, char separator)
        : source_(source), rows_(text, separator), separator_(separator),
          sample_(rows_.peek(sample_rows)), shape_(find_shape(sample_, separator)) {}

    Workload read() && {
        if (shape_.start >= sample_.size()) {
            source_.fail(source_.text.data(),
                         "no times were found; give a matrix with a row for each task, "
                         "or a graph as JSON, STG, DOT or DAX");
        }
        Row row;
        for (std::size_t skipped = 0; skipped < shape_.start; ++skipped) {
            rows_.next(row);
        }
        refuse_edge_columns();
        choose_columns();
        refuse_named_adjacency();
        mark_ = find_decimal_mark(source_, rows_, separator_, columns_);
        while (rows_.next(row)) {
            read_row(row);
        }
        drop_totals();
        refuse_numbered_adjacency();
        if (absent_ != nullptr) {
            source_.note(absent_, "a cell without a time means that the unit cannot run the task");
        }
        return std::move(workload_);
    }

  private:
    [[nodiscard]] std::string_view heading(std::size_t column) const {
        return shape_.header
                   ? sample_[*shape_.header][column - (shape_.header_lacks_corner ? 1 : 0)]
                   : "";
    }

    [[nodiscard]] bool sampled(std::size_t column, bool (*test)(std::string_view)) const {
        return std::all_of(
            sample_.begin() + static_cast<std::ptrdiff_t>(shape_.start), sample_.end(),
            [&](const Row &row) { return column >= row.size() || test(row[column]); });
    }

    [[nodiscard]] bool holds_remarks(std::size_t column) const {
        return is_one_of(heading(column), {"total", "sum", "mean", "average", "note", "notes",
                                           "comment", "comments", "remarks"}) ||
               (!heading(column).empty() && sample_.size() - shape_.start > 1 &&
                !sampled(column, is_absent) &&
                sampled(column, [](std::string_view cell) { return !is_number(cell); }) &&
                shape_.width > 2);
    }

    void choose_columns() {
        Names names;
        label_column_ = shape_.labels ? std::optional(shape_.margin) : std::nullopt;
        expected_.resize(shape_.margin, false);
        expected_.resize(shape_.margin + shape_.width, true);
        for (std::size_t column = shape_.margin + (shape_.labels ? 1 : 0);
             column < expected_.size(); ++column) {
            const std::string_view name = heading(column);
            if (name.empty() &&
                sampled(column, [](std::string_view cell) { return cell.empty(); })) {
                expected_[column] = false;
            } else if (!label_column_ && heads_labels(name)) {
                label_column_ = column;
            } else if (holds_remarks(column)) {
                source_.note(name.data(), "the column {} is not taken as a unit", cite(name));
            } else {
                columns_.push_back(column);
                if (!name.empty()) {
                    names.add(source_, name.data(), "unit", name);
                }
                if (shape_.header) {
                    workload_.unit_names.push_back(
                        name.empty() ? fmt::format("column {}", column + 1) : unescaped(name));
                }
            }
        }
        workload_.units = columns_.size();
        if (label_column_ &&
            sampled(*label_column_, [](std::string_view cell) { return cell.empty(); })) {
            expected_[*std::exchange(label_column_, std::nullopt)] = false;
        }
        note_counting_column();
    }

    [[noreturn]] void refuse_edges(const std::string &evidence) const {
        source_.fail(sample_[shape_.header.value_or(shape_.start)][0].data(),
                     "{}, so it lists edges, which a table of times cannot have; give a graph as "
                     "JSON, DOT or STG",
                     evidence);
    }

    void refuse_edge_columns() const {
        for (std::size_t column = shape_.margin + 1; column < shape_.margin + shape_.width;
             ++column) {
            const std::string_view name = heading(column);
            const bool has_left = column > shape_.margin + 1 || !shape_.header_lacks_corner;
            if (is_one_of(name,
                          {"predecessor", "predecessors", "successor", "successors", "parents",
                           "children", "dependencies", "deps", "depends on", "depends_on"}) ||
                (has_left && is_one_of(name, {"to", "target", "destination", "dst", "child"}) &&
                 is_one_of(heading(column - 1), {"from", "source", "src", "parent"}))) {
                refuse_edges("it has a column " + cite(name));
            }
        }
    }

    /// Tasks and units may well both be numbered, so only other names count here.
    void refuse_named_adjacency() const {
        if (!label_column_) {
            return;
        }
        std::unordered_set<std::string> units;
        for (const std::size_t column : columns_) {
            units.insert(lowered(heading(column)));
        }
        const auto rows = std::span(sample_).subspan(shape_.start);
        const std::size_t alike = std::ranges::count_if(rows, [&](const Row &row) {
            const std::string_view label = *label_column_ < row.size() ? row[*label_column_] : "";
            return !label.empty() && !is_number(label) && units.contains(lowered(label));
        });
        if (alike > 1 && alike >= std::min(rows.size(), units.size())) {
            refuse_edges("its columns are named as its rows are");
        }
    }

    /// A graph's matrix is square, with nothing on its diagonal or in its first task's column.
    void refuse_numbered_adjacency() const {
        const std::size_t size = workload_.units;
        if (size < 2 || workload_.tasks != size) {
            return;
        }
        bool has_source = false;
        for (UnitId unit = 0; unit < size; ++unit) {
            if (workload_.runs(unit, unit) && workload_.time(unit, unit) != 0) {
                return;
            }
            TaskId zeros = 0;
            while (zeros < size && workload_.time(zeros, unit) == 0) {
                ++zeros;
            }
            has_source = has_source || zeros == size;
        }
        if (label_column_ && workload_.task_names == workload_.unit_names) {
            refuse_edges("its columns are named as its rows are, and its diagonal has no times");
        }
        if (has_source && size > 2 && std::ranges::max(workload_.compute) > 0) {
            refuse_edges("it is square, with zeros on its diagonal and in a whole column");
        }
    }

    void note_counting_column() {
        Row firsts;
        for (std::size_t row = shape_.start;
             row < sample_.size() && shape_.margin < sample_[row].size(); ++row) {
            firsts.push_back(sample_[row][shape_.margin]);
        }
        if (!label_column_ && firsts.size() > 3 && counts_up(firsts)) {
            source_.note(
                firsts[0].data(),
                "the first column is taken as times; if it numbers the tasks, head it 'task'");
        }
    }

    void check_width(const Row &row) const {
        if (row.size() <=
            std::max(columns_.empty() ? 0 : columns_.back(), label_column_.value_or(0))) {
            source_.fail(row[0].data(), "this row is short: it has {} of {} times; complete it",
                         std::ranges::lower_bound(columns_, row.size()) - columns_.begin(),
                         columns_.size());
        }
        for (std::size_t column = 0; column < row.size(); ++column) {
            if (!row[column].empty() && (column >= expected_.size() || !expected_[column])) {
                source_.fail(row[0].data(),
                             "this row is long: {} in column {} belongs to no unit; remove it, "
                             "or name the column in a header",
                             cite(row[column]), column + 1);
            }
        }
    }

    /// With no header to count the columns, only the zeros show that 1,000 may be one number.
    void check_split_numbers(const Row &row) const {
        for (std::size_t unit = 1; separator_ == ',' && !shape_.header && unit < columns_.size();
             ++unit) {
            const std::string_view left = row[columns_[unit - 1]];
            const std::string_view right = row[columns_[unit]];
            const std::string_view both(left.data(), right.data() + right.size());
            if (right.starts_with('0') && !left.empty() && to_number(both)) {
                source_.refuse_ambiguous(both.data(), both);
            }
        }
    }

    void read_row(const Row &row) {
        check_width(row);
        check_split_numbers(row);
        last_row_ = row[0].data();
        const auto task = static_cast<TaskId>(workload_.tasks++);
        source_.check_size(last_row_, workload_.tasks, workload_.units);
        if (label_column_) {
            const std::string_view label = row[*label_column_];
            if (label.empty()) {
                source_.fail(last_row_, "this row has no label, unlike the others; name its task");
            }
            tasks_.add(source_, last_row_, "task id", label);
            workload_.task_names.push_back(unescaped(label));
        }
        bool runs = false;
        for (UnitId unit = 0; unit < columns_.size(); ++unit) {
            const std::string_view cell = row[columns_[unit]];
            const auto value = to_number(cell, mark_);
            if (!value && is_absent(cell)) {
                absent_ = absent_ != nullptr ? absent_ : last_row_;
                workload_.compute.push_back(never);
                continue;
            }
            runs = true;
            workload_.compute.push_back(source_.amount(cell.data(), value, cell, [&] {
                return fmt::format("the time of task {} on unit {} (column {})",
                                   cite(workload_.task_name(task)), cite(workload_.unit_name(unit)),
                                   columns_[unit] + 1);
            }));
        }
        if (!runs) {
            source_.fail(last_row_, "task {} can run nowhere; give it a time on some unit",
                         cite(workload_.task_name(task)));
        }
    }

    /// A last row is a total only if it is both called so and adds up.
    void drop_totals() {
        if (workload_.task_names.size() < 2 ||
            !is_one_of(workload_.task_names.back(),
                       {"total", "totals", "total:", "grand total", "sum", "summe", "gesamt"})) {
            return;
        }
        const auto last = static_cast<TaskId>(workload_.tasks - 1);
        for (UnitId unit = 0; unit < workload_.units; ++unit) {
            double sum = 0;
            for (TaskId task = 0; task < last; ++task) {
                sum += workload_.runs(task, unit) ? workload_.time(task, unit) : 0;
            }
            if (workload_.runs(last, unit) &&
                std::abs(workload_.time(last, unit) - sum) > 0.01 * sum) {
                source_.note(last_row_, "the last row does not add up, so it is taken as a task");
                return;
            }
        }
        source_.note(last_row_, "the row of totals is not taken as a task");
        workload_.task_names.pop_back();
        workload_.compute.resize(--workload_.tasks * workload_.units);
    }

    Source &source_;
    Rows rows_;
    char separator_;
    char mark_ = '.';
    std::vector<Row> sample_;
    Shape shape_;
    std::vector<std::size_t> columns_; ///< for each unit
    std::vector<bool> expected_;       ///< for each column: whether it may hold anything
    std::optional<std::size_t> label_column_;
    Names tasks_;
    Place absent_ = nullptr;
    Place last_row_ = nullptr;
    Workload workload_;
};

} // namespace

Workload read_table(Source &source, std::string_view text, char separator) {
    return TableReader(source, text, separator).read();
}

} // namespace hetsched::plan::read
