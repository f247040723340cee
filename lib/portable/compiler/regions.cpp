// SPDX-License-Identifier: MIT
// The kernel becomes a function that jumps to the barrier where the item last stopped, and returns
// at the next. The jump is a template's argument, so each region is compiled alone. Variables whose
// values cross a barrier move out of the function, or to its top.
#include "regions.hpp"

#include "builtins.hpp"
#include "leading.hpp"
#include "liveness.hpp"
#include "writer.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace hetsched::clc {
namespace {

using fmt::format;

/// Where a variable with a barrier in its scope lives.
enum class Storage {
    scratch,    ///< its value crosses no barrier
    recomputed, ///< it follows from ids and arguments; the compiler can then see unit strides
    derived,    ///< the same, but it follows from loops' counters too
    uniform,    ///< all items of a group agree on it, as on the counter of a loop with a barrier
    frame,      ///< each item has its own copy, in an array
};

/// What an expression's value depends on, at most.
struct Inputs {
    bool item = false;
    bool counter = false;
    bool anything = false;
};

class RegionBuilder {
  public:
    explicit RegionBuilder(const Function &kernel)
        : kernel_(kernel), live_(live_at_barriers(kernel)) {}

    std::string write(const std::string &name);

  private:
    void add_address_inputs(const Expression &object, Inputs &found) const;
    void add_inputs(const Expression &e, const Variable *self, Inputs &found) const;
    Storage choose(const Variable &variable);
    void move(const Variable &variable, Storage storage);
    void replace(const Function::Barrier &barrier);
    std::string write_outline();

