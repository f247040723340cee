// SPDX-License-Identifier: MIT
#include "tokens.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace hetsched::clc {
namespace {

bool is_digit(char c) {
    return std::isdigit(static_cast<unsigned char>(c)) != 0;
}

bool in_word(char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

/// Takes one token off the front of `rest`.
void read_token(std::string_view &rest, Token &token) {
    std::size_t size = 1;
    if (is_digit(rest[0]) || (rest[0] == '.' && rest.size() > 1 && is_digit(rest[1]))) {
        token.kind = Token::number;
        while (size < rest.size() &&
               (in_word(rest[size]) || rest[size] == '.' ||
                ((rest[size] == '+' || rest[size] == '-') &&
                 std::string_view("eEpP").find(rest[size - 1]) != std::string_view::npos))) {
            ++size;
        }
    } else if (in_word(rest[0])) {
        token.kind = Token::word;
        size = std::find_if_not(rest.begin(), rest.end(), in_word) - rest.begin();
    } else if (rest[0] == '"' || rest[0] == '\'') {
        token.kind = Token::quoted;
        while (size < rest.size() && rest[size] != rest[0]) {
            size += rest[size] == '\\' ? 2 : 1;
        }
        if (size++ >= rest.size()) {
            throw CompileError(token, "this quotation mark is never closed");
        }
    } else {
        token.kind = Token::symbol;
        for (const std::string_view symbol :
             {"<<=", ">>=", "...", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++",
              "--",  "->",  "+=",  "-=", "*=", "/=", "%=", "&=", "|=", "^=", "::"}) {
            size = std::max(size, rest.starts_with(symbol) ? symbol.size() : 0);
        }
    }
    token.text = rest.substr(0, size);
    rest.remove_prefix(size);
    if (token.among("__kernel __global __local __constant __private __restrict __inline")) {
        token.text.erase(0, 2);
    }
}

/// `next` holds the line's file and number, and any pragma that applies to the next token.
std::vector<Token> split(std::string_view line, Token &next) {
    std::vector<Token> tokens;
    for (std::string_view rest = line;;) {
        rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(" \t\r\f\v")));
        if (rest.empty()) {
            return tokens;
        }
        next.column = line.size() - rest.size() + 1;
        read_token(rest, tokens.emplace_back(next));
        next.unroll = -1;
    }
}

unsigned number_in(const Token &token) {
    unsigned value = 0;
    std::from_chars(token.text.data(), token.text.data() + token.text.size(), value);
    return value;
}

void directive(std::string_view line, Token &next, Source &source) {
    Token scratch = next;
    std::vector<Token> words = split(line, scratch);
    words.resize(words.size() + 6);
    if (words[1].kind == Token::number && words[2].kind == Token::quoted) {
        next.line = number_in(words[1]) - 1;
        next.file = words[2].text.substr(1, words[2].text.size() - 2);
    } else if (words[2].is("unroll")) {
        next.unroll = static_cast<int>(std::min(number_in(words[words[3].is("(") ? 4 : 3]), 1024U));
    } else if (words[2].is("nounroll")) {
        next.unroll = 1;
    } else if (words[3].is("FP_CONTRACT")) {
        source.contracts = source.contracts && !words[4].is("OFF");
    } else if (!words[3].is("EXTENSION") ||
               !words[4].among("cl_khr_fp64 cl_khr_byte_addressable_store "
                               "cl_khr_global_int32_base_atomics cl_khr_local_int32_base_atomics "
                               "cl_khr_global_int32_extended_atomics "
                               "cl_khr_local_int32_extended_atomics")) {
        throw CompileError(words[0],
                           "this pragma is outside the portable subset, which has unroll, "
                           "FP_CONTRACT, and the extensions for doubles and 32-bit atomics");
    }
}

void pair_brackets(std::vector<Token> &tokens) {
    std::vector<Index> open;
    for (Index i = 0; i < tokens.size(); ++i) {
        if (tokens[i].among("( [ {")) {
            open.push_back(i);
        } else if (tokens[i].among(") ] }")) {
            const char *opener = tokens[i].is(")") ? "(" : tokens[i].is("]") ? "[" : "{";
            if (open.empty() || !tokens[open.back()].is(opener)) {
                throw CompileError(tokens[i],
                                   "this '" + tokens[i].text + "' closes no '" + opener + "'");
            }
            tokens[i].partner = open.back();
            tokens[open.back()].partner = i;
            open.pop_back();
        }
    }
    if (!open.empty()) {
        throw CompileError(tokens[open.back()], "this bracket is never closed");
    }
}

/// `list` is what lies inside __attribute__((...)).
void read_attributes(const std::vector<Token> &tokens, Span list, Token &owner) {
    for (Index i = list.begin; i < list.end; ++i) {
        const Token &name = tokens[i];
        const Index last = tokens[i + 1].is("(") ? tokens[i + 1].partner : i;
        if (name.is("reqd_work_group_size")) {
            for (Index d = 0; d < 3; ++d) {
                if (last != i + 7 || number_in(tokens[i + 2 + 2 * d]) == 0) {
                    throw CompileError(name, "reqd_work_group_size needs three decimal numbers");
                }
                owner.required_group[d] = number_in(tokens[i + 2 + 2 * d]);
            }
        } else if (!name.among(", work_group_size_hint vec_type_hint always_inline unused")) {
            throw CompileError(name,
                               "attribute '" + name.text + "' is outside the portable subset");
        }
        i = last;
    }
}

void fold_attributes(std::vector<Token> &tokens) {
    std::vector<Token> kept;
    for (Index i = 0; i < tokens.size(); ++i) {
        if (!tokens[i].is("__attribute__") || !tokens[i + 1].is("(") || !tokens[i + 2].is("(")) {
            kept.push_back(tokens[i]);
            continue;
        }
        const Index last = tokens[i + 1].partner;
        Token &owner = tokens[last + 1];
        owner.attributes = tokens[i].attributes;
        owner.required_group = tokens[i].required_group;
        read_attributes(tokens, {i + 3, tokens[i + 2].partner}, owner);
        for (Index j = i; j <= last; ++j) {
            owner.attributes += tokens[j].text + ' ';
        }
        i = last;
    }
    tokens = std::move(kept);
}

} // namespace

bool Token::among(std::string_view spellings) const {
    for (std::size_t start = 0; start < spellings.size();) {
        const std::size_t stop = std::min(spellings.find(' ', start), spellings.size());
        if (spellings.substr(start, stop - start) == text) {
            return true;
        }
        start = stop + 1;
    }
    return false;
}

std::string Token::place() const {
    return file + ':' + std::to_string(line) + ':' + std::to_string(column);
}

Source tokenise(std::string_view preprocessed) {
    Source source{.tokens = std::vector<Token>(1)};
    Token next;
    while (!preprocessed.empty()) {
        const std::string_view line = preprocessed.substr(0, preprocessed.find('\n'));
        preprocessed.remove_prefix(std::min(line.size() + 1, preprocessed.size()));
        if (line.starts_with('#')) {
            directive(line, next, source);
        } else {
            const std::vector<Token> tokens = split(line, next);
            source.tokens.insert(source.tokens.end(), tokens.begin(), tokens.end());
        }
        ++next.line;
    }
    const Token &last = source.tokens.size() > 1 ? source.tokens.back() : next;
    source.tokens.push_back({.file = last.file, .line = last.line, .column = last.column});
    pair_brackets(source.tokens);
    fold_attributes(source.tokens);
    pair_brackets(source.tokens);
    return source;
}

} // namespace hetsched::clc
