// SPDX-License-Identifier: MIT
// The kernel becomes a function that jumps to the barrier where the item last stopped, and returns
// at the next. The jump is a template's argument, so each region is compiled alone. A jump may not
// pass a declaration, so every variable with a barrier in its scope moves to the function's top.
#include "regions.hpp"

#include <algorithm>

namespace hetsched::clc {
namespace {

/// Where a moved variable lives.
enum class Storage {
    scratch,    ///< its value crosses no barrier
    recomputed, ///< it follows from ids and arguments; the compiler can then see unit strides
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
    RegionBuilder(const Syntax &syntax, const Function &kernel, Text text)
        : s_(syntax), kernel_(kernel), text_(std::move(text)) {
        std::ranges::copy_if(s_.barriers, std::back_inserter(barriers_),
                             [&](Index barrier) { return kernel.body.holds(barrier); });
    }

    [[nodiscard]] bool possible() const;
    std::string write(const std::string &name);

  private:
    [[nodiscard]] bool moves(const Variable &variable) const {
        return !s_.is_local(variable) && std::ranges::any_of(barriers_, [&](Index barrier) {
            return variable.scope.holds(barrier);
        });
    }

    [[nodiscard]] bool crosses(const Variable &variable) const;
    [[nodiscard]] Inputs inputs(Span expression, const Variable *self) const;
    Storage choose(const Variable &variable);
    std::string declare(const Variable &variable, Storage storage);
    void move(const Variable &variable);
    void keep_parameter(const Variable &parameter);
    void replace_barrier(Index barrier);

    static std::string name_of(const Variable &variable) {
        return "hs_v" + std::to_string(variable.name);
    }

