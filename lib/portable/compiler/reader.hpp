// SPDX-License-Identifier: MIT
// Builds our tree from libclang's, and refuses what is outside the portable subset.
#pragma once

#include "source.hpp"
#include "types.hpp"

#include <span>

namespace hetsched::clc {

/// The string literal that the expression is, but for parentheses and implicit conversions.
std::optional<CXCursor> string_within(CXCursor cursor);

class Reader {
  public:
    Reader(const Source &source, Tree &tree)
        : source_(source), unit_(source.text, source.start), tree_(tree), types_(tree.types) {}

    /// Fills in the tree. Throws CompileError.
    void read();

  private:
    using Cursors = std::vector<CXCursor>;

    // read_declarations.cpp
    void find_mentions(CXCursor declaration);
    void mention(CXCursor cursor);
    void function(CXCursor definition);
    Variable &add_variable(const Type &type);
    Variable &parameter(CXCursor declaration);
    Variable &variable(CXCursor declaration);
    Variable &variable_for(CXCursor declaration, CXCursor user);

    // read_statements.cpp
    Statement *statement(CXCursor cursor);
    void labels(CXCursor cursor, Statement &made);
    void for_loop(CXCursor cursor, Statement &made);
    void loop_body(CXCursor body, Statement &made);
    unsigned label_number(CXCursor label);
    Expression *statement_expression(CXCursor cursor);

    // read_expressions.cpp
    Expression *add(Expression made);
    Expression *expression(CXCursor cursor);
    Expression *by_kind(CXCursor cursor, Span span);
    const Type &type_of(CXCursor cursor);
    Expression *literal(CXCursor cursor);
    Expression *converted(Expression *from, const Type &to);
    Expression *assigned(Expression *from, const Type &to);
    Expression *cast(CXCursor cursor, Span span);
    Expression *unary(CXCursor cursor);
    Expression *binary(CXCursor cursor);
    Expression *assignment(Expression *to, Expression *from, const std::string &operation);
    Expression *first_unless_zero(CXCursor cursor);

    // read_calls.cpp
    Expression *after(std::span<Expression *const> unused, Expression *result);
    Expression *builtin(CXCursor cursor, Expression made);
    Expression *call(CXCursor cursor);
    void check_formats() const;

    // read_strings.cpp
    Expression *characters(CXCursor string, const Type &type);
    Expression *unnamed_constant(Expression *value);
    Expression *string(CXCursor cursor);

    // read_objects.cpp
    Expression *in_memory(Expression *e);
    Expression *address_of(Expression *object, const Type &pointee);
    Expression *dereferenced(Expression *pointer);
    Expression *member(CXCursor cursor);
    Expression *subscript(CXCursor cursor);
    Expression *swizzle(Expression *base, std::string_view selector);
    Expression *unnamed_object(Expression *value);
    Expression *initialiser(CXCursor cursor, const Type &type);
    Expression *vector_literal(std::vector<Expression *> parts, const Type &type);
    Expression *aggregate(const Cursors &items, const Type &type);
    std::vector<std::size_t> designated(std::span<const CXCursor> designators, const Type &type);
    void store(Expression &list, std::span<const std::size_t> path, Expression *value);

    const Source &source_;
    const TranslationUnit unit_;
    Tree &tree_;
    Types types_;
    CursorMap<Function *> functions_; ///< by canonical cursor, as are the variables
    CursorMap<Variable *> variables_;

    Function *function_ = nullptr;               ///< null in a constant's initialiser too
    std::map<unsigned, unsigned> labels_;        ///< by their offsets
    CXCursor addressed_ = clang_getNullCursor(); ///< the operand of the latest &
    const Type *switch_type_ = nullptr;
    unsigned depth_ = 0;
};

} // namespace hetsched::clc
