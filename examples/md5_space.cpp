// SPDX-License-Identifier: MIT
#include "md5_space.hpp"

#include "md5_rounds.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <set>
#include <stdexcept>

namespace examples::md5 {
namespace {

constexpr unsigned longest_word = 55;  // bytes that one block holds
constexpr unsigned longest_suffix = 7; // bytes that fit in 64 bits with the end mark
constexpr std::uint64_t most_columns = 16384;
constexpr std::uint32_t end_mark = 0x80;
constexpr std::string_view hex_digits = "0123456789abcdef";

Digest digest_of(const std::string &word) {
    std::uint32_t block[16] = {};
    for (std::size_t i = 0; i <= word.size(); ++i) {
        const std::uint32_t byte = i < word.size() ? static_cast<unsigned char>(word[i]) : end_mark;
        block[i / 4] |= byte << (i % 4 * 8);
    }
    block[14] = word.size() * 8;
    std::uint32_t h[4];
    compress<64>(block, h);
    return {h[0] + initial[0], h[1] + initial[1], h[2] + initial[2], h[3] + initial[3]};
}

/// The bit offset of a hexadecimal digit in its word: bytes are little-endian, and each has its
/// high digit first.
unsigned digit_shift(std::size_t position) {
    return (position % 8 ^ 1) * 4;
}

Digest parse_hash(const std::string &text) {
    if (text.size() != 32 ||
        text.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos) {
        throw std::invalid_argument('"' + text +
                                    "\" is not an MD5 hash; give 32 hexadecimal digits");
    }
    Digest hash{};
    for (std::size_t i = 0; i < text.size(); ++i) {
        const auto lower_case = static_cast<char>(text[i] | 0x20);
        hash[i / 8] |= hex_digits.find(lower_case) << digit_shift(i);
    }
    return hash;
}

std::string hexadecimal(const Digest &digest) {
    std::string text;
    for (std::size_t i = 0; i < 32; ++i) {
        text += hex_digits[digest[i / 8] >> digit_shift(i) & 15];
    }
    return text;
}

/// The distinct characters, in order of first appearance.
std::vector<Character> parse_alphabet(const std::string &text) {
    std::vector<Character> alphabet;
    std::set<std::uint32_t> seen;
    for (std::size_t at = 0; at < text.size();) {
        const auto *rest = reinterpret_cast<const utf8proc_uint8_t *>(text.data()) + at;
        utf8proc_int32_t code = 0;
        const auto size = utf8proc_iterate(rest, std::ssize(text) - static_cast<long>(at), &code);
        if (size < 0) {
            throw std::invalid_argument("the alphabet is not UTF-8 at byte " +
                                        std::to_string(at + 1) + "; convert it with iconv");
        }
        Character character{0, static_cast<std::uint32_t>(size)};
        for (unsigned i = 0; i < character.size; ++i) {
            character.bytes |= std::uint32_t{rest[i]} << (8 * i);
        }
        if (seen.insert(character.bytes).second) {
            alphabet.push_back(character);
        }
        at += character.size;
    }
    if (alphabet.empty()) {
        throw std::invalid_argument("the alphabet is empty; give at least one character");
    }
    return alphabet;
}

} // namespace

Space::Space(const Md5Search &search)
    : hash(parse_hash(search.hash)), alphabet(parse_alphabet(search.alphabet)) {
    const unsigned widest = std::ranges::max(alphabet, {}, &Character::size).size;
    unsigned longest = 0;
    for (std::uint64_t words = 1; longest < longest_word / widest &&
                                  !__builtin_mul_overflow(words, alphabet.size(), &words);) {
        ++longest;
    }
    if (search.length > longest) {
        throw std::invalid_argument(
            "a length of " + std::to_string(search.length) +
            " is too much: a search covers fewer "
            "than 2^64 words, of at most 55 bytes; with this alphabet use at most " +
            std::to_string(longest));
    }

    while (suffix_length < std::min(search.length, longest_suffix / widest) &&
           columns * alphabet.size() <= most_columns) {
        columns *= alphabet.size();
        ++suffix_length;
    }
    prefix_length = search.length - suffix_length;
    for (unsigned i = 0; i < prefix_length; ++i) {
        leading_place = rows;
        rows *= alphabet.size();
    }
    fill_suffixes();
}

std::string Space::spell(std::uint64_t index, unsigned length) const {
    std::string word;
    for (; length > 0; --length, index /= alphabet.size()) {
        const Character &character = alphabet[index % alphabet.size()];
        for (unsigned i = character.size; i-- > 0;) {
            word += static_cast<char>(character.bytes >> (8 * i));
        }
    }
    return {word.rbegin(), word.rend()};
}

void Space::fill_suffixes() {
    padded_columns = (columns + lanes - 1) / lanes * lanes;
    suffixes.resize(std::size_t{3} * padded_columns);
    for (std::uint32_t column = 0; column < padded_columns; ++column) {
        const std::string suffix = spell(std::min(column, columns - 1), suffix_length);
        std::uint64_t packed = end_mark;
        for (auto byte = suffix.rbegin(); byte != suffix.rend(); ++byte) {
            packed = packed << 8 | static_cast<unsigned char>(*byte);
        }
        suffixes[column] = static_cast<std::uint32_t>(packed);
        suffixes[padded_columns + column] = packed >> 32;
        suffixes[2 * padded_columns + column] = suffix.size() * 8;
    }
}

unsigned Space::prefix(std::uint64_t row, std::uint32_t (&block)[16]) const {
    unsigned size = 0;
    for (const unsigned char byte : spell(row, prefix_length)) {
        block[size / 4] |= std::uint32_t{byte} << (size % 4 * 8);
        ++size;
    }
    return size;
}

std::optional<std::string> Space::find_in_row(std::uint64_t row) const {
    const std::string start = spell(row, prefix_length);
    for (std::uint32_t column = 0; column < columns; ++column) {
        if (auto word = start + spell(column, suffix_length); digest_of(word) == hash) {
            return word;
        }
    }
    return std::nullopt;
}

std::uint32_t Space::first_word() const {
    return hash[0] - initial[0];
}

std::string Space::description() const {
    std::string text = "md5 " + hexadecimal(hash) + " --length " +
                       std::to_string(prefix_length + suffix_length) + " --alphabet ";
    for (std::size_t i = 0; i < alphabet.size(); ++i) {
        text += spell(i, 1);
    }
    return text;
}

} // namespace examples::md5

std::string examples::md5_of(const std::string &word) {
    if (word.size() > md5::longest_word) {
        throw std::invalid_argument("the word is too long for one block; use at most 55 bytes");
    }
    return md5::hexadecimal(md5::digest_of(word));
}
