// SPDX-License-Identifier: MIT
// Names from a file, made safe for each place that shows them. A byte that is not UTF-8 is taken as
// Latin-1.
#pragma once

#include <string>
#include <string_view>

namespace hetsched::plan {

/// For a terminal: cut short, with control characters spelled out.
std::string shown(std::string_view name, std::size_t most = 80);

/// The same in single quotes, for a message.
std::string cite(std::string_view name);

/// With its double quotes.
std::string json_string(std::string_view name);

/// For an element's content. More than `most` characters end in an ellipsis.
std::string xml_text(std::string_view name, std::size_t most = std::string_view::npos);

/// Roughly, in Latin letters.
std::size_t text_width(std::string_view name);

} // namespace hetsched::plan