    const Syntax &s_;
    const Function &kernel_;
    Text text_;
    std::vector<Index> barriers_;
    std::map<const Variable *, Inputs> known_; ///< the recomputed and uniform variables
    std::vector<const Variable *> uniforms_;
    std::string types_, frames_, uniform_, top_;
};

bool RegionBuilder::possible() const {
    const auto is_statement = [&](Index barrier) {
        return kernel_.statements.contains(barrier) && s_[s_[barrier + 1].partner + 1].is(";");
    };
    const auto hides_barrier = [&](Index call) {
        const Function *callee = s_.function(s_[call].text);
        return callee != nullptr && s_.calls(*callee, "barrier");
    };
    // A variable can move only if its type can be written outside the function.
    const auto cannot_move = [&](const Variable *variable) {
        const auto used = s_.meaning.lower_bound(variable->declarator.begin);
        return moves(*variable) &&
               ((variable->is_array && s_[variable->name + 2].is("]")) ||
                (used != s_.meaning.end() && variable->declarator.holds(used->first)));
    };
    return !kernel_.declares_types && std::ranges::all_of(barriers_, is_statement) &&
           std::ranges::none_of(kernel_.calls, hides_barrier) &&
           std::ranges::none_of(kernel_.variables, cannot_move);
}

bool RegionBuilder::crosses(const Variable &variable) const {
    return std::ranges::any_of(barriers_, [&](Index barrier) {
        return variable.scope.holds(barrier) && std::ranges::any_of(variable.uses, [&](Index use) {
                   return use > barrier || std::ranges::any_of(kernel_.loops, [&](Span loop) {
                              return loop.begin > variable.name && loop.holds(use) &&
                                     loop.holds(barrier);
                          });
               });
    });
}

/// The expression may be computed earlier than the source says, so one that could trap counts as
/// depending on anything.
Inputs RegionBuilder::inputs(Span expression, const Variable *self) const {
    Inputs found;
    for (Index i = expression.begin; i < expression.end; ++i) {
        const Token &token = s_[i];
        const auto meaning = s_.meaning.find(i);
        const Variable *variable = meaning == s_.meaning.end() ? nullptr : meaning->second;
        if (variable == nullptr) {
            found.item |= token.among("get_global_id get_local_id");
            found.anything |=
                token.among("[ { ->") ||
                (token.among("/ %") && (s_[i + 1].kind != Token::number || s_[i + 1].is("0"))) ||
                (token.is("*") && s_[i - 1].kind == Token::symbol && !s_[i - 1].is(")")) ||
                (token.kind == Token::word && lanes_of(token.text) == 0 &&
                 !token.among("get_global_id get_local_id get_group_id get_local_size min max "
                              "get_num_groups get_global_size size_t unsigned"));
        } else if (const auto known = known_.find(variable); known != known_.end()) {
            found.item |= known->second.item;
            found.counter |= known->second.counter;
            found.anything |= std::ranges::count(variable->changes, i) != 0;
        } else if (variable != self) {
            found.anything |= std::ranges::count(kernel_.parameters, variable) == 0 ||
                              variable->pointers != 0 || variable->escapes ||
                              !variable->changes.empty();
        }
    }
    return found;
}

Storage RegionBuilder::choose(const Variable &variable) {
    if (variable.escapes || variable.is_array) {
        return Storage::frame;
    }
    const Inputs first = inputs(variable.initialiser, nullptr);
    if (!variable.initialiser.empty() && !first.anything && variable.pointers == 0) {
        if (variable.changes.empty() && !first.counter) {
            known_[&variable] = first;
            return Storage::recomputed;
        }
        const Inputs step = inputs(variable.loop_step, &variable);
        if (!first.item && !step.item && !step.anything &&
            std::ranges::all_of(variable.changes,
                                [&](Index change) { return variable.loop_step.holds(change); })) {
            known_[&variable] = {.counter = true};
            return Storage::uniform;
        }
    }
    return crosses(variable) ? Storage::frame : Storage::scratch;
}

/// Declares the variable in `storage`, and returns its new spelling.
std::string RegionBuilder::declare(const Variable &variable, Storage storage) {
    std::string name = name_of(variable);
    const std::string type = name + "_type";
    const std::string declaration = "hs_plain<" + type + "> " + name;
    types_ += text_.alias(variable, type);
    if (storage == Storage::frame) {
        frames_ += "hs_each<" + type + "> " + name + ";\n";
        name = "hs_frames." + name + "[hs_index]";
    } else if (storage == Storage::recomputed) {
        top_ += text_.at(variable.name) + declaration + " = " + text_.join(variable.initialiser) +
                ";\n";
    } else if (storage == Storage::uniform) {
        uniform_ += declaration + ";\n";
        top_ += declaration + " = hs_before." + name + ";\n";
        uniforms_.push_back(&variable);
    } else {
        top_ += declaration + ";\n";
    }
    for (const Index use : variable.uses) {
        text_[use] = name;
    }
    return name;
}

/// Moves the variable, and turns its old declaration into an assignment.
void RegionBuilder::move(const Variable &variable) {
    const Storage storage = choose(variable);
    const std::string name = declare(variable, storage);
    const Span value = variable.initialiser;
    text_.erase(variable.declarator);
    if (value.empty() || storage == Storage::recomputed) {
        text_.erase({variable.declarator.end, std::max(variable.declarator.end, value.end)});
        text_[variable.name] = "void()";
    } else if (s_[value.begin].is("{")) {
        text_[variable.name] = "hs_assign(" + name + ',';
        text_[value.begin - 1] = name_of(variable) + "_type";
        text_[value.end - 1] += ')';
    } else {
        text_[variable.name] = name;
    }
}

void RegionBuilder::keep_parameter(const Variable &parameter) {
    top_ += "if (hs_from == 0) " + declare(parameter, Storage::frame) + " = " +
            text_[parameter.name] + ";\n";
}

void RegionBuilder::replace_barrier(Index barrier) {
    const std::string site = std::to_string(s_.site(barrier));
    std::string stop = "{";
    for (const Variable *variable : uniforms_) {
        if (variable->scope.holds(barrier)) {
            stop += "hs_after." + name_of(*variable) + " = " + name_of(*variable) + ';';
        }
    }
    text_.erase({barrier, s_[barrier + 1].partner + 2});
    text_[barrier] = stop + "return " + site + "; hs_site" + site + ":;}";
    top_ += "if (hs_from == " + site + ") goto hs_site" + site + ";\n";
}

std::string RegionBuilder::write(const std::string &name) {
    for (const Variable *parameter : kernel_.parameters) {
        if (parameter->escapes || !parameter->changes.empty()) {
            keep_parameter(*parameter);
        }
    }
    std::vector<Span> specifiers;
    for (const Variable *variable : kernel_.variables) {
        if (moves(*variable)) {
            move(*variable);
            specifiers.push_back(variable->specifiers);
        }
    }
    for (const Span span : specifiers) {
        text_.erase(span);
    }
    for (const Index barrier : barriers_) {
        replace_barrier(barrier);
    }
    for (const Index keyword : kernel_.returns) {
        text_[keyword] = "return 0";
    }
    text_[kernel_.name + 1] =
        "(hs_item_type hs_item, hs_Frames &__restrict hs_frames, long hs_index, "
        "const hs_Uniform &hs_before, hs_Uniform &hs_after";
    text_[kernel_.name + 1] += kernel_.parameters.empty() ? "" : ",";

    const std::string parameters = text_.join({kernel_.name + 1, kernel_.body.begin});
    return types_ + "struct " + name + " {\nstruct hs_Frames {\n" + frames_ +
           "};\nstruct hs_Uniform {\n" + uniform_ + "};\n" + text_.at(kernel_.name) +
           "template <int hs_from> HS_FUNCTION static int hs_run" + parameters + "{\n" + top_ +
           text_.print(kernel_.body) + "return 0;\n}\n};\n";
}

} // namespace

std::optional<std::string> build_regions(const Syntax &syntax, const Function &kernel, Text text,
                                         const std::string &name) {
    RegionBuilder builder(syntax, kernel, std::move(text));
    return builder.possible() ? std::optional(builder.write(name)) : std::nullopt;
}

} // namespace hetsched::clc
