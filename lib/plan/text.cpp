// SPDX-License-Identifier: MIT
#include "plan/text.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>

namespace hetsched::plan {
namespace {

/// Removes a character from the front of `text`, which is not empty.
char32_t take(std::string_view &text) {
    constexpr std::array<char32_t, 5> least{0, 0, 0x80, 0x800, 0x10000}; // by length
    const auto lead = static_cast<unsigned char>(text.front());
    const std::size_t length = std::countl_one(lead);
    bool valid = length >= 2 && length <= 4 && length <= text.size();
    char32_t code = lead & (0x7fU >> length);
    for (std::size_t i = 1; valid && i < length; ++i) {
        valid = (text[i] & 0xc0) == 0x80;
        code = code << 6 | (text[i] & 0x3f);
    }
    valid = valid && code >= least[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
    text.remove_prefix(valid ? length : 1);
    return valid ? code : lead;
}

void append(std::string &text, char32_t code) {
    const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    text += static_cast<char>(more == 0 ? code : (0xff80U >> more) | code >> (6 * more));
    for (int i = more - 1; i >= 0; --i) {
        text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3f));
    }
}

bool is_control(char32_t code) {
    return code < 0x20 || (code >= 0x7f && code < 0xa0);
}

std::size_t width(char32_t code) {
    return code >= 0x2e80 ? 2 : 1;
}

} // namespace

std::string shown(std::string_view name, std::size_t most) {
    std::string text;
    for (; !name.empty() && most > 0; --most) {
        if (const char32_t code = take(name); is_control(code)) {
            text += fmt::format("\\x{:02x}", static_cast<unsigned>(code));
        } else {
            append(text, code);
        }
    }
    return name.empty() ? text : text + "...";
}

std::string cite(std::string_view name) {
    return '\'' + shown(name) + '\'';
}

std::string json_string(std::string_view name) {
    std::string text = "\"";
    while (!name.empty()) {
        if (const char32_t code = take(name); is_control(code)) {
            text += fmt::format("\\u{:04x}", static_cast<unsigned>(code));
        } else {
            text += code == '"' || code == '\\' ? "\\" : "";
            append(text, code);
        }
    }
    return text + '"';
}

std::string xml_text(std::string_view name, std::size_t most) {
    const bool cut = text_width(name) > most;
    std::string text;
    for (std::size_t used = 0; !name.empty();) {
        const char32_t code = take(name);
        used += width(code);
        if (cut && used >= most) {
            return text + "…";
        }
        if (code == '<' || code == '>' || code == '&') {
            text += code == '<' ? "&lt;" : code == '>' ? "&gt;" : "&amp;";
        } else {
            append(text, is_control(code) || code == 0xfffe || code == 0xffff ? 0xfffd : code);
        }
    }
    return text;
}

std::size_t text_width(std::string_view name) {
    std::size_t total = 0;
    while (!name.empty()) {
        total += width(take(name));
    }
    return total;
}

} // namespace hetsched::plan
