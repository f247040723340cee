// SPDX-License-Identifier: MIT
// Expressions as C++. Each text has exactly its expression's type, and can be the operand of any
// operator.
#include "builtins.hpp"
#include "operators.hpp"
#include "overflow.hpp"
#include "printing.hpp"
#include "writer.hpp"

#include <fmt/format.h>

#include <utility>

namespace hetsched::clc {
namespace {

using fmt::format;

/// A taller expression is divided into steps, since compilers limit the nesting of parentheses.
constexpr unsigned most_height = 24;

std::string joined(const std::vector<std::string> &texts) {
    return format("{}", fmt::join(texts, ", "));
}

bool has_several_lanes(const Expression &e) {
    return e.kind == Expression::swizzle && e.lanes.size() > 1;
}

std::string accessed(const std::string &object, const Expression &e) {
    return e.is_volatile ? format("(*({} volatile *)&{})", e.type->name, object) : object;
}

std::string from_lanes(const Type &type, const std::vector<std::string> &lanes) {
    return format("({0}({0}::Base{{{1}}}))", type.name, joined(lanes));
}

/// `whole` is the text of the vector that the swizzle selects from.
std::string gathered(const std::string &whole, const Expression &swizzle) {
    std::vector<std::string> lanes;
    lanes.reserve(swizzle.lanes.size());
    for (const unsigned lane : swizzle.lanes) {
        lanes.push_back(cpp_lane(whole, *swizzle[0].type, lane));
    }
    return from_lanes(*swizzle.type, lanes);
}

} // namespace

std::string Writer::keep(const std::string &text, const Type &type) {
    if (in_constant_) {
        return text;
    }
    std::string temporary = format("hs_t{}", ++temporary_count_);
    temporaries_ += format("{} {};", type.name, temporary);
    steps_.push_back(format("{} = {}", temporary, text));
    return temporary;
}

/// A text for the value that is cheap to evaluate several times in a row.
std::string Writer::repeatable(const Expression &e) {
    const std::string text = value(e);
    return e.kind == Expression::name ? text : keep(text, *e.type);
}

/// From left to right. With `fixed`, no later step can change their values.
std::vector<std::string> Writer::operands(const Expression &e, bool fixed) {
    std::size_t effects_end = 0;
    std::size_t variable_end = 0;
    for (std::size_t i = 0; i < e.operands.size(); ++i) {
        effects_end = e[i].has_effects ? i + 1 : effects_end;
        variable_end = e[i].is_constant ? variable_end : i + 1;
    }
    std::vector<std::string> texts;
    for (std::size_t i = 0; i < e.operands.size(); ++i) {
        const bool must_keep = !e[i].is_constant && (fixed || i + 1 < effects_end ||
                                                     (e[i].has_effects && i + 1 < variable_end));
        if (e[i].type->kind == Type::record) {
            // clang finds a struct in its turn, but copies it only at the call.
            texts.push_back(object(e[i], must_keep));
        } else {
            const std::string text = value(e[i]);
            texts.push_back(must_keep ? keep(text, *e[i].type) : text);
        }
    }
    return texts;
}

/// With `fixed`, the text has no effects, and names the same object whatever steps follow.
std::string Writer::object(const Expression &e, bool fixed) {
    switch (e.kind) {
    case Expression::name:
        return name(*e.variable);
    case Expression::compound:
        initialise(name(*e.variable), e[0], Contents::unknown);
        return name(*e.variable);
    case Expression::member:
        return object(e[0], fixed) + '.' + field_name(*e[0].type, e.integer, target_);
    case Expression::index: {
        if (!fixed && has_narrowed_subscript(e)) {
            const std::string array = e[0].decays() ? object(e[0][0], false) : value(e[0]);
            return format("{}[{}]", array, narrowed(e[1], "long"));
        }
        if (e.operands.size() == 2 && e[0].decays()) {
            const std::string array = object(e[0][0], fixed || e.has_effects);
            const std::string at = value(e[1]);
            return format("{}[{}]", array, fixed && !e[1].is_constant ? keep(at, *e[1].type) : at);
        }
        const std::vector<std::string> texts = operands(e, fixed);
        return texts.size() == 1 ? format("(*{})", texts[0]) : format("{}[{}]", texts[0], texts[1]);
    }
    case Expression::swizzle:
        if (!has_several_lanes(e)) {
            return cpp_lane(object(e[0], fixed), *e[0].type, e.lanes[0]);
        }
        [[fallthrough]];
    default: {
        const std::string text = value(e);
        return fixed ? keep(text, *e.type) : text;
    }
    }
}

std::string Writer::assign(const Expression &e, bool is_discarded) {
    const Expression &to = e[0];
    const Expression &from = e[1];
    if (e.type->kind == Type::record) {
        // Only here does clang begin on the left.
        const std::string target = object(to, to.has_effects || from.has_effects);
        return format("({} = {})", target, value(from));
    }
    const bool reads = !e.text.empty();
    std::string result = value(from);
    if (!from.is_constant &&
        (to.has_effects || (from.has_effects && (reads || to.whole().kind != Expression::name)))) {
        result = keep(result, *from.type);
    }
    const bool scatters = has_several_lanes(to);
    const std::string target =
        scatters ? object(to[0], true) : accessed(object(to, reads && to.has_effects), to);
    std::string old = scatters ? gathered(target, to) : target;
    const bool gives_old = e.is_postfix && !is_discarded;
    if (gives_old) {
        old = keep(old, *e.type);
    }
    if (reads) {
        result = cpp_update(e, old, result);
    }
    if (scatters) {
        result = keep(result, *e.type);
        for (unsigned i = 0; i < to.lanes.size(); ++i) {
            steps_.push_back(format("{} = {}", cpp_lane(target, *to[0].type, to.lanes[i]),
                                    cpp_lane(result, *e.type, i)));
        }
    } else if (gives_old || to.is_volatile) {
        result = keep(result, *e.type);
        steps_.push_back(format("{} = {}", target, result));
    } else {
        return format("({} = {})", target, result);
    }
    return gives_old ? old : result;
}

std::string Writer::call(const Expression &e) {
    const bool is_builtin = e.kind == Expression::builtin;
    if (is_builtin && e.text == "printf") {
        return cpp_printf(e, operands(e, true), target_);
    }
    std::vector<std::string> arguments = operands(e);
    if (e.is_barrier()) {
        arguments.insert(arguments.begin(), {"hs_item", std::to_string(e.integer)});
    } else if (is_builtin && is_group_copy(e.text)) {
        arguments.insert(arguments.begin(), {"hs_item", e.copies_to_local ? "true" : "false"});
    } else if (!is_builtin || is_query(e.text)) {
        arguments.insert(arguments.begin(), "hs_item");
    }
    if (!is_builtin) {
        for (const Variable *one : e.callee->locals) {
            if (target_ == Target::cpu) {
                arguments.push_back(name(*one));
            }
        }
        return format("{}({})", e.callee->unique_name(), joined(arguments));
    }
    const std::string text = format("language::{}({})", *cpp_builtin(e.text), joined(arguments));
    return e.type->is_number() ? format("(({}){})", e.type->name, text) : text;
}

std::string Writer::vector_literal(const Expression &e) {
    const std::vector<std::string> parts = operands(e);
    std::vector<std::string> lanes;
    for (std::size_t i = 0; i < parts.size(); ++i) {
        const Type &type = *e[i].type;
        if (type.kind != Type::vector) {
            lanes.push_back(parts[i]);
            continue;
        }
        const std::string part = e[i].kind == Expression::name ? parts[i] : keep(parts[i], type);
        for (unsigned lane = 0; lane < type.count; ++lane) {
            lanes.push_back(cpp_lane(part, type, lane));
        }
    }
    return from_lanes(*e.type, lanes);
}

/// A scalar ?:, without parentheses around it, so that a long chain does not nest.
std::string Writer::choice(const Expression &e) {
    const bool is_void = e.type->kind == Type::none;
    std::string out = value(e[0]);
    const Expression *at = &e;
    for (;; at = &(*at)[2], out += with_steps((*at)[0])) {
        out += format(" ? {} : ", with_steps((*at)[1], is_void));
        if ((*at)[2].kind != Expression::conditional || (*at)[2][0].type->kind == Type::vector) {
            return out + with_steps((*at)[2], is_void);
        }
    }
}

/// Computes in `type`, from operands cut to int. See is_narrowed_index().
std::string Writer::narrowed(const Expression &e, std::string_view type) {
    if (!is_narrowed_operation(e)) {
        const bool was_int = e.kind == Expression::convert && e[0].type->name == "int";
        return format("(({})(int){})", type, value(was_int ? e[0] : e));
    }
    const std::string left = narrowed(e[0], type);
    return format("({} {} {})", left, e.text, narrowed(e[1], type));
}

std::string Writer::by_kind(const Expression &e) {
    switch (e.kind) {
    case Expression::literal:
        return cpp_literal(e, in_constant_);
    case Expression::swizzle:
        return has_several_lanes(e) ? gathered(repeatable(e[0]), e) : object(e, false);
    case Expression::address:
        return format("(({}){}{})", e.type->name, e.decays() ? "" : "&", object(e[0], false));
    case Expression::convert:
        return is_narrowed_index(e) ? format("(({}){})", e.type->name, narrowed(e[0], "int"))
                                    : cpp_cast(value(e[0]), *e[0].type, *e.type);
    case Expression::unary:
        return cpp_unary(e, value(e[0]));
    case Expression::binary: {
        const std::vector<std::string> texts = operands(e);
        const std::string text = cpp_binary(e, texts[0], texts[1]);
        return !rewrites_.guards.contains(&e) ? text
               : among(e.text, "< <= ==")
                   ? format("((int)(hs_item.plain || (!hs_item.trailing && {})))", text)
                   : format("((int)(hs_item.trailing || (!hs_item.plain && {})))", text);
    }
    case Expression::logical: {
        const std::string left = value(e[0]);
        return format("((int)({} {} {}))", left, e.text, with_steps(e[1]));
    }
    case Expression::assign:
        return assign(e, false);
    case Expression::conditional:
        if (e[0].type->kind == Type::vector) {
            const std::vector<std::string> texts = operands(e);
            return format("hs_choose({})", joined(texts));
        }
        return '(' + choice(e) + ')';
    case Expression::comma:
        if (!in_constant_) {
            discard(e[0]);
        }
        return value(e[1]);
    case Expression::call:
    case Expression::builtin:
        return call(e);
    case Expression::vector:
        return vector_literal(e);
    case Expression::list:
        return format("({}{})", e.type->name, constant_value(e));
    default:
        return accessed(object(e, false), e);
    }
}

std::string Writer::value(const Expression &e) {
    const std::string text = by_kind(e);
    const bool is_tall = e.height % most_height == most_height - 1;
    return is_tall && e.type->kind != Type::none && !e.type->is_aggregate() ? keep(text, *e.type)
                                                                            : text;
}

void Writer::discard(const Expression &e) {
    if (e.kind == Expression::comma) {
        discard(e[0]);
        discard(e[1]);
    } else {
        std::string text = e.kind == Expression::assign ? assign(e, true) : value(e);
        steps_.push_back("(void)" + text);
    }
}

std::string Writer::with_steps(const Expression &e, bool is_discarded) {
    std::vector<std::string> outer = std::exchange(steps_, {});
    if (is_discarded) {
        discard(e);
    } else {
        std::string text = value(e);
        steps_.push_back(std::move(text));
    }
    const std::vector<std::string> own = std::exchange(steps_, std::move(outer));
    return own.size() == 1 ? own[0] : '(' + joined(own) + ')';
}

} // namespace hetsched::clc
