// SPDX-License-Identifier: MIT
#include "guards.hpp"

#include "builtins.hpp"
#include "names.hpp"

#include <fmt/core.h>

namespace hetsched::clc {
namespace {

/// Whether it is the global id along x.
bool is_first_id(const Expression &e) {
    if (!holds_ids(e)) {
        return false;
    }
    if (e.kind == Expression::name) {
        // In `int i = i`, the initialiser does not come before the use.
        const Expression *first = e.variable->initialiser;
        return e.variable->is_fixed() && first != nullptr && first->outer.end <= e.span.begin &&
               is_first_id(*first);
    }
    return e.kind == Expression::convert
               ? is_first_id(e[0])
               : e.kind == Expression::builtin && e.text == "get_global_id" &&
                     e[0].kind == Expression::literal && e[0].integer == 0;
}

/// Whether it is the parameter, through conversions that keep any positive value.
bool is_bound(const Expression &e, const Variable &parameter) {
    if (!holds_ids(e)) {
        return false;
    }
    if (e.kind != Expression::convert) {
        return e.kind == Expression::name && e.variable == &parameter;
    }
    return (e.type->bytes > e[0].type->bytes ||
            (e.type->bytes == e[0].type->bytes && !e.type->is_signed)) &&
           is_bound(e[0], parameter);
}

bool runs_up_to(const Expression &test, const Variable &parameter) {
    return test.kind == Expression::logical
               ? runs_up_to(test[0], parameter) || runs_up_to(test[1], parameter)
               : test.kind == Expression::binary && test.text == "<" &&
                     is_bound(test[1], parameter);
}

} // namespace

Guards find_guards(const Function &kernel) {
    Guards found;
    for (std::size_t position = 0; position < kernel.parameters.size(); ++position) {
        const Variable &bound = *kernel.parameters[position];
        if (!bound.is_fixed() || bound.type->kind != Type::integer) {
            continue;
        }
        const std::string value =
            fmt::format("hs_argument<{}>(hs_call.slots[{}])", bound.type->name, position);
        const std::size_t before = found.tests.size();
        for (const Expression *e : kernel.expressions) {
            if (e->kind == Expression::binary && among(e->text, "< >=") &&
                is_bound((*e)[1], bound) && is_first_id((*e)[0])) {
                found.tests.insert(e);
            }
        }
        if (found.tests.size() != before) {
            found.limits += fmt::format(", hs_below({})", value);
        }
        for (const Statement *loop : kernel.loops) {
            if (loop->value != nullptr && runs_up_to(*loop->value, bound)) {
                found.assumptions +=
                    fmt::format("if (hs_item.plain && {} <= 0) __builtin_unreachable();",
                                variable_name(bound, Target::cpu));
                found.limits += fmt::format(", hs_if_positive({})", value);
                break;
            }
        }
    }
    return found;
}

} // namespace hetsched::clc
