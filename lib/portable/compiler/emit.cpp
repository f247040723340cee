// SPDX-License-Identifier: MIT
#include "emit.hpp"

#include "guards.hpp"
#include "opencl.hpp"
#include "regions.hpp"
#include "writer.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace hetsched::clc {
namespace {

using fmt::format;

constexpr std::string_view notice = "// Made by hetsched-clc from {}. Edit that file instead.\n";

/// Of the expressions in a kernel with every call expanded. Beyond it, the C++ compiler chooses
/// what to inline.
constexpr std::uint64_t most_flattened = 200'000;

/// A string literal for each line.
std::string quote_lines(std::string_view text) {
    std::string out = "\"\"";
    while (!text.empty()) {
        const std::size_t size = std::min(text.find('\n'), text.size() - 1) + 1;
        out += '\n' + quote(text.substr(0, size));
        text.remove_prefix(size);
    }
    return out;
}

std::string_view role(const Variable &parameter) {
    return parameter.type->kind != Type::pointer                                 ? "value"
           : parameter.points_to == Space::local                                 ? "local"
           : parameter.points_to == Space::constant || parameter.points_to_const ? "input"
                                                                                 : "output";
}

const Function &plain(const Function &function) {
    return function.plain != nullptr ? *function.plain : function;
}

Guards guards_of(const Function &function, Target target) {
    const bool in_loops = target == Target::cpu && function.is_kernel && !function.synchronises;
    return in_loops ? find_guards(plain(function)) : Guards{};
}

/// The records, the constants, and the functions that the kernels need.
std::string definitions(const Tree &tree, Target target) {
    std::string out = define_records(tree, target);
    for (const Variable *constant : tree.constants) {
        out += Writer(target).constant(*constant);
    }
    std::string bodies;
    for (const Function &original : tree.functions) {
        if (!original.is_used) {
            continue;
        }
        const Function &function = plain(original);
        const Guards guards = guards_of(original, target);
        Rewrites rewrites;
        rewrites.guards = guards.tests;
        Writer writer(target, rewrites);
        const std::string head =
            format("{}{}{} {}(hs_item_type hs_item{})", line_directive(function.place),
                   target == Target::cuda ? "__device__ " : "", function.result->name,
                   function.unique_name(), writer.parameters(function));
        out += head + ';';
        bodies += head + writer.body(function, guards.assumptions);
    }
    return out + bodies;
}

std::string for_cuda(const Tree &tree) {
    std::string types;
    std::string entries;
    for (const Function *kernel : tree.kernels) {
        std::string parameters = "hs_piece hs_item";
        std::string arguments = "hs_item";
        for (const Variable *one : kernel->parameters) {
            const std::string name = format("hs_{}", one->number);
            types += format("using {} = {};\n", name, one->type->name);
            const bool local = role(*one) == "local";
            parameters += local ? ", unsigned " + name : format(", hs_user::{0} {0}", name);
            arguments += local ? format(", (hs_user::{0})(hs_shared + {0})", name) : ", " + name;
        }
        entries += format("{}extern \"C\" __global__ void hs_kernel_{}({}) {{ hs_user::{}({}); }}",
                          line_directive(kernel->place), kernel->name, parameters,
                          kernel->unique_name(), arguments);
    }
    return format("\nnamespace hetsched::portable::language::user {{\n{}{}}}\n"
                  "namespace hs_user = hetsched::portable::language::user;{}\n",
                  definitions(tree, Target::cuda), types, entries);
}

/// The kernel's entry points for each level of the instruction set. Returns Kernel's last members.
std::string entry_points(const Function &kernel, std::string &code) {
    const std::string &name = kernel.name;
    // Work-items in one loop may be taken to touch different memory: see each_item().
    const std::string arguments =
        format("&{}, {}", kernel.unique_name(),
               !(kernel.inlined != nullptr ? *kernel.inlined : kernel).has_private_memory);
    std::string loops;
    std::string frame_bytes = "0";
    if (!kernel.synchronises) {
        loops = format("hs_loops<{}, {}>", arguments, kernel.sees_groups);
    } else if (kernel.inlined != nullptr) {
        code += build_regions(*kernel.inlined, "hs_cut_" + name);
        loops = format("hs_regions<{}, hs_cut_{}", arguments, name);
        for (const Function::Barrier &barrier : kernel.inlined->barriers) {
            loops += format(", {}", barrier.statement->label);
        }
        loops += '>';
        frame_bytes = format("sizeof(hs_cut_{}::hs_Frames)", name);
    }

    const char *flatten = kernel.expanded_expressions <= most_flattened ? "gnu::flatten" : "";
    const auto head = [&](std::string_view level) {
        return format("{}[[{}, {}]]", line_directive(kernel.place), flatten, level);
    };
    const auto add_loops = [&](std::string_view level, const std::string &suffix) {
        code += format("{} portable::Stop hs_loops{}(const portable::Call &hs_call, const "
                       "portable::Box &hs_box) {{ return {}(hs_call, hs_box{}); }}",
                       head(level), suffix, loops, guards_of(kernel, Target::cpu).limits);
        return "hs_loops" + suffix;
    };
    // AVX-512 repays its time to compile where a kernel computes much for each byte.
    const bool computes = !kernel.synchronises && !(kernel.loops.empty() && kernel.calls.empty());
    const std::string widest = "_widest_" + name;
    std::string members = frame_bytes;
    for (const std::string_view level : {"", "HS_WIDE"}) {
        const std::string suffix = (level.empty() ? "_baseline_" : "_wide_") + name;
        std::string entry = loops.empty() ? "nullptr" : add_loops(level, suffix);
        if (computes && !level.empty()) {
            entry = format("hs_widest_loops<{}, {}>", entry, add_loops("HS_WIDEST", widest));
        }
        if (kernel.synchronises) {
            code += format("{} void hs_thread{}(portable::Thread::Transfer hs_start) {{ "
                           "hs_thread<&{}>(hs_start); }}",
                           head(level), suffix, kernel.unique_name());
        }
        members +=
            format(", {{{}, {}}}", entry, kernel.synchronises ? "hs_thread" + suffix : "nullptr");
    }
    return members;
}

std::string describe(const Function &kernel) {
    std::string code =
        format("\nconstexpr portable::Parameter hs_parameters_{}[] = {{", kernel.name);
    for (const Variable *one : kernel.parameters) {
        const Type &type = one->type->kind == Type::pointer ? *one->type->element : *one->type;
        code += format("{{portable::Parameter::{}, hs_type<{}>(), {}}},\n", role(*one),
                       type.bytes != 0 ? type.name : "void", quote(one->declaration));
    }
    code += format("{{}}}};\nconstexpr portable::Type hs_variables_{}[] = {{", kernel.name);
    for (const Variable *one : kernel.locals) {
        code += format("hs_type<{}>(), ", one->type->name);
    }
    code += "{}};\n";
    const std::string members = entry_points(kernel, code);
    const auto &group = kernel.required_group;
    return code +
           format("\nconstexpr portable::Kernel hs_kernel_{0}{{&hs_program, \"{0}\", "
                  "hs_parameters_{0}, {1}, hs_variables_{0}, {2}, {{{3}, {4}, {5}}}, {6}}};\n",
                  kernel.name, kernel.parameters.size(), kernel.locals.size(), group[0], group[1],
                  group[2], members);
}

/// The C++ compiler's warnings would be about code that the user did not write. A frame that is too
/// large for a work-item's stack stays an error; kernel-flags can say so only to GCC.
std::string diagnostics() {
    std::string out = "#ifdef __clang__\n#pragma clang diagnostic ignored \"-Weverything\"\n"
                      "#if !__has_feature(address_sanitizer)\n"
                      "#pragma clang diagnostic error \"-Wframe-larger-than\"\n#endif\n#else\n";
    for (const char *warning : {"pragmas",
                                "pedantic",
                                "address",
                                "address-of-packed-member",
                                "aggressive-loop-optimizations",
                                "array-bounds",
                                "bool-compare",
                                "char-subscripts",
                                "dangling-pointer",
                                "div-by-zero",
                                "format",
                                "format-overflow",
                                "format-security",
                                "format-zero-length",
                                "implicit-fallthrough",
                                "int-in-bool-context",
                                "maybe-uninitialized",
                                "misleading-indentation",
                                "missing-field-initializers",
                                "nonnull",
                                "overflow",
                                "packed-not-aligned",
                                "parentheses",
                                "psabi",
                                "restrict",
                                "return-local-addr",
                                "sequence-point",
                                "shadow",
                                "sign-compare",
                                "stringop-overflow",
                                "stringop-overread",
                                "switch-bool",
                                "switch-outside-range",
                                "switch-unreachable",
                                "tautological-compare",
                                "type-limits",
                                "uninitialized",
                                "unused-but-set-parameter",
                                "unused-but-set-variable",
                                "unused-const-variable",
                                "unused-function",
                                "unused-label",
                                "unused-parameter",
                                "unused-value",
                                "unused-variable",
                                "volatile",
                                "zero-length-bounds"}) {
        out += format("#pragma GCC diagnostic ignored \"-W{}\"\n", warning);
    }
    return out + "#endif\n";
}

} // namespace

