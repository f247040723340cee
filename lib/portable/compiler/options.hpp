// SPDX-License-Identifier: MIT
// hetsched-clc's command line.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace hetsched::clc {

/// Thrown to end the program. The message is empty if it has been printed already.
struct Exit {
    int status;
    std::string message;
};

struct Options {
    std::string file;
    std::string prefix;             ///< of the output files
    std::string space;              ///< the C++ namespace for the kernels
    std::vector<std::string> flags; ///< -I and -D, in the order given
    std::string cxx = "c++";
    std::optional<std::string> clang;
    bool verbose = false;
};

/// Fills in the defaults too. Throws Exit after --help, or for a mistake.
Options parse_options(int argc, char **argv);

} // namespace hetsched::clc
