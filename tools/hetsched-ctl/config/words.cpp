// SPDX-License-Identifier: MIT
#include "hetsched-ctl/config/words.hpp"

#include "control/errors.hpp"

#include <utility>

namespace hetsched::ctl {
std::vector<std::string> split_words(std::string_view line) {
    if (line.find('\0') != line.npos) {
        fail_usage("the line has a zero byte; save the file as plain text, in ASCII or UTF-8");
    }
    std::vector<std::string> words;
    bool in_word = false;
    char open_quote = 0;
    for (std::size_t at = 0; at < line.size(); ++at) {
        const char c = line[at];
        const bool no_break = line.substr(at).starts_with("\u00a0"); // as pasted from a web page
        if (open_quote == 0 && (c == ' ' || c == '\t' || no_break)) {
            at += no_break ? 1 : 0;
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

} // namespace hetsched::ctl
