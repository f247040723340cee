// SPDX-License-Identifier: MIT
// Small helpers for the structs and numbers of the ABI.
#pragma once

#include <linux/hetsched.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

namespace hetsched::detail {

/// A zeroed argument with its size filled in.
template <typename T> T sized() {
    T arg{};
    arg.size = sizeof(T);
    return arg;
}

/// The text in a fixed-size field.
template <std::size_t N> std::string_view text(const char (&field)[N]) {
    return {field, strnlen(field, N)};
}

/// Fills a fixed-size field. Returns false if the text had to be cut.
template <std::size_t N> bool set_text(char (&field)[N], std::string_view value) {
    std::fill_n(field, N, '\0');
    return value.copy(field, N - 1) == value.size();
}

/// Indexed by enum hetsched_kind.
inline constexpr std::array<std::string_view, 5> kind_names{"cpu", "opencl", "cuda", "fpga",
                                                            "custom"};

inline std::optional<unsigned> parse_kind(std::string_view name) {
    const auto *found = std::find(kind_names.begin(), kind_names.end(), name);
    if (found == kind_names.end()) {
        return std::nullopt;
    }
    return static_cast<unsigned>(found - kind_names.begin());
}

/// The cause and the remedy, for a negative errno from a host.
std::string explain(int error);

} // namespace hetsched::detail
