// SPDX-License-Identifier: MIT
#include "intercept/park/helper/host_memory.hpp"

#include "base/text.hpp"
#include "intercept/park/process_id.hpp"

#include <charconv>
#include <optional>
#include <vector>

namespace hetsched::intercept::park {
namespace {

constexpr std::uint64_t no_limit = UINT64_MAX;

std::uint64_t less(std::uint64_t from, std::uint64_t amount) {
    return from - std::min(from, amount);
}

/// Nothing for "max", "unlimited" and a missing file.
std::optional<std::uint64_t> leading_number(std::string_view text) {
    text = detail::trimmed(text);
    std::uint64_t value = 0;
    const auto error = std::from_chars(text.data(), text.data() + text.size(), value).ec;
    return error == std::errc() ? std::optional(value) : std::nullopt;
}

/// The number on the line that begins with `key`.
std::optional<std::uint64_t> keyed_number(std::string_view text, std::string_view key) {
    while (!text.empty()) {
        if (const std::string_view line = detail::take_line(text); line.starts_with(key)) {
            return leading_number(line.substr(key.size()));
        }
    }
    return std::nullopt;
}

std::vector<std::string> split(std::string_view text, char separator) {
    std::vector<std::string> parts;
    for (std::size_t start = 0, end = 0; end != std::string_view::npos; start = end + 1) {
        end = text.find(separator, start);
        parts.emplace_back(text.substr(start, end - start));
    }
    return parts;
}

bool lists_memory(std::string_view controllers) {
    return std::ranges::count(split(controllers, ','), "memory") != 0;
}

/// mountinfo writes spaces and the like as \ooo.
std::string unescaped_path(std::string path) {
    for (std::size_t at = 0; (at = path.find('\\', at)) < less(path.size(), 3); ++at) {
        unsigned code = 0;
        std::from_chars(&path[at + 1], &path[at + 4], code, 8);
        path.replace(at, 4, 1, static_cast<char>(code));
    }
    return path;
}

std::uint64_t cgroup_headroom(const std::string &folder, bool v2) {
    const auto value = [&](const char *name) { return leading_number(read_text(folder + name)); };
    const std::string stat = read_text(folder + "/memory.stat");
    const auto counter = [&](const char *in_v2, const char *in_v1) {
        return keyed_number(stat, v2 ? in_v2 : in_v1).value_or(0);
    };
    // Shared memory is on the lists of anonymous pages, so it is rightly left out.
    const std::uint64_t reclaimable = less(counter("active_file ", "total_active_file ") +
                                               counter("inactive_file ", "total_inactive_file "),
                                           counter("file_dirty ", "total_dirty ") +
                                               counter("file_writeback ", "total_writeback "));
    const auto below = [&](std::optional<std::uint64_t> limit, const char *usage) {
        return limit ? less(*limit, less(value(usage).value_or(0), reclaimable)) : no_limit;
    };
    if (v2) {
        return std::min(below(value("/memory.max"), "/memory.current"),
                        below(value("/memory.high"), "/memory.current"));
    }
    // The hierarchical limit covers ancestors that a container's mount hides.
    return std::min(
        {below(value("/memory.limit_in_bytes"), "/memory.usage_in_bytes"),
         below(keyed_number(stat, "hierarchical_memory_limit "), "/memory.usage_in_bytes"),
         below(value("/memory.memsw.limit_in_bytes"), "/memory.memsw.usage_in_bytes")});
}

/// The least headroom from the cgroup `path` up to the top of each mount that shows it.
std::uint64_t hierarchy_headroom(const std::string &root, const std::string &path, bool v2) {
    std::uint64_t least = no_limit;
    for (const std::string &line : split(read_text(root + "/proc/self/mountinfo"), '\n')) {
        const std::vector<std::string> fields = split(line, ' ');
        if (fields.size() < 10 || fields[fields.size() - 3] != (v2 ? "cgroup2" : "cgroup") ||
            (!v2 && !lists_memory(fields.back()))) {
            continue;
        }
        const std::string top = fields[3] == "/" ? "" : unescaped_path(fields[3]);
        if (!(path + '/').starts_with(top + '/')) {
            continue;
        }
        const std::string point = root + unescaped_path(fields[4]);
        for (std::string below = path.substr(top.size());; below.resize(below.rfind('/'))) {
            least = std::min(least, cgroup_headroom(point + below, v2));
            if (below.empty()) {
                break;
            }
        }
    }
    return least;
}

} // namespace

std::uint64_t host_headroom(pid_t pid, const std::string &root) {
    const std::string process = root + "/proc/" + std::to_string(pid);
    const auto available = keyed_number(read_text(root + "/proc/meminfo"), "MemAvailable:");
    std::uint64_t least = available ? *available * 1024 : no_limit;
    if (const auto limit = keyed_number(read_text(process + "/limits"), "Max address space")) {
        const auto mapped = keyed_number(read_text(process + "/status"), "VmSize:");
        least = std::min(least, less(*limit, mapped.value_or(0) * 1024));
    }
    for (const std::string &line : split(read_text(process + "/cgroup"), '\n')) {
        const std::vector<std::string> fields = split(line, ':');
        if (fields.size() >= 3 && (fields[1].empty() || lists_memory(fields[1]))) {
            const std::string path = line.substr(fields[0].size() + fields[1].size() + 2);
            least = std::min(least, hierarchy_headroom(root, path, fields[1].empty()));
        }
    }
    return least;
}

std::uint64_t with_host_margin(std::uint64_t bytes) {
    bytes = std::min(bytes, no_limit / 4);
    return bytes + bytes / 16 + (std::uint64_t{256} << 20);
}

} // namespace hetsched::intercept::park
