// SPDX-License-Identifier: MIT
#include "command.hpp"
#include "md5.hpp"

#include <climits>
#include <cstdio>

namespace {

constexpr const char *usage =
    "Usage: hetsched-md5 HASH --length N [--alphabet CHARS] [--on KIND,...]\n"
    "Prints the word of N characters that has this MD5 hash, or fails if there is none.\n";

const std::vector<examples::CommandOption> own_options{
    {"--length", "N", "characters in the word, which takes at most 55 bytes"},
    {"--alphabet", "CHARS", "the characters to try, in UTF-8, each written out (default: a to z)"},
};

void search(const examples::Invocation &invocation) {
    if (invocation.operands.size() != 1) {
        throw std::invalid_argument("give one hash, and --length N; see --help");
    }
    const auto &values = invocation.values;
    if (!values.contains("--length")) {
        throw std::invalid_argument("the word's length is missing; add --length N");
    }
    const auto length = examples::parse_number(values.at("--length"));
    if (!length || *length > UINT_MAX) {
        throw std::invalid_argument("a length of " + values.at("--length") +
                                    " is too much; a word takes at most 55 bytes");
    }

    examples::Md5Search search;
    search.hash = invocation.operands[0];
    search.length = *length;
    if (values.contains("--alphabet")) {
        search.alphabet = values.at("--alphabet");
    }
    const auto result = examples::search_md5(search, invocation.options);
    invocation.show(result.report);
    if (!result.word) {
        throw std::runtime_error("not found: no word of length " + std::to_string(*length) +
                                 " has this hash; try another --length or --alphabet");
    }
    std::puts(result.word->c_str());
}

} // namespace

int main(int argc, char **argv) {
    return examples::run_command({"hetsched-md5", usage, own_options}, argc, argv, search);
}
