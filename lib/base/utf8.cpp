// SPDX-License-Identifier: MIT
#include "base/utf8.hpp"

#include <fmt/core.h>
#include <utf8proc.h>

namespace hetsched::detail {
namespace {

/// One UTF-8 character, or one invalid byte.
struct Character {
    std::string_view bytes;
    utf8proc_int32_t code; ///< for an invalid byte, its value
    bool valid;

    /// XML forbids U+FFFE and U+FFFF.
    [[nodiscard]] bool printable() const {
        return valid && utf8proc_category(code) != UTF8PROC_CATEGORY_CC && code != 0xfffe &&
               code != 0xffff;
    }
    [[nodiscard]] std::string spelled_out() const { return fmt::format("\\x{:02x}", code); }
    [[nodiscard]] std::size_t width() const { return valid ? utf8proc_charwidth(code) : 1; }
};

/// Removes the first character from `text`, which is not empty.
Character take_character(std::string_view &text) {
    const auto *bytes = reinterpret_cast<const utf8proc_uint8_t *>(text.data());
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t size = utf8proc_iterate(bytes, std::ssize(text), &code);
    const Character first = size > 0 ? Character{text.substr(0, size), code, true}
                                     : Character{text.substr(0, 1), bytes[0], false};
    text.remove_prefix(first.bytes.size());
    return first;
}

} // namespace

std::string_view utf8_prefix(std::string_view bytes) {
    std::size_t size = 0;
    for (std::string_view rest = bytes; !rest.empty() && take_character(rest).valid;) {
        size = bytes.size() - rest.size();
    }
    return bytes.substr(0, size);
}

std::string valid_utf8(std::string_view bytes) {
    std::string text;
    while (!bytes.empty()) {
        const Character next = take_character(bytes);
        text += next.valid ? next.bytes : next.spelled_out();
    }
    return text;
}

std::string printable_utf8(std::string_view bytes, std::size_t most) {
    std::string text;
    for (; !bytes.empty() && most > 0; --most) {
        const Character next = take_character(bytes);
        text += next.printable() ? next.bytes : next.spelled_out();
    }
    return bytes.empty() ? text : text + "...";
}

std::size_t display_width(std::string_view text) {
    std::size_t columns = 0;
    while (!text.empty()) {
        columns += take_character(text).width();
    }
    return columns;
}

std::string_view prefix_of_width(std::string_view text, std::size_t columns) {
    std::size_t size = 0;
    std::size_t used = 0;
    for (std::string_view rest = text; !rest.empty(); size = text.size() - rest.size()) {
        used += take_character(rest).width();
        if (used > columns) {
            break;
        }
    }
    return text.substr(0, size);
}

} // namespace hetsched::detail
