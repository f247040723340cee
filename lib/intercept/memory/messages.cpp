// SPDX-License-Identifier: MIT
#include "intercept/memory/messages.hpp"

#include "base/abi.hpp"
#include "base/text.hpp"

#include <unistd.h>

#include <cerrno>
#include <functional>

namespace hetsched::intercept {

void say(const std::string &message) {
    const std::string line =
        "hetsched: " + detail::escape_controls(program_invocation_short_name + (' ' + message)) +
        ".\n";
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

std::string bytes_text(Bytes bytes) {
    constexpr std::array names{"KiB", "MiB", "GiB", "TiB"};
    if (bytes < 1024) {
        return std::to_string(bytes) + " bytes";
    }
    std::size_t scale = 0;
    while (scale + 1 < names.size() && bytes >> (10 * scale + 20) != 0) {
        ++scale;
    }
    const Bytes tenths = ((bytes >> (10 * scale)) * 10 + 512) / 1024;
    return std::to_string(tenths / 10) +
           (tenths % 10 != 0 ? "." + std::to_string(tenths % 10) : "") + " " + names[scale];
}

std::string time_text(Time time) {
    const auto ms = std::chrono::round<std::chrono::milliseconds>(time).count();
    if (ms >= 120'000) {
        return std::to_string((ms + 30'000) / 60'000) + " min";
    }
    return ms >= 2000 ? std::to_string((ms + 500) / 1000) + " s" : std::to_string(ms) + " ms";
}

std::string holders_text(std::vector<hetsched_footprint> others) {
    constexpr std::size_t most_named = 3;
    std::erase_if(others, [](const hetsched_footprint &other) {
        return other.bytes == 0 ||
               (other.flags & (HETSCHED_FOOTPRINT_PARKED | HETSCHED_FOOTPRINT_RESTORING)) ==
                   HETSCHED_FOOTPRINT_PARKED;
    });
    std::ranges::sort(others, std::greater(), &hetsched_footprint::bytes);
    std::string text;
    for (std::size_t i = 0; i < std::min(others.size(), most_named); ++i) {
        const std::string_view name = detail::text(others[i].name);
        text.append(i != 0 ? ", " : "").append(name.empty() ? "another process" : name);
        text += others[i].pid != 0 ? " (pid " + std::to_string(others[i].pid) + ")" : "";
        text += " has " + bytes_text(others[i].bytes);
    }
    if (others.size() > most_named) {
        text += ", and `hetsched-ctl status` shows the rest";
    }
    return text.empty() ? "programs that hetsched does not schedule have the memory" : text;
}

} // namespace hetsched::intercept
