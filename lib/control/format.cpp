// SPDX-License-Identifier: MIT
#include "control/format.hpp"

#include "base/abi.hpp"
#include "base/text.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <span>

namespace hetsched::ctl {
namespace {

std::string scaled_text(std::uint64_t amount, std::span<const Scale> scales) {
    Scale scale = scales.front();
    for (const Scale &larger : scales) {
        if (amount >= larger.factor) {
            scale = larger;
        }
    }
    const double value = static_cast<double>(amount) / static_cast<double>(scale.factor);
    return value < 100 ? fmt::format("{:.3g}{}", value, scale.suffix)
                       : fmt::format("{:.0f}{}", value, scale.suffix);
}

} // namespace

std::string duration_text(std::uint64_t ns) {
    // "63s" reads better than "1.05m".
    auto scales = std::span<const Scale>(time_scales);
    while (scales.back().suffix != "s" && ns % scales.back().factor != 0 &&
           ns < 10 * scales.back().factor) {
        scales = scales.first(scales.size() - 1);
    }
    return ns == 0 ? "0s" : scaled_text(ns, scales);
}

std::string size_text(std::uint64_t bytes) {
    return scaled_text(bytes, size_scales);
}

std::string percent_text(std::uint64_t parts) {
    return fmt::format("{:.12g}%", 100 * static_cast<double>(parts) / HETSCHED_WHOLE_UNIT);
}

std::string printable(std::string_view bytes) {
    std::string result;
    for (const char byte : bytes) {
        const auto code = static_cast<unsigned char>(byte);
        if (byte == '\\') {
            result += "\\\\";
        } else if (code >= ' ' && code <= '~') {
            result += byte;
        } else {
            result += fmt::format("\\x{:02x}", code);
        }
    }
    return result;
}

std::string quote(std::string_view bytes) {
    return fmt::format("'{}'", printable(bytes));
}

std::string counted(std::uint64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::vector<std::string_view> kind_list(std::uint32_t mask) {
    std::vector<std::string_view> names;
    for (std::size_t kind = 0; kind < detail::kind_names.size(); ++kind) {
        if ((mask & (1U << kind)) != 0) {
            names.push_back(detail::kind_names[kind]);
        }
    }
    std::sort(names.begin(), names.end());
    return names;
}

std::string kinds_text(std::uint32_t mask) {
    std::string result;
    for (const std::string_view name : kind_list(mask)) {
        result += result.empty() ? "" : ",";
        result += name;
    }
    return result;
}

std::string_view overrun_name(std::uint32_t mode) {
    switch (mode) {
    case HETSCHED_OVERRUN_SHARE:
        return "share";
    case HETSCHED_OVERRUN_WAIT:
        return "wait";
    case HETSCHED_OVERRUN_KILL:
        return "kill";
    default:
        return "unknown";
    }
}

std::string_view outsider_policy_name(std::uint32_t policy) {
    constexpr std::array names{"report", "throttle", "kill"};
    return policy < names.size() ? names[policy] : "unknown";
}

void print_message(std::string_view message) {
    std::fprintf(stderr, "hetsched-ctl: %s\n", detail::escape_controls(message).c_str());
}

} // namespace hetsched::ctl
