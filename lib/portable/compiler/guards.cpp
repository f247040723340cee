// SPDX-License-Identifier: MIT
#include "guards.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace hetsched::clc {
namespace {

/// The variable that the token names, if it is an integer of 32 bits or more that never changes.
const Variable *fixed_integer(const Syntax &s, Index token) {
    const auto found = s.meaning.find(token);
    if (found == s.meaning.end()) {
        return nullptr;
    }
    const Variable &variable = *found->second;
    return variable.pointers == 0 && !variable.escapes && variable.changes.empty() &&
                   s.has(variable, "int uint long ulong unsigned size_t") &&
                   !s.has(variable, "char short")
               ? &variable
               : nullptr;
}

bool is_first_id(const Syntax &s, Span span) {
    return span.end == span.begin + 4 && s[span.begin].is("get_global_id") &&
           s[span.begin + 2].is("0");
}

/// Where the operand that ends before `token` begins, if it is the global id along x; else 0.
Index id_before(const Syntax &s, Index token) {
    if (const Variable *variable = fixed_integer(s, token - 1)) {
        return is_first_id(s, variable->initialiser) ? token - 1 : 0;
    }
    return is_first_id(s, {token - 4, token}) ? token - 4 : 0;
}

} // namespace

std::string fold_guards(const Syntax &s, const Function &kernel, Text &text) {
    std::string limits;
    std::string assumptions;
    for (std::size_t position = 0; position < kernel.parameters.size(); ++position) {
        const Variable &bound = *kernel.parameters[position];
        const std::string value = fmt::format("hs_argument<hs_plain<{}>>(hs_call.slots[{}])",
                                              text.join(bound.specifiers), position);
        for (const Index use : bound.uses) {
            const Token &test = s[use - 1];
            if (fixed_integer(s, use) == nullptr || !test.among("< >=") ||
                !s[use + 1].among(") && || ; ?")) {
                continue;
            }
            if (const Index id = id_before(s, use - 1); id != 0 && s[id - 1].among("( && ||")) {
                text[id].insert(0, test.is("<") ? "(hs_item.plain || " : "(!hs_item.plain && ");
                text[use] += ')';
                limits += fmt::format(", hs_below({})", value);
            } else if (test.is("<") && s[use + 1].is(";")) {
                assumptions += fmt::format("if (hs_item.plain && {} <= 0) __builtin_unreachable();",
                                           text[use]);
                limits += fmt::format(", hs_if_positive({})", value);
            }
        }
    }
    text[kernel.body.begin] += assumptions;
    return limits;
}

} // namespace hetsched::clc
