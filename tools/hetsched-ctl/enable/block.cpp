// SPDX-License-Identifier: MIT
#include "hetsched-ctl/enable/block.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace hetsched::ctl {
namespace {

constexpr std::string_view block_begin = "# BEGIN hetsched-ctl enable";
constexpr std::string_view block_end = "# END hetsched-ctl enable";
constexpr std::string_view made_file = ", which made this file";
constexpr std::string_view added_newline = ", which ended the line above";

} // namespace

std::optional<std::string> read_without_block(const Root &root, std::string_view path) {
    const std::optional<std::string> contents = root.read(path);
    if (!contents) {
        return std::nullopt;
    }
    std::string kept;
    bool inside = false;
    bool made = false;
    std::size_t newline_at_size = 0;
    for (std::string_view rest = *contents; !rest.empty();) {
        const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size()) + 1);
        rest.remove_prefix(line.size());
        if (line.starts_with(block_begin)) {
            const std::string_view remark = line.substr(block_begin.size());
            inside = true;
            made = made || remark.starts_with(made_file);
            newline_at_size = remark.starts_with(added_newline) ? kept.size() : 0;
        } else if (line.starts_with(block_end)) {
            inside = false;
        } else if (!inside || line.find("hetsched") == std::string_view::npos) {
            kept += line;
        }
    }
    if (!kept.empty() && kept.size() == newline_at_size) {
        kept.pop_back();
    }
    return made && kept.empty() ? std::nullopt : std::optional(kept);
}

bool has_block(const Root &root, std::string_view path) {
    return read_without_block(root, path) != root.read(path);
}

void set_block(Root &root, std::string_view path, const std::string &lines, BlockPlace place) {
    const std::optional<std::string> others = read_without_block(root, path);
    const std::string text = others.value_or("");
    const bool ends_line = place == BlockPlace::end && !text.empty() && !text.ends_with('\n');
    const std::string_view remark = ends_line ? added_newline : "";
    const std::string block = fmt::format("{}{}. Do not edit.\n{}{}\n", block_begin,
                                          others ? remark : made_file, lines, block_end);
    root.write(path,
               place == BlockPlace::start ? block + text : text + (ends_line ? "\n" : "") + block);
}

void remove_block(Root &root, std::string_view path) {
    if (const std::optional<std::string> others = read_without_block(root, path)) {
        root.write(path, *others);
    } else if (root.read(path)) {
        root.remove(root.resolve(path));
    } else {
        root.remove_unfinished(root.resolve(path));
    }
}

} // namespace hetsched::ctl
