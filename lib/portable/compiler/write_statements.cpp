// SPDX-License-Identifier: MIT
// Declarations, initialisers and statements as C++.
#include "source.hpp"
#include "writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace hetsched::clc {
namespace {

using fmt::format;

/// A constant array with more elements than this is copied, rather than stored one by one.
constexpr std::size_t most_stores = 16;

/// Whether the initialiser gives every part a value.
bool is_complete(const Expression &e) {
    if (e.kind != Expression::list || !e.operands.empty()) {
        return true;
    }
    bool complete = !e.type->is_union && e.parts.size() == e.type->parts();
    for (const auto &[index, part] : e.parts) {
        complete = complete && is_complete(*part);
    }
    return complete;
}

/// Adds the numbers and vectors in an initialiser, by their offsets.
void find_values(const Expression &e, std::size_t offset,
                 std::map<std::size_t, const Expression *> &values) {
    if (e.kind != Expression::list) {
        values[offset] = &e;
    }
    for (const auto &[index, part] : e.parts) {
        const Type &type = *e.type;
        find_values(*part,
                    offset + (type.kind == Type::array ? index * type.element->bytes
                                                       : type.fields[index].offset),
                    values);
    }
}

std::string alignment_of(const Variable &variable) {
    return variable.alignment != 0 ? format("alignas({}) ", variable.alignment) : "";
}

} // namespace

std::string Writer::name(const Variable &variable) const {
    if (variable.space == Space::constant && variable.initialiser->skips_member) {
        return format("(*({} *)&{})", variable.type->name, variable_name(variable, target_));
    }
    const auto moved = rewrites_.moved.find(&variable);
    return moved != rewrites_.moved.end() ? moved->second : variable_name(variable, target_);
}

/// It has no initialiser, so that a `case` or a region's jump may pass it.
std::string Writer::declaration(const Variable &variable) const {
    const bool is_local = variable.space == Space::local;
    if (rewrites_.moved.contains(&variable) || (is_local && target_ == Target::cpu)) {
        return "";
    }
    return format("{}{}{} {};", alignment_of(variable), is_local ? "__shared__ " : "",
                  variable.type->name, name(variable));
}

std::string Writer::parameters(const Function &function) const {
    std::string out;
    for (const Variable *one : function.parameters) {
        out += format(", {} {}{}", one->type->name, one->is_restrict ? "__restrict " : "",
                      variable_name(*one, target_));
    }
    for (const Variable *one : function.locals) {
        if (target_ == Target::cpu) {
            out += format(", {} &{}", one->type->name, name(*one));
        }
    }
    return out;
}

void Writer::initialise(const std::string &object, const Expression &from, Contents contents) {
    if (from.kind == Expression::compound && from.type->kind == Type::array) {
        initialise(object, from[0], contents);
        return;
    }
    if (from.kind != Expression::list) {
        const std::string text = value(from);
        steps_.push_back(format("{} = {}", object, text));
        return;
    }
    if (!from.operands.empty()) {
        initialise(object, from[0], contents);
        contents = Contents::earlier_value;
    } else if ((contents == Contents::unknown ||
                (contents == Contents::earlier_value && from.has_braces)) &&
               !is_complete(from)) {
        steps_.push_back(format("hs_clear(&{0}, sizeof {0})", object));
        contents = Contents::zeros;
    }
    for (const auto &[index, part] : from.parts) {
        initialise(from.type->kind == Type::array
                       ? format("{}[{}]", object, index)
                       : format("{}.{}", object, field_name(*from.type, index, target_)),
                   *part, contents);
    }
}

std::string Writer::initialisation(const Variable &variable) {
    const Expression &from = *variable.initialiser;
    if (from.is_constant && !from.skips_member && from.parts.size() > most_stores) {
        return format("{{ const {} hs_table = {}; hs_copy(&{}, &hs_table, sizeof hs_table); }}",
                      variable.type->name, constant_value(from), name(variable));
    }
    initialise(name(variable), from, Contents::unknown);
    std::string out;
    for (const std::string &step : std::exchange(steps_, {})) {
        out += step + "; ";
    }
    return out;
}

std::string Writer::constant_value(const Expression &e) {
    if (e.kind != Expression::list) {
        in_constant_ = true;
        std::string text = value(e);
        in_constant_ = false;
        return text;
    }
    const Type &type = *e.type;
    if (e.parts.empty()) {
        return "{}";
    }
    const std::size_t last = e.parts.rbegin()->first;
    if (type.is_text() && last + 1 < type.count && e.operands.empty()) {
        std::string text(last + 1, '\0');
        for (const auto &[index, part] : e.parts) {
            text[index] = static_cast<char>(part->integer);
        }
        if (std::ranges::all_of(e.parts, [](const auto &part) {
                return part.second->kind == Expression::literal;
            })) {
            return quote(text);
        }
    }
    std::string out = "{";
    for (std::size_t i = 0; i <= last; ++i) {
        out += type.kind == Type::record && padding_before(type, i) != 0 ? "{}, " : "";
        const auto part = e.parts.find(i);
        out += (part != e.parts.end() ? constant_value(*part->second) : "{}") + ", ";
    }
    return out + '}';
}

