// SPDX-License-Identifier: MIT
// Expressions that name objects or their parts, and initialisers.
#include "builtins.hpp"
#include "names.hpp"
#include "reader.hpp"

#include <algorithm>
#include <bit>
#include <cctype>

namespace hetsched::clc {
namespace {

/// `selector` is as in `v.xy`, `v.s01` or `v.lo`.
std::vector<unsigned> selected_lanes(std::string_view selector, std::size_t count) {
    std::vector<unsigned> lanes;
    if (among(selector, "lo hi even odd")) {
        const unsigned half = std::bit_ceil(count) / 2;
        for (unsigned i = 0; i < half; ++i) {
            lanes.push_back(selector == "lo"   ? i
                            : selector == "hi" ? half + i
                                               : 2 * i + (selector == "odd" ? 1 : 0));
        }
        return lanes;
    }
    const bool numbered = selector[0] == 's' || selector[0] == 'S';
    const std::string_view digits = numbered ? "0123456789abcdef" : "xyzwrgba";
    for (const char c : selector.substr(numbered ? 1 : 0)) {
        lanes.push_back(digits.find(static_cast<char>(std::tolower(c))) % (numbered ? 16 : 4));
    }
    return lanes;
}

const Type &type_at(const Type &whole, std::span<const std::size_t> path) {
    return path.empty() ? whole : type_at(whole.part(path[0]), path.subspan(1));
}

/// Moves on to the next part that an initialiser list fills. The path is empty after the last.
void advance(const Type &whole, std::vector<std::size_t> &path) {
    for (; !path.empty(); path.pop_back()) {
        const Type &parent = type_at(whole, std::span(path).first(path.size() - 1));
        if (!parent.is_union && ++path.back() < parent.parts()) {
            return;
        }
    }
}

std::size_t lane_count(const Expression &e) {
    return e.type->kind == Type::vector ? e.type->count : 1;
}

bool is_designation(CXCursor item) {
    return item.kind == CXCursor_UnexposedExpr && clang_getCursorType(item).kind == CXType_Void;
}

} // namespace

Expression *Reader::unnamed_object(Expression *value) {
    Variable &object = add_variable(*value->type);
    object.initialiser = value;
    object.is_hoisted = object.is_literal = true;
    function_->variables.push_back(&object);
    return add({.kind = Expression::compound,
                .type = value->type,
                .operands = {value},
                .variable = &object});
}

/// Puts a value that is no object, such as a call's result, in one.
Expression *Reader::in_memory(Expression *e) {
    if (e->kind == Expression::member || (e->kind == Expression::swizzle && e->lanes.size() == 1)) {
        Expression *whole = in_memory(e->operands[0]);
        if (whole == e->operands[0]) {
            return e;
        }
        Expression part = *e;
        part.operands = {whole};
        return add(std::move(part));
    }
    return e->variable != nullptr || e->kind == Expression::index ? e : unnamed_object(e);
}

Expression *Reader::address_of(Expression *object, const Type &pointee) {
    if (function_ != nullptr) {
        object = in_memory(object);
    } else if (object->is_constant) {
        object = unnamed_constant(object);
    }
    if (Variable *variable = object->whole().variable) {
        variable->escapes = true;
        if (variable->space == Space::other && variable->type->alignment > most_alignment) {
            variable->alignment = std::max(variable->alignment, variable->type->alignment);
        }
    }
    return add({Expression::address, &types_.pointer_to(pointee), {object}});
}

Expression *Reader::dereferenced(Expression *pointer) {
    return add({Expression::index, pointer->type->element, {pointer}});
}

Expression *Reader::member(CXCursor cursor) {
    Expression *base = expression(operands_of(cursor)[0]);
    if (base->type->kind == Type::pointer) {
        base = dereferenced(base);
    }
    const CXCursor field = clang_getCursorReferenced(cursor);
    if (is_anonymous(field)) {
        return base; // the path to the named member leads through this one
    }
    for (const std::size_t i : path_to_member(*base->type, name_of(field))) {
        base = add({.kind = Expression::member,
                    .type = &base->type->part(i),
                    .operands = {base},
                    .integer = static_cast<std::int64_t>(i)});
    }
    return base;
}

Expression *Reader::subscript(CXCursor cursor) {
    const Cursors children = operands_of(cursor);
    Expression *left = expression(children[0]);
    Expression *right = expression(children[1]);
    if (left->type->kind == Type::vector) {
        left = address_of(left, left->type->lane());
    }
    const Type &pointer = left->type->kind == Type::pointer ? *left->type : *right->type;
    return add({Expression::index, pointer.element, {left, right}});
}

Expression *Reader::swizzle(Expression *base, std::string_view selector) {
    if (base->type->kind == Type::pointer) {
        base = dereferenced(base);
    }
    std::vector<unsigned> lanes = selected_lanes(selector, base->type->count);
    if (base->kind == Expression::swizzle) {
        // The fourth lane of three is undefined.
        for (unsigned &lane : lanes) {
            lane = base->lanes[std::min<std::size_t>(lane, base->lanes.size() - 1)];
        }
        base = base->operands[0];
    }
    const Type &lane = base->type->lane();
    return add({.kind = Expression::swizzle,
                .type = lanes.size() == 1 ? &lane : &types_.vector_of(lane, lanes.size()),
                .operands = {base},
                .lanes = lanes});
}

Expression *Reader::vector_literal(std::vector<Expression *> parts, const Type &type) {
    for (Expression *&part : parts) {
        part = part->type->kind == Type::vector ? part : converted(part, type.lane());
    }
    return add({Expression::vector, &type, parts});
}

Expression *Reader::initialiser(CXCursor cursor, const Type &type) {
    if (const auto text = string_within(cursor); text && type.kind == Type::array) {
        return characters(*text, type);
    }
    if (cursor.kind != CXCursor_InitListExpr) {
        return assigned(expression(cursor), type);
    }
    const Nesting nesting(depth_, cursor);
    const Cursors items = operands_of(cursor);
    Expression *made = nullptr;
    const bool holds_string = type.is_text() && !items.empty() && string_within(items[0]);
    if (type.is_aggregate() && !holds_string) {
        made = aggregate(items, type);
    } else if (items.empty()) {
        made = converted(add({Expression::literal, &types_.integer(4, true)}), type);
    } else if (type.kind == Type::vector) {
        std::vector<Expression *> parts;
        for (const CXCursor item : items) {
            parts.push_back(item.kind == CXCursor_InitListExpr ? initialiser(item, type.lane())
                                                               : expression(item));
        }
        made = vector_literal(parts, type);
    } else {
        made = initialiser(items[0], type);
    }
    made->outer = span_of(cursor);
    return made;
}

std::vector<std::size_t> Reader::designated(std::span<const CXCursor> designators,
                                            const Type &type) {
    std::vector<std::size_t> path;
    for (const CXCursor designator : designators) {
        if (designator.kind != CXCursor_MemberRef) {
            path.push_back(literal(designator)->integer);
        } else if (!is_anonymous(clang_getCursorReferenced(designator))) {
            std::ranges::copy(path_to_member(type_at(type, path), name_of(designator)),
                              std::back_inserter(path));
        }
    }
    return path;
}

void Reader::store(Expression &list, std::span<const std::size_t> path, Expression *value) {
    if (list.type->is_union && !list.parts.contains(path[0])) {
        list.parts.clear();
    }
    list.has_effects |= value->has_effects;
    list.is_constant &= value->is_constant;
    Expression *&part = list.parts[path[0]];
    if (path.size() == 1) {
        part = value;
    } else {
        if (part == nullptr) {
            part = add({Expression::list, &list.type->part(path[0])});
        } else if (part->kind != Expression::list) {
            part = add({Expression::list, part->type, {part}});
        }
        store(*part, path.subspan(1), value);
    }
    list.skips_member |= part->skips_member || (list.type->is_union && path[0] != 0);
}

/// libclang shows a list as it is written, so this applies C's rules for designators and for braces
/// that are left out.
Expression *Reader::aggregate(const Cursors &items, const Type &type) {
    Expression *list = add({.kind = Expression::list, .type = &type, .has_braces = true});
    std::vector<std::size_t> path{0};
    for (auto next = items.begin(); next != items.end();) {
        CXCursor item = *next++;
        if (is_designation(item)) {
            const Cursors children = children_of(item);
            path = designated(std::span(children).first(children.size() - 1), type);
            item = children.back();
        }
        if (path.empty()) {
            continue; // C drops what is too much
        }
        const Type *part = &type_at(type, path);
        const bool is_string = string_within(item).has_value();
        for (; is_string && part->is_aggregate() && !part->is_text(); part = &part->part(0)) {
            path.push_back(0);
        }
        const bool is_list = item.kind == CXCursor_InitListExpr || (is_string && part->is_text());
        Expression *value = is_list ? initialiser(item, *part) : expression(item);
        if (!is_list && value->type->kind == Type::array) {
            value = address_of(value, *value->type->element);
        }
        if (function_ == nullptr && value->kind == Expression::name &&
            value->variable->initialiser != nullptr) {
            value = value->variable->initialiser;
        }
        for (; part->is_aggregate() && part != value->type; part = &part->part(0)) {
            path.push_back(0);
        }
        if (part->kind == Type::vector && value->type->kind == Type::vector &&
            part != value->type) {
            std::vector<Expression *> parts{value};
            for (std::size_t lanes = lane_count(*value); lanes < part->count && next != items.end();
                 lanes += lane_count(*parts.back())) {
                parts.push_back(expression(*next++));
            }
            value = vector_literal(parts, *part);
        }
        store(*list, path, part == value->type ? value : assigned(value, *part));
        advance(type, path);
    }
    return list;
}

} // namespace hetsched::clc
