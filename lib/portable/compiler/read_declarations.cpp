// SPDX-License-Identifier: MIT
// Functions and variables.
#include "builtins.hpp"
#include "names.hpp"
#include "reader.hpp"

#include <algorithm>
#include <utility>

namespace hetsched::clc {
namespace {

/// That of the widest vector, which is what `aligned` asks for with no number.
constexpr std::size_t widest_alignment = 128;

bool is_array(CXType type) {
    return type.kind == CXType_ConstantArray || type.kind == CXType_IncompleteArray;
}

bool holds_records(const Type &type) {
    return type.kind == Type::array ? holds_records(*type.element) : type.kind == Type::record;
}

/// Whether the value is made of numbers and the addresses of constants.
bool is_known_at_link(const Expression &e) {
    if (e.is_constant) {
        return true;
    }
    const Expression &whole = e.kind == Expression::address ? e[0].whole() : e;
    if (&whole == &e && (e.kind == Expression::name || e.kind == Expression::index)) {
        return false;
    }
    return std::ranges::all_of(whole.operands,
                               [](const Expression *one) { return is_known_at_link(*one); }) &&
           std::ranges::all_of(whole.parts,
                               [](const auto &part) { return is_known_at_link(*part.second); });
}

} // namespace

void Reader::read() {
    const Cursors declarations = unit_.declarations();
    for (const CXCursor cursor : declarations) {
        find_mentions(cursor);
    }
    for (const CXCursor cursor : declarations) {
        if (clang_isCursorDefinition(cursor) == 0) {
            continue;
        }
        if (cursor.kind == CXCursor_FunctionDecl) {
            function(cursor);
        } else if (cursor.kind == CXCursor_VarDecl) {
            variable_for(cursor, cursor);
        }
    }
    check_formats();
}

/// This also finds the calls that our tree leaves out, such as those within sizeof.
void Reader::find_mentions(CXCursor declaration) {
    Cursors found{declaration};
    clang_visitChildren(
        declaration,
        [](CXCursor cursor, CXCursor, CXClientData list) {
            if (cursor.kind == CXCursor_FunctionDecl || cursor.kind == CXCursor_CallExpr) {
                static_cast<Cursors *>(list)->push_back(cursor);
            }
            return CXChildVisit_Recurse;
        },
        &found);
    for (const CXCursor cursor : found) {
        mention(cursor);
    }
}

void Reader::mention(CXCursor cursor) {
    const bool is_empty = clang_Cursor_getNumArguments(cursor) == 0;
    if (cursor.kind == CXCursor_FunctionDecl && name_of(cursor) == "printf" &&
        clang_Cursor_isNull(clang_getCursorDefinition(cursor)) != 0) {
        tree_.omitted.push_back(span_of(cursor)); // a driver's own declaration may differ
    } else if (cursor.kind == CXCursor_FunctionDecl) {
        Function *&known = functions_[clang_getCanonicalCursor(cursor)];
        if (known == nullptr) {
            known = &tree_.functions.emplace_back();
            known->name = name_of(cursor);
            known->number = tree_.functions.size();
        }
        const Token &name = unit_.token_from(offset_of(clang_getCursorLocation(cursor)));
        const Token *open = &unit_.token_from(name.span.end);
        while (open->text == ")") {
            open = &unit_.token_from(open->span.end);
        }
        if (open->text != "(") {
            throw CompileError(place_of(cursor), "declare a function with its own parameters");
        }
        tree_.mentions.push_back(
            {name.span, {open->span.end, open->partner}, known, true, is_empty});
    } else if (cursor.kind == CXCursor_CallExpr) {
        const CXCursor callee = callee_of(cursor);
        const auto known =
            functions_.find(clang_getCanonicalCursor(clang_getCursorReferenced(callee)));
        if (known != functions_.end() || is_query(name_of(callee))) {
            const Token &close = unit_.token_before(span_of(cursor).end);
            tree_.mentions.push_back({span_of(callee),
                                      {close.partner + 1, close.span.begin},
                                      known != functions_.end() ? known->second : nullptr,
                                      false,
                                      is_empty});
        } else if (atomic_operation(name_of(callee))) {
            const Space space = space_pointed_to(clang_Cursor_getArgument(cursor, 0));
            if (const auto other =
                    opencl_atomic(name_of(callee), type_of(cursor).name, space == Space::local)) {
                tree_.substitutes.emplace_back(span_of(callee), *other);
            }
        }
    }
}

void Reader::function(CXCursor definition) {
    Function &made = *functions_.at(clang_getCanonicalCursor(definition));
    function_ = &made;
    made.place = place_of(definition);
    made.result = &types_.read(clang_getCursorResultType(definition), definition);
    for (const Attribute &attribute : unit_.attributes(definition)) {
        made.is_kernel |= attribute.name == "kernel";
        if (attribute.name == "reqd_work_group_size") {
            std::ranges::transform(attribute.arguments, made.required_group.begin(),
                                   [&](const std::string &one) { return unit_.evaluate(one); });
        }
    }
    const CXCursor body = children_of(definition).back();
    for (int i = 0; i < clang_Cursor_getNumArguments(definition); ++i) {
        made.parameters.push_back(&parameter(clang_Cursor_getArgument(definition, i)));
    }
    made.body = statement(body);
    for (Variable *one : made.variables) {
        one->is_hoisted |= made.has_goto && one->type->kind == Type::array;
    }
    function_ = nullptr;
    if (made.is_kernel) {
        tree_.kernels.push_back(&made);
    }
}

Variable &Reader::add_variable(const Type &type) {
    Variable &made = tree_.variables.emplace_back();
    made.number = tree_.variables.size();
    made.type = &type;
    return made;
}

Variable &Reader::parameter(CXCursor declaration) {
    const CXType type = clang_getCanonicalType(clang_getCursorType(declaration));
    Variable &made = add_variable(type_of(declaration));
    variables_[clang_getCanonicalCursor(declaration)] = &made;
    made.name = name_of(declaration);
    made.place = place_of(declaration);
    const CXType pointee = is_array(type) ? type : clang_getPointeeType(type);
    if (pointee.kind != CXType_Invalid) {
        made.points_to = space_of(pointee);
        made.points_to_const = clang_isConstQualifiedType(pointee) != 0;
        made.is_restrict = type.kind == CXType_Pointer && clang_isRestrictQualifiedType(type) != 0;
    }
    Span span = span_of(declaration);
    while (!among(unit_.token_before(span.begin).text, "( , ) ;") && span.begin > source_.start) {
        span.begin = unit_.token_before(span.begin).span.begin;
    }
    for (const Token *at = &unit_.token_from(span.begin); at->span.begin < span.end; ++at) {
        made.declaration += made.declaration.empty() || made.declaration.ends_with('*') ? "" : " ";
        made.declaration += at->text.substr(
            among(at->text, "__global __local __constant __private __restrict") ? 2 : 0);
    }
    return made;
}

Variable &Reader::variable(CXCursor declaration) {
    const CXType type = clang_getCursorType(declaration);
    Variable &made = add_variable(types_.read(type, declaration));
    variables_[clang_getCanonicalCursor(declaration)] = &made;
    made.name = name_of(declaration);
    made.place = place_of(declaration);
    made.space = space_of(type);
    made.is_const = made.space == Space::constant ||
                    clang_isConstQualifiedType(clang_getCanonicalType(type)) != 0;
    made.is_hoisted = switch_type_ != nullptr && made.type->kind == Type::array;
    if (const auto asked = static_cast<std::size_t>(clang_Type_getAlignOf(type));
        asked > made.type->alignment || (asked > most_alignment && holds_records(*made.type))) {
        made.alignment = asked;
    }
    for (const auto &[name, arguments] : unit_.attributes(declaration)) {
        if (among(name, "aligned Alignas")) {
            const bool is_number = name == "aligned" && !arguments.empty();
            made.alignment = std::max<std::size_t>(
                {made.alignment, made.type->alignment,
                 is_number ? static_cast<std::size_t>(unit_.evaluate(arguments[0]))
                           : widest_alignment});
        } else if (name == "cleanup") {
            throw CompileError(made.place, "attribute 'cleanup' is outside the portable subset");
        }
    }

    const bool is_constant = made.space == Space::constant;
    Function *const owner = std::exchange(function_, is_constant ? nullptr : function_);
    if (const CXCursor value = clang_Cursor_getVarDeclInitializer(declaration);
        clang_Cursor_isNull(value) == 0) {
        made.initialiser = initialiser(value, *made.type);
    }
    function_ = owner;
    if (!is_constant && owner != nullptr) {
        owner->variables.push_back(&made);
    } else if (is_constant && made.initialiser != nullptr && is_known_at_link(*made.initialiser)) {
        tree_.constants.push_back(&made);
    } else {
        throw CompileError(made.place,
                           "constant data needs a value made of numbers and addresses; pass "
                           "anything else in a buffer");
    }
    return made;
}

/// A constant may be used between its declaration and its definition.
Variable &Reader::variable_for(CXCursor declaration, CXCursor user) {
    if (const auto known = variables_.find(clang_getCanonicalCursor(declaration));
        known != variables_.end()) {
        return *known->second;
    }
    const CXCursor definition = clang_getCursorDefinition(declaration);
    if (definition.kind != CXCursor_VarDecl) {
        throw CompileError(place_of(user),
                           "'" + name_of(declaration) + "' is never defined; #include its source");
    }
    return variable(definition);
}

} // namespace hetsched::clc
