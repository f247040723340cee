// SPDX-License-Identifier: MIT
#include "calls.hpp"

#include "builtins.hpp"

#include <hetsched/portable/kernel.hpp>

#include <algorithm>

namespace hetsched::clc {
namespace {

enum class Progress { unseen, begun, done };

void add_to(std::uint64_t &count, std::uint64_t more) {
    count = std::min<std::uint64_t>(count + more, UINT32_MAX);
}

void check_local_memory(const Function &function) {
    std::size_t bytes = 0;
    for (const Variable *variable : function.locals) {
        bytes += variable->type->bytes;
        if (bytes > portable::most_local_bytes) {
            throw CompileError(variable->place, "a work-group has at most 48 KiB of local memory");
        }
    }
}

void add_callee(Function &function, const Function &callee) {
    function.synchronises |= callee.synchronises;
    function.has_private_memory |= callee.has_private_memory;
    function.sees_groups |= callee.sees_groups;
    add_to(function.expanded_expressions, callee.expanded_expressions);
    if (callee.synchronises) {
        add_to(function.inlined_expressions, callee.inlined_expressions);
        add_to(function.inlined_barriers, callee.inlined_barriers);
        function.inlined_depth = std::max(function.inlined_depth, callee.inlined_depth + 1);
    }
    for (const Variable *variable : callee.locals) {
        if (std::ranges::count(function.locals, variable) == 0) {
            function.locals.push_back(variable);
        }
    }
}

void summarise(Function &function, std::map<const Function *, Progress> &progress) {
    progress[&function] = Progress::begun;
    const auto in_memory = [](const Variable *one) {
        return one->escapes && one->space != Space::local;
    };
    function.expanded_expressions = function.inlined_expressions = function.expressions.size();
    function.inlined_barriers =
        std::ranges::count_if(function.expressions, &Expression::is_barrier);
    function.inlined_depth = 1;
    function.synchronises = function.inlined_barriers != 0;
    std::ranges::copy_if(function.variables, std::back_inserter(function.locals),
                         [](const Variable *one) { return one->space == Space::local; });
    function.has_private_memory = std::ranges::any_of(function.variables, in_memory) ||
                                  std::ranges::any_of(function.parameters, in_memory);
    function.sees_groups = std::ranges::any_of(function.expressions, [](const Expression *e) {
        return e->kind == Expression::builtin &&
               (among(e->text, "get_local_id get_group_id") || is_group_copy(e->text));
    });
    for (const auto &[callee, place] : function.calls) {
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
        add_callee(function, *callee);
    }
    check_local_memory(function);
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
