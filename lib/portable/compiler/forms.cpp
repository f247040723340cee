// SPDX-License-Identifier: MIT
#include "forms.hpp"

#include "base/text.hpp"
#include "lowering.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace hetsched::clc {
namespace {

using fmt::format;

// Limits on what inlining adds to a kernel, which can be exponential in the source's length. The
// C++ compiler takes time that grows faster than the number of barriers, and limits the nesting of
// braces.
constexpr std::uint64_t most_barriers = 64;
constexpr std::uint64_t most_expressions = 100'000;
constexpr std::uint64_t most_depth = 64;

/// Empty if the kernel's barriers can be inlined.
std::string why_threads(const Function &kernel) {
    std::uint64_t barriers = 0;
    std::uint64_t expressions = 0;
    for (const auto &[callee, place] : kernel.calls) {
        if (!callee->synchronises) {
            continue;
        }
        barriers += callee->inlined_barriers;
        expressions += callee->inlined_expressions;
        const std::string excess =
            barriers > most_barriers         ? format("add over {} barriers", most_barriers)
            : expressions > most_expressions ? format("add over {} operations", most_expressions)
            : callee->inlined_depth > most_depth ? format("nest over {} calls", most_depth)
                                                 : "";
        if (!excess.empty()) {
            return format("inlining the call to {} at {} would {}", callee->name, place.text(),
                          excess);
        }
    }
    return "";
}

void find_inlined(const Function &function, std::set<std::string> &names,
                  std::set<const Function *> &seen) {
    for (const auto &[callee, place] : function.calls) {
        if (callee->synchronises && seen.insert(callee).second) {
            names.insert(callee->name);
            find_inlined(*callee, names, seen);
        }
    }
}

std::string form_of(const Function &kernel) {
    if (!kernel.synchronises) {
        return "one loop over work-items";
    }
    if (kernel.inlined == nullptr) {
        return "user-level threads, which are several times slower, because " + why_threads(kernel);
    }
    std::set<std::string> names;
    std::set<const Function *> seen;
    find_inlined(kernel, names, seen);
    const std::size_t count = kernel.inlined->barriers.size();
    return format("loops over work-items, cut at {} barrier{}", count, count == 1 ? "" : "s") +
           (names.empty() ? "" : format(", with {} inlined", fmt::join(names, ", ")));
}

void write_form(const Function &kernel, std::string_view severity, std::ostream &out) {
    out << detail::escape_controls(format("{}: {}: kernel {} runs on the CPU as {}",
                                          kernel.place.text(), severity, kernel.name,
                                          form_of(kernel)))
        << '\n';
}

} // namespace

void choose_forms(Tree &tree) {
    for (Function &function : tree.functions) {
        const bool has_statements = std::ranges::any_of(
            function.expressions, [](const Expression *e) { return e->body != nullptr; });
        if (function.is_used && has_statements) {
            function.plain = &Lowering(tree, false).copy(function);
        }
        if (function.is_kernel && function.synchronises && why_threads(function).empty()) {
            function.inlined = &Lowering(tree, true).copy(function);
        }
    }
}

void report_forms(const Tree &tree, std::ostream &out) {
    for (const Function *kernel : tree.kernels) {
        write_form(*kernel, "note", out);
    }
}

void warn_of_threads(const Tree &tree, std::ostream &out) {
    for (const Function *kernel : tree.kernels) {
        if (kernel->synchronises && kernel->inlined == nullptr) {
            write_form(*kernel, "warning", out);
        }
    }
}

} // namespace hetsched::clc
