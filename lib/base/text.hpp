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

} // namespace hetsched::detail