    const Function &kernel_;
    const std::set<const Variable *> live_;
    Rewrites rewrites_;
    std::map<const Variable *, Inputs> known_; ///< the recomputed and uniform variables
    std::vector<const Variable *> recomputed_, uniforms_;
    std::string frames_, uniform_, top_, jumps_;
};

/// Finding an object reads nothing from it.
void RegionBuilder::add_address_inputs(const Expression &object, Inputs &found) const {
    const Expression &whole = object.whole();
    if (whole.kind == Expression::index) {
        for (const Expression *operand : whole.operands) {
            add_inputs(*operand, nullptr, found);
        }
    } else if (whole.kind != Expression::name) {
        found.anything = true;
    } else if (whole.variable->space == Space::other) {
        found.item = true;
        found.anything |= !rewrites_.moved.contains(whole.variable);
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
void RegionBuilder::add_inputs(const Expression &e, const Variable *self, Inputs &found) const {
    switch (e.kind) {
    case Expression::name:
        if (const auto known = known_.find(e.variable); known != known_.end()) {
            found.item |= known->second.item;
            found.counter |= known->second.counter;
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

Storage RegionBuilder::choose(const Variable &variable) {
    if (variable.escapes || variable.type->kind == Type::array) {
        return Storage::frame;
    }
    Inputs inputs;
    inputs.anything = variable.initialiser == nullptr || variable.is_literal;
    if (!inputs.anything) {
        add_inputs(*variable.initialiser, nullptr, inputs);
    }
    if (!inputs.anything && variable.changes.empty() && !inputs.counter) {
        known_[&variable] = inputs;
        return Storage::recomputed;
    }
    // A counter changes only outside the scope of what its loop's body declares.
    if (!inputs.anything && variable.changes.empty() && inputs.item && variable.loop == nullptr) {
        known_[&variable] = inputs;
        return Storage::derived;
    }
    // An item could skip a change anywhere but in the loop's last clause.
    for (const Expression *change : variable.changes) {
        inputs.anything |= variable.loop == nullptr || !is_step(*change, variable.loop->step);
        add_inputs(*change, &variable, inputs);
    }
    if (!inputs.anything && !inputs.item) {
        known_[&variable] = {.counter = true};
        return Storage::uniform;
    }
    return live_.contains(&variable) ? Storage::frame : Storage::scratch;
}

void RegionBuilder::move(const Variable &variable, Storage storage) {
    std::string name = format("hs_moved{}_{}", variable.number, variable.name);
    const std::string &type = variable.type->name;
    if (storage == Storage::frame && variable.alignment != 0) {
        frames_ += format("struct alignas({}) {{ {} value; }} {}[hs_frame_items];\n",
                          variable.alignment, type, name);
        name = format("hs_frames.{}[hs_index].value", name);
    } else if (storage == Storage::frame) {
        frames_ += format("{} {}[hs_frame_items];\n", type, name);
        name = format("hs_frames.{}[hs_index]", name);
    } else if (storage == Storage::recomputed || storage == Storage::derived) {
        top_ += format("{} {};\n", type, name);
        recomputed_.push_back(&variable);
        if (storage == Storage::recomputed) {
            rewrites_.initialised.insert(&variable);
        }
    } else if (storage == Storage::uniform) {
        uniform_ += format("{} {};\n", type, name);
        top_ += format("{0} {1} = hs_before.{1};\n", type, name);
        uniforms_.push_back(&variable);
    } else {
        return;
    }
    rewrites_.moved[&variable] = name;
}

void RegionBuilder::replace(const Function::Barrier &barrier) {
    std::string saves;
    for (const Variable *variable : uniforms_) {
        if (kernel_.has_goto || std::ranges::count(barrier.in_scope, variable) != 0) {
            saves += format("hs_after.{0} = {0};", rewrites_.moved.at(variable));
        }
    }
    const unsigned site = barrier.statement->label;
    rewrites_.replaced[barrier.statement] = format("{{{0}return {1}; hs_site{1}:;}}", saves, site);
    jumps_ += format("if (hs_from == {0}) goto hs_site{0};\n", site);
}

/// The function for hs_regions() that finds a row's leading items.
std::string RegionBuilder::write_outline() {
    Writer writer(Target::cpu, rewrites_);
    std::string top;
    for (const Variable *variable : uniforms_) {
        top +=
            format("{0} {1} = hs_before.{1};", variable->type->name, rewrites_.moved.at(variable));
    }
    for (const Variable *variable : recomputed_) {
        top += format("{} {};", variable->type->name, rewrites_.moved.at(variable)) +
               writer.initialisation(*variable);
    }
    const Outline found = outline(
        kernel_, {{recomputed_.begin(), recomputed_.end()}, {uniforms_.begin(), uniforms_.end()}},
        writer, rewrites_.replaced);
    rewrites_.guards = found.tests;
    return format("template <int hs_from> HS_FUNCTION static int hs_outline(hs_item_type hs_item, "
                  "Leading &hs_leading, hs_Frames &hs_frames, long hs_index, "
                  "const hs_Uniform &hs_before, hs_Uniform &hs_after{}) "
                  "{{{}{}{}{}return 0;}}\nstatic constexpr bool hs_has_tests = {};\n",
                  writer.parameters(kernel_), writer.temporaries(), top, jumps_, found.statements,
                  !found.tests.empty());
}

std::string RegionBuilder::write(const std::string &name) {
    for (const Variable *parameter : kernel_.parameters) {
        if (!parameter->is_fixed()) {
            move(*parameter, Storage::frame);
            top_ += format("if (hs_from == 0) {} = {};\n", rewrites_.moved.at(parameter),
                           variable_name(*parameter, Target::cpu));
        }
    }
    std::set<const Variable *> in_scope;
    for (const Function::Barrier &barrier : kernel_.barriers) {
        in_scope.insert(barrier.in_scope.begin(), barrier.in_scope.end());
    }
    for (const Variable *variable : kernel_.variables) {
        // A jump back may reach a barrier while a later variable of the same block still exists.
        if (kernel_.has_goto || in_scope.contains(variable)) {
            move(*variable, choose(*variable));
        }
    }
    for (const Function::Barrier &barrier : kernel_.barriers) {
        replace(barrier);
    }
    rewrites_.finish = "return 0;";
    const std::string outline = write_outline();
    Writer writer(Target::cpu, rewrites_);
    for (const Variable *variable : recomputed_) {
        top_ += line_directive(variable->place) + writer.initialisation(*variable);
    }
    return format("struct {} {{\nstruct hs_Frames {{\n{}}};\nstruct hs_Uniform {{\n{}}};{}"
                  "template <int hs_from> HS_FUNCTION static int hs_run(hs_item_type hs_item, "
                  "hs_Frames &__restrict hs_frames, long hs_index, const hs_Uniform &hs_before, "
                  "hs_Uniform &hs_after{}) {}}};\n",
                  name, frames_, uniform_, line_directive(kernel_.place) + outline,
                  writer.parameters(kernel_), writer.body(kernel_, top_ + jumps_));
}

} // namespace

std::string build_regions(const Function &kernel, const std::string &name) {
    return RegionBuilder(kernel).write(name);
}

} // namespace hetsched::clc
