// SPDX-License-Identifier: MIT
// Finds the word with a given MD5 hash, by trying every word of a known length.
#pragma once

#include <hetsched/error.hpp>
#include <hetsched/options.hpp>
#include <hetsched/report.hpp>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace examples {

struct Md5Search {
    std::string hash;    ///< 32 hexadecimal digits
    unsigned length = 0; ///< in characters; a word takes at most 55 bytes
    /// UTF-8. Words are tried in dictionary order, with the characters in the order given here.
    std::string alphabet = "abcdefghijklmnopqrstuvwxyz";
    std::chrono::microseconds step{2000}; ///< the time between checkpoints to aim for
};

struct Md5Result {
    std::optional<std::string> word;
    hetsched::Report report;
};

/// Throws std::invalid_argument for a search that is wrong or too large, or hetsched::Error.
/// Thread-safe.
Md5Result search_md5(const Md5Search &search, const hetsched::Options &options = {});

/// The hash, in hexadecimal, of a word of at most 55 bytes: for making up searches.
std::string md5_of(const std::string &word);

} // namespace examples
