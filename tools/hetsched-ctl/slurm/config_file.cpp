// SPDX-License-Identifier: MIT
#include "hetsched-ctl/slurm/config_file.hpp"

#include "base/text.hpp"
#include "control/errors.hpp"
#include "control/format.hpp"
#include "control/parse.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>

namespace hetsched::ctl::slurm {
namespace {

constexpr int deepest_include = 16;
constexpr std::size_t most_names = 1 << 20;
constexpr std::uint32_t largest_number = 999'999'999;

/// Without its comment, and joined to the next lines for as long as it ends in a backslash.
bool read_logical_line(std::istream &file, std::string &line) {
    line.clear();
    for (std::string part; std::getline(file, part);) {
        for (std::size_t at = 0; at < part.size(); ++at) {
            if (part[at] == '#') {
                part.resize(at);
            } else if (part[at] == '\\') {
                ++at;
            }
        }
        part.erase(part.find_last_not_of(" \t\r") + 1);
        const std::size_t backslashes = part.size() - (part.find_last_not_of('\\') + 1);
        line += part;
        if (backslashes % 2 == 0) {
            return true;
        }
        line.pop_back();
    }
    return !line.empty();
}

Settings parse_settings(std::string_view line) {
    Settings settings;
    for (std::size_t equals = line.find('='); equals != line.npos; equals = line.find('=')) {
        std::string &value =
            settings[lower_case(std::string(detail::trimmed(line.substr(0, equals))))];
        line = detail::trimmed(line.substr(equals + 1));
        const bool quoted = line.starts_with('"');
        line.remove_prefix(quoted ? 1 : 0);
        value = line.substr(0, line.find_first_of(quoted ? "\"" : " \t"));
        line.remove_prefix(std::min(line.size(), value.size() + 1));
    }
    return settings;
}

/// In the name of an included file, %c stands for the cluster's.
std::string with_cluster_name(std::string name, const std::vector<Settings> &earlier) {
    for (const Settings &line : earlier) {
        if (const std::size_t at = name.find("%c");
            at != name.npos && line.contains("clustername")) {
            name.replace(at, 2, lower_case(line.at("clustername")));
        }
    }
    return name;
}

void read_into(std::vector<Settings> &lines, const std::filesystem::path &path,
               const std::filesystem::path &folder, int depth) {
    if (depth > deepest_include) {
        fail_usage("{} is included too deeply; does it include itself?", quote(path.native()));
    }
    std::error_code ignored;
    std::ifstream file(path);
    if (!file || !is_regular_file(path, ignored)) {
        fail_usage("cannot read Slurm's {}: {}", quote(path.native()),
                   file ? "it is not a file" : std::strerror(errno));
    }
    for (std::string line; read_logical_line(file, line);) {
        std::string first;
        std::string second;
        std::istringstream(line) >> first >> second;
        if (lower_case(first) == "include") {
            // Slurm looks beside slurm.conf, or in older releases beside the including file.
            const std::string name = with_cluster_name(second, lines);
            const auto base = exists(folder / name, ignored) ? folder : path.parent_path();
            read_into(lines, base / name, folder, depth + 1);
        } else if (!first.empty()) {
            lines.push_back(parse_settings(line));
        }
    }
}

/// Each of `names` with each number of "08-10,12" appended.
std::vector<std::string> with_numbers(const std::vector<std::string> &names,
                                      const std::string &ranges) {
    std::vector<std::string> longer;
    for (const std::string &name : names) {
        for (const std::string &range : split(ranges, ',')) {
            const std::string low = range.substr(0, range.find('-'));
            const std::string what = "a bound of Slurm's range " + quote(range);
            const std::uint32_t first = parse_number(what, low, 0, largest_number);
            const std::uint32_t last =
                parse_number(what, range.substr(range.find('-') + 1), first, largest_number);
            if (longer.size() + (last - first) >= most_names) {
                fail_usage("Slurm's range {} makes too many names", quote(range));
            }
            for (std::uint32_t number = first; number <= last; ++number) {
                longer.push_back(fmt::format("{}{:0{}}", name, number, low.size()));
            }
        }
    }
    return longer;
}

} // namespace

std::vector<Settings> read_config(const std::filesystem::path &file) {
    std::vector<Settings> lines;
    read_into(lines, file, file.parent_path(), 0);
    return lines;
}

std::vector<std::string> expand_hostlist(const std::string &list) {
    std::vector<std::string> all;
    std::vector<std::string> names{""};
    for (std::size_t at = 0; at <= list.size(); ++at) {
        if (at == list.size() || list[at] == ',') {
            std::erase(names, "");
            all.insert(all.end(), names.begin(), names.end());
            names = {""};
        } else if (list[at] == '[') {
            const std::size_t close = list.find(']', at);
            if (close == list.npos) {
                fail_usage("Slurm's list {} lacks a ']'", quote(list));
            }
            names = with_numbers(names, list.substr(at + 1, close - at - 1));
            at = close;
        } else {
            for (std::string &name : names) {
                name += list[at];
            }
        }
    }
    return all;
}

std::uint64_t parse_count(const std::string &text) {
    const std::string digits = text.substr(0, text.find_last_not_of("kKmM") + 1);
    const std::string suffix = lower_case(text.substr(digits.size()));
    const std::uint64_t factor = suffix == "k" ? 1 << 10 : suffix == "m" ? 1 << 20 : 1;
    return factor *
           parse_number("a count in Slurm's files", factor == 1 ? text : digits, 0, largest_number);
}

std::string lower_case(std::string text) {
    std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
    return text;
}

std::vector<std::string> split(const std::string &text, char separator) {
    std::vector<std::string> parts;
    std::istringstream stream(text);
    for (std::string part; std::getline(stream, part, separator);) {
        parts.push_back(part);
    }
    return parts;
}

} // namespace hetsched::ctl::slurm
