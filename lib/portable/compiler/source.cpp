// SPDX-License-Identifier: MIT
#include "source.hpp"

#include "atomics.hpp"
#include "builtins.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>
#include <sstream>
#include <vector>

namespace hetsched::clc {
namespace {

/// libclang has the built-in functions within itself. With these, it needs none of clang's headers,
/// which it cannot always find.
constexpr std::string_view language_basics = R"(
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef __INTPTR_TYPE__ intptr_t;
typedef __UINTPTR_TYPE__ uintptr_t;
typedef uint cl_mem_fence_flags;
#define __opencl_c_named_address_space_builtins 1
#define CLK_LOCAL_MEM_FENCE 1
#define CLK_GLOBAL_MEM_FENCE 2
#define INFINITY __builtin_inff()
#define HUGE_VAL __builtin_inf()
#define NAN __builtin_nanf("")
#define FP_ILOGB0 (-2147483647 - 1)
#define FP_ILOGBNAN 2147483647
#define FLT_DIG 6
#define FLT_MANT_DIG 24
#define FLT_MAX_10_EXP 38
#define FLT_MAX_EXP 128
#define FLT_MIN_10_EXP (-37)
#define FLT_MIN_EXP (-125)
#define FLT_RADIX 2
#define DBL_RADIX 2
#define DBL_DIG 15
#define DBL_MANT_DIG 53
#define DBL_MAX_10_EXP 308
#define DBL_MAX_EXP 1024
#define DBL_MIN_10_EXP (-307)
#define DBL_MIN_EXP (-1021)
)";

std::string declare_language(std::string_view user_text) {
    std::string out(language_basics);
    for (const char *warning : tolerated) {
        out += fmt::format("#pragma clang diagnostic ignored \"-W{}\"\n", warning);
    }
    if (user_text.find("printf") != std::string_view::npos) {
        out += "int printf(constant const char *, ...);\n";
    }
    for (const std::string &type : number_types()) {
        if (const auto digits = type.find_first_of("12348"); digits != std::string::npos) {
            out += fmt::format("typedef {} {} __attribute__((ext_vector_type({})));\n",
                               type.substr(0, digits), type, type.substr(digits));
        }
    }
    // clang's as_T is a macro for an expression that libclang does not show.
    std::vector<std::string> results = number_types();
    results.insert(results.end(), {"size_t", "ptrdiff_t", "intptr_t", "uintptr_t"});
    for (const std::string &to : results) {
        if (user_text.find("as_" + to) != std::string_view::npos) {
            for (const std::string &from : number_types()) {
                out += fmt::format("{0} __attribute__((overloadable)) as_{0}({1});\n", to, from);
            }
        }
    }
    return out + declare_atomics(user_text);
}

/// The words after the #, without brackets and colons. There are at least five.
std::vector<std::string> directive_words(std::string line) {
    std::ranges::replace_if(
        line, [](char c) { return c == '#' || c == '(' || c == ')' || c == ':'; }, ' ');
    std::istringstream stream(line);
    std::vector<std::string> words;
    for (std::string word; stream >> word;) {
        words.push_back(word);
    }
    words.resize(words.size() + 5);
    return words;
}

/// 0 unless the word begins with a number.
unsigned leading_number(const std::string &word) {
    unsigned value = 0;
    std::from_chars(word.data(), word.data() + word.size(), value);
    return value;
}

/// clang gives `long long` 128 bits, and GPUs' compilers 64 or none. This makes it `long`, in types
/// and in literals, and keeps the columns. `longs` counts that word within the current type.
std::string without_long_long(std::string_view line, unsigned &longs) {
    std::string out(line);
    for (std::size_t at = 0, end = 0; at < line.size(); at = end) {
        end = at + 1;
        if (line[at] == '"' || line[at] == '\'') {
            for (; end < line.size() && line[end] != line[at]; ++end) {
                end += line[end] == '\\' ? 1 : 0;
            }
            ++end;
        }
        const auto is_in_word = [&](std::size_t i) {
            return i < line.size() && (std::isalnum(static_cast<unsigned char>(line[i])) != 0 ||
                                       line[i] == '_' || line[i] == '$');
        };
        while (is_in_word(at) && is_in_word(end)) {
            ++end;
        }
        const std::string_view word = line.substr(at, end - at);
        if (word == "long") {
            out.replace(at, word.size(), ++longs == 2 ? "    " : word);
        } else if (!among(word, "signed unsigned int const volatile") && word != " " &&
                   word != "\t") {
            longs = 0;
        }
        if (const std::size_t suffix = std::min(word.find("ll"), word.find("LL"));
            std::isdigit(static_cast<unsigned char>(word[0])) != 0 && suffix != word.npos) {
            out.erase(at + suffix, 1).insert(end - 1, 1, ' ');
        }
    }
    return out;
}

/// Returns what is left of the directive.
std::string read_directive(std::string_view line, Source &source, std::optional<unsigned> &unroll) {
    const std::vector<std::string> words = directive_words(std::string(line));
    const std::size_t open = line.find('"');
    if (words[0].find_first_not_of("0123456789") == std::string::npos && open != line.npos) {
        return fmt::format("#line {} {}", std::max(leading_number(words[0]), 1U),
                           line.substr(open, line.rfind('"') - open + 1));
    }
    const std::size_t first = words[1] == "GCC" ? 2 : 1;
    if (words[first] == "unroll") {
        unroll = std::min(leading_number(words[first + 1]), 1024U);
    } else if (words[first] == "nounroll") {
        unroll = 1;
    } else if ((words[2] == "FP_CONTRACT" && words[3] == "OFF") ||
               (words[2] == "fp" && words[3] == "contract" && words[4] == "off")) {
        source.contracts = false;
    }
    return std::string(words[1] == "pack" ? line : "");
}

} // namespace

Source prepare(std::string_view preprocessed) {
    Source source;
    source.text = declare_language(preprocessed);
    source.start = source.text.size();
    std::optional<unsigned> unroll;
    unsigned longs = 0;
    while (!preprocessed.empty()) {
        const std::string_view line = preprocessed.substr(0, preprocessed.find('\n'));
        preprocessed.remove_prefix(std::min(line.size() + 1, preprocessed.size()));
        const std::size_t indent = line.find_first_not_of(" \t\r\f\v");
        if (indent != line.npos && line[indent] == '#') {
            source.text += read_directive(line, source, unroll);
        } else if (indent != line.npos) {
            if (unroll) {
                source.unrolls[source.text.size() + indent] = *unroll;
                unroll.reset();
            }
            source.text += without_long_long(line, longs);
        }
        source.text += '\n';
    }
    return source;
}

std::string quote(std::string_view text) {
    std::string out = "\"";
    for (const char c : text) {
        const auto byte = static_cast<unsigned char>(c);
        out += c == '\n'                           ? "\\n"
               : c == '"' || c == '\\' || c == '?' ? std::string{'\\', c}
               : byte < ' ' || byte > '~'          ? fmt::format("\\{:03o}", byte)
                                                   : std::string{c};
    }
    return out + '"';
}

} // namespace hetsched::clc
