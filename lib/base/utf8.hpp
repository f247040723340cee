// SPDX-License-Identifier: MIT
// Shows untrusted bytes as UTF-8 text. The target is base-utf8, apart from base, so that
// libhetsched and the shims do not link utf8proc.
#pragma once

#include <string>
#include <string_view>

namespace hetsched::detail {

/// The longest prefix that is valid UTF-8.
std::string_view utf8_prefix(std::string_view bytes);

/// Valid UTF-8, in which each invalid byte is spelled out, as in \xe9.
std::string valid_utf8(std::string_view bytes);

/// The same with control characters spelled out too, which is safe for a terminal and legal in XML.
/// After `most` characters, "..." stands for the rest.
std::string printable_utf8(std::string_view bytes, std::size_t most = std::string_view::npos);

/// How many terminal columns printable text takes.
std::size_t display_width(std::string_view text);

/// The longest prefix of printable text that fits in so many terminal columns.
std::string_view prefix_of_width(std::string_view text, std::size_t columns);

} // namespace hetsched::detail
