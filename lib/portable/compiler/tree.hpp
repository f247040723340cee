// SPDX-License-Identifier: MIT
// A source as a typed tree, in which every conversion is explicit. reader.hpp builds it from
// libclang's tree.
#pragma once

#include "atomics.hpp"

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace hetsched::clc {

/// A position in the user's files.
struct Place {
    std::string file;
    unsigned line = 0;
    unsigned column = 0;

    [[nodiscard]] std::string text() const {
        return file + ':' + std::to_string(line) + ':' + std::to_string(column);
    }
};

/// A mistake in the user's source. what() has the form "file:line:column: error: message".
struct CompileError : std::runtime_error {
    using runtime_error::runtime_error;
    CompileError(const Place &at, const std::string &message)
        : runtime_error(at.text() + ": error: " + message) {}
};

/// The bytes of the parsed text from `begin` up to, but not including, `end`.
struct Span {
    unsigned begin = 0;
    unsigned end = 0;

    [[nodiscard]] bool holds(unsigned offset) const { return offset >= begin && offset < end; }
};

/// The values are those of clang_getAddressSpace().
enum class Space { other = 0, global = 1, local = 2, constant = 3 };

/// A type without its qualifiers and typedefs. An enum is its integer type. Equal types are one
/// object.
struct Type {
    enum Kind { none, boolean, integer, real, vector, pointer, array, record };

    struct Field {
        std::string name; ///< empty for an anonymous struct or union
        const Type *type;
        std::size_t offset;
    };

    Kind kind = none;
    std::string name{}; ///< in the generated C++; for a number or a vector, in OpenCL C too
    std::size_t bytes = 0;
    std::size_t alignment = 1;
    bool is_signed = false;
    const Type *element = nullptr; ///< of a vector or an array, or what a pointer points to
    std::size_t count = 0;         ///< of a vector or an array
    bool is_union = false;
    std::vector<Field> fields{}; ///< none if the record is never defined

    [[nodiscard]] const Type &lane() const { return kind == vector ? *element : *this; }
    [[nodiscard]] bool is_number() const { return kind >= boolean && kind <= real; }
    [[nodiscard]] bool is_aggregate() const { return kind == array || kind == record; }
    [[nodiscard]] bool is_text() const {
        return kind == array && element->kind == integer && element->bytes == 1;
    }
    [[nodiscard]] std::size_t parts() const { return kind == record ? fields.size() : count; }
    [[nodiscard]] const Type &part(std::size_t i) const {
        return kind == record ? *fields[i].type : *element;
    }
};

struct Variable;
struct Statement;
struct Function;

struct Expression {
    enum Kind {
        literal,     ///< `integer` or `real`
        name,        ///< of `variable`
        member,      ///< field number `integer` of a record
        index,       ///< p[i], i[p], or with one operand *p
        swizzle,     ///< `lanes` of a vector that is not itself a swizzle
        address,     ///< of an object, or of an array's first element
        convert,     ///< to `type`
        unary,       ///< `text` is the operator, here and in the next three
        binary,      ///< evaluates both operands
        logical,     ///< && or || on scalars
        assign,      ///< `text` is "" for =, and "+" for += and ++
        conditional, ///< ?:
        comma,
        call,       ///< of `callee`; `integer` is its position among the function's calls
        builtin,    ///< a call of the function named `text`; `integer` is a barrier's site
        vector,     ///< a literal, from scalars and shorter vectors
        list,       ///< an aggregate's initialiser: its operand if any, else zeros; then `parts`
        compound,   ///< a compound literal: the unnamed `variable`, initialised each time
        statements, ///< GNU C's ({ ... }): `body`'s children, and then its `value` if any
    };

    Kind kind = literal;
    const Type *type = nullptr;
    std::vector<Expression *> operands{};
    std::string text{};
    std::int64_t integer = 0;
    double real = 0;
    std::vector<unsigned> lanes{};
    std::map<std::size_t, Expression *> parts{};
    Variable *variable = nullptr;
    Function *callee = nullptr;
    Statement *body = nullptr;

    Span span{};
    Span outer{}; ///< with any parentheses around it
    Space space = Space::other;
    unsigned height = 0;
    bool has_effects = false;
    bool is_constant = false;
    bool is_volatile = false;
    bool has_braces = false;   ///< a list that is written as one, and not implied
    bool skips_member = false; ///< a list that sets a member of some union, but not its first
    bool is_step = false;      ///< ++ or --
    bool is_postfix = false;
    bool copies_to_local = false; ///< of an asynchronous copy
    bool stays_in_range = false;  ///< see overflow.hpp

    [[nodiscard]] const Expression &operator[](std::size_t i) const { return *operands[i]; }

    [[nodiscard]] bool is_barrier() const { return kind == builtin && integer != 0; }

    /// Whether it is an array that stands for a pointer to its first element.
    [[nodiscard]] bool decays() const {
        return kind == address && operands[0]->type->kind == Type::array &&
               operands[0]->type->element == type->element;
    }

    /// The expression that it is a member, or some lanes, of; else itself.
    [[nodiscard]] const Expression &whole() const {
        return kind == member || kind == swizzle ? operands[0]->whole() : *this;
    }
};

struct Variable {
    std::string name;
    unsigned number = 0; ///< unique in the source
    const Type *type = nullptr;
    Place place;
    Space space = Space::other;
    std::size_t alignment = 0; ///< if an attribute asks for one
    bool is_const = false;
    /// Whether C++ declares it at the function's top: a compound literal has no other place, and
    /// GCC lets no jump pass an array of vectors.
    bool is_hoisted = false;
    bool is_literal = false; ///< see Expression::compound
    bool is_inlined = false; ///< its name may be one of the caller's
    Expression *initialiser = nullptr;

    const Statement *loop = nullptr;   ///< in a lowered function, the `for` that declares it
    std::vector<Expression *> changes; ///< the assignments to it or to a part of it, in order
    bool escapes = false;              ///< whether there may be a pointer to it

    // Of a parameter:
    std::string declaration;
    Space points_to = Space::other;
    bool points_to_const = false;
    bool is_restrict = false;

    [[nodiscard]] bool is_fixed() const { return !escapes && changes.empty(); }
};

struct Statement {
    enum Kind {
        block,
        declarations, ///< of `variables`
        evaluate,
        branch,
        loop, ///< `for` and `while`: children are the first clause and the body
        do_loop,
        select, ///< switch
        labelled,
        leave,   ///< break
        next,    ///< continue
        finish,  ///< return
        jump,    ///< goto `label`
        target,  ///< `label`, and the statement that follows it if any
        barrier, ///< only in a lowered kernel; `label` is its site
    };

    Kind kind = block;
    Place place{};
    Span span{};
    Expression *value = nullptr; ///< or the condition
    Expression *step = nullptr;
    std::vector<Statement *> children{};
    std::vector<Variable *> variables{};
    std::vector<Expression *> labels{}; ///< each case's value, or null for `default`
    std::optional<unsigned> unroll{};   ///< 0 for as far as it will go
    unsigned label = 0;
};

struct Function {
    struct Call {
        Function *callee;
        Place place;
    };
    struct Barrier {
        const Statement *statement;
        std::vector<const Variable *> in_scope;
    };

    std::string name;
    unsigned number = 0;
    Place place;
    const Type *result = nullptr;
    bool is_kernel = false;
    std::array<unsigned, 3> required_group{};
    std::vector<Variable *> parameters;
    std::vector<Variable *> variables;
    Statement *body = nullptr;

    std::vector<Expression *> expressions; ///< each after its operands
    std::vector<Statement *> loops;
    std::vector<Expression *> results;
    std::vector<Call> calls;
    std::vector<Barrier> barriers; ///< only in an `inlined` copy
    bool has_goto = false;

    // These cover the functions that it calls too. See calls.hpp.
    bool synchronises = false;
    bool sees_groups = false;
    bool has_private_memory = false;
    bool is_used = false;                 ///< whether it is a kernel, or one calls it
    std::vector<const Variable *> locals; ///< the variables in `local` memory
    /// With every call expanded, and with only those that lead to barriers. These saturate.
    std::uint64_t expanded_expressions = 0;
    std::uint64_t inlined_expressions = 0, inlined_barriers = 0, inlined_depth = 0;

    // Lowered copies. See forms.hpp.
    const Function *plain = nullptr;   ///< without statement expressions, if it has any
    const Function *inlined = nullptr; ///< a kernel with all of its barriers as its own statements

    [[nodiscard]] std::string unique_name() const {
        return "hs_" + std::to_string(number) + '_' + name;
    }
};

/// A declaration or a call of a function, anywhere in the text.
struct Mention {
    Span name;
    Span inside;              ///< the parentheses
    const Function *function; ///< null for a built-in one
    bool declares;
    bool is_empty; ///< whether it has no parameters or arguments
};

struct Tree {
    std::deque<Type> types;
    std::deque<Expression> expressions;
    std::deque<Statement> statements;
    std::deque<Variable> variables;
    std::deque<Function> functions;
    std::deque<Function> lowered;

    std::vector<Variable *> constants;
    std::vector<const Function *> kernels;
    std::vector<std::pair<const Expression *, Place>> prints; ///< the calls of printf
    std::vector<Mention> mentions;
    std::vector<Span> omitted;                                ///< from the source for OpenCL
    std::vector<std::pair<Span, OpenClFunction>> substitutes; ///< each for a callee's name
    std::vector<std::string> barriers; ///< places; a barrier's site is its position here, plus 1
    unsigned labels = 0;               ///< how many there are; they count from 1
};

} // namespace hetsched::clc
