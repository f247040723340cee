// SPDX-License-Identifier: MIT
// Recognises text that is in none of our formats, but might be taken for a table.
#include "plan/read/rows.hpp"

#include <cctype>

namespace hetsched::plan::read {
namespace {

/// The value in "key: value", which may be empty.
std::optional<std::string_view> yaml_value(std::string_view line) {
    const std::size_t colon =
        line.ends_with(':') && line.find(": ") == line.npos ? line.size() - 1 : line.find(": ");
    return colon != line.npos && line.find_first_of(",;\t") > colon
               ? std::optional(trimmed(line.substr(colon + 1)))
               : std::nullopt;
}

/// Numbers with blanks, commas or semicolons between them.
bool is_row_of_numbers(std::string_view text) {
    return text.find_first_not_of("0123456789.eE+- \t,;") == text.npos &&
           text.find_first_of(" \t,;") != text.npos;
}

/// A table's titles and labels may have colons too, so YAML needs nesting, or no number at all.
bool looks_like_yaml(std::string_view text) {
    std::size_t keys = 0;
    bool nested = false;
    bool numbers = false;
    bool opens_block = false;
    for (std::size_t seen = 0; seen < sample_rows && !text.empty(); ++seen) {
        const std::string_view whole = take_line(text);
        std::string_view line = trimmed(whole);
        if (line.empty() || line.starts_with('#') || line == "---" || line.starts_with("%YAML")) {
            continue;
        }
        const bool is_item = line.starts_with("- ");
        line = trimmed(line.substr(is_item ? 2 : 0));
        const auto value = yaml_value(line);
        const bool is_indented = whole.starts_with(' ');
        const bool ends_in_digit = std::isdigit(static_cast<unsigned char>(line.back())) != 0;
        if (value ? is_row_of_numbers(*value)
                  : !is_item && (ends_in_digit ? !nested || !is_indented : keys == 0)) {
            return false;
        }
        keys += value ? 1 : 0;
        nested = nested || (opens_block && (is_item || (is_indented && value))) ||
                 (value && (is_item || value->starts_with('[') || value->starts_with('{')));
        numbers = numbers || ends_in_digit;
        opens_block = value && value->empty();
    }
    return nested || (keys > 1 && !numbers);
}

} // namespace

void refuse_foreign_text(const Source &source) {
    std::string_view rest = source.text;
    bool first = true;
    for (std::size_t seen = 0; seen < sample_rows && !rest.empty(); ++seen) {
        const std::string_view line = trimmed(take_line(rest));
        // Further down, tildes may underline a title.
        if (line.starts_with("```") || (first && line.starts_with("~~~"))) {
            source.fail(line.data(), "this is a Markdown code fence; keep only the lines between "
                                     "it and the closing one");
        }
        first = first && line.empty();
    }
    if (looks_like_yaml(source.text)) {
        source.fail(source.text.data(), "this is YAML, which is not read; give the workload as "
                                        "JSON, WfCommons, DAX, DOT, STG or a table");
    }
}

} // namespace hetsched::plan::read
