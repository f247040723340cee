// SPDX-License-Identifier: MIT
#include "calls.hpp"

#include "builtins.hpp"

#include <algorithm>

namespace hetsched::clc {
namespace {

enum class Progress { unseen, begun, done };

void summarise(Function &function, std::map<const Function *, Progress> &progress) {
    progress[&function] = Progress::begun;
    const auto in_memory = [](const Variable *one) {
        return one->escapes && one->space != Space::local;
    };
    function.synchronises = !function.barriers.empty();
    function.has_private_memory = std::ranges::any_of(function.variables, in_memory) ||
                                  std::ranges::any_of(function.parameters, in_memory);
    function.sees_groups = std::ranges::any_of(function.expressions, [](const Expression *e) {
        return e->kind == Expression::builtin && among(e->text, "get_local_id get_group_id");
    });
    for (const auto &[callee, place] : function.calls) {
        if (callee->is_kernel) {
            throw CompileError(place, "a kernel cannot be called; move its work to a function");
        }
        if (callee->body == nullptr) {
            throw CompileError(place,
                               "'" + callee->name + "' is never defined; #include its source");
        }
        if (progress[callee] == Progress::begun) {
            throw CompileError(place, "recursion is outside the portable subset; use a loop");
        }
        if (progress[callee] == Progress::unseen) {
            summarise(*callee, progress);
        }
        function.synchronises |= callee->synchronises;
        function.has_private_memory |= callee->has_private_memory;
        function.sees_groups |= callee->sees_groups;
    }
    progress[&function] = Progress::done;
}

void mark_used(Function &function) {
    function.is_used = true;
    for (const Function::Call &call : function.calls) {
        if (!call.callee->is_used) {
            mark_used(*call.callee);
        }
    }
}

} // namespace

void follow_calls(Tree &tree) {
    std::map<const Function *, Progress> progress;
    for (Function &function : tree.functions) {
        if (progress[&function] == Progress::unseen) {
            summarise(function, progress);
        }
        if (function.is_kernel) {
            mark_used(function);
        }
    }
}

} // namespace hetsched::clc
