// SPDX-License-Identifier: MIT
// A source as one compiler will read it: each token's new spelling, on the token's own line.
#pragma once

#include "syntax.hpp"

namespace hetsched::clc {

enum class Target { opencl, cuda, cpu };

class Text {
  public:
    /// Makes the changes that depend only on a token's neighbours. For example, each function gets
    /// a first parameter, `hs_item`, that says which work-item is running.
    Text(const Syntax &syntax, Target target);

    std::string &operator[](Index token) { return words_[token]; }
    const std::string &operator[](Index token) const { return words_[token]; }

    void erase(Span span);

    /// With #line directives, so that errors name the user's file and line.
    [[nodiscard]] std::string print(Span span) const;
    [[nodiscard]] std::string print() const { return print({1, words_.size() - 1}); }

    /// The span's text on one line, with no #line directives.
    [[nodiscard]] std::string join(Span span) const;

    /// The #line directive for a token.
    [[nodiscard]] std::string at(Index token) const;

    /// "typedef ...;" on the variable's line, which gives its type the name `type`.
    [[nodiscard]] std::string alias(const Variable &variable, const std::string &type) const;

  private:
    void pass_item(const Function &function);
    void to_cpp(Index i);
    void rename_builtin(Index i);
    [[nodiscard]] bool ends_vector(Index last) const;
    void select_lanes(Index i);

    const Syntax &s_;
    Target target_;
    std::vector<std::string> words_;
};

/// A name that C++ reserves gains an underscore.
std::string cpp_name(const Token &name);

} // namespace hetsched::clc
