// SPDX-License-Identifier: MIT
// Expressions. The order of evaluation stays that of write_expressions.cpp.
#include "lowering.hpp"

#include <algorithm>

namespace hetsched::clc {
namespace {

const Type whole_number{Type::integer, "int", 4, 4, true};

/// Whether it is *&object or (&object)[0].
bool undoes_address(const Expression &e) {
    return e.kind == Expression::index && e[0].kind == Expression::address &&
           e[0][0].type == e.type &&
           (e.operands.size() == 1 || (e[1].kind == Expression::literal && e[1].integer == 0));
}

} // namespace

bool Lowering::needs_statements(const Expression &e) {
    if (!e.has_effects) {
        return false;
    }
    if (const auto known = needs_statements_.find(&e); known != needs_statements_.end()) {
        return known->second;
    }
    bool found = e.kind == Expression::statements ||
                 (inlines_barriers_ &&
                  (e.is_barrier() || (e.kind == Expression::call && e.callee->synchronises)));
    for (const Expression *operand : e.operands) {
        found = found || needs_statements(*operand);
    }
    for (const auto &[index, part] : e.parts) {
        found = found || needs_statements(*part);
    }
    return needs_statements_[&e] = found;
}

/// Whether it is cheap, and has one value for as long as `during` is evaluated.
bool Lowering::is_stable(const Expression &e, const Expression &during) const {
    switch (e.kind) {
    case Expression::literal:
        return true;
    case Expression::convert:
        return is_stable(e[0], during);
    case Expression::address: {
        const Expression &whole = e[0].whole();
        return whole.kind == Expression::name ||
               (whole.kind == Expression::index &&
                std::ranges::all_of(whole.operands, [&](const Expression *operand) {
                    return is_stable(*operand, during);
                }));
    }
    case Expression::name:
        return !e.variable->escapes && e.variable->space != Space::local &&
               std::ranges::none_of(e.variable->changes, [&](const Expression *change) {
                   return during.outer.holds(change->span.begin);
               });
    default:
        return false;
    }
}

/// A variable that is only reached as `*&variable` can then stay in a register.
Expression *Lowering::add(Expression made) {
    if (undoes_address(made)) {
        Expression object = made[0][0];
        object.is_volatile = made.is_volatile;
        made = std::move(object);
    }
    return &tree_.expressions.emplace_back(std::move(made));
}

Expression *Lowering::number(int value) {
    return add({.type = &whole_number, .integer = value, .is_constant = true});
}

Expression *Lowering::name(Variable &variable) {
    return add({.kind = Expression::name, .type = variable.type, .variable = &variable});
}

/// Null for `void`.
Variable *Lowering::temporary(const Type &type, Expression *initialiser) {
    if (type.kind == Type::none) {
        return nullptr;
    }
    Variable &made = tree_.variables.emplace_back();
    made.number = tree_.variables.size();
    made.type = &type;
    made.place = place_;
    in_scope_.push_back(&made);
    declare(made, initialiser);
    return &made;
}

/// With no variable, the value is discarded.
void Lowering::store(Variable *variable, Expression *value) {
    if (variable == nullptr && value->is_constant) {
        return;
    }
    emit(Statement::evaluate, variable == nullptr ? value
                                                  : add({.kind = Expression::assign,
                                                         .type = variable->type,
                                                         .operands = {name(*variable), value},
                                                         .has_effects = true}));
}

/// The value, as it is now.
Expression *Lowering::kept(const Expression &e, const Expression &during) {
    Expression *made = value(e);
    return e.is_constant || is_stable(e, during) ? made : name(*temporary(*e.type, made));
}

/// The object that the expression names now.
Expression *Lowering::pinned(const Expression &e, const Expression &during) {
    Expression made = e;
    switch (e.kind) {
    case Expression::name:
        return value(e);
    case Expression::compound:
        store(nullptr, value(e));
        return name(*instance_->variables.at(e.variable));
    case Expression::member:
    case Expression::swizzle:
        made.operands = {pinned(e[0], during)};
        return add(std::move(made));
    case Expression::index:
        for (Expression *&operand : made.operands) {
            operand = kept(*operand, during);
        }
        return add(std::move(made));
    default:
        return kept(e, during);
    }
}

/// With `during`, each part is evaluated at once.
Expression *Lowering::list(const Expression &e, const Expression *during) {
    Expression made = e;
    const auto lower = [&](Expression *&part) {
        part = part->kind == Expression::list    ? list(*part, during)
               : during == nullptr               ? value(*part)
               : part->type->kind == Type::array ? pinned(*part, *during)
                                                 : kept(*part, *during);
    };
    std::ranges::for_each(made.operands, lower);
    for (auto &[index, part] : made.parts) {
        lower(part);
    }
    return add(std::move(made));
}

/// What is left of a `void` expression may be a number.
Expression *Lowering::value(const Expression &e) {
    const bool divides = needs_statements(e);
    if (e.kind == Expression::list) {
        // A list that is only implied has no span, so any change may be within it.
        const Expression anywhere{.outer = {0, UINT32_MAX}};
        return list(e, divides ? &anywhere : nullptr);
    }
    if (e.kind == Expression::statements) {
        return statement_value(e);
    }
    if (divides && e.is_barrier()) {
        emit_barrier(e);
        return number(0);
    }
    if (inlines_barriers_ && e.kind == Expression::call && e.callee->synchronises) {
        return inline_call(e);
    }
    if (divides && e.kind == Expression::comma) {
        store(nullptr, value(e[0]));
        return value(e[1]);
    }
    if (divides && (e.kind == Expression::logical ||
                    (e.kind == Expression::conditional && e[0].type->kind != Type::vector))) {
        Variable *result = temporary(*e.type);
        branches(e, result);
        return result != nullptr ? name(*result) : number(0);
    }
    if (const auto argument = instance_->arguments.find(e.variable);
        argument != instance_->arguments.end()) {
        return argument->second;
    }

    Expression made = e;
    if (e.kind == Expression::name && instance_->variables.contains(e.variable)) {
        made.variable = instance_->variables.at(e.variable);
    } else if (e.kind == Expression::compound) {
        made.variable = &copy_of(*e.variable);
        made.operands[0] = made.variable->initialiser = value(e[0]);
        made_->variables.push_back(made.variable);
    } else if (e.kind == Expression::assign && e.type->kind != Type::record) {
        made.operands[1] = needs_statements(e[0]) ? kept(e[1], e) : value(e[1]);
        made.operands[0] = value(e[0]);
    } else {
        std::size_t last = 0;
        for (std::size_t i = 0; divides && i < e.operands.size(); ++i) {
            last = needs_statements(e[i]) ? i : last;
        }
        for (std::size_t i = 0; i < e.operands.size(); ++i) {
            made.operands[i] = i >= last                         ? value(e[i])
                               : e[i].type->kind == Type::record ? pinned(e[i], e)
                                                                 : kept(e[i], e);
        }
    }
    return add(std::move(made));
}

/// Records how the copy uses its variables. Some of the original's addresses are gone.
void Lowering::survey(Expression &e) {
    for (Expression *operand : e.operands) {
        survey(*operand);
    }
    for (const auto &[index, part] : e.parts) {
        survey(*part);
    }
    made_->expressions.push_back(&e);
    const bool is_change = e.kind == Expression::assign;
    Variable *variable = (is_change || e.kind == Expression::address ? e[0] : e).whole().variable;
    if (variable != nullptr && variable->space == Space::other) {
        variable->escapes |= e.kind == Expression::address || e.is_volatile;
        if (is_change) {
            variable->changes.push_back(&e);
        }
    }
    made_->has_private_memory |=
        (variable != nullptr && variable->space == Space::other && variable->escapes) ||
        (e.kind == Expression::call && e.callee->has_private_memory);
}

} // namespace hetsched::clc
