// SPDX-License-Identifier: MIT
#include "names.hpp"

#include "builtins.hpp"
#include "source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace hetsched::clc {
namespace {

using fmt::format;

bool is_cpp_keyword(const std::string &name) {
    return among(
        name, "alignas alignof and and_eq bitand bitor catch char8_t char16_t char32_t class "
              "compl concept const_cast consteval constexpr constinit co_await co_return "
              "co_yield decltype delete dynamic_cast explicit export friend mutable namespace "
              "new noexcept not not_eq nullptr operator or or_eq protected public "
              "reinterpret_cast requires static_assert static_cast template this thread_local "
              "throw try typeid typename typeof using virtual wchar_t xor xor_eq linux unix asm");
}

/// NVRTC has macros of every style, so no name is safe there.
bool can_keep(const std::string &name, Target target) {
    return target == Target::cpu && !name.empty() && !among(name, "_* HETSCHED_*") &&
           !is_cpp_keyword(name) && std::ranges::count(number_types(), name) == 0;
}

std::size_t cpp_alignment(const Type &type) {
    return std::min(type.alignment, most_alignment);
}

void define_record(const Type &record, Target target, std::set<const Type *> &done,
                   std::string &out) {
    if (record.kind == Type::array) {
        define_record(*record.element, target, done, out);
    }
    if (record.fields.empty() || !done.insert(&record).second) {
        return;
    }
    std::string members;
    std::string checks = format("sizeof({}) == {}", record.name, record.bytes);
    bool packed = false;
    for (std::size_t i = 0; i <= record.fields.size(); ++i) {
        if (const std::size_t bytes = padding_before(record, i); bytes != 0) {
            members += format("char hs_padding{}[{}]; ", i, bytes);
        }
        if (i < record.fields.size()) {
            const Type::Field &field = record.fields[i];
            const std::string name = field_name(record, i, target);
            define_record(*field.type, target, done, out);
            packed |= field.offset % cpp_alignment(*field.type) != 0 ||
                      cpp_alignment(record) < cpp_alignment(*field.type);
            members += format("{} {}; ", field.type->name, name);
            if (target == Target::cpu) {
                checks +=
                    format(" && __builtin_offsetof({}, {}) == {}", record.name, name, field.offset);
            }
        }
    }
    out += format("{}{} alignas({}) {} {{ {}}};\n{}static_assert({}, \"OpenCL's layout\");\n",
                  packed ? "#pragma pack(push, 1)\n" : "", record.is_union ? "union" : "struct",
                  cpp_alignment(record), record.name, members, packed ? "#pragma pack(pop)\n" : "",
                  checks);
}

} // namespace

std::string kernel_name(const Function &kernel) {
    return is_cpp_keyword(kernel.name) ? kernel.name + '_' : kernel.name;
}

std::string variable_name(const Variable &variable, Target target) {
    return variable.space == Space::other && !variable.is_hoisted && !variable.is_inlined &&
                   can_keep(variable.name, target)
               ? variable.name
               : format("hs_v{}_{}", variable.number, variable.name);
}

std::string field_name(const Type &record, std::size_t index, Target target) {
    const std::string &name = record.fields[index].name;
    return can_keep(name, target) ? name : format("hs_m{}_{}", index, name);
}

std::string line_directive(const Place &place) {
    return place.line == 0 ? "" : format("\n#line {} {}\n", place.line, quote(place.file));
}

std::size_t padding_before(const Type &record, std::size_t index) {
    const bool at_end = index == record.fields.size();
    if (record.is_union) {
        return at_end && record.alignment > most_alignment ? record.bytes : 0;
    }
    const std::size_t used =
        index == 0 ? 0 : record.fields[index - 1].offset + record.fields[index - 1].type->bytes;
    return (at_end ? record.bytes : record.fields[index].offset) - used;
}

std::string define_records(const Tree &tree, Target target) {
    std::string out;
    for (const Type &type : tree.types) {
        if (type.kind == Type::record) {
            out += format("{} {};\n", type.is_union ? "union" : "struct", type.name);
        }
    }
    std::set<const Type *> done;
    for (const Type &type : tree.types) {
        define_record(type, target, done, out);
    }
    return out;
}

} // namespace hetsched::clc
