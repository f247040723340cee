// SPDX-License-Identifier: MIT
#include "hetsched-ctl/slurm/cards.hpp"

#include "base/text.hpp"
#include "control/errors.hpp"
#include "control/format.hpp"
#include "hetsched-ctl/slurm/config_file.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>

namespace hetsched::ctl::slurm {
namespace {

constexpr std::uint64_t most_cards = 1 << 16;

/// What a node's Gres= in slurm.conf says.
struct Declared {
    std::uint64_t cards = 0;
    std::uint64_t shards = 0;
    std::vector<std::string> types; ///< of the cards, in lower case
};

/// What gres.conf says of a node.
struct Described {
    struct Card {
        std::string file;
        std::string type;
    };
    std::vector<Card> cards;
    std::map<std::string, std::uint64_t> shards_by_file;
    std::uint64_t other_shards = 0;
    std::string detection = "off";
};

std::string value_of(const Settings &line, const char *key, const std::string &otherwise = "") {
    return line.contains(key) ? line.at(key) : otherwise;
}

bool names_node(const Settings &line, const std::string &node) {
    return std::ranges::count(expand_hostlist(value_of(line, "nodename")), node) != 0;
}

/// As in "gpu:a100:2,shard:8". NodeName=DEFAULT counts for the lines after it.
std::string gres_of(const std::vector<Settings> &lines, const std::string &node) {
    std::string usual;
    for (const Settings &line : lines) {
        if (lower_case(value_of(line, "nodename")) == "default") {
            usual = value_of(line, "gres", usual);
        } else if (names_node(line, node)) {
            return value_of(line, "gres", usual);
        }
    }
    return {};
}

Declared read_declared(const std::filesystem::path &slurm_conf, const std::string &node) {
    Declared declared;
    for (const std::string &item : split(gres_of(read_config(slurm_conf), node), ',')) {
        std::vector<std::string> parts = split(lower_case(item.substr(0, item.find('('))), ':');
        std::erase(parts, "no_consume");
        if (parts.empty() || (parts[0] != "gpu" && parts[0] != "shard")) {
            continue;
        }
        // A type may begin with a digit too, as a MIG profile's does.
        const bool counted = parts.size() > 1 &&
                             parts.back().find_first_not_of("0123456789km") == std::string::npos &&
                             std::isdigit(static_cast<unsigned char>(parts.back()[0])) != 0;
        (parts[0] == "gpu" ? declared.cards : declared.shards) +=
            counted ? parse_count(parts.back()) : 1;
        if (parts[0] == "gpu" && parts.size() > (counted ? 2 : 1)) {
            declared.types.push_back(parts[1]);
        }
    }
    return declared;
}

/// MultipleFiles are those of one card.
std::vector<std::string> files_of(const Settings &line) {
    if (line.contains("multiplefiles")) {
        return {line.at("multiplefiles")};
    }
    return expand_hostlist(value_of(line, "file", value_of(line, "files")));
}

Described read_described(const std::filesystem::path &gres_conf, const std::string &node) {
    Described described;
    std::string own_detection;
    std::error_code error;
    if (!exists(gres_conf, error) && !error) {
        return described;
    }
    for (const Settings &line : read_config(gres_conf)) {
        if (line.contains("nodename") && !names_node(line, node)) {
            continue;
        }
        std::string &detection = line.contains("nodename") ? own_detection : described.detection;
        detection = lower_case(value_of(line, "autodetect", detection));

        const std::string name = lower_case(value_of(line, "name"));
        const std::vector<std::string> files = files_of(line);
        if (name == "gpu") {
            for (const std::string &file : files) {
                described.cards.push_back({file, lower_case(value_of(line, "type"))});
            }
        } else if (name == "shard" && files.empty()) {
            described.other_shards += parse_count(value_of(line, "count", "1"));
        } else if (name == "shard") {
            const auto count = parse_count(value_of(line, "count", std::to_string(files.size())));
            for (const std::string &file : files) {
                described.shards_by_file[file] = count / files.size();
            }
        }
    }
    described.detection = own_detection.empty() ? described.detection : own_detection;
    return described;
}

/// The files of NVIDIA's cards in order of PCI address, which is NVML's.
std::vector<std::string> nvidia_files() {
    std::map<std::filesystem::path, std::string> by_address;
    std::error_code error;
    for (std::filesystem::directory_iterator card("/proc/driver/nvidia/gpus", error);
         !error && card != end(card); card.increment(error)) {
        std::ifstream information(card->path() / "information");
        for (std::string line; std::getline(information, line);) {
            if (line.starts_with("Device Minor:")) {
                by_address[card->path()] =
                    fmt::format("/dev/nvidia{}", detail::trimmed(line.substr(line.find(':') + 1)));
            }
        }
    }
    std::vector<std::string> files;
    files.reserve(by_address.size());
    for (const auto &[address, file] : by_address) {
        files.push_back(file);
    }
    return files;
}

/// The cards' files in the order of Slurm's numbers, as far as they are known.
std::vector<std::string> card_files(const Declared &declared, Described described) {
    const auto rank = [](const std::vector<std::string> &list, const std::string &item) {
        return std::ranges::find(list, item) - list.begin();
    };
    std::ranges::stable_sort(described.cards, {}, [&](const Described::Card &card) {
        return rank(declared.types, card.type);
    });
    std::vector<std::string> files;
    std::ranges::transform(described.cards, std::back_inserter(files), &Described::Card::file);
    if (described.detection == "off") {
        return files;
    }
    const std::vector<std::string> detected = nvidia_files();
    if (files.empty() || files.size() < declared.cards) {
        files = detected;
    }
    std::ranges::sort(files, [](auto &a, auto &b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
    if (described.detection != "nvidia") { // which does not give the links that slurmd sorts by
        std::ranges::stable_sort(files, {}, [&](auto &file) { return rank(detected, file); });
    }
    return files;
}

} // namespace

Cards read_cards(const std::filesystem::path &slurm_conf, const std::string &node,
                 std::size_t detected) {
    const Declared declared = read_declared(slurm_conf, node);
    const Described described = read_described(slurm_conf.parent_path() / "gres.conf", node);
    const std::vector<std::string> files = card_files(declared, described);
    const std::uint64_t count = declared.cards != 0       ? declared.cards
                                : described.cards.empty() ? detected
                                                          : described.cards.size();
    if (count > most_cards) {
        fail_usage("{} gives {} too many GPUs", quote(slurm_conf.native()), quote(node));
    }

    Cards cards;
    if (described.shards_by_file.empty()) {
        // The last cards get the remainder.
        std::uint64_t left = declared.shards != 0 ? declared.shards : described.other_shards;
        for (std::uint64_t i = 0; i < count; ++i) {
            left -= cards.shards.emplace_back(left / (count - i));
        }
    } else if (files.size() == count || described.detection == "off") {
        for (const std::string &file : files) {
            const auto found = described.shards_by_file.find(file);
            cards.shards.push_back(found != described.shards_by_file.end() ? found->second : 0);
        }
    } else {
        cards.numbered = false;
        for (const auto &[file, shards] : described.shards_by_file) {
            cards.shards.push_back(shards);
        }
    }
    return cards;
}

} // namespace hetsched::ctl::slurm
