// SPDX-License-Identifier: MIT
// A variable that changes can be uniform for two reasons. A `for` loop's counter is, since all
// work-items reach a barrier in the same turn of a loop. Any other is if they all make the same
// assignments to it. That is assumed of each variable, until the rest bear each other out.
#include "storage.hpp"

#include "builtins.hpp"
#include "liveness.hpp"

#include <algorithm>
#include <utility>

namespace hetsched::clc {
namespace {

/// What an expression's value depends on, at most.
struct Inputs {
    bool item = false;
    bool counter = false;
    bool assigned = false; ///< a uniform variable that may change anywhere
    bool anything = false;
};

class Chooser {
  public:
    explicit Chooser(const Function &kernel);

    std::map<const Variable *, Storage> choose();

  private:
    void add_address_inputs(const Expression &object, Inputs &found) const;
    void add_inputs(const Expression &e, const Variable *self, Inputs &found) const;
    [[nodiscard]] bool is_uniform(const Expression *e) const;
    Storage choose(const Variable &variable);
    [[nodiscard]] bool together() const { return !in_branch_ && !some_left_ && awaited_.empty(); }
    void note(const void *change, const Expression *value);
    void note_changes(const Expression *e);
    void follow_loop(const Statement &s);
    void follow(const Statement &s);

    const Function &kernel_;
    const std::set<const Variable *> live_;
    std::set<const Variable *> in_scope_;      ///< at some barrier
    std::set<const Variable *> assumed_;       ///< to get the same assignments in every work-item
    std::map<const Variable *, Inputs> known_; ///< the recomputed and uniform variables
    std::map<const Variable *, Storage> chosen_;

