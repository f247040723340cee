// SPDX-License-Identifier: MIT
// A preprocessed source, made ready for clang and for any OpenCL driver.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace hetsched::clc {

/// Old habits of C that clang once only warned of, and now refuses unless it is told otherwise.
constexpr const char *tolerated[] = {"implicit-int", "incompatible-pointer-types", "int-conversion",
                                     "return-mismatch"};

struct Source {
    /// The language's types and constants, and then from `start` the user's text. Line markers are
    /// #line directives, and the only pragma left is `pack`: drivers differ in what else they take.
    std::string text;
    unsigned start = 0;
    bool contracts = true; ///< whether multiplies may be fused with adds
    /// The count of each `#pragma unroll`, by the offset of what follows it.
    std::map<unsigned, unsigned> unrolls;
};

Source prepare(std::string_view preprocessed);

/// `text` as a string literal of C.
std::string quote(std::string_view text);

} // namespace hetsched::clc
