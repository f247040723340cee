// SPDX-License-Identifier: MIT
// Text that comes from a file or a user.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace hetsched::detail {

/// Whether the text is safe as part of a path and as a command's argument.
inline bool is_plain_name(std::string_view text, std::size_t longest) {
    const auto alphanumeric = [](char c) {
        return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    };
    return !text.empty() && text.size() <= longest && alphanumeric(text[0]) &&
           std::ranges::all_of(
               text, [&](char c) { return alphanumeric(c) || c == '_' || c == '-' || c == '.'; });
}

/// The text in quotes, shortened, and with nothing that a terminal would act on.
inline std::string safely_quoted(std::string_view text, std::size_t longest = 70) {
    std::string safe(text.substr(0, longest));
    std::ranges::replace_if(
        safe, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
    return '"' + safe + (text.size() > longest ? "...\"" : "\"");
}

/// Without blanks at its ends, no-break spaces included.
inline std::string_view trimmed(std::string_view text) {
    constexpr std::string_view no_break = "\u00a0";
    const auto blank = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
    while (!text.empty() && (blank(text.front()) || text.starts_with(no_break))) {
        text.remove_prefix(blank(text.front()) ? 1 : no_break.size());
    }
    while (!text.empty() && (blank(text.back()) || text.ends_with(no_break))) {
        text.remove_suffix(blank(text.back()) ? 1 : no_break.size());
    }
    return text;
}

/// Removes a line, with its LF, CRLF or CR, from the front of `text`.
inline std::string_view take_line(std::string_view &text) {
    std::size_t end = 0;
    while (end < text.size() && text[end] != '\n' && text[end] != '\r') {
        ++end;
    }
    const std::string_view line = text.substr(0, end);
    text.remove_prefix(end);
    text.remove_prefix(text.starts_with("\r\n") ? 2 : text.empty() ? 0 : 1);
    return line;
}

/// Without the UTF-8 byte-order marks at its front. Files that were joined have them on any line.
inline std::string_view without_byte_order_mark(std::string_view text) {
    constexpr std::string_view mark = "\xef\xbb\xbf";
    while (text.starts_with(mark)) {
        text.remove_prefix(mark.size());
    }
    return text;
}

/// The size of the first character of `text`, which is not empty, or 0 if that is a control
/// character or is not UTF-8. It is written out because the library and the shims link no utf8proc.
inline std::size_t printable_character_size(std::string_view text) {
    const unsigned lead = static_cast<unsigned char>(text[0]);
    if (lead < 0xc2 || lead > 0xf4) {
        return lead >= ' ' && lead <= '~' ? 1 : 0;
    }
    const std::size_t size = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    unsigned code = lead & (0x7fU >> size);
    for (std::size_t i = 1; i < size; ++i) {
        if (i == text.size() || (text[i] & 0xc0) != 0x80) {
            return 0;
        }
        code = code << 6 | (text[i] & 0x3fU);
    }
    return code >= (size == 2 ? 0xa0 : size == 3 ? 0x800 : 0x10000) ? size : 0;
}

/// A message with its control characters and invalid bytes spelled out, as in \x1b. A compiler's
/// log, which begins on a new line after a colon, keeps its line feeds and tabs.
inline std::string escape_controls(std::string_view message) {
    constexpr std::string_view digits = "0123456789abcdef";
    const std::size_t log = message.find(":\n");
    std::string safe;
    for (std::size_t at = 0; at < message.size();) {
        const auto byte = static_cast<unsigned char>(message[at]);
        const bool is_layout = at > log && (byte == '\n' || byte == '\t');
        const std::size_t size = is_layout ? 1 : printable_character_size(message.substr(at));
        if (size == 0) {
            safe += {'\\', 'x', digits[byte >> 4], digits[byte & 0xf]};
        }
        safe += message.substr(at, size);
        at += std::max<std::size_t>(size, 1);
    }
    return safe;
}

} // namespace hetsched::detail
