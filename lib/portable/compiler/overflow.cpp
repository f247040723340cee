// SPDX-License-Identifier: MIT
#include "overflow.hpp"

#include "builtins.hpp"

#include <algorithm>
#include <set>

namespace hetsched::clc {
namespace {

/// A larger factor is taken for a hash's.
constexpr std::int64_t largest_stride = 1 << 20;

bool is_wide_integer(const Expression &e) {
    return e.type->kind == Type::integer && e.type->bytes >= 4;
}

bool is_linear(const Expression &e) {
    return is_wide_integer(e) && (e.kind == Expression::convert ||
                                  ((e.kind == Expression::binary || e.kind == Expression::unary) &&
                                   among(e.text, "+ - *")));
}

/// Whether it has no number so large that it is meant to overflow.
bool is_position(const Expression &e) {
    if (e.kind == Expression::literal) {
        return e.integer >= -largest_stride && e.integer <= largest_stride;
    }
    return e.body == nullptr &&
           std::ranges::all_of(e.operands, [](const Expression *one) { return is_position(*one); });
}

bool mentions(const Expression &e, const Variable &variable) {
    return e.variable == &variable || std::ranges::any_of(e.operands, [&](const Expression *one) {
               return mentions(*one, variable);
           });
}

/// Whether the assignment adds to the variable, or subtracts from it.
bool is_move(const Expression &change, const Variable &variable) {
    const Expression &from = change[1];
    if (!change.text.empty()) {
        return among(change.text, "+ -") && is_position(from) && !mentions(from, variable);
    }
    return from.kind == Expression::binary && among(from.text, "+ -") &&
           from[0].variable == &variable && is_position(from[1]) && !mentions(from[1], variable);
}

bool is_small_step(const Expression &e) {
    return e.kind == Expression::assign && among(e.text, "+ -") &&
           (e.is_step ||
            (e[1].kind == Expression::literal && e[1].integer > 0 && is_position(e[1])));
}

const Expression &unconverted(const Expression &e) {
    return e.kind == Expression::convert ? unconverted(e[0]) : e;
}

class IndexFinder {
  public:
    explicit IndexFinder(Tree &tree) {
        for (const Function &function : tree.functions) {
            for (Expression *e : function.expressions) {
                note(*e);
            }
            for (const Statement *loop : function.loops) {
                if (loop->step != nullptr && loop->value != nullptr) {
                    note_step(*loop->step, *loop->value,
                              {loop->value->outer.begin, loop->span.end});
                }
            }
        }
        while (!pending_.empty()) {
            Expression &e = *pending_.back();
            pending_.pop_back();
            follow(e);
        }
    }

  private:
    void note(Expression &e) {
        const bool moves_pointer = e.type->kind == Type::pointer &&
                                   (e.kind == Expression::binary || e.kind == Expression::assign);
        if (e.kind == Expression::index || moves_pointer) {
            pending_.insert(pending_.end(), e.operands.begin(), e.operands.end());
        } else if (e.kind == Expression::builtin && among(e.text, "vload* vstore*")) {
            pending_.push_back(e.operands[e.operands.size() - 2]);
        } else if (e.kind == Expression::call) {
            for (std::size_t i = 0; i < e.operands.size(); ++i) {
                arguments_[e.callee->parameters.at(i)].push_back(e.operands[i]);
            }
        }
    }

    static void note_step(Expression &step, const Expression &test, Span repeated) {
        if (step.kind == Expression::comma) {
            note_step(*step.operands[0], test, repeated);
            note_step(*step.operands[1], test, repeated);
        } else if (test.kind == Expression::logical && test.text == "&&") {
            note_step(step, test[0], repeated);
            note_step(step, test[1], repeated);
        } else if (is_small_step(step) && step[0].kind == Expression::name &&
                   test.kind == Expression::binary &&
                   among(test.text, step.text == "+" ? "< <=" : "> >=") &&
                   unconverted(test[0]).variable == step[0].variable) {
            const auto first_change_from = [&](unsigned offset) {
                return std::ranges::partition_point(
                    step[0].variable->changes,
                    [&](const Expression *one) { return one->span.begin < offset; });
            };
            step.stays_in_range |=
                first_change_from(repeated.end) - first_change_from(repeated.begin) == 1;
        }
    }

