// SPDX-License-Identifier: MIT
#include "emit.hpp"

#include "guards.hpp"
#include "regions.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace hetsched::clc {
namespace {

using fmt::format;

constexpr std::string_view notice = "// Made by hetsched-clc from {}. Edit that file instead.\n";

/// The user's code goes in an inner namespace, so that its names hide the built-in ones.
constexpr std::string_view open_language = "\nnamespace hetsched::portable::language {\n"
                                           "namespace {\n";
constexpr std::string_view close_language = "\n}\n}\n";

std::vector<const Function *> kernels(const Syntax &s) {
    std::vector<const Function *> found;
    for (const Function &function : s.functions) {
        if (function.is_kernel && !function.body.empty()) {
            found.push_back(&function);
        }
    }
    return found;
}

std::string quote(std::string_view text) {
    std::string out = "\"";
    for (const char c : text) {
        const auto byte = static_cast<unsigned char>(c);
        out += c == '\n'                           ? "\\n\"\n\""
               : c == '"' || c == '\\' || c == '?' ? std::string{'\\', c}
               : byte < ' ' || byte > '~'          ? format("\\{:03o}", byte)
                                                   : std::string{c};
    }
    return out + '"';
}

/// As the user wrote it.
std::string spelling(const Syntax &s, const Variable &variable) {
    std::string out;
    for (Index i = variable.specifiers.begin; i < variable.declarator.end; ++i) {
        out += (out.empty() || out.ends_with('*') ? "" : " ") + s[i].text;
    }
    return out;
}

std::string_view role(const Syntax &s, const Variable &parameter) {
    return parameter.pointers == 0              ? "value"
           : s.has(parameter, "local")          ? "local"
           : s.has(parameter, "const constant") ? "input"
                                                : "output";
}

std::string for_opencl(const Syntax &s) {
    Text text(s, Target::opencl);
    for (const Function *kernel : kernels(s)) {
        text[kernel->body.begin] += "if (hs_item.s3) return;";
    }
    return (s.source.contracts ? "" : "#pragma OPENCL FP_CONTRACT OFF\n") + text.print();
}

std::string for_cuda(const Syntax &s) {
    Text text(s, Target::cuda);
    std::string types;
    std::string entries;
    for (const Function *kernel : kernels(s)) {
        std::string parameters = "hs_piece hs_item";
        std::string arguments = "hs_item";
        for (const Variable *one : kernel->parameters) {
            const std::string name = format("hs_{}", one->name);
            types += text.alias(*one, name);
            const bool local = role(s, *one) == "local";
            parameters += local ? ", unsigned " + name : format(", hs_user::{0} {0}", name);
            arguments += local ? format(", (hs_user::{0})(hs_shared + {0})", name) : ", " + name;
        }
        entries += format("{}extern \"C\" __global__ void hs_kernel_{}({}) {{ hs_user::{}({}); }}",
                          text.at(kernel->name), s[kernel->name].text, parameters,
                          text[kernel->name], arguments);
        for (const Variable *variable : kernel->variables) {
            std::string &first = text[variable->specifiers.begin];
            if (s.is_local(*variable) && !first.starts_with("__shared__ ")) {
                first.insert(0, "__shared__ ");
            }
        }
    }
    for (const Function &function : s.functions) {
        text[function.whole.begin].insert(0, "__device__ ");
    }
    for (const Variable *global : s.globals) {
        std::string &first = text[global->specifiers.begin];
        if (!global->is_type && !first.starts_with("__constant__ ")) {
            first.insert(0, "__constant__ ");
        }
    }
    return format("\nnamespace hetsched::portable::language::user {{{}{}}}\n"
                  "namespace hs_user = hetsched::portable::language::user;{}\n",
                  text.print(), types, entries);
}

/// Turns the kernel's `local` variables into parameters, which refer to the worker's local buffer.
/// Appends a typedef for each to `before`, and returns the typedefs' names.
std::vector<std::string> hoist_local_memory(const Syntax &s, const Function &kernel, Text &text,
                                            std::string &before) {
    std::vector<std::string> types;
    std::string sizes = "0";
    for (const Variable *variable : kernel.variables) {
        if (s.is_local(*variable)) {
            const std::string &type = types.emplace_back(format("hs_local{}", variable->name));
            sizes += format(" + sizeof({})", type);
            before += text.alias(*variable, type) + text.at(variable->name);
            before += format("static_assert({} <= most_local_bytes, \"a work-group has at most 48 "
                             "KiB of local memory\");\n",
                             sizes);
            std::string &close = text[s[kernel.name + 1].partner];
            close.insert(close.size() - 1, format(", {} &{}", type, text[variable->name]));
        }
    }
    for (const Variable *variable : kernel.variables) {
        if (s.is_local(*variable)) {
            text.erase({variable->specifiers.begin, variable->declarator.end + 1});
        }
    }
    return types;
}

/// Whether work-items in one loop may be taken to touch different memory: see each_item().
bool independent(const Syntax &s, const Function &kernel) {
    const auto in_memory = [&](const Variable *one) { return one->escapes && !s.is_local(*one); };
    return std::ranges::none_of(s.reachable(kernel), [&](const Function *function) {
        return std::ranges::any_of(function->variables, in_memory) ||
               std::ranges::any_of(function->parameters, in_memory);
    });
}

/// The kernel's entry points for both levels of the instruction set. Returns Kernel's last members.
std::string entry_points(const Syntax &s, const Function &kernel, const Text &text,
                         const std::string &limits, std::string &code) {
    const std::string &name = s[kernel.name].text;
    const std::string arguments = format("&{}, {}", text[kernel.name], independent(s, kernel));
    const bool barriers = s.calls(kernel, "barrier");
    std::string loops;
    std::string frame_bytes = "0";
    if (!barriers) {
        loops = format("hs_loops<{}, {}>", arguments, s.calls(kernel, "get_local_id get_group_id"));
    } else if (const auto regions = build_regions(s, kernel, text, "hs_cut_" + name)) {
        code += *regions;
        loops = format("hs_regions<{}, hs_cut_{}", arguments, name);
        for (const Index barrier : s.barriers) {
            loops += kernel.body.holds(barrier) ? format(", {}", s.site(barrier)) : "";
        }
        loops += '>';
        frame_bytes = format("sizeof(hs_cut_{}::hs_Frames)", name);
    }

    std::string members = frame_bytes;
    for (const std::string_view level : {"", "HS_WIDE"}) {
        const std::string head = format("{}[[gnu::flatten, {}]]", text.at(kernel.name), level);
        const std::string suffix = (level.empty() ? "_baseline_" : "_wide_") + name;
        if (!loops.empty()) {
            code += format("{} portable::Stop hs_loops{}(const portable::Call &hs_call, const "
                           "portable::Box &hs_box) {{ return {}(hs_call, hs_box{}); }}",
                           head, suffix, loops, limits);
        }
        if (barriers) {
            code += format("{} void hs_thread{}(portable::Thread::Transfer hs_start) {{ "
                           "hs_thread<&{}>(hs_start); }}",
                           head, suffix, text[kernel.name]);
        }
        members += format(", {{{}, {}}}", loops.empty() ? "nullptr" : "hs_loops" + suffix,
                          barriers ? "hs_thread" + suffix : "nullptr");
    }
    return members;
}

std::string describe(const Syntax &s, const Function &kernel, const Text &text,
                     const std::vector<std::string> &local_types, const std::string &limits) {
    const std::string &name = s[kernel.name].text;
    std::string code = format("\nconstexpr portable::Parameter hs_parameters_{}[] = {{", name);
    for (const Variable *one : kernel.parameters) {
        code += format("{}{{portable::Parameter::{}, hs_type<{}>(), {}}},", text.at(one->name),
                       role(s, *one), text.join(one->specifiers), quote(spelling(s, *one)));
    }
    code += format("{{}}}};\nconstexpr portable::Type hs_variables_{}[] = {{", name);
    for (const std::string &type : local_types) {
        code += format("hs_type<{}>(), ", type);
    }
    code += "{}};\n";
    const std::string members = entry_points(s, kernel, text, limits, code);
    const auto &group = kernel.required_group;
    return code +
           format("\nconstexpr portable::Kernel hs_kernel_{0}{{&hs_program, \"{0}\", "
                  "hs_parameters_{0}, {1}, hs_variables_{0}, {2}, {{{3}, {4}, {5}}}, {6}}};\n",
                  name, kernel.parameters.size(), local_types.size(), group[0], group[1], group[2],
                  members);
}

std::string diagnostics() {
    std::string out = "#pragma GCC diagnostic ignored \"-Wpragmas\"\n"
                      "#pragma GCC diagnostic ignored \"-Wunknown-warning-option\"\n";
    for (const char *warning :
         {"narrowing", "c++11-narrowing", "psabi", "shadow", "sign-compare", "type-limits",
          "unused-function", "unused-parameter", "unused-variable", "unused-but-set-variable",
          "unused-but-set-parameter", "maybe-uninitialized", "missing-field-initializers",
          "implicit-fallthrough", "misleading-indentation", "parentheses", "pass-failed"}) {
        out += format("#pragma GCC diagnostic ignored \"-W{}\"\n", warning);
    }
    return out + "#pragma GCC diagnostic error \"-Wvla\"\n"
                 "#pragma GCC diagnostic error \"-Wreturn-type\"\n";
}

} // namespace

