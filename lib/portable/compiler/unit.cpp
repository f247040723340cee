// SPDX-License-Identifier: MIT
#include "unit.hpp"

#include "builtins.hpp"
#include "options.hpp"

#include <algorithm>
#include <set>
#include <span>

namespace hetsched::clc {
namespace {

constexpr const char *parsed_file = "source.cl";

/// SPIR's layout is that of every 64-bit device. Which warnings are errors depends on clang's
/// version, so they are named here.
constexpr const char *clang_arguments[] = {
    "-xcl",
    "-cl-std=CL1.2",
    "--target=spir64",
    "-cl-no-stdinc",
    "-Xclang",
    "-fdeclare-opencl-builtins",
    "-fbracket-depth=1024",
    "-fno-spell-checking",
    "-Wno-everything",
    "-Werror=ignored-pragmas",
    "-Werror=implicit-function-declaration",
};

Place presumed(CXSourceLocation location) {
    CXString file;
    Place place;
    clang_getPresumedLocation(location, &file, &place.line, &place.column);
    place.file = to_string(file);
    return place;
}

} // namespace

std::string to_string(CXString text) {
    const char *characters = clang_getCString(text);
    std::string copy = characters != nullptr ? characters : "";
    clang_disposeString(text);
    return copy;
}

std::string name_of(CXCursor cursor) {
    return to_string(clang_getCursorSpelling(cursor));
}

std::vector<CXCursor> children_of(CXCursor cursor) {
    std::vector<CXCursor> found;
    clang_visitChildren(
        cursor,
        [](CXCursor child, CXCursor, CXClientData list) {
            static_cast<std::vector<CXCursor> *>(list)->push_back(child);
            return CXChildVisit_Continue;
        },
        &found);
    return found;
}

std::vector<CXCursor> operands_of(CXCursor cursor) {
    std::vector<CXCursor> all = children_of(cursor);
    std::erase_if(all, [](CXCursor one) { return clang_isExpression(one.kind) == 0; });
    return all;
}

CXCursor callee_of(CXCursor call) {
    const std::vector<CXCursor> operands = operands_of(call);
    return operands.empty() ? call : callee_of(operands[0]);
}

bool is_anonymous(CXCursor field) {
    const CXCursor type = clang_getTypeDeclaration(clang_getCursorType(field));
    return clang_Cursor_isAnonymousRecordDecl(type) != 0;
}

unsigned offset_of(CXSourceLocation location) {
    unsigned offset = 0;
    clang_getExpansionLocation(location, nullptr, nullptr, nullptr, &offset);
    return offset;
}

Span span_of(CXCursor cursor) {
    const CXSourceRange range = clang_getCursorExtent(cursor);
    return {offset_of(clang_getRangeStart(range)), offset_of(clang_getRangeEnd(range))};
}

Place place_of(CXCursor cursor) {
    return presumed(clang_isDeclaration(cursor.kind) != 0
                        ? clang_getCursorLocation(cursor)
                        : clang_getRangeStart(clang_getCursorExtent(cursor)));
}

bool evaluate_into(CXCursor cursor, Expression &literal) {
    const std::unique_ptr<void, void (*)(CXEvalResult)> result(clang_Cursor_Evaluate(cursor),
                                                               clang_EvalResult_dispose);
    const CXEvalResultKind kind = clang_EvalResult_getKind(result.get());
    if (kind == CXEval_Int) {
        literal.integer = clang_EvalResult_getAsLongLong(result.get());
    } else if (kind == CXEval_Float) {
        literal.real = clang_EvalResult_getAsDouble(result.get());
    }
    return kind == CXEval_Int || kind == CXEval_Float;
}

TranslationUnit::TranslationUnit(std::string text, unsigned start)
    : text_(std::move(text)), start_(start), index_(clang_createIndex(0, 0), clang_disposeIndex),
      unit_(nullptr, clang_disposeTranslationUnit) {
    parse();
    tokenise();
    check_words();
    check_diagnostics();
}

void TranslationUnit::parse() {
    CXUnsavedFile file{parsed_file, text_.data(), text_.size()};
    unit_.reset(clang_parseTranslationUnit(index_.get(), parsed_file, clang_arguments,
                                           std::size(clang_arguments), &file, 1, 0));
    if (!unit_) {
        throw Exit{1, "libclang failed to start: " + to_string(clang_getClangVersion())};
    }
    file_ = clang_getFile(unit_.get(), parsed_file);
}

void TranslationUnit::tokenise() {
    const auto size = static_cast<unsigned>(text_.size());
    CXToken *all = nullptr;
    unsigned count = 0;
    clang_tokenize(unit_.get(),
                   clang_getRange(clang_getLocationForOffset(unit_.get(), file_, start_),
                                  clang_getLocationForOffset(unit_.get(), file_, size)),
                   &all, &count);
    tokens_.push_back({{0, 0}, ""});
    std::vector<std::size_t> open;
    std::size_t directive_end = 0;
    for (const CXToken &one : std::span(all, count)) {
        const CXSourceRange range = clang_getTokenExtent(unit_.get(), one);
        Token token{{offset_of(clang_getRangeStart(range)), offset_of(clang_getRangeEnd(range))},
                    ""};
        token.text =
            std::string_view(text_).substr(token.span.begin, token.span.end - token.span.begin);
        if (token.text == "#") {
            directive_end = text_.find('\n', token.span.begin);
        }
        if (token.span.begin < directive_end) {
            continue;
        }
        if (token.text == "(") {
            open.push_back(tokens_.size());
        } else if (token.text == ")" && !open.empty()) {
            token.partner = tokens_[open.back()].span.begin;
            tokens_[open.back()].partner = token.span.begin;
            open.pop_back();
        }
        tokens_.push_back(token);
    }
    tokens_.push_back({{size, size}, ""});
    clang_disposeTokens(unit_.get(), all, count);
}

/// This comes before clang's errors, which suggest no remedy. A name that the user declares is the
/// user's own.
void TranslationUnit::check_words() const {
    const auto ends_printf = [&](const Token &token) {
        return token.text == "..." && (&token)[1].text == ")" &&
               token_before((&token)[1].partner).text == "printf";
    };
    std::set<std::string_view> allowed;
    for (const Token &token : tokens_) {
        if (ends_printf(token) || !allowed.insert(token.text).second) {
            continue;
        }
        const auto remedy = remedy_for(token.text);
        if (!remedy) {
            continue;
        }
        const CXCursor cursor = clang_getCursor(
            unit_.get(), clang_getLocationForOffset(unit_.get(), file_, token.span.begin));
        if (among(token.text, "hs_* HS_*") || clang_isDeclaration(cursor.kind) == 0 ||
            name_of(cursor) != token.text) {
            throw CompileError(place_at(token.span.begin),
                               "'" + std::string(token.text) +
                                   "' is outside the portable subset; " + std::string(*remedy));
        }
    }
}

void TranslationUnit::check_diagnostics() const {
    std::string errors;
    for (unsigned i = 0; i < clang_getNumDiagnostics(unit_.get()); ++i) {
        const std::unique_ptr<void, void (*)(CXDiagnostic)> one(clang_getDiagnostic(unit_.get(), i),
                                                                clang_disposeDiagnostic);
        const Place place = presumed(clang_getDiagnosticLocation(one.get()));
        if (clang_getDiagnosticSeverity(one.get()) >= CXDiagnostic_Error) {
            errors += errors.empty() ? "" : "\n";
            errors += place.line != 0 ? place.text() : "hetsched-clc";
            errors += ": error: " + to_string(clang_getDiagnosticSpelling(one.get()));
        }
    }
    if (!errors.empty()) {
        throw CompileError(errors);
    }
}

std::vector<CXCursor> TranslationUnit::declarations() const {
    std::vector<CXCursor> all = children_of(clang_getTranslationUnitCursor(unit_.get()));
    std::erase_if(all,
                  [&](CXCursor one) { return offset_of(clang_getCursorLocation(one)) < start_; });
    return all;
}

const Token &TranslationUnit::token_from(unsigned offset) const {
    return *std::partition_point(tokens_.begin() + 1, tokens_.end() - 1,
                                 [&](const Token &token) { return token.span.begin < offset; });
}

const Token &TranslationUnit::token_before(unsigned offset) const {
    return *(&token_from(offset) - 1);
}

Place TranslationUnit::place_at(unsigned offset) const {
    return presumed(clang_getLocationForOffset(unit_.get(), file_, offset));
}

std::vector<Attribute> TranslationUnit::attributes(CXCursor declaration) const {
    std::vector<Attribute> found;
    for (const CXCursor child : children_of(declaration)) {
        if (clang_isAttribute(child.kind) == 0) {
            continue;
        }
        const Token &name = token_from(span_of(child).begin);
        const std::size_t first = std::min(name.text.find_first_not_of('_'), name.text.size());
        Attribute &attribute = found.emplace_back();
        attribute.name = name.text.substr(first, name.text.find_last_not_of('_') + 1 - first);
        const Token &open = token_from(name.span.end);
        unsigned begin = open.span.end;
        for (const Token *at = &open; open.text == "(" && at->span.begin < open.partner;) {
            at = &token_from(at->span.end);
            if (at->text == "(") {
                at = &token_from(at->partner);
            } else if (at->text == "," || at->span.begin == open.partner) {
                attribute.arguments.push_back(text_.substr(begin, at->span.begin - begin));
                begin = at->span.end;
            }
        }
    }
    return found;
}

std::int64_t TranslationUnit::evaluate(const std::string &expression) const {
    const std::size_t first = expression.find_first_not_of(' ');
    if (first != std::string::npos && expression[first] != '0' &&
        expression.find_first_not_of("0123456789", first) == std::string::npos) {
        return std::stoll(expression);
    }
    const auto [known, fresh] = values_.try_emplace(expression);
    if (fresh) {
        // Only a name needs the user's text, which may be long.
        const bool has_names =
            expression.find_first_not_of("0123456789uU ()+-*/<>") != std::string::npos;
        const TranslationUnit other(text_.substr(0, has_names ? text_.size() : start_) +
                                        "constant long __hs_value = (" + expression + ");\n",
                                    start_);
        Expression literal;
        evaluate_into(other.declarations().back(), literal);
        known->second = literal.integer;
    }
    return known->second;
}

} // namespace hetsched::clc
