// SPDX-License-Identifier: MIT
// Calls of the user's functions, of OpenCL C's, and of clang's own.
#include "builtins.hpp"
#include "printing.hpp"
#include "reader.hpp"

#include <algorithm>

namespace hetsched::clc {
namespace {

/// OpenCL C's name for one of clang's functions, such as __builtin_sqrtf; else the name itself.
std::string standard_name(const std::string &name) {
    constexpr std::string_view prefix = "__builtin_";
    constexpr std::string_view reals =
        "fabs copysign sqrt cbrt floor ceil trunc rint round fmin fmax fmod fma sin cos tan asin "
        "acos atan atan2 sinh cosh tanh exp exp2 expm1 log log2 log10 log1p pow hypot ldexp";
    if (!name.starts_with(prefix)) {
        return name;
    }
    std::string rest = name.substr(prefix.size());
    const std::string stem = rest.substr(0, rest.size() - 1);
    if (among(rest, reals) || among(rest, "clz popcount")) {
        return rest;
    }
    return (rest.ends_with('f') && among(stem, reals)) || among(rest, "clzl popcountl") ? stem
                                                                                        : name;
}

} // namespace

/// Evaluates what has effects among `unused`, and then the result.
Expression *Reader::after(std::span<Expression *const> unused, Expression *result) {
    if (unused.empty()) {
        return result;
    }
    Expression *rest = after(unused.subspan(1), result);
    return unused[0]->has_effects ? add({Expression::comma, result->type, {unused[0], rest}})
                                  : rest;
}

Expression *Reader::builtin(CXCursor cursor, Expression made) {
    const Place place = place_of(cursor);
    const auto number = [&](int value) {
        return add(
            {.kind = Expression::literal, .type = &types_.integer(4, false), .integer = value});
    };
    if (made.text == "__builtin_expect") {
        return after(std::span(made.operands).subspan(1), made.operands[0]);
    }
    if (among(made.text, "__builtin_assume __builtin_unreachable")) {
        return converted(number(0), *made.type);
    }
    if (made.text == "wait_group_events") {
        // Each work-item has copied its share already, so it only has to wait for the others.
        made.text = "barrier";
        made.operands = {after(made.operands, number(3))};
    }
    made.text = standard_name(made.text);
    if (made.text != "printf" && !cpp_builtin(made.text)) {
        if (Expression value{Expression::literal, made.type}; evaluate_into(cursor, value)) {
            return add(std::move(value));
        }
        throw CompileError(place, "'" + made.text + "' is outside the portable subset");
    }
    if (made.text.starts_with("as_") && made[0].type->bytes != made.type->bytes) {
        throw CompileError(place, "as_type needs types of one size");
    }
    if (is_group_copy(made.text)) {
        made.copies_to_local =
            space_pointed_to(clang_Cursor_getArgument(cursor, 0)) == Space::local;
    }
    if (made.text == "barrier") {
        tree_.barriers.push_back(place.text());
        made.integer = std::ssize(tree_.barriers);
    }
    made.has_effects = has_effects(made.text);
    Expression *kept = add(std::move(made));
    if (kept->text == "printf") {
        tree_.prints.emplace_back(kept, place);
    }
    return kept;
}

Expression *Reader::call(CXCursor cursor) {
    const CXCursor callee = callee_of(cursor);
    Expression made{Expression::builtin, &type_of(cursor), {}, name_of(callee)};
    const CXCursor declaration = clang_getCursorReferenced(callee);
    const auto known = functions_.find(clang_getCanonicalCursor(declaration));
    if (known == functions_.end() && among(made.text, "__builtin_inf* __builtin_nan*")) {
        return literal(cursor);
    }
    if (function_ == nullptr) {
        if (made.type->is_number() && made.text.starts_with("__builtin_")) {
            return literal(cursor);
        }
        throw CompileError(place_of(cursor), "a constant's value cannot call a function");
    }
    for (int i = 0; i < clang_Cursor_getNumArguments(cursor); ++i) {
        made.operands.push_back(expression(clang_Cursor_getArgument(cursor, i)));
    }
    if (known == functions_.end()) {
        return builtin(cursor, std::move(made));
    }
    made.kind = Expression::call;
    made.callee = known->second;
    made.integer = std::ssize(function_->calls);
    function_->calls.push_back({made.callee, place_of(cursor)});
    return add(std::move(made));
}

/// A variable's changes are known only once its function has been read.
void Reader::check_formats() const {
    for (const auto &[call, place] : tree_.prints) {
        const auto is_scalar = [](const Expression *one) {
            return one->type->is_number() || one->type->kind == Type::pointer;
        };
        if (!known_string((*call)[0]) && !std::ranges::all_of(call->operands, is_scalar)) {
            throw CompileError(place, "to print a vector, give the format as a string literal");
        }
    }
}

} // namespace hetsched::clc