    // What follow() has found:
    std::set<const void *> shared_; ///< the declarations and assignments that all items make alike
    bool in_branch_ = false;        ///< only some items may have entered the statement
    bool some_left_ = false;        ///< only some may have left the loop's turn
    std::set<unsigned> awaited_;    ///< the labels to which only some may have jumped
    bool in_switch_ = false;        ///< within the innermost loop
};

/// Finding an object reads nothing from it.
void Chooser::add_address_inputs(const Expression &object, Inputs &found) const {
    const Expression &whole = object.whole();
    if (whole.kind == Expression::index) {
        for (const Expression *operand : whole.operands) {
            add_inputs(*operand, nullptr, found);
        }
    } else if (whole.kind != Expression::name) {
        found.anything = true;
    } else if (whole.variable->space == Space::other) {
        found.item = true;
        found.anything |= !chosen_.contains(whole.variable);
    }
}

/// Whether the change is the loop's last clause, or one side of a comma there.
bool is_step(const Expression &change, const Expression *step) {
    return step != nullptr && (step == &change || (step->kind == Expression::comma &&
                                                   (is_step(change, step->operands[0]) ||
                                                    is_step(change, step->operands[1]))));
}

/// The expression may be computed earlier than the source says, so one that reads memory, or
/// changes anything but `self`, counts as depending on anything.
void Chooser::add_inputs(const Expression &e, const Variable *self, Inputs &found) const {
    switch (e.kind) {
    case Expression::name:
        if (const auto known = known_.find(e.variable); known != known_.end()) {
            found.item |= known->second.item;
            found.counter |= known->second.counter;
            found.assigned |= known->second.assigned;
        } else if (e.variable != self) {
            found.anything |=
                std::ranges::count(kernel_.parameters, e.variable) == 0 || !e.variable->is_fixed();
        }
        break;
    case Expression::builtin:
        found.item |= among(e.text, "get_global_id get_local_id");
        found.anything |= !is_query(e.text) && !among(e.text, "min max");
        break;
    case Expression::assign:
        found.anything |= self == nullptr || e[0].whole().variable != self;
        break;
    case Expression::address:
        add_address_inputs(e[0], found);
        return;
    case Expression::index:
    case Expression::call:
    case Expression::list:
    case Expression::compound:
        found.anything = true;
        break;
    default:
        break;
    }
    for (const Expression *operand : e.operands) {
        add_inputs(*operand, self, found);
    }
}

bool reads_any(const Expression &e, const std::set<const Variable *> &variables) {
    return variables.contains(e.variable) ||
           std::ranges::any_of(e.operands,
                               [&](const Expression *one) { return reads_any(*one, variables); });
}

bool is_counter(const Variable &variable) {
    return variable.loop != nullptr && variable.initialiser != nullptr &&
           std::ranges::all_of(variable.changes, [&](const Expression *change) {
               return is_step(*change, variable.loop->step);
           });
}

bool Chooser::is_uniform(const Expression *e) const {
    Inputs inputs;
    if (e != nullptr) {
        add_inputs(*e, nullptr, inputs);
    }
    return !inputs.anything && !inputs.item;
}

Storage Chooser::choose(const Variable &variable) {
    if (variable.escapes || variable.type->kind == Type::array) {
        return Storage::frame;
    }
    if (assumed_.contains(&variable)) {
        return Storage::uniform;
    }
    Inputs inputs;
    inputs.anything = variable.initialiser == nullptr || variable.is_literal ||
                      (!variable.changes.empty() && !is_counter(variable));
    if (!inputs.anything) {
        add_inputs(*variable.initialiser, nullptr, inputs);
        for (const Expression *change : variable.changes) {
            add_inputs(*change, &variable, inputs);
        }
    }
    if (!inputs.anything && variable.changes.empty() && !inputs.counter && !inputs.assigned) {
        known_[&variable] = inputs;
        return Storage::recomputed;
    }
    // A counter changes only outside the scope of what its loop's body declares.
    if (!inputs.anything && variable.changes.empty() && inputs.item && !inputs.assigned &&
        variable.loop == nullptr) {
        known_[&variable] = inputs;
        return Storage::derived;
    }
    if (!inputs.anything && !inputs.item && !inputs.assigned) {
        known_[&variable] = {.counter = true};
        return Storage::uniform;
    }
    return live_.contains(&variable) ? Storage::frame : Storage::scratch;
}

void Chooser::note(const void *change, const Expression *value) {
    if (together() && is_uniform(value)) {
        shared_.insert(change);
    } else {
        shared_.erase(change);
    }
}

/// `e` is a whole statement, or a loop's last clause.
void Chooser::note_changes(const Expression *e) {
    if (e != nullptr && e->kind == Expression::comma) {
        note_changes(e->operands[0]);
        note_changes(e->operands[1]);
    } else if (e != nullptr && e->kind == Expression::assign && (*e)[0].kind == Expression::name) {
        note(e, e->operands[1]);
    }
}

void Chooser::follow_loop(const Statement &s) {
    const bool outer_branch = std::exchange(in_branch_, !together() || !is_uniform(s.value));
    const bool outer_left = std::exchange(some_left_, false);
    const bool outer_switch = std::exchange(in_switch_, false);
    follow(*s.children.back());
    if (!in_branch_ && !together()) {
        // Some items are missing from the later turns.
        in_branch_ = true;
        follow(*s.children.back());
    }
    note_changes(s.step);
    in_branch_ = outer_branch;
    some_left_ = outer_left;
    in_switch_ = outer_switch;
}

void Chooser::follow(const Statement &s) {
    switch (s.kind) {
    case Statement::declarations:
        for (const Variable *one : s.variables) {
            note(one, one->initialiser);
        }
        return;
    case Statement::evaluate:
        note_changes(s.value);
        return;
    case Statement::loop:
    case Statement::do_loop:
        follow_loop(s);
        return;
    case Statement::leave:
    case Statement::next:
        some_left_ |= !together() && (s.kind == Statement::next || !in_switch_);
        return;
    case Statement::jump:
        if (!together()) {
            awaited_.insert(s.label);
        }
        return;
    case Statement::target:
        awaited_.erase(s.label);
        return;
    default:
        break;
    }
    const bool is_switch = s.kind == Statement::select;
    const bool outer_branch =
        std::exchange(in_branch_, in_branch_ || is_switch || !is_uniform(s.value));
    const bool outer_switch = std::exchange(in_switch_, in_switch_ || is_switch);
    for (const Statement *child : s.children) {
        follow(*child);
    }
    in_branch_ = outer_branch;
    in_switch_ = outer_switch;
}

Chooser::Chooser(const Function &kernel) : kernel_(kernel), live_(live_at_barriers(kernel)) {
    for (const Function::Barrier &barrier : kernel.barriers) {
        in_scope_.insert(barrier.in_scope.begin(), barrier.in_scope.end());
    }
    if (kernel.has_goto) {
        // A jump back may reach a barrier while a later variable of the same block still exists.
        in_scope_.insert(kernel.variables.begin(), kernel.variables.end());
        return;
    }
    const auto is_plain = [](const Variable *one) {
        return !one->escapes && !one->is_literal && !one->type->is_aggregate();
    };
    for (const Variable *one : in_scope_) {
        // What an inlined call returns has no name, and may be copied to a variable that is live.
        if ((live_.contains(one) || one->name.empty()) && is_plain(one) && !one->changes.empty() &&
            !is_counter(*one)) {
            assumed_.insert(one);
        }
    }
    // Also assumed is what follows from those, such as the temporary in a swap.
    const auto follows = [&](const Expression *e) { return reads_any(*e, assumed_); };
    for (const Variable *one : kernel.variables) {
        if (is_plain(one) && one->initialiser != nullptr &&
            (one->changes.empty() || in_scope_.contains(one)) &&
            (follows(one->initialiser) || std::ranges::any_of(one->changes, follows))) {
            assumed_.insert(one);
        }
    }
}

std::map<const Variable *, Storage> Chooser::choose() {
    for (;;) {
        known_.clear();
        chosen_.clear();
        shared_ = {kernel_.parameters.begin(), kernel_.parameters.end()};
        for (const Variable *one : assumed_) {
            known_[one] = {.assigned = true};
        }
        for (const Variable *one : kernel_.parameters) {
            if (!one->is_fixed()) {
                chosen_[one] = assumed_.contains(one) ? Storage::uniform : Storage::frame;
            }
        }
        for (const Variable *one : kernel_.variables) {
            if (in_scope_.contains(one) || assumed_.contains(one)) {
                const Storage storage = choose(*one);
                chosen_[one] = storage;
            }
        }
        follow(*kernel_.body);
        const auto is_refuted = [&](const Variable *one) {
            return !shared_.contains(one) ||
                   !std::ranges::all_of(one->changes,
                                        [&](const Expression *e) { return shared_.contains(e); });
        };
        if (std::erase_if(assumed_, is_refuted) == 0) {
            return chosen_;
        }
    }
}

} // namespace

std::map<const Variable *, Storage> choose_storage(const Function &kernel) {
    return Chooser(kernel).choose();
}

} // namespace hetsched::clc
