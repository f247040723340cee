// SPDX-License-Identifier: MIT
#include "hetsched-ctl/common/table.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

namespace hetsched::ctl {
namespace {

constexpr std::size_t screen_width = 80;
constexpr std::size_t gap = 2;
constexpr std::size_t narrowest = 8;

std::string_view variable(const char *name) {
    const char *value = getenv(name);
    return value != nullptr ? value : "";
}

void print_line(std::size_t indent, std::string_view line, Style style) {
    static const bool colour =
        isatty(STDOUT_FILENO) != 0 && variable("NO_COLOR").empty() && variable("TERM") != "dumb";
    constexpr std::array codes{0, 1, 2, 32, 33, 31}; // indexed by Style
    if (colour && style != Style::plain) {
        fmt::print("{:{}}\033[{}m{}\033[0m\n", "", indent, codes.at(static_cast<int>(style)), line);
    } else {
        fmt::print("{:{}}{}\n", "", indent, line);
    }
}

} // namespace

void print_wrapped(const std::string &line, Style style, std::size_t indent) {
    std::string_view rest = line;
    std::size_t margin = indent;
    while (margin + rest.size() > screen_width) {
        const std::size_t room = screen_width - margin;
        const std::size_t space = rest.rfind(' ', room);
        print_line(margin, rest.substr(0, space == rest.npos ? room : space), style);
        rest.remove_prefix(space == rest.npos ? room : space + 1);
        margin = indent + gap;
    }
    print_line(margin, rest, style);
}

Table::Table(std::vector<Column> columns, std::size_t indent)
    : columns_(std::move(columns)), indent_(indent) {
    std::vector<std::string> titles;
    titles.reserve(columns_.size());
    for (const Column &column : columns_) {
        titles.push_back(column.title);
    }
    add(std::move(titles), Style::faint);
}

void Table::add(std::vector<std::string> cells, Style style) {
    cells.resize(columns_.size());
    for (std::size_t i = 0; i < cells.size(); ++i) {
        columns_[i].width = std::max(columns_[i].width, cells[i].size());
    }
    rows_.push_back({std::move(cells), style});
}

void Table::shrink() {
    for (;;) {
        std::size_t total = indent_ + gap * (columns_.size() - 1);
        Column *widest = nullptr;
        for (Column &column : columns_) {
            total += column.width;
            if (column.layout == elastic &&
                column.width > (widest != nullptr ? widest->width : narrowest)) {
                widest = &column;
            }
        }
        if (total <= screen_width || widest == nullptr) {
            return;
        }
        --widest->width;
    }
}

void Table::print() {
    shrink();
    for (Row &row : rows_) {
        std::string line;
        for (std::size_t i = 0; i < columns_.size(); ++i) {
            std::string &cell = row.cells[i];
            const std::size_t width = columns_[i].width;
            if (cell.size() > width) {
                cell.resize(width);
                cell.back() = '~';
            }
            cell.insert(columns_[i].layout == right ? 0 : cell.size(), width - cell.size(), ' ');
            line.append(cell).append(gap, ' ');
        }
        line.erase(line.find_last_not_of(' ') + 1);
        print_line(indent_, line, row.style);
    }
}

} // namespace hetsched::ctl
