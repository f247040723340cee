// SPDX-License-Identifier: MIT
// A preprocessed source as tokens that remember their lines.
#pragma once

#include <array>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace hetsched::clc {

using Index = std::size_t;

/// The tokens from `begin` up to, but not including, `end`.
struct Span {
    Index begin = 0;
    Index end = 0;

    [[nodiscard]] bool empty() const { return begin == end; }
    [[nodiscard]] bool holds(Index index) const { return index >= begin && index < end; }
};

struct Token {
    enum Kind { word, number, quoted, symbol, end } kind = end;
    std::string text{};
    std::string file{}; ///< with its backslashes escaped, as the preprocessor gives it
    unsigned line = 0;
    unsigned column = 0;
    Index partner = 0; ///< of a bracket

    // Pragmas and attributes belong to the token after them, so that the parser never meets one.
    int unroll = -1; ///< 0 for as far as it will go
    std::string attributes{};
    std::array<unsigned, 3> required_group{};

    [[nodiscard]] bool is(std::string_view spelling) const { return text == spelling; }
    [[nodiscard]] bool among(std::string_view spellings) const; ///< with spaces between them
    [[nodiscard]] bool assigns() const { return among("= += -= *= /= %= &= |= ^= <<= >>="); }
    [[nodiscard]] std::string place() const;
};

/// A mistake in the user's source. what() has the form "file:line:column: error: message".
struct CompileError : std::runtime_error {
    CompileError(const Token &at, const std::string &message)
        : runtime_error(at.place() + ": error: " + message) {}
};

/// The first and the last token are of Kind::end, so that every real one has neighbours.
struct Source {
    std::vector<Token> tokens;
    bool contracts = true;
};

/// Qualifiers lose their underscores: `__global` becomes `global`.
Source tokenise(std::string_view preprocessed);

} // namespace hetsched::clc
