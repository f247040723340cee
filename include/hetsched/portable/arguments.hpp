// SPDX-License-Identifier: MIT
// What can be passed to a portable kernel.
#pragma once

#include <hetsched/portable/kernel.hpp>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <span>
#include <type_traits>

namespace hetsched::portable {

/// Laid out as OpenCL C's vectors are: Vector<float, 4> is a float4.
template <typename T, std::size_t N>
struct alignas(std::bit_ceil(sizeof(T) * N)) Vector : std::array<T, N == 3 ? 4 : N> {};

/// The argument for a `local` pointer.
struct Local {
    std::size_t bytes;
};

/// The argument for an integer that is to be the number of the current round of repeat(), from 0.
/// Round{1} is that of the repeat() around the innermost, and so on outwards.
struct Round {
    unsigned outer = 0;
};

/// An argument with its type erased. It refers to the value that it was made from.
struct Argument {
    enum Form { number, object, array, local, round } form;
    const void *data = nullptr;
    std::size_t bytes = 0;
    Type element{};
    long double value = 0; ///< of a number, or Round::outer
    bool writable = false;
    bool temporary = false;
    bool split = false;
    std::size_t split_elements = 0;
};

template <typename T> constexpr Type type_of() {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>,
                  "a kernel takes plain data; for a buffer, pass a vector, an array or a span");
    return {std::is_floating_point_v<T> ? Type::real
            : !std::is_integral_v<T>    ? Type::other
            : std::is_signed_v<T>       ? Type::signed_integer
                                        : Type::unsigned_integer,
            sizeof(T), sizeof(T), alignof(T)};
}

template <typename Given> Argument argument(Given &&given) {
    using T = std::remove_cvref_t<Given>;
    if constexpr (std::is_same_v<T, Argument>) {
        return given;
    } else if constexpr (std::is_same_v<T, Local>) {
        return {.form = Argument::local, .bytes = given.bytes};
    } else if constexpr (std::is_same_v<T, Round>) {
        return {.form = Argument::round, .value = static_cast<long double>(given.outer)};
    } else if constexpr (std::is_arithmetic_v<T>) {
        return {.form = Argument::number,
                .element = type_of<T>(),
                .value = static_cast<long double>(given)};
    } else if constexpr (std::ranges::contiguous_range<Given>) {
        using Element = std::remove_reference_t<std::ranges::range_reference_t<Given>>;
        return {.form = Argument::array,
                .data = std::ranges::data(given),
                .bytes = std::ranges::size(given) * sizeof(Element),
                .element = type_of<Element>(),
                .writable = !std::is_const_v<Element>,
                .temporary = !std::ranges::borrowed_range<Given>};
    } else {
        return {
            .form = Argument::object, .data = &given, .bytes = sizeof(T), .element = type_of<T>()};
    }
}

/// Declares that each work-group uses only its own part of this output, so that several units can
/// share the launch. The parts are in order, and have `elements` each; in two dimensions a part
/// belongs to a row of groups, and in three to a plane. The default suits a buffer with one element
/// for each group, or a whole number for each work-item.
template <std::ranges::contiguous_range Values>
Argument split(Values &&output, std::size_t elements = 0) {
    Argument result = argument(std::forward<Values>(output));
    result.split = true;
    result.split_elements = elements;
    return result;
}

} // namespace hetsched::portable
