// SPDX-License-Identifier: MIT
#include "plan/read/table.hpp"

namespace hetsched::plan::read {
namespace {

bool is_text(std::string_view cell) {
    return !is_absent(cell) && !is_number(cell);
}

/// The cells from `from` on, up to the last that holds anything.
std::span<const std::string_view> filled(const Row &row, std::size_t from = 0) {
    std::size_t end = row.size();
    while (end > from && row[end - 1].empty()) {
        --end;
    }
    return std::span(row).first(end).subspan(std::min(from, end));
}

/// Finds a table's header, labels and first row of times.
class ShapeFinder : public Shape {
  public:
    ShapeFinder(const std::vector<Row> &rows, char separator) : rows_(rows) {
        margin = rows.empty() ? 0 : std::numeric_limits<std::size_t>::max();
        for (const Row &row : rows) {
            if (std::ranges::any_of(row, is_number)) {
                const auto first = std::ranges::find_if_not(row, &std::string_view::empty);
                margin = std::min<std::size_t>(margin, first - row.begin());
            }
        }
        find_data();
        if (start == rows.size()) {
            return;
        }
        find_header(separator);
        find_labels();
    }

  private:
    [[nodiscard]] std::span<const std::string_view> cells(std::size_t row) const {
        return filled(rows_[row], margin);
    }

    [[nodiscard]] bool has_times(std::size_t row) const {
        const auto all = cells(row);
        const auto rest = all.subspan(!all.empty() && is_text(all[0]) ? 1 : 0);
        const auto numbers = std::ranges::count_if(rest, is_number);
        return numbers > 0 && numbers >= std::ranges::count_if(rest, is_text);
    }

    /// The usual width is the largest that a fair share of the rows have.
    void find_data() {
        std::vector<std::size_t> widths;
        for (std::size_t row = 0; row < rows_.size(); ++row) {
            if (has_times(row)) {
                widths.push_back(cells(row).size());
            }
        }
        std::ranges::sort(widths);
        width = widths.empty() ? 0 : widths[widths.size() * 3 / 4 - (widths.size() == 4 ? 1 : 0)];
        while (start < rows_.size() && !(has_times(start) && cells(start).size() >= width)) {
            ++start;
        }
    }

    [[nodiscard]] bool names_units_by_number(std::size_t row) const {
        const auto all = cells(row);
        if (all.size() < 2 || row + 1 == rows_.size()) {
            return false;
        }
        const bool corner = all[0].empty() || (heads_labels(all[0]) &&
                                               all[0].find_first_of("0123456789") == all[0].npos);
        return corner && counts_up(all.subspan(1));
    }

    /// "s,s,s" under the names, or ",(ms),(ms)".
    [[nodiscard]] bool gives_units_of_time(std::size_t row) const {
        const auto all = cells(row);
        return all.size() > 1 && (is_text(all.back()) || all[0].empty()) &&
               std::ranges::all_of(all.subspan(1), [](std::string_view cell) {
                   const std::size_t first = std::min(cell.find_first_not_of("(["), cell.size());
                   return is_one_of(cell.substr(first, cell.find_first_of(")]") - first),
                                    {"", "-", "s", "sec", "seconds", "ms", "us", "µs", "ns", "min",
                                     "h", "unit"});
               });
    }

    /// Whether a row of words is itself under the header: units of time, or a task with malformed
    /// times.
    [[nodiscard]] bool under_names(std::size_t row) const {
        const auto all = cells(row);
        if (row == 0 || all.empty() || cells(row - 1).size() < all.size()) {
            return false;
        }
        const std::string_view corner = cells(row - 1)[0];
        return gives_units_of_time(row) ||
               (heads_labels(corner) && corner.find(' ') == corner.npos && is_text(all[0]) &&
                !heads_labels(all[0]));
    }

    void find_header(char separator) {
        if (names_units_by_number(start)) {
            header = start++;
            return;
        }
        for (std::size_t row = start; row-- > 0 && !header;) {
            const auto all = cells(row);
            const bool words = std::ranges::none_of(
                all, [](std::string_view cell) { return cell.find(' ') != cell.npos; });
            const bool fits =
                all.size() == width ||
                (all.size() + 1 == width && is_text(cells(start)[0]) && all.size() > 1) ||
                (separator != ' ' && all.size() > 1 && (all.size() > width || words));
            if (fits && !has_times(row) && !under_names(row) && is_text(all.back())) {
                header = row;
            }
        }
        if (header) {
            start = *header + (gives_units_of_time(*header + 1) ? 2 : 1);
            return;
        }
        // Shorter rows of times above the first full one are not titles, unless they look
        // different.
        const bool text_first = is_text(cells(start)[0]);
        while (start > 0 && has_times(start - 1) && is_text(cells(start - 1)[0]) == text_first) {
            --start;
        }
    }

    void find_labels() {
        std::size_t texts = 0;
        for (std::size_t row = start; row < rows_.size(); ++row) {
            texts += !cells(row).empty() && is_text(cells(row)[0]) ? 1 : 0;
        }
        labels = 2 * texts > rows_.size() - start;
        if (header) {
            const auto names = cells(*header);
            const bool corner = names[0].empty() || heads_labels(names[0]);
            header_lacks_corner = labels && !corner && names.size() + 1 == width;
            labels = labels || corner;
            width = names.size() + (header_lacks_corner ? 1 : 0);
        }
    }

    const std::vector<Row> &rows_;
};

} // namespace

bool is_absent(std::string_view cell) {
    return cell.empty() || is_one_of(cell, {"-", "\u2013", "\u2014", "n/a", "na"});
}

bool heads_labels(std::string_view cell) {
    const std::string word = lowered(cell);
    const std::size_t stem = word.starts_with("task") ? 4 : word.starts_with("job") ? 3 : 0;
    const std::string_view rest = std::string_view(word).substr(stem);
    return (stem != 0 && (rest.empty() || rest == "s" || rest.find_first_of(" _-/\\(") == 0)) ||
           is_one_of(rest, {"id", "name", "label", "index", "#", "no", "no.", "nr", "nr.",
                            "aufgabe", "tarea", "tâche"});
}

bool counts_up(std::span<const std::string_view> cells) {
    const std::size_t first = cells.empty() ? 2 : to_count(cells[0]).value_or(2);
    std::size_t next = first;
    return first <= 1 && std::ranges::all_of(cells, [&](std::string_view cell) {
               return to_count(cell) == next++;
           });
}

Shape find_shape(const std::vector<Row> &rows, char separator) {
    const ShapeFinder finder(rows, separator);
    return static_cast<const Shape &>(finder);
}

} // namespace hetsched::plan::read