std::string emit_header(const Tree &tree, const Names &names) {
    std::string out =
        format(notice, names.file) +
        format("#pragma once\n\n#include <hetsched/portable.hpp>\n\nnamespace {} {{\n",
               names.space);
    for (const Function *kernel : tree.kernels) {
        out += '\n';
        for (const Variable *parameter : kernel->parameters) {
            out += format("/// {}\n", parameter->declaration);
        }
        out += format("extern const hetsched::portable::Kernel {};\n", kernel_name(*kernel));
    }
    return out + format("\n}} // namespace {}\n", names.space);
}

std::string emit_code(const Source &source, const Tree &tree, const Names &names,
                      std::string_view preprocessed) {
    std::string out = format(notice, names.file) + diagnostics();
    if (!source.contracts) {
        out += "#ifdef __clang__\n#pragma clang fp contract(off)\n#else\n"
               "#pragma GCC optimize(\"fp-contract=off\")\n#endif\n";
    }
    out += "#include <hetsched/portable/cpu.hpp>\n";
    out += tree.prints.empty() ? "" : "#include <hetsched/portable/print.hpp>\n";
    out += "\nnamespace hetsched::portable::language {\nnamespace {\n"
           "constexpr const char *hs_barriers[] = {";
    for (const std::string &barrier : tree.barriers) {
        out += quote(barrier) + ", ";
    }
    out +=
        format("nullptr}};\nconstexpr portable::Program hs_program{{portable::layout, {},\n{},\n"
               "{},\n{},\n{}, hs_barriers}};\n",
               quote(names.file), quote_lines(preprocessed), quote_lines(for_opencl(source, tree)),
               quote_lines(for_cuda(tree)), source.contracts);
    out += definitions(tree, Target::cpu);
    std::string exports;
    for (const Function *kernel : tree.kernels) {
        out += describe(*kernel);
        exports += format("extern constexpr hetsched::portable::Kernel {} = "
                          "::hetsched::portable::language::hs_kernel_{};\n",
                          kernel_name(*kernel), kernel->name);
    }
    return out + format("\n}}\n}}\nnamespace {} {{\n{}}}\n", names.space, exports);
}

} // namespace hetsched::clc
