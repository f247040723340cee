// SPDX-License-Identifier: MIT
// Statements, and the expressions that become branches or blocks.
#include "lowering.hpp"

#include <utility>

namespace hetsched::clc {

Statement &Lowering::emit(Statement::Kind kind, Expression *value) {
    Statement &made =
        tree_.statements.emplace_back(Statement{.kind = kind, .place = place_, .value = value});
    out_->push_back(&made);
    return made;
}

/// Or with Statement::target, the place where a jump lands.
void Lowering::emit_jump(Statement::Kind kind, unsigned label) {
    emit(kind).label = label;
}

void Lowering::emit_barrier(const Expression &call) {
    for (const Expression *operand : call.operands) {
        if (operand->has_effects) {
            store(nullptr, value(*operand));
        }
    }
    Statement &made = emit(Statement::barrier);
    made.label = call.integer;
    made_->barriers.push_back({&made, in_scope_});
    barrier_calls_.emplace_back(&made, instance_->calls);
}

/// Gathers what `fill` emits.
template <typename Fill> Statement *Lowering::block(Fill fill) {
    Statement &made = tree_.statements.emplace_back();
    Statements *outer = std::exchange(out_, &made.children);
    const std::size_t variables = in_scope_.size();
    const Place place = place_;
    fill();
    place_ = place;
    in_scope_.resize(variables);
    out_ = outer;
    return &made;
}

Variable &Lowering::copy_of(const Variable &original) {
    Variable &made = tree_.variables.emplace_back(original);
    if (instance_->end != 0) {
        made.number = tree_.variables.size();
        made.is_inlined = true;
    }
    made.escapes = false;
    made.changes.clear();
    instance_->variables[&original] = &made;
    in_scope_.push_back(&made);
    return made;
}

void Lowering::declare(Variable &variable, Expression *initialiser) {
    variable.initialiser = initialiser;
    made_->variables.push_back(&variable);
    emit(Statement::declarations).variables = {&variable};
}

void Lowering::declaration(const Variable &original) {
    Variable &made = copy_of(original);
    const Expression *first = original.initialiser;
    // The initialiser's statements come first, and may name the variable.
    made.is_hoisted |= first != nullptr && needs_statements(*first);
    declare(made, first != nullptr ? value(*first) : nullptr);
}

void Lowering::branches(const Expression &e, Variable *result) {
    const bool is_logical = e.kind == Expression::logical;
    const auto side = [&](bool taken) {
        return block([&] {
            if (!is_logical) {
                store(result, value(e[taken ? 1 : 2]));
            } else if (taken == (e.text == "||")) {
                store(result, number(taken ? 1 : 0));
            } else {
                Expression rest = e;
                rest.operands = {number(taken ? 1 : 0), value(e[1])};
                store(result, add(std::move(rest)));
            }
        });
    };
    Statement &made = emit(Statement::branch, value(e[0]));
    made.children = {side(true), side(false)};
}

Expression *Lowering::statement_value(const Expression &e) {
    Variable *result = temporary(*e.type);
    Statement *body = block([&] {
        for (const Statement *child : e.body->children) {
            statement(*child);
        }
        if (e.body->value != nullptr) {
            store(result, value(*e.body->value));
        }
    });
    out_->push_back(body);
    return result != nullptr ? name(*result) : number(0);
}

Expression *Lowering::inline_call(const Expression &call) {
    const Function &callee = *call.callee;
    const Place &place = instance_->function->calls.at(call.integer).place;
    Instance inner{.function = &callee,
                   .calls = place.text() + (instance_->end != 0 ? ", " + instance_->calls : ""),
                   .result = temporary(*callee.result),
                   .end = ++tree_.labels};
    Instance *const outer = instance_;
    const auto pass = [&](const Variable &parameter, Expression *argument) {
        instance_ = &inner;
        declare(copy_of(parameter), argument);
        instance_ = outer;
    };
    Statement *body = block([&] {
        std::vector<std::pair<const Variable *, Expression *>> records;
        for (std::size_t i = 0; i < call.operands.size(); ++i) {
            const Variable &parameter = *callee.parameters[i];
            if (parameter.is_fixed() && is_stable(call[i], call)) {
                inner.arguments[&parameter] = value(call[i]);
            } else if (parameter.type->kind == Type::record) {
                records.emplace_back(&parameter, pinned(call[i], call));
            } else {
                pass(parameter, value(call[i]));
            }
        }
        for (const auto &[parameter, object] : records) {
            pass(*parameter, object);
        }
        instance_ = &inner;
        for (const Statement *child : callee.body->children) {
            statement(*child);
        }
        instance_ = outer;
    });
    out_->push_back(body);
    emit_jump(Statement::target, inner.end);
    made_->has_goto |= callee.has_goto;
    return inner.result != nullptr ? name(*inner.result) : number(0);
}

/// A test or a step that needs statements moves into the body.
void Lowering::loop(const Statement &s) {
    const bool is_do = s.kind == Statement::do_loop;
    const bool moves_test = s.value != nullptr && needs_statements(*s.value);
    const bool moves_step = s.step != nullptr && needs_statements(*s.step);
    if (!is_do) {
        statement(*s.children[0]);
    }
    place_ = s.place;
    Statement &made = emit(moves_test ? Statement::loop : s.kind);
    made.unroll = s.unroll;
    made.value = s.value != nullptr && !moves_test ? value(*s.value) : nullptr;
    made.step = s.step != nullptr && !moves_step ? value(*s.step) : nullptr;
    if (made.kind == Statement::loop) {
        made.children.push_back(block([] {}));
    }
    if (!is_do) {
        for (const Variable *counter : s.children[0]->variables) {
            instance_->variables.at(counter)->loop = &made;
        }
    }
    const auto test = [&] {
        Statement &branch = emit(Statement::branch, value(*s.value));
        branch.children = {block([] {}), block([&] { emit(Statement::leave); })};
    };
    const unsigned label = moves_step || (moves_test && is_do) ? ++tree_.labels : 0;
    made.children.push_back(block([&] {
        if (moves_test && !is_do) {
            test();
        }
        const unsigned outer = std::exchange(next_round_, label);
        if (label == 0) {
            statement(*s.children.back());
        } else {
            Statement *body = block([&] { statement(*s.children.back()); });
            out_->push_back(body);
            emit_jump(Statement::target, label);
        }
        next_round_ = outer;
        if (moves_step) {
            store(nullptr, value(*s.step));
        } else if (moves_test && is_do) {
            test();
        }
    }));
}

void Lowering::finish(const Statement &s) {
    Expression *result = s.value != nullptr ? value(*s.value) : nullptr;
    if (instance_->end == 0) {
        emit(Statement::finish, result);
        return;
    }
    if (result != nullptr) {
        store(instance_->result, result);
    }
    emit_jump(Statement::jump, instance_->end);
}

void Lowering::statement(const Statement &s) {
    const auto alone = [&](const Statement *child) { return block([&] { statement(*child); }); };
    place_ = s.place.line != 0 ? s.place : place_;
    switch (s.kind) {
    case Statement::block:
    case Statement::loop:
    case Statement::do_loop: {
        Statement *made = block([&] {
            if (s.kind != Statement::block) {
                loop(s);
                return;
            }
            for (const Statement *child : s.children) {
                statement(*child);
            }
        });
        out_->push_back(made);
        break;
    }
    case Statement::declarations:
        for (Variable *one : s.variables) {
            if (one->space == Space::local) {
                emit(Statement::declarations).variables = {one};
            } else {
                declaration(*one);
            }
        }
        break;
    case Statement::labelled: {
        Statement &made = emit(s.kind);
        made.labels = s.labels;
        made.children = {block([] {})};
        statement(*s.children[0]);
        break;
    }
    case Statement::jump:
    case Statement::target: {
        unsigned &label = instance_->labels[s.label];
        label = label != 0 ? label : ++tree_.labels;
        emit_jump(s.kind, label);
        for (const Statement *child : s.children) {
            statement(*child);
        }
        break;
    }
    case Statement::next:
        emit_jump(next_round_ != 0 ? Statement::jump : s.kind, next_round_);
        break;
    case Statement::evaluate:
        store(nullptr, value(*s.value));
        break;
    case Statement::finish:
        finish(s);
        break;
    default: {
        Statement &made = emit(s.kind, s.value != nullptr ? value(*s.value) : nullptr);
        for (const Statement *child : s.children) {
            Statement *one = alone(child);
            // A chain of `else if` stays flat, and braces are not doubled.
            const bool is_bare = one->children.size() == 1 && one->children[0]->kind == child->kind;
            made.children.push_back(is_bare ? one->children[0] : one);
        }
    }
    }
}

void Lowering::survey(Statement &s) {
    for (const Variable *one : s.variables) {
        if (one->initialiser != nullptr) {
            survey(*one->initialiser);
        }
    }
    for (Expression *e : {s.value, s.step}) {
        if (e != nullptr) {
            survey(*e);
        }
    }
    for (Statement *child : s.children) {
        survey(*child);
    }
    if (s.kind == Statement::loop || s.kind == Statement::do_loop) {
        made_->loops.push_back(&s);
    }
}

Function &Lowering::copy(const Function &original) {
    made_ = &tree_.lowered.emplace_back(original);
    made_->variables.clear();
    made_->expressions.clear();
    made_->loops.clear();
    made_->has_private_memory = false;
    Instance own{.function = &original, .calls = ""};
    instance_ = &own;
    for (Variable *&parameter : made_->parameters) {
        parameter = &copy_of(*parameter);
    }
    made_->body = block([&] { statement(*original.body); })->children[0];
    survey(*made_->body);
    instance_ = nullptr;

    // Each copy of a barrier is a site of its own, and is told from the others by its calls.
    std::map<unsigned, unsigned> copies;
    for (const auto &[barrier, calls] : barrier_calls_) {
        ++copies[barrier->label];
    }
    for (const auto &[barrier, calls] : barrier_calls_) {
        if (copies[barrier->label] > 1) {
            tree_.barriers.push_back(tree_.barriers[barrier->label - 1] + " (called from " + calls +
                                     ')');
            barrier->label = tree_.barriers.size();
        }
    }
    return *made_;
}

} // namespace hetsched::clc
