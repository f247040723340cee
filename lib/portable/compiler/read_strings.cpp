// SPDX-License-Identifier: MIT
// String literals, and the other objects in constant memory that have no name.
#include "reader.hpp"

#include <utility>

namespace hetsched::clc {
namespace {

/// `spelling` is libclang's: one literal in quotes, with letters or three octal digits as escapes.
std::string unquoted(std::string_view spelling) {
    constexpr std::string_view letters = "abfnrtv";
    std::string bytes;
    for (std::size_t i = spelling.find('"') + 1; i + 1 < spelling.size(); ++i) {
        if (spelling[i] != '\\') {
            bytes += spelling[i];
        } else if (const char c = spelling[++i]; c >= '0' && c <= '7') {
            bytes += static_cast<char>(std::stoi(std::string(spelling.substr(i, 3)), nullptr, 8));
            i += 2;
        } else {
            bytes +=
                letters.find(c) != std::string_view::npos ? "\a\b\f\n\r\t\v"[letters.find(c)] : c;
        }
    }
    return bytes;
}

} // namespace

std::optional<CXCursor> string_within(CXCursor cursor) {
    if (cursor.kind == CXCursor_StringLiteral) {
        return cursor;
    }
    if (cursor.kind != CXCursor_ParenExpr && cursor.kind != CXCursor_UnexposedExpr) {
        return std::nullopt;
    }
    const std::vector<CXCursor> children = children_of(cursor);
    return children.size() == 1 ? string_within(children[0]) : std::nullopt;
}

/// The initialiser of an array of this type.
Expression *Reader::characters(CXCursor string, const Type &type) {
    if (!type.is_text()) {
        throw CompileError(place_of(string), "wide strings are outside the portable subset");
    }
    Expression *list = add({.kind = Expression::list, .type = &type, .has_braces = true});
    const std::string bytes = unquoted(name_of(string));
    for (std::size_t i = 0; i < bytes.size() && i < type.count; ++i) {
        list->parts[i] = add({.kind = Expression::literal,
                              .type = type.element,
                              .integer = type.element->is_signed
                                             ? std::int64_t{static_cast<std::int8_t>(bytes[i])}
                                             : static_cast<std::uint8_t>(bytes[i])});
    }
    return list;
}

Expression *Reader::unnamed_constant(Expression *value) {
    Variable &object = add_variable(*value->type);
    object.space = Space::constant;
    object.initialiser = value;
    tree_.constants.push_back(&object);
    return add({.kind = Expression::name, .type = object.type, .variable = &object});
}

Expression *Reader::string(CXCursor cursor) {
    Function *const owner = std::exchange(function_, nullptr);
    Expression *list = characters(cursor, types_.read(clang_getCursorType(cursor), cursor));
    function_ = owner;
    return unnamed_constant(list);
}

} // namespace hetsched::clc
