// SPDX-License-Identifier: MIT
// The kernel becomes a function that jumps to the barrier where the item last stopped, and returns
// at the next. The jump is a template's argument, so each region is compiled alone. Variables whose
// values cross a barrier move out of the function, or to its top.
#include "regions.hpp"

#include "leading.hpp"
#include "storage.hpp"
#include "writer.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace hetsched::clc {
namespace {

using fmt::format;

/// An outline gives each region three loops. With more barriers, they would take minutes to
/// compile.
constexpr std::size_t most_outlined = 32;

class RegionBuilder {
  public:
    explicit RegionBuilder(const Function &kernel) : kernel_(kernel) {}

    std::string write(const std::string &name);

  private:
    void move(const Variable &variable, Storage storage);
    void replace(const Function::Barrier &barrier);
    std::string write_outline();

    const Function &kernel_;
    Rewrites rewrites_;
    std::vector<const Variable *> recomputed_, uniforms_;
    std::string frames_, uniform_, uniform_top_, top_, jumps_;
};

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
        uniform_top_ += format("{0} {1} = hs_before.{1};\n", type, name);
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
    std::string top = uniform_top_;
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
    const std::map<const Variable *, Storage> storage = choose_storage(kernel_);
    for (const Variable *parameter : kernel_.parameters) {
        if (const auto chosen = storage.find(parameter); chosen != storage.end()) {
            move(*parameter, chosen->second);
            (chosen->second == Storage::uniform ? uniform_top_ : top_) +=
                format("if (hs_from == 0) {} = {};\n", rewrites_.moved.at(parameter),
                       variable_name(*parameter, Target::cpu));
        }
    }
    for (const Variable *variable : kernel_.variables) {
        if (const auto chosen = storage.find(variable); chosen != storage.end()) {
            move(*variable, chosen->second);
        }
    }
    for (const Function::Barrier &barrier : kernel_.barriers) {
        replace(barrier);
    }
    rewrites_.finish = "return 0;";
    const std::string outline = kernel_.barriers.size() <= most_outlined ? write_outline() : "";
    Writer writer(Target::cpu, rewrites_);
    for (const Variable *variable : recomputed_) {
        top_ += line_directive(variable->place) + writer.initialisation(*variable);
    }
    return format("struct {} {{\nstruct hs_Frames {{\n{}}};\nstruct hs_Uniform {{\n{}}};{}"
                  "template <int hs_from> HS_FUNCTION static int hs_run(hs_item_type hs_item, "
                  "hs_Frames &__restrict hs_frames, long hs_index, const hs_Uniform &hs_before, "
                  "hs_Uniform &hs_after{}) {}}};\n",
                  name, frames_, uniform_, line_directive(kernel_.place) + outline,
                  writer.parameters(kernel_), writer.body(kernel_, uniform_top_ + top_ + jumps_));
}

} // namespace

std::string build_regions(const Function &kernel, const std::string &name) {
    return RegionBuilder(kernel).write(name);
}

} // namespace hetsched::clc
