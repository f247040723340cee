// SPDX-License-Identifier: MIT
// Runs the command line, and turns errors into exit statuses.
#include "control/format.hpp"
#include "hetsched-ctl/parser.hpp"

#include <cstring>

int main(int argc, char **argv) {
    using namespace hetsched::ctl;
    try {
        run_command_line(command_table(), argc, argv);
        if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
            fail("cannot write to standard output: {}; send it elsewhere", std::strerror(errno));
        }
        return 0;
    } catch (const std::exception &error) {
        print_message(error.what());
        return dynamic_cast<const UsageError *>(&error) != nullptr ? 2 : 1;
    }
}
