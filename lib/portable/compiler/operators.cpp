// SPDX-License-Identifier: MIT
#include "operators.hpp"

#include "builtins.hpp"
#include "overflow.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>

namespace hetsched::clc {
namespace {

using fmt::format;

const Type promoted_int{Type::integer, "int", 4, 4, true};

/// GNU C counts a `void *` in bytes.
std::string countable(const std::string &text, const Type &type) {
    const bool is_void = type.kind == Type::pointer && type.element->kind == Type::none;
    return is_void ? format("((char *){})", text) : text;
}

/// The left operand has been converted to `type`. The result has `result`'s type.
std::string operation(const Expression &e, const Type &type, const Type &result,
                      const std::string &left, const std::string &right) {
    if (type.kind == Type::vector) {
        return among(e.text, "<< >>")
                   ? format("({1} {0} hs_shift{{}} {0} {2})", e.text, left, right)
                   : format("({} {} {})", left, e.text, right);
    }
    const std::string as_unsigned = type.bytes == 8 ? "ulong" : "uint";
    if (among(e.text, "<< >>")) {
        return format("(({})(({}){} {} ({} & {})))", type.name,
                      e.text == "<<" ? as_unsigned : type.name, left, e.text, right,
                      8 * type.bytes - 1);
    }
    if (may_trap(e)) {
        return format("hs_{}<{}>({}, {})", e.text == "/" ? "quotient" : "remainder", type.name,
                      left, right);
    }
    if (must_wrap(e)) {
        return format("(({0})(({1}){2} {3} ({1}){4}))", type.name, as_unsigned, left, e.text,
                      right);
    }
    if (among(e.text, "== != < <= > >=")) {
        return format("((int)({} {} {}))", left, e.text, right);
    }
    const std::string text =
        format("({} {} {})", countable(left, type), e.text, countable(right, *e[1].type));
    return result.kind == Type::pointer ? format("(({}){})", result.name, text) : text;
}

} // namespace

std::string cpp_literal(const Expression &e, bool in_constant) {
    const Type &type = *e.type;
    if (type.kind != Type::real) {
        const bool is_small = e.integer >= 0 && e.integer <= INT32_MAX;
        const std::string number =
            format("{}{}", static_cast<std::uint64_t>(e.integer), is_small ? "" : "UL");
        return is_small && type.name == "int" ? number : format("(({}){})", type.name, number);
    }
    if (std::isfinite(e.real)) {
        return format("({:a}{})", e.real, type.bytes == 4 ? "f" : "");
    }
    if (in_constant) {
        return format("(({}){}{})", type.name, std::signbit(e.real) ? "-" : "",
                      std::isnan(e.real) ? "HS_NAN" : "HS_INFINITY");
    }
    return format("(({})hs_as<double>({}UL))", type.name, std::bit_cast<std::uint64_t>(e.real));
}

std::string cpp_lane(const std::string &vector, const Type &type, unsigned lane) {
    return type.count <= 4 ? format("{}.{}", vector, "xyzw"[lane])
                           : format("{}.all[{}]", vector, lane);
}

std::string cpp_cast(const std::string &text, const Type &from, const Type &to) {
    if (from.name == to.name) {
        return text;
    }
    if (from.kind == Type::vector && to.kind != Type::none) {
        return format("hs_as<{}>({})", to.name, text);
    }
    const bool is_address = (from.kind == Type::pointer && to.kind == Type::integer) ||
                            (from.is_number() && to.kind == Type::pointer);
    return format("(({}){}{})", to.name, is_address ? "(ulong)" : "", text);
}

std::string cpp_unary(const Expression &e, const std::string &operand) {
    if (must_wrap(e)) {
        return format("(({0})-(u{0}){1})", e.type->name, operand);
    }
    return e.text == "!" && e.type->kind != Type::vector
               ? format("(({})!{})", e.type->name, operand)
               : format("({}{})", e.text, operand);
}

std::string cpp_binary(const Expression &e, const std::string &left, const std::string &right) {
    return operation(e, *e[0].type, *e.type, left, right);
}

std::string cpp_update(const Expression &e, const std::string &old, const std::string &right) {
    // clang has converted the right operand to the operation's type, except for shifts and
    // pointers.
    const Type &stored = *e.type;
    const Type &type = stored.kind == Type::pointer || stored.kind == Type::vector ? stored
                       : !among(e.text, "<< >>")                                   ? *e[1].type
                       : stored.bytes < 4                                          ? promoted_int
                                                                                   : stored;
    return cpp_cast(operation(e, type, type, cpp_cast(old, stored, type), right), type, stored);
}

} // namespace hetsched::clc
