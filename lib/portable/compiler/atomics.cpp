// SPDX-License-Identifier: MIT
#include "atomics.hpp"

#include "builtins.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <set>

namespace hetsched::clc {
namespace {

using fmt::format;

bool is_in_word(char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$';
}

/// Removes a word, a quoted literal or one other character from the text, and returns it.
std::string_view take_token(std::string_view &text) {
    std::size_t size = 1;
    if (text[0] == '"' || text[0] == '\'') {
        while (size < text.size() && text[size] != text[0] && text[size] != '\n') {
            size += text[size] == '\\' ? 2 : 1;
        }
        ++size;
    } else if (is_in_word(text[0])) {
        size = std::ranges::find_if_not(text, is_in_word) - text.begin();
    }
    const std::string_view token = text.substr(0, size);
    text.remove_prefix(token.size());
    return token;
}

/// Many kernels have an atomic_add of their own for floats. A name that appears outside all braces
/// and parentheses is such a one, and a declaration of ours would conflict with it.
std::set<std::string_view> called_atomics(std::string_view text) {
    std::set<std::string_view> called;
    std::set<std::string_view> own;
    std::string_view previous;
    for (int depth = 0; !text.empty();) {
        const std::string_view token = take_token(text);
        if (std::isspace(static_cast<unsigned char>(token[0])) != 0) {
            continue;
        }
        if (token == "{" || token == "(") {
            ++depth;
        } else if (token == "}" || token == ")") {
            --depth;
        } else if (depth == 0 && atomic_operation(token)) {
            own.insert(token);
        }
        if (token == "(" && atomic_operation(previous)) {
            called.insert(previous);
        }
        previous = token;
    }
    std::erase_if(called, [&](std::string_view name) { return own.contains(name); });
    return called;
}

/// The value to store, from `old` and `value`. It must agree with builtins/atomics.hpp.
std::string_view updated(std::string_view operation) {
    return operation == "add"   ? "old + value"
           : operation == "sub" ? "old - value"
           : operation == "min"
               ? "value < old || isnan(old) || (value == old && signbit(value)) ? value : old"
               : "value > old || isnan(old) || (value == old && signbit(old)) ? value : old";
}

} // namespace

std::string declare_atomics(std::string_view user_text) {
    if (user_text.find("atom") == std::string_view::npos) {
        return "";
    }
    // One declaration hides all of libclang's own for that name, so the integers are here too.
    std::string out;
    for (const std::string_view name : called_atomics(user_text)) {
        const std::string_view operation = *atomic_operation(name);
        for (const std::string type : {"int", "uint", "long", "ulong", "float", "double"}) {
            if (among(type, "float double") && among(operation, "inc dec and or xor")) {
                continue;
            }
            const std::string values = among(operation, "inc dec") ? ""
                                       : operation == "cmpxchg"    ? format(", {0}, {0}", type)
                                                                   : ", " + type;
            for (const char *space : {"global", "local"}) {
                out += format("{0} __attribute__((overloadable)) {1}(volatile {2} {0} *{3});\n",
                              type, name, space, values);
            }
        }
    }
    return out;
}

std::optional<OpenClFunction> opencl_atomic(std::string_view name, std::string_view type,
                                            bool is_local) {
    const auto operation = atomic_operation(name);
    if (!operation || among(type, "int uint")) {
        return std::nullopt;
    }
    if (among(type, "long ulong")) {
        return OpenClFunction{format("atom_{}", *operation), ""};
    }
    const std::string_view prefix = type == "float" ? "atomic" : "atom";
    const std::string_view bits = type == "float" ? "uint" : "ulong";
    const std::string_view space = is_local ? "local" : "global";
    std::string body;
    if (operation == "xchg") {
        body = format("return as_{}({}_xchg(cell, as_{}(value)));", type, prefix, bits);
    } else if (operation == "cmpxchg") {
        body = format("return as_{0}({1}_cmpxchg(cell, as_{2}(expected), as_{2}(value)));", type,
                      prefix, bits);
    } else {
        // Bits are compared, since a NaN equals nothing.
        body = format("for ({2} seen = *cell;;) {{\n"
                      "const {0} old = as_{0}(seen);\n"
                      "const {2} before = seen, after = as_{2}({3});\n"
                      "if (after == before || (seen = {1}_cmpxchg(cell, before, after)) == before)"
                      " return old;\n}}",
                      type, prefix, bits, updated(*operation));
    }
    const std::string own = format("hs_atomic_{}_{}_{}", *operation, space, type);
    return OpenClFunction{own, format("{0} {1}(volatile {2} {0} *p, {3}{0} value) {{\n"
                                      "volatile {2} {4} *cell = (volatile {2} {4} *)p;\n{5}\n}}\n",
                                      type, own, space,
                                      operation == "cmpxchg" ? format("{} expected, ", type) : "",
                                      bits, body)};
}

} // namespace hetsched::clc
