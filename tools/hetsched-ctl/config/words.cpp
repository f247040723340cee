// SPDX-License-Identifier: MIT
#include "hetsched-ctl/config/words.hpp"

#include "hetsched-ctl/common/format.hpp"

#include <algorithm>
#include <utility>

namespace hetsched::ctl {
namespace {

bool is_positional(const Option &option) {
    return option.name[0] != '-';
}

const Option &option_named(const std::string &name, const std::string &keyword,
                           const std::vector<Option> &options) {
    std::string known;
    for (const Option &option : options) {
        if (name == option.name) {
            return option;
        }
        if (!is_positional(option)) {
            known += fmt::format("{}{}", known.empty() ? "" : ", ", option.name);
        }
    }
    fail_usage("there is no option {}; `{}` takes {}", quote(name), keyword,
               known.empty() ? "none" : known);
}

} // namespace

std::vector<std::string> split_words(std::string_view line) {
    if (line.find('\0') != line.npos) {
        fail_usage("the line has a zero byte; save the file as plain text, in ASCII or UTF-8");
    }
    std::vector<std::string> words;
    bool in_word = false;
    char open_quote = 0;
    for (const char c : line) {
        if (open_quote == 0 && (c == ' ' || c == '\t' || c == '\r')) {
            in_word = false;
            continue;
        }
        if (!std::exchange(in_word, true)) {
            if (c == '#') {
                break;
            }
            words.emplace_back();
        }
        if (c == open_quote) {
            open_quote = 0;
        } else if (open_quote == 0 && (c == '"' || c == '\'')) {
            open_quote = c;
        } else {
            words.back() += c;
        }
    }
    if (open_quote != 0) {
        fail_usage("a quotation is not closed; add {} on the same line", open_quote);
    }
    return words;
}

Arguments read_options(std::span<const std::string> words, const std::vector<Option> &options) {
    Arguments arguments;
    for (std::size_t at = 1; at < words.size(); ++at) {
        const std::string &word = words[at];
        if (!word.starts_with("--")) {
            const auto unfilled = std::ranges::find_if(options, [&](const Option &option) {
                return is_positional(option) && !arguments.has(option.name);
            });
            if (unfilled == options.end()) {
                fail_usage("there is no use for {}; see hetsched.conf(5) for the form of `{}`",
                           quote(word), words[0]);
            }
            arguments.set(unfilled->name, word);
            continue;
        }
        const std::size_t equals = word.find('=');
        const Option &option = option_named(word.substr(0, equals), words[0], options);
        if (arguments.has(option.name)) {
            fail_usage("{} is given more than once; keep one", option.name);
        }
        if (option.value == nullptr && equals != word.npos) {
            fail_usage("{} takes no value; leave it out", option.name);
        }
        if (option.value == nullptr) {
            arguments.set(option.name, "");
        } else if (equals != word.npos) {
            arguments.set(option.name, word.substr(equals + 1));
        } else if (++at < words.size() && !words[at].starts_with("--")) {
            arguments.set(option.name, words[at]);
        } else {
            fail_usage("{} has no value; follow it with {}", option.name, option.value);
        }
    }
    for (const Option &option : options) {
        if (option.required && !arguments.has(option.name)) {
            fail_usage("{} is missing; put it after `{}`", option.name, words[0]);
        }
    }
    return arguments;
}

} // namespace hetsched::ctl