std::string Writer::constant(const Variable &variable) {
    // CUDA has only 64 KiB of constant memory, so strings stay out of it.
    const std::string head =
        format("{}{}{}", line_directive(variable.place), alignment_of(variable),
               target_ == Target::cpu  ? ""
               : variable.name.empty() ? "__device__ "
                                       : "__constant__ ");
    const std::string own_name = variable_name(variable, target_);
    if (!variable.initialiser->skips_member) {
        return format("{}{} const {} = {};\n", head, variable.type->name, own_name,
                      constant_value(*variable.initialiser));
    }
    // C++17 initialises only a union's first member, so the values go in a struct of their own, at
    // the same offsets.
    std::map<std::size_t, const Expression *> values;
    find_values(*variable.initialiser, 0, values);
    values[variable.type->bytes] = nullptr;
    std::string members;
    std::string list;
    std::size_t used = 0;
    for (const auto &[offset, one] : values) {
        if (offset != used) {
            members += format("char hs_padding{}[{}]; ", used, offset - used);
            list += "{}, ";
        }
        if (one != nullptr) {
            members += format("{} hs_at{}; ", one->type->name, offset);
            list += constant_value(*one) + ", ";
            used = offset + one->type->bytes;
        }
    }
    return format(
        "\n#pragma pack(push, 1)\nstruct alignas(16) {0}_type {{ {1}}};\n#pragma pack(pop)"
        "{2}const {0}_type {0} = {{{3}}};\n",
        own_name, members, head, list);
}

void Writer::braced(const Statement &s, std::string &out) {
    const bool has_own = s.kind == Statement::block;
    out += has_own ? "" : "{";
    statement(s, out);
    out += has_own ? "" : "}";
}

void Writer::loop(const Statement &s, std::string &out) {
    const bool has_first = s.kind == Statement::loop && s.children[0]->kind != Statement::block;
    if (has_first) {
        out += '{';
        statement(*s.children[0], out);
    }
    const std::string test = s.value != nullptr ? with_steps(*s.value) : "true";
    // GCC ignores the pragma, with a warning, if the test branches.
    const bool branches = test.find("&&") != std::string::npos ||
                          test.find("||") != std::string::npos ||
                          test.find('?') != std::string::npos;
    if (s.unroll && (target_ == Target::cuda || !branches)) {
        const std::string count = *s.unroll == 0 ? "" : std::to_string(*s.unroll);
        out += target_ == Target::cuda ? "\n#pragma unroll " + count
                                       : "\n#pragma GCC unroll " + (count.empty() ? "64" : count);
    }
    out += line_directive(s.place);
    if (s.kind == Statement::loop) {
        out += format("for (; {}; {})", test, s.step != nullptr ? with_steps(*s.step, true) : "");
        braced(*s.children[1], out);
    } else {
        out += "do ";
        braced(*s.children[0], out);
        out += format(" while ({});", test);
    }
    out += has_first ? "}" : "";
}

void Writer::statement(const Statement &s, std::string &out) {
    if (s.kind != Statement::block && s.kind != Statement::declarations) {
        out += line_directive(s.place);
    }
    if (const auto other = rewrites_.replaced.find(&s); other != rewrites_.replaced.end()) {
        out += other->second;
        return;
    }
    switch (s.kind) {
    case Statement::block:
        out += '{';
        for (const Statement *child : s.children) {
            statement(*child, out);
        }
        out += '}';
        break;
    case Statement::declarations:
        for (const Variable *one : s.variables) {
            out += line_directive(one->place) + (one->is_hoisted ? "" : declaration(*one));
            if (one->initialiser != nullptr && !rewrites_.initialised.contains(one)) {
                out += initialisation(*one);
            }
        }
        break;
    case Statement::evaluate:
        out += with_steps(*s.value, true) + ';';
        break;
    case Statement::branch:
        out += format("if ({})", with_steps(*s.value));
        braced(*s.children[0], out);
        if (s.children.size() == 2) {
            out += " else ";
            const Statement &other = *s.children[1];
            other.kind == Statement::branch ? statement(other, out) : braced(other, out);
        }
        break;
    case Statement::loop:
    case Statement::do_loop:
        loop(s, out);
        break;
    case Statement::select:
        out += format("switch ({})", with_steps(*s.value));
        braced(*s.children[0], out);
        break;
    case Statement::labelled:
        for (const Expression *label : s.labels) {
            out += label != nullptr ? format("case {}:;", constant_value(*label)) : "default:;";
        }
        statement(*s.children[0], out);
        break;
    case Statement::target:
        out += format("hs_label{}:;", s.label);
        for (const Statement *child : s.children) {
            statement(*child, out);
        }
        break;
    case Statement::jump:
        out += format("goto hs_label{};", s.label);
        break;
    case Statement::barrier: // see Rewrites::replaced
        break;
    case Statement::leave:
        out += "break;";
        break;
    case Statement::next:
        out += "continue;";
        break;
    case Statement::finish:
        if (function_->result->kind != Type::none) {
            out += format("return {};", s.value != nullptr ? with_steps(*s.value) : "{}");
        } else {
            out += (s.value != nullptr ? with_steps(*s.value, true) + ';' : "") + rewrites_.finish;
        }
        break;
    }
}

std::string Writer::body(const Function &function, const std::string &prologue) {
    function_ = &function;
    std::string out;
    for (const Variable *one : function.variables) {
        out += one->is_hoisted ? declaration(*one) : "";
    }
    out += prologue;
    statement(*function.body, out);
    // C lets a function end without the value that its caller does not use.
    const std::string end = function.result->kind == Type::none ? rewrites_.finish : "return {};";
    return '{' + std::exchange(temporaries_, {}) + out + end + "}\n";
}

} // namespace hetsched::clc
