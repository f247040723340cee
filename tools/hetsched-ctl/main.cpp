// SPDX-License-Identifier: MIT
// Turns the table of commands into a parser, and errors into exit statuses.
#include "hetsched-ctl/common/command.hpp"
#include "hetsched-ctl/common/format.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <cstring>

namespace hetsched::ctl {
namespace {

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
    if (command.takes_command) {
        parser.add_option("COMMAND")->description("A program and its arguments")->type_name("...");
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

/// Where the parser must stop: at "--" or the first word that is no option, if what follows is
/// another program's.
int own_words(const Command &table, int argc, char **argv) {
    const auto chosen = std::ranges::find_if(table.subcommands, [&](const Command &command) {
        return command.takes_command && argc > 1 && std::strcmp(argv[1], command.name) == 0;
    });
    if (chosen == table.subcommands.end()) {
        return argc;
    }
    int end = 2;
    while (end < argc && argv[end][0] == '-' && std::strcmp(argv[end], "--") != 0) {
        const bool has_value = std::ranges::any_of(chosen->options, [&](const Option &option) {
            return option.value != nullptr && std::strcmp(argv[end], option.name) == 0;
        });
        end += has_value ? 2 : 1;
    }
    return std::min(end, argc);
}

void dispatch(const CLI::App &parser, const Command &command, const std::string &remedy,
              Arguments &arguments) {
    for (const std::string &extra : parser.remaining()) {
        if (extra == "--") {
            continue;
        }
        const char *problem = extra.starts_with('-')        ? "there is no option"
                              : command.subcommands.empty() ? "there is no use for"
                                                            : "there is no command";
        fail_usage("{} {}; {}", problem, quote(extra), remedy);
    }
    for (const Command &subcommand : command.subcommands) {
        if (parser.got_subcommand(subcommand.name)) {
            dispatch(*parser.get_subcommand(subcommand.name), subcommand, remedy, arguments);
            return;
        }
    }
    if (command.run == nullptr) {
        fail_usage("`{}` needs a subcommand; {}", command.name, remedy);
    }
    for (const Option &option : command.options) {
        const auto &results = parser.get_option(option.name)->results();
        if (results.size() > 1) {
            fail_usage("{} is given more than once; {}", option.name, remedy);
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
    const int own = own_words(table, argc, argv);
    Arguments arguments;
    arguments.command.assign(argv + own + (own < argc && std::strcmp(argv[own], "--") == 0 ? 1 : 0),
                             argv + argc);
    try {
        parser.parse(own, argv);
    } catch (const CLI::CallForHelp &) {
        fmt::print("{}", parser.help());
        return;
    } catch (const CLI::ParseError &error) {
        fail_usage("{}; {}", printable(error.what()), see_help(parser));
    }
    dispatch(parser, table, see_help(parser), arguments);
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
        print_message(error.what());
        return dynamic_cast<const UsageError *>(&error) != nullptr ? 2 : 1;
    }
}
