// SPDX-License-Identifier: MIT
#include "hetsched-ctl/enable/pam.hpp"

#include "hetsched-ctl/enable/block.hpp"

#include <algorithm>
#include <iterator>
#include <sstream>

namespace hetsched::ctl {
namespace {

constexpr int deepest_include = 8;

std::string pam_file(const Root &root, const std::string &name, bool with_ours) {
    for (const std::string folder : {"/etc/pam.d/", "/usr/lib/pam.d/"}) {
        const std::string path = name.starts_with('/') ? name : folder + name;
        if (const auto text = with_ours ? root.read(path) : read_without_block(root, path)) {
            return *text;
        }
    }
    return {};
}

/// Without the comment. A control in brackets is one word.
std::vector<std::string> words_of_rule(std::string line) {
    line.erase(std::min(line.find('#'), line.size()));
    if (const auto open = line.find('['), close = line.find(']');
        open < close && close != std::string::npos) {
        line.replace(open, close - open + 1, "[] ");
    }
    std::istringstream words(line);
    return {std::istream_iterator<std::string>(words), {}};
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by deepest_include
std::vector<PamRule> read_rules(const Root &root, const std::string &name, bool with_ours,
                                int depth) {
    std::vector<PamRule> rules;
    std::istringstream lines(depth < deepest_include ? pam_file(root, name, with_ours) : "");
    for (std::string line; std::getline(lines, line);) {
        for (std::string more; line.ends_with('\\') && std::getline(lines, more);) {
            line.back() = ' ';
            line += more;
        }
        const std::vector<std::string> words = words_of_rule(line);
        if (words.size() == 2 && words[0] == "@include") {
            std::ranges::move(read_rules(root, words[1], with_ours, depth + 1),
                              std::back_inserter(rules));
        }
        if (words.size() < 3) {
            continue;
        }
        const std::string type = words[0].substr(words[0].starts_with('-') ? 1 : 0);
        if (words[1] == "include" || words[1] == "substack") {
            std::ranges::copy_if(read_rules(root, words[2], with_ours, depth + 1),
                                 std::back_inserter(rules),
                                 [&](const PamRule &rule) { return rule.type == type; });
        } else {
            rules.push_back({type, words[2], {words.begin() + 3, words.end()}});
        }
    }
    return rules;
}

} // namespace

std::vector<PamRule> read_pam_stack(const Root &root, const std::string &service, bool with_ours) {
    return read_rules(root, service, with_ours, 0);
}

} // namespace hetsched::ctl
