// SPDX-License-Identifier: MIT
// Operators, conversions and calls.
#include "builtins.hpp"
#include "reader.hpp"

#include <algorithm>

namespace hetsched::clc {
namespace {

CompileError unsupported_expression(CXCursor cursor) {
    return {place_of(cursor), "this expression is outside the portable subset"};
}

bool is_named_constant(const Expression &e) {
    return e.kind == Expression::name && e.variable->is_const && !e.is_volatile &&
           e.variable->initialiser != nullptr && e.variable->initialiser->is_constant;
}

} // namespace

/// Keeps the expression, and works out what follows from its operands.
Expression *Reader::add(Expression made) {
    using enum Expression::Kind;
    made.has_effects |=
        made.kind == assign || made.kind == Expression::call || made.kind == compound;
    made.is_constant = !made.has_effects && made.kind != name && made.kind != index &&
                       made.kind != address && made.kind != builtin;
    for (const Expression *operand : made.operands) {
        made.has_effects |= operand->has_effects;
        made.is_constant &= operand->is_constant;
        made.height = std::max(made.height, operand->height + 1);
    }
    if (!made.operands.empty()) {
        made.outer = {made[0].outer.begin, made.operands.back()->outer.end};
    }
    Expression *kept = &tree_.expressions.emplace_back(std::move(made));
    if (function_ != nullptr) {
        function_->expressions.push_back(kept);
    }
    return kept;
}

/// For what cannot be an array. libclang gives an array's type for a parameter that is declared as
/// one, and for values computed from it.
const Type &Reader::type_of(CXCursor cursor) {
    const CXType type = clang_getCanonicalType(clang_getCursorType(cursor));
    if (type.kind == CXType_ConstantArray || type.kind == CXType_IncompleteArray) {
        return types_.pointer_to(types_.read(clang_getElementType(type), cursor));
    }
    return types_.read(type, cursor);
}

Expression *Reader::literal(CXCursor cursor) {
    Expression made{Expression::literal};
    if (!evaluate_into(cursor, made)) {
        throw unsupported_expression(cursor);
    }
    made.type = &type_of(cursor);
    return add(std::move(made));
}

Expression *Reader::converted(Expression *from, const Type &to) {
    if (from->type->kind == Type::array && to.kind == Type::pointer) {
        from = address_of(from, *from->type->element);
    }
    if (from->type == &to) {
        return from;
    }
    if (to.kind == Type::vector && from->type->kind != Type::vector) {
        from = converted(from, to.lane());
    }
    return add({Expression::convert, &to, {from}});
}

/// As by a cast or an assignment, where true sets every bit of a vector's lanes. In arithmetic and
/// in a vector literal it is 1.
Expression *Reader::assigned(Expression *from, const Type &to) {
    if (to.kind == Type::vector && from->type->kind == Type::boolean) {
        const Type &whole = types_.integer(4, true);
        from = add({Expression::unary, &whole, {converted(from, whole)}, "-"});
        from->stays_in_range = true;
    }
    return converted(from, to);
}

/// Explicit or implicit.
Expression *Reader::cast(CXCursor cursor, Span span) {
    const Type &to = type_of(cursor);
    CXCursor operand = operands_of(cursor).back();
    if (to.kind == Type::vector) {
        const Span inner = span_of(operand);
        const Token &open = unit_.token_from(unit_.token_from(span.begin).partner + 1);
        if (cursor.kind == CXCursor_CStyleCastExpr && open.text == "(" &&
            inner.begin > open.span.begin) {
            // clang's extent for a literal of one value lacks its parentheses.
            Expression *made = converted(expression(operand), to);
            made->outer.end = open.partner + 1;
            return made;
        }
        // libclang does not say which conversion of a bool this is, so it is looked for.
        CXCursor source = operand;
        while (source.kind == CXCursor_UnexposedExpr && type_of(source).kind != Type::boolean &&
               operands_of(source).size() == 1 &&
               span_of(operands_of(source)[0]).end == inner.end) {
            source = operands_of(source)[0];
        }
        if (type_of(source).kind == Type::boolean) {
            return assigned(expression(source), to);
        }
    }
    Expression *from = expression(operand);
    if (to.kind == Type::record && from->type != &to) {
        throw unsupported_expression(cursor);
    }
    if (cursor.kind == CXCursor_UnexposedExpr && is_named_constant(*from)) {
        if (Expression value{Expression::literal, &to}; evaluate_into(cursor, value)) {
            return add(std::move(value));
        }
        if (function_ == nullptr && to.kind == Type::vector) {
            return add(*from->variable->initialiser);
        }
    }
    return converted(from, to);
}

Expression *Reader::assignment(Expression *to, Expression *from, const std::string &operation) {
    Expression *made = add({Expression::assign, to->type, {to, from}, operation});
    if (const Expression &whole = to->whole(); whole.variable != nullptr) {
        whole.variable->changes.push_back(made);
    }
    return made;
}

Expression *Reader::unary(CXCursor cursor) {
    const CXUnaryOperatorKind kind = clang_getCursorUnaryOperatorKind(cursor);
    const std::string text = to_string(clang_getUnaryOperatorKindSpelling(kind));
    if (text == "&") {
        for (addressed_ = operands_of(cursor)[0]; addressed_.kind == CXCursor_ParenExpr;) {
            addressed_ = operands_of(addressed_)[0];
        }
    }
    Expression *operand = expression(operands_of(cursor)[0]);
    const Type &type = *operand->type;
    if (among(text, "++ --")) {
        const Type &whole = types_.integer(4, true);
        const bool as_int = type.kind == Type::pointer || (type.is_number() && type.bytes < 4);
        Expression *one = add({.kind = Expression::literal, .type = &whole, .integer = 1});
        Expression *made = assignment(operand, converted(one, as_int ? whole : type), {text[0]});
        made->is_step = true;
        made->is_postfix = kind == CXUnaryOperator_PostInc || kind == CXUnaryOperator_PostDec;
        return made;
    }
    if (text == "&") {
        return address_of(operand, type);
    }
    if (text == "*") {
        return dereferenced(operand);
    }
    if (text == "__extension__") {
        return operand;
    }
    if (!among(text, "+ - ~ !")) {
        throw unsupported_expression(cursor);
    }
    return add({Expression::unary, &type_of(cursor), {operand}, text});
}

Expression *Reader::binary(CXCursor cursor) {
    const Cursors children = operands_of(cursor);
    const bool is_conditional = cursor.kind == CXCursor_ConditionalOperator;
    const std::string text = is_conditional ? "?"
                                            : to_string(clang_getBinaryOperatorKindSpelling(
                                                  clang_getCursorBinaryOperatorKind(cursor)));
    std::vector<Expression *> operands;
    for (const CXCursor child : children) {
        Expression *operand = expression(child);
        // Takes back what assigned() has done to a bool, since this is arithmetic.
        for (Expression *at = operand; text != "=" && child.kind == CXCursor_UnexposedExpr &&
                                       at->kind == Expression::convert;) {
            at = at->operands[0];
            if (at->kind == Expression::unary && at->span.end == 0) {
                at->text = "+";
            }
        }
        operands.push_back(operand);
    }
    if (text == "=" || cursor.kind == CXCursor_CompoundAssignOperator) {
        return assignment(operands[0], operands[1], text.substr(0, text.size() - 1));
    }
    const Type &type = type_of(cursor);
    const Expression::Kind kind = is_conditional ? Expression::conditional
                                  : text == ","  ? Expression::comma
                                  : among(text, "&& ||") && type.kind != Type::vector
                                      ? Expression::logical
                                      : Expression::binary;
    return add({kind, &type, operands, text});
}

/// GNU C's `a ?: b`. The children between a and b stand for a's value.
Expression *Reader::first_unless_zero(CXCursor cursor) {
    if (function_ == nullptr) {
        return literal(cursor);
    }
    const Cursors children = children_of(cursor);
    const Type &type = type_of(cursor);
    Expression *first = unnamed_object(expression(children.front()));
    Expression *again =
        add({.kind = Expression::name, .type = first->type, .variable = first->variable});
    return add({Expression::conditional,
                &type,
                {first, converted(again, type), expression(children.back())}});
}

Expression *Reader::by_kind(CXCursor cursor, Span span) {
    switch (cursor.kind) {
    case CXCursor_DeclRefExpr: {
        const CXCursor declaration = clang_getCursorReferenced(cursor);
        if (declaration.kind != CXCursor_VarDecl && declaration.kind != CXCursor_ParmDecl) {
            return literal(cursor);
        }
        Variable &named = variable_for(declaration, cursor);
        return add({.kind = Expression::name, .type = named.type, .variable = &named});
    }
    case CXCursor_ParenExpr:
        return expression(operands_of(cursor)[0]);
    case CXCursor_CStyleCastExpr:
        return cast(cursor, span);
    case CXCursor_UnaryOperator:
        return unary(cursor);
    case CXCursor_BinaryOperator:
    case CXCursor_CompoundAssignOperator:
    case CXCursor_ConditionalOperator:
        return binary(cursor);
    case CXCursor_StringLiteral:
        return string(cursor);
    case CXCursor_StmtExpr:
        return statement_expression(cursor);
    case CXCursor_CallExpr:
        return call(cursor);
    case CXCursor_MemberRefExpr:
        return member(cursor);
    case CXCursor_ArraySubscriptExpr:
        return subscript(cursor);
    case CXCursor_CompoundLiteralExpr: {
        const Type &type = types_.read(clang_getCursorType(cursor), cursor);
        Expression *value = initialiser(operands_of(cursor).back(), type);
        return type.kind == Type::vector || function_ == nullptr ? value : unnamed_object(value);
    }
    case CXCursor_UnexposedExpr:
        // An implicit conversion has its operand's extent, and a swizzle goes on after it.
        if (const Cursors children = children_of(cursor); children.size() == 1) {
            const Span inner = span_of(children[0]);
            if (inner.begin == span.begin) {
                return inner.end == span.end
                           ? cast(cursor, span)
                           : swizzle(expression(children[0]), unit_.token_before(span.end).text);
            }
        }
        if (const Cursors children = children_of(cursor);
            children.size() == 4 && unit_.token_from(span_of(children[0]).end).text == "?") {
            return first_unless_zero(cursor);
        }
        if (!unit_.token_from(span.begin).text.ends_with("offsetof")) {
            break;
        }
        [[fallthrough]];
    case CXCursor_IntegerLiteral:
    case CXCursor_FloatingLiteral:
    case CXCursor_CharacterLiteral:
    case CXCursor_CXXBoolLiteralExpr:
    case CXCursor_UnaryExpr: // sizeof and its kin
        return literal(cursor);
    default:
        break;
    }
    throw unsupported_expression(cursor);
}

Expression *Reader::expression(CXCursor cursor) {
    const Nesting nesting(depth_, cursor, 16384); // a sum is as deep as it is long
    // libclang finds an operator's extent by descending through its operands, and we know theirs.
    const bool is_infix = cursor.kind == CXCursor_BinaryOperator;
    Span span = is_infix ? Span{} : span_of(cursor);
    const bool is_addressed = clang_equalCursors(cursor, addressed_) != 0;
    Expression *made = by_kind(cursor, span);
    span = {is_infix ? made->outer.begin : span.begin, std::max(span.end, made->outer.end)};
    made->outer = span;
    if (made->span.end != 0) {
        return made; // it was in parentheses, or converted to its own type
    }
    made->span = span;
    if (made->kind != Expression::literal &&
        (made->is_constant || (function_ == nullptr && !is_addressed)) && made->type->is_number() &&
        evaluate_into(cursor, *made)) {
        made->is_constant = true;
        made->kind = Expression::literal;
        made->operands.clear();
        made->height = 0;
    }
    const CXType type = clang_getCanonicalType(clang_getCursorType(cursor));
    made->space = space_of(type);
    made->is_volatile = clang_isVolatileQualifiedType(type) != 0 &&
                        type.kind != CXType_ConstantArray && type.kind != CXType_IncompleteArray &&
                        (made->type->is_number() || made->type->kind == Type::pointer);
    if (made->is_volatile && made->whole().variable != nullptr) {
        made->whole().variable->escapes = true;
    }
    return made;
}

} // namespace hetsched::clc
