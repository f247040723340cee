// SPDX-License-Identifier: MIT
// The declarations and statements of a source. Expressions stay as tokens, with their names looked
// up; their types are left to the C++ compiler.
#pragma once

#include "tokens.hpp"

#include <deque>
#include <map>
#include <set>

namespace hetsched::clc {

/// One declarator: a variable, a parameter, a member or a typedef.
struct Variable {
    Span specifiers;
    Span declarator;
    Span initialiser;
    Span scope;
    Index name = 0; ///< 0 in a prototype that gives none
    unsigned pointers = 0;
    bool is_array = false;
    bool is_type = false;
    Span loop_step; ///< if a `for` declares it, that loop's last clause

    std::vector<Index> uses;
    std::vector<Index> changes; ///< the uses that may assign to it
    bool escapes = false;       ///< whether there may be a pointer to it
};

struct Function {
    Span whole;
    Index name = 0;
    Span body; ///< with its braces; empty in a prototype
    bool is_kernel = false;
    std::array<unsigned, 3> required_group{};
    std::vector<Variable *> parameters;
    std::vector<Variable *> variables;
    std::vector<Index> calls;   ///< the name in each
    std::vector<Index> returns; ///< the keyword in each
    std::vector<Span> loops;    ///< what each repeats: its test, step and body
    std::set<Index> statements; ///< the first token of each expression statement
    bool declares_types = false;
};

struct Syntax {
    Source source;
    std::deque<Variable> storage;
    std::vector<Function> functions;
    std::vector<Variable *> globals;
    std::vector<Variable *> members;
    std::map<Index, const Variable *> meaning; ///< the variable or typedef that a token names
    std::vector<Index> barriers;               ///< a barrier's site is its position here, plus 1

    const Token &operator[](Index index) const { return source.tokens[index]; }

    /// The first token of the span, outside any brackets, that is one of `spellings`; else 0.
    [[nodiscard]] Index find(Span span, std::string_view spellings) const;

    /// Likewise, among a variable's specifiers and those of the typedefs that they name.
    [[nodiscard]] bool has(const Variable &variable, std::string_view spellings) const;

    /// Whether it is in local memory, rather than a pointer to that.
    [[nodiscard]] bool is_local(const Variable &variable) const;

    /// The number of components, if the token names a vector type, perhaps by a typedef; else 0.
    [[nodiscard]] unsigned lanes(Index token) const;

    /// The definition, else a prototype, else null.
    [[nodiscard]] const Function *function(std::string_view name) const;

    /// The function and all that it calls. Throws CompileError if one calls itself.
    [[nodiscard]] std::vector<const Function *> reachable(const Function &from) const;

    /// Whether `from`, or any function that it reaches, calls one of these built-in functions.
    [[nodiscard]] bool calls(const Function &from, std::string_view names) const;

    [[nodiscard]] int site(Index barrier) const;
};

/// 1 for a built-in scalar type such as "uint", the components for a vector type, and otherwise 0.
unsigned lanes_of(std::string_view type);

/// Fills in the rest of `syntax` from its source.
void parse(Syntax &syntax);

/// These throw CompileError at the first construct outside the portable subset that the C++
/// compiler would accept, or would explain badly. check_words() needs only the tokens, and runs
/// before parse().
void check_words(const Syntax &syntax);
void check(const Syntax &syntax);

} // namespace hetsched::clc
