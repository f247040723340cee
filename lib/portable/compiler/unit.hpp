// SPDX-License-Identifier: MIT
// A source that libclang has parsed as OpenCL C 1.2, and helpers for its C interface.
#pragma once

#include "tree.hpp"

#include <clang-c/Index.h>

#include <memory>
#include <string_view>
#include <unordered_map>

namespace hetsched::clc {

struct Token {
    Span span;
    std::string_view text;
    unsigned partner = 0; ///< the offset of a parenthesis's match
};

/// An attribute as written, such as aligned(8 * 2).
struct Attribute {
    std::string name; ///< without surrounding underscores
    std::vector<std::string> arguments;
};

class TranslationUnit {
  public:
    /// The user's part of `text` begins at `start`. Throws CompileError with clang's errors, or at
    /// a word that is outside the subset.
    TranslationUnit(std::string text, unsigned start);
    TranslationUnit(const TranslationUnit &) = delete;
    TranslationUnit &operator=(const TranslationUnit &) = delete;

    /// The user's, outside any function.
    [[nodiscard]] std::vector<CXCursor> declarations() const;

    /// The first token that begins at or after the offset, or the last that begins before it.
    [[nodiscard]] const Token &token_from(unsigned offset) const;
    [[nodiscard]] const Token &token_before(unsigned offset) const;

    [[nodiscard]] Place place_at(unsigned offset) const;
    [[nodiscard]] std::vector<Attribute> attributes(CXCursor declaration) const;

    /// The value of an attribute's argument, which libclang does not show.
    [[nodiscard]] std::int64_t evaluate(const std::string &expression) const;

  private:
    void parse();
    void tokenise();
    void check_words() const;
    void check_diagnostics() const;

    std::string text_;
    unsigned start_;
    std::unique_ptr<void, void (*)(CXIndex)> index_;
    std::unique_ptr<CXTranslationUnitImpl, void (*)(CXTranslationUnit)> unit_;
    CXFile file_ = nullptr;
    std::vector<Token> tokens_; ///< the user's, without directives, between two empty ones
    mutable std::map<std::string, std::int64_t> values_; ///< what evaluate() has found
};

/// Frees `text`.
std::string to_string(CXString text);

std::string name_of(CXCursor cursor);
std::vector<CXCursor> children_of(CXCursor cursor);

/// The children that are expressions, and not the names of types.
std::vector<CXCursor> operands_of(CXCursor cursor);

/// The function's name within a call.
CXCursor callee_of(CXCursor call);

/// Whether the field is a struct or a union whose members count as its parent's.
bool is_anonymous(CXCursor field);

unsigned offset_of(CXSourceLocation location);
Span span_of(CXCursor cursor);

/// Where a declaration's name is, or where anything else begins.
Place place_of(CXCursor cursor);

/// Sets `integer` or `real`, if clang can compute the expression.
bool evaluate_into(CXCursor cursor, Expression &literal);

struct CursorHash {
    std::size_t operator()(CXCursor cursor) const { return clang_hashCursor(cursor); }
};
struct CursorEqual {
    bool operator()(CXCursor a, CXCursor b) const { return clang_equalCursors(a, b) != 0; }
};
template <typename T> using CursorMap = std::unordered_map<CXCursor, T, CursorHash, CursorEqual>;

} // namespace hetsched::clc
