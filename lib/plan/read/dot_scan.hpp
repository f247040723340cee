// SPDX-License-Identifier: MIT
// A pass over a DOT file before Graphviz parses it. Graphviz has no limits, expands {a b} -> {c d}
// as it reads, and keeps no places for messages.
#pragma once

#include "plan/read/source.hpp"

#include <unordered_map>

namespace hetsched::plan::read {

struct DotScan {
    /// What Graphviz is to parse, with plain blanks and line ends. It stops at the graph's end,
    /// since Graphviz would begin the next file inside any comment left open after that.
    std::string text;
    std::unordered_map<std::string, Place> places; ///< where each node is first written
};

/// Fails if the graph is over a limit, or if anything follows it. Syntax is left to Graphviz.
DotScan scan_dot(const Source &source);

/// Removes a word, a string or a sign from the front of `text`, with any comments before it.
std::string_view take_token(std::string_view &text);

} // namespace hetsched::plan::read
