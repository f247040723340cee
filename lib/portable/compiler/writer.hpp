// SPDX-License-Identifier: MIT
// Writes a function as C++ that leaves nothing to C++'s own rules: each conversion is explicit, and
// wherever order matters, operands go through temporaries in the order that clang evaluates them.
#pragma once

#include "names.hpp"

#include <set>
#include <span>
#include <utility>

namespace hetsched::clc {

/// How one form of a kernel departs from its source.
struct Rewrites {
    std::map<const Variable *, std::string> moved; ///< declared elsewhere, and written thus
    std::set<const Variable *> initialised;        ///< given their values elsewhere
    std::map<const Statement *, std::string> replaced;
    std::set<const Expression *> guards; ///< see guards.hpp and leading.hpp
    std::string finish = "return;";
};

class Writer {
  public:
    explicit Writer(Target target, Rewrites rewrites = {})
        : target_(target), rewrites_(std::move(rewrites)) {}

    /// Each with a comma before it. On the CPU, `local` variables follow as references.
    [[nodiscard]] std::string parameters(const Function &function) const;

    /// The function's body, in braces. `prologue` comes after the declarations of the temporaries
    /// that this writer has used so far.
    std::string body(const Function &function, const std::string &prologue = "");

    /// The declarations of the temporaries that this writer has used since it last gave them.
    std::string temporaries() { return std::exchange(temporaries_, {}); }

    /// One text for the expression and its steps.
    std::string with_steps(const Expression &e, bool is_discarded = false);

    /// The statement that gives the variable its first value.
    std::string initialisation(const Variable &variable);

    /// A declaration with its value, for outside any function.
    std::string constant(const Variable &variable);

  private:
    /// What an object holds when an initialiser reaches it.
    enum class Contents { unknown, zeros, earlier_value };

    // write_statements.cpp
    [[nodiscard]] std::string name(const Variable &variable) const;
    [[nodiscard]] std::string declaration(const Variable &variable) const;
    void statement(const Statement &s, std::string &out);
    void braced(const Statement &s, std::string &out);
    void loop(const Statement &s, std::string &out);
    void initialise(const std::string &object, const Expression &from, Contents contents);
    std::string constant_value(const Expression &e);

    // write_expressions.cpp. An expression becomes steps, which are added to `steps_`, and a text
    // that has to be evaluated next.
    std::string value(const Expression &e);
    std::string by_kind(const Expression &e);
    std::string object(const Expression &e, bool fixed);
    std::vector<std::string> operands(const Expression &e, bool fixed = false);
    std::string keep(const std::string &text, const Type &type);
    void discard(const Expression &e);
    std::string narrowed(const Expression &e, std::string_view type);
    std::string choice(const Expression &e);
    std::string assign(const Expression &e, bool is_discarded);
    std::string call(const Expression &e);
    std::string vector_literal(const Expression &e);
    std::string repeatable(const Expression &e);

    Target target_;
    Rewrites rewrites_;
    const Function *function_ = nullptr;
    bool in_constant_ = false; ///< there can be no steps
    std::vector<std::string> steps_;
    std::string temporaries_;
    unsigned temporary_count_ = 0;
};

} // namespace hetsched::clc
