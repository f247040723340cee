// SPDX-License-Identifier: MIT
#include "printing.hpp"

#include "builtins.hpp"
#include "operators.hpp"
#include "source.hpp"

#include <fmt/format.h>

#include <charconv>

namespace hetsched::clc {
namespace {

using fmt::format;

/// CUDA's printf ignores any more.
constexpr std::size_t most_cuda_arguments = 32;

/// Removes the characters of the set from the start of the text, and returns them.
std::string_view take_any(std::string_view &text, std::string_view set) {
    const std::string_view taken = text.substr(0, text.find_first_not_of(set));
    text.remove_prefix(taken.size());
    return taken;
}

struct Conversion {
    std::string_view layout; ///< the flags, the width and the precision
    unsigned lanes = 1;
    std::string_view length;
    char letter = 0;
};

/// `text` follows a %.
Conversion take_conversion(std::string_view &text) {
    Conversion made;
    const std::string_view start = text;
    take_any(text, "-+ #0");
    take_any(text, "0123456789");
    if (text.starts_with('.')) {
        text.remove_prefix(1);
        take_any(text, "0123456789");
    }
    made.layout = start.substr(0, start.size() - text.size());
    if (text.starts_with('v')) {
        text.remove_prefix(1);
        const std::string_view digits = take_any(text, "0123456789");
        std::from_chars(digits.data(), digits.data() + digits.size(), made.lanes);
    }
    made.length = take_any(text, "hlz");
    if (!text.empty()) {
        made.letter = text[0];
        text.remove_prefix(1);
    }
    return made;
}

/// One value's specifier for C, and its argument. Nothing if the two do not go together.
std::optional<std::pair<std::string, std::string>>
converted(const Conversion &conversion, const std::string &value, const Type &type) {
    const auto is = [&](std::string_view letters) {
        return letters.find(conversion.letter) != std::string_view::npos;
    };
    const auto as = [&](std::string_view length, std::string_view cast) {
        return std::pair(format("%{}{}{}", conversion.layout, length, conversion.letter),
                         format("{}{}", cast, value));
    };
    if (type.kind == Type::pointer && is("sp")) {
        return as("", is("s") ? "(const char *)" : "(const void *)");
    }
    if (type.is_number() && is("fFeEgGaA")) {
        return as("", "(double)");
    }
    if (!type.is_number() && type.kind != Type::pointer) {
        return std::nullopt;
    }
    if (is("cp")) {
        return as("", is("c") ? "(int)(long)" : "(const void *)(long)");
    }
    if (!is("diouxX")) {
        return std::nullopt;
    }
    const std::string_view length = conversion.length;
    const std::size_t bytes = length == "hh"                           ? 1
                              : length == "h"                          ? 2
                              : among(length, "l ll z")                ? 8
                              : length.empty() && conversion.lanes > 1 ? type.bytes
                                                                       : 4;
    const std::string name = bytes == 1   ? "char"
                             : bytes == 2 ? "short"
                             : bytes == 4 ? "int"
                                          : "long";
    return as("l", format("({0} long)({0} {1})(long)", is("di") ? "signed" : "unsigned", name));
}

} // namespace

std::optional<std::string> known_string(const Expression &pointer) {
    if (pointer.kind == Expression::convert || pointer.decays()) {
        return known_string(pointer[0]);
    }
    if (pointer.kind == Expression::name) {
        const Variable &variable = *pointer.variable;
        const Expression *first = variable.initialiser;
        const bool is_set =
            variable.space == Space::constant ||
            (variable.is_fixed() && first != nullptr && first->outer.end <= pointer.span.begin);
        return is_set && first != nullptr ? known_string(*first) : std::nullopt;
    }
    if (pointer.kind != Expression::list || !pointer.type->is_text()) {
        return std::nullopt;
    }
    std::string text;
    for (const auto &[index, part] : pointer.parts) {
        if (index != text.size() || part->integer == 0) {
            break;
        }
        text += static_cast<char>(part->integer);
    }
    return text;
}

std::string cpp_printf(const Expression &call, const std::vector<std::string> &arguments,
                       Target target) {
    const auto print = [&](const std::string &list) {
        return target == Target::cpu ? format("hs_print({})", list)
                                     : format("-(::printf({}) < 0)", list);
    };
    const std::optional<std::string> known = known_string(call[0]);
    if (!known) {
        return '(' + print(format("(const char *){}", fmt::join(arguments, ", "))) + ')';
    }
    std::string calls;
    std::string text;
    std::string values;
    std::size_t count = 0;
    std::size_t next = 1;
    for (std::string_view rest = *known; !rest.empty();) {
        const std::string_view start = rest;
        rest.remove_prefix(1);
        if (start[0] != '%') {
            text += start[0];
            continue;
        }
        const Conversion conversion = take_conversion(rest);
        const Type *type =
            conversion.letter != '%' && next < arguments.size() ? call[next++].type : nullptr;
        if (type == nullptr || conversion.lanes != (type->kind == Type::vector ? type->count : 1) ||
            !converted(conversion, "", type->lane())) {
            // What C leaves undefined is printed as it stands.
            for (const char c :
                 start.substr(0, conversion.letter == '%' ? 1 : start.size() - rest.size())) {
                text.append(c == '%' ? 2 : 1, c);
            }
            continue;
        }
        if (target == Target::cuda && count + conversion.lanes > most_cuda_arguments) {
            calls += format("(void){}, ", print(quote(text) + values));
            text.clear();
            values.clear();
            count = 0;
        }
        for (unsigned lane = 0; lane < conversion.lanes; ++lane, ++count) {
            const std::string &whole = arguments[next - 1];
            const auto one = converted(
                conversion, type->kind == Type::vector ? cpp_lane(whole, *type, lane) : whole,
                type->lane());
            text += (lane == 0 ? "" : ",") + one->first;
            values += ", " + one->second;
        }
    }
    return '(' + calls + print(quote(text) + values) + ')';
}

} // namespace hetsched::clc
