// SPDX-License-Identifier: MIT
#include "hetsched-ctl/config/words.hpp"

#include "hetsched-ctl/common/errors.hpp"

#include <utility>

namespace hetsched::ctl {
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

} // namespace hetsched::ctl
