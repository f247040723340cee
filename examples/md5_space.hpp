// SPDX-License-Identifier: MIT
// The words of a search, laid out for vector code.
#pragma once

#include "md5.hpp"

#include <array>
#include <vector>

namespace examples::md5 {

using Digest = std::array<std::uint32_t, 4>;

/// A character in UTF-8, with its first byte lowest. The kernel sees it as a uint2.
struct Character {
    std::uint32_t bytes;
    std::uint32_t size;
};

/// The words form a table. Those of a row share a prefix, and those of a column a suffix.
struct Space {
    static constexpr unsigned lanes = 16;

    /// Throws std::invalid_argument.
    explicit Space(const Md5Search &search);

    /// Puts a row's prefix in a block of zeros, and returns its size in bytes.
    unsigned prefix(std::uint64_t row, std::uint32_t (&block)[16]) const;

    /// The row's word with the whole hash, if it has one.
    [[nodiscard]] std::optional<std::string> find_in_row(std::uint64_t row) const;

    /// What compress() leaves in the first word for a word with the hash.
    [[nodiscard]] std::uint32_t first_word() const;

    /// Names the search for a state file. Two ways of writing one search give the same text.
    [[nodiscard]] std::string description() const;

    Digest hash{};
    std::vector<Character> alphabet;
    std::uint64_t rows = 1;
    std::uint32_t columns = 1;
    std::uint32_t prefix_length = 0; ///< in characters
    std::uint32_t suffix_length = 0;
    std::uint64_t leading_place = 1; ///< the rows that share their first character

    /// Three runs of `padded_columns`: the low and the high half of each suffix with MD5's end
    /// mark, and its size in bits. Padding repeats the last column up to a multiple of `lanes`.
    std::vector<std::uint32_t> suffixes;
    std::uint32_t padded_columns = 0;

  private:
    [[nodiscard]] std::string spell(std::uint64_t index, unsigned length) const;
    void fill_suffixes();
};

/// How many of `count` rows from `first` come before one that may hold the word.
std::uint32_t scan_on_cpu(const Space &space, std::uint64_t first, std::uint32_t count);

/// The same in OpenCL C and in CUDA C++, as the kernel `scan`.
std::string opencl_source();
std::string cuda_source();

} // namespace examples::md5
