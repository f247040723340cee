// SPDX-License-Identifier: MIT
// Turns the table of commands into a parser, and errors into exit statuses.
#include "command.hpp"
#include "format.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <cstring>

namespace hetsched::ctl {
namespace {

Command command_table() {
    return {.name = "hetsched-ctl",
            .summary = "Shows and controls how accelerators are shared. With no command: status.",
            .run = status_command().run,
            .subcommands = {status_command(), serve_command(), unit_command(), weight_command(),
                            revoke_command(), off_command(), on_command()}};
}

void declare(CLI::App &parser, const Command &command) {
    parser.allow_extras(); // dispatch() has better words for them
    parser.require_subcommand(0, 1);
    for (const Option &option : command.options) {
        if (option.value == nullptr) {
            parser.add_flag(option.name)->description(option.help)->disable_flag_override();
        } else {
            parser.add_option(option.name)
                ->description(option.help)
                ->type_name(option.value)
                ->required(option.required);
        }
    }
    for (const Command &subcommand : command.subcommands) {
        declare(*parser.add_subcommand(subcommand.name, subcommand.summary), subcommand);
    }
}

/// Points to the help of the innermost command that was recognised.
std::string see_help(const CLI::App &root) {
    std::string words = root.get_name();
    for (auto chosen = root.get_subcommands(); !chosen.empty();
         chosen = chosen.front()->get_subcommands()) {
        words += ' ' + chosen.front()->get_name();
    }
    return fmt::format("see `{} --help`", words);
}

void dispatch(const CLI::App &parser, const Command &command, const std::string &remedy) {
    for (const std::string &extra : parser.remaining()) {
        if (extra == "--") {
            continue;
        }
        const char *problem = extra.starts_with('-')        ? "there is no option"
                              : command.subcommands.empty() ? "there is no use for"
                                                            : "there is no command";
        refuse("{} {}; {}", problem, quote(extra), remedy);
    }
    for (const Command &subcommand : command.subcommands) {
        if (parser.got_subcommand(subcommand.name)) {
            dispatch(*parser.get_subcommand(subcommand.name), subcommand, remedy);
            return;
        }
    }
    if (command.run == nullptr) {
        refuse("`{}` needs a subcommand; {}", command.name, remedy);
    }
    Arguments arguments;
    for (const Option &option : command.options) {
        const auto &results = parser.get_option(option.name)->results();
        if (results.size() > 1) {
            refuse("{} is given more than once; {}", option.name, remedy);
        }
        if (!results.empty()) {
            arguments.set(option.name, results.front());
        }
    }
    command.run(arguments);
}

void run(int argc, char **argv) {
    const Command table = command_table();
    CLI::App parser(table.summary, table.name);
    parser.get_formatter()->column_width(28);
    declare(parser, table);
    parser.footer("The host is the one that HETSCHED_HOST names (kernel, or a socket's path),\n"
                  "else /dev/hetsched, else the system socket.");
    try {
        parser.parse(argc, argv);
    } catch (const CLI::CallForHelp &) {
        fmt::print("{}", parser.help());
        return;
    } catch (const CLI::ParseError &error) {
        refuse("{}; {}", printable(error.what()), see_help(parser));
    }
    dispatch(parser, table, see_help(parser));
}

} // namespace
} // namespace hetsched::ctl

int main(int argc, char **argv) {
    using namespace hetsched::ctl;
    try {
        run(argc, argv);
        if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
            fail("cannot write to standard output: {}; send it elsewhere", std::strerror(errno));
        }
        return 0;
    } catch (const std::exception &error) {
        std::fprintf(stderr, "hetsched-ctl: %s\n", error.what());
        return dynamic_cast<const UsageError *>(&error) != nullptr ? 2 : 1;
    }
}