    void add_position(Expression *e) {
        if (e != nullptr && is_position(*e)) {
            pending_.push_back(e);
        }
    }

    /// A variable is an index if its value is computed once, and otherwise it only moves by steps.
    /// Any other may hold something else for a while, such as a hash that is then masked.
    void follow(const Variable &variable) {
        const auto is_computed = [](const Expression *e) {
            return e != nullptr && e->kind != Expression::literal;
        };
        int computed = is_computed(variable.initialiser) ? 1 : 0;
        for (const Expression *change : variable.changes) {
            if (is_move(*change, variable)) {
                continue;
            }
            if (!change->text.empty() || mentions((*change)[1], variable)) {
                return;
            }
            computed += is_computed(change->operands[1]) ? 1 : 0;
        }
        if (variable.escapes || computed > 1) {
            return;
        }
        add_position(variable.initialiser);
        for (Expression *argument : arguments_[&variable]) {
            add_position(argument);
        }
        for (Expression *change : variable.changes) {
            change->stays_in_range = true;
            add_position(change->operands[1]);
        }
    }

    void follow(Expression &e) {
        if (!is_wide_integer(e)) {
            return;
        }
        if (is_linear(e) && !e.stays_in_range) {
            e.stays_in_range = true;
            pending_.insert(pending_.end(), e.operands.begin(), e.operands.end());
        } else if (e.kind == Expression::name && seen_.insert(e.variable).second) {
            follow(*e.variable);
        } else if (e.kind == Expression::call && seen_.insert(e.callee).second) {
            for (Expression *result : e.callee->results) {
                add_position(result);
            }
        } else if (e.is_step) {
            pending_.push_back(e.operands[0]);
        }
    }

    std::vector<Expression *> pending_;
    std::map<const Variable *, std::vector<Expression *>> arguments_;
    std::set<const void *> seen_;
};

bool is_operation(const Expression &e, std::string_view operators) {
    return (e.kind == Expression::binary || e.kind == Expression::assign) &&
           among(e.text, operators) && e[0].type->kind != Type::pointer &&
           e.type->kind != Type::pointer;
}

/// Whether it is a sum or a product of ids, sizes, ints and small numbers. `small` leaves out ints,
/// and ids and sizes other than local ones.
bool is_made_of_ints(const Expression &e, bool small) {
    if (e.kind == Expression::binary) {
        return is_linear(e) && is_made_of_ints(e[0], small) && is_made_of_ints(e[1], small);
    }
    if (e.kind == Expression::convert) {
        return e[0].type->name == "int" && (!small || is_made_of_ints(e[0], small));
    }
    if (e.kind == Expression::builtin) {
        return small ? among(e.text, "get_local_id get_local_size") : is_query(e.text);
    }
    return e.kind == Expression::literal && is_position(e);
}

} // namespace

bool is_narrowed_index(const Expression &e) {
    return e.kind == Expression::convert && e.stays_in_range && among(e.type->name, "int uint") &&
           !e.has_effects && e[0].kind == Expression::binary &&
           is_made_of_ints(e[0], !e.type->is_signed);
}

bool has_narrowed_subscript(const Expression &e) {
    return e.space == Space::local && e.operands.size() == 2 && e[1].type->name == "uint" &&
           !e.has_effects && is_position(e[1]);
}

bool is_narrowed_operation(const Expression &e) {
    return e.kind == Expression::binary && is_linear(e);
}

void find_indexes(Tree &tree) {
    IndexFinder{tree};
}

bool must_wrap(const Expression &e) {
    if (e.stays_in_range ||
        (!is_operation(e, "+ - *") && (e.kind != Expression::unary || e.text != "-"))) {
        return false;
    }
    const Expression &last = *e.operands.back();
    return is_wide_integer(last) && last.type->is_signed &&
           (e.kind != Expression::assign || !e.is_step || is_wide_integer(e));
}

bool may_trap(const Expression &e) {
    if (!is_operation(e, "/ %") || e[1].type->lane().kind != Type::integer) {
        return false;
    }
    const Expression &divisor =
        e[1].kind == Expression::convert && e[1].type->kind == Type::vector ? e[1][0] : e[1];
    return divisor.kind != Expression::literal || divisor.integer == 0 || divisor.integer == -1;
}

} // namespace hetsched::clc