std::string emit_header(const Syntax &s, const Names &names) {
    std::string out =
        format(notice, names.file) +
        format("#pragma once\n\n#include <hetsched/portable.hpp>\n\nnamespace {} {{\n",
               names.space);
    for (const Function *kernel : kernels(s)) {
        out += '\n';
        for (const Variable *parameter : kernel->parameters) {
            out += format("/// {}\n", spelling(s, *parameter));
        }
        out += format("extern const hetsched::portable::Kernel {};\n", cpp_name(s[kernel->name]));
    }
    return out + format("\n}} // namespace {}\n", names.space);
}

std::string emit_code(const Syntax &s, const Names &names, std::string_view preprocessed) {
    std::string out = format(notice, names.file) + diagnostics();
    if (!s.source.contracts) {
        out += "#ifdef __clang__\n#pragma clang fp contract(off)\n#else\n"
               "#pragma GCC optimize(\"fp-contract=off\")\n#endif\n";
    }
    out += "#include <hetsched/portable/cpu.hpp>\n";
    out += open_language;
    out += "constexpr const char *hs_barriers[] = {";
    for (const Index barrier : s.barriers) {
        out += '"' + s[barrier].place() + "\", ";
    }
    out += format("nullptr}};\nconstexpr portable::Program hs_program{{portable::layout, {},\n{},\n"
                  "{},\n{},\n{}, hs_barriers}};\n",
                  quote(names.file), quote(preprocessed), quote(for_opencl(s)), quote(for_cuda(s)),
                  s.source.contracts);

    Text text(s, Target::cpu);
    std::string exports;
    Index printed = 1;
    for (const Function *kernel : kernels(s)) {
        out += text.print({printed, kernel->whole.begin});
        const auto local_types = hoist_local_memory(s, *kernel, text, out);
        const std::string limits = s.calls(*kernel, "barrier") ? "" : fold_guards(s, *kernel, text);
        out += text.print(kernel->whole) + describe(s, *kernel, text, local_types, limits);
        printed = kernel->whole.end;
        exports += format("extern constexpr hetsched::portable::Kernel {} = "
                          "hetsched::portable::language::hs_kernel_{};\n",
                          cpp_name(s[kernel->name]), s[kernel->name].text);
    }
    out += text.print({printed, s.source.tokens.size() - 1});
    out += close_language;
    return out + format("namespace {} {{\n{}}}\n", names.space, exports);
}

} // namespace hetsched::clc
