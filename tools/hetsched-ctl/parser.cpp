// SPDX-License-Identifier: MIT
#include "hetsched-ctl/parser.hpp"

#include "control/format.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <algorithm>
#include <span>

namespace hetsched::ctl {
namespace {

void declare(CLI::App &parser, const Command &command) {
    parser.allow_extras(); // dispatch() reports them, with clearer messages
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
        // From the program's name on, no word is an option of ours.
        parser.positionals_at_end();
        parser.add_option("COMMAND")
            ->description("A program and its arguments")
            ->type_name("...")
            ->allow_extra_args()
            ->take_all();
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

/// Whether the word is "--option=" with nothing after it. CLI11 would take the next word as its
/// value.
bool has_empty_value(std::string_view word) {
    return word.starts_with("--") && word.find('=') == word.size() - 1;
}

/// The words that were parsed as COMMAND. They come from `words`, because CLI11 splits a result of
/// the form "[a,b]".
std::vector<std::string> program_words(const CLI::App &parser, std::span<char *const> words,
                                       const std::string &remedy) {
    const auto count = std::ranges::count(parser.parse_order(), parser.get_option("COMMAND"));
    const auto program = words.end() - count;
    if (const auto empty = std::find_if(words.begin(), program, has_empty_value);
        empty != program) {
        fail_usage("{} has no value; {}", quote(*empty), remedy);
    }
    return {program, words.end()};
}

/// "30 %" is two words, and the second would be reported as of no use.
void check_for_percent_sign(const std::string &extra) {
    if (extra == "%") {
        fail_usage("there is a space before '%'; leave it out, as in 30%");
    }
}

void dispatch(const CLI::App &parser, const Command &command, std::span<char *const> words,
              const std::string &remedy) {
    for (const std::string &extra : parser.remaining()) {
        if (extra == "--") {
            continue;
        }
        check_for_percent_sign(extra);
        const char *problem = extra.starts_with('-')        ? "there is no option"
                              : command.subcommands.empty() ? "there is no use for"
                                                            : "there is no command";
        fail_usage("{} {}; {}", problem, quote(extra), remedy);
    }
    for (const Command &subcommand : command.subcommands) {
        if (parser.got_subcommand(subcommand.name)) {
            dispatch(*parser.get_subcommand(subcommand.name), subcommand, words, remedy);
            return;
        }
    }
    if (command.run == nullptr) {
        fail_usage("`{}` needs a subcommand; {}", command.name, remedy);
    }
    Arguments arguments;
    if (command.takes_command) {
        arguments.command = program_words(parser, words, remedy);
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

/// A line's words after its keyword, as CLI11 takes them: last first. The file's rules differ from
/// CLI11's: a flag takes no value, a word that begins with "--" is never a value, and "--option="
/// gives an empty one.
std::vector<std::string> config_words(const std::vector<std::string> &line,
                                      const std::vector<Option> &options) {
    std::vector<std::string> words;
    for (auto word = line.rbegin(); word + 1 != line.rend(); ++word) {
        const std::string name = word->substr(0, word->find('='));
        const auto option = std::ranges::find(options, name, &Option::name);
        if (name.starts_with("--") && option != options.end()) {
            const bool value_follows = !words.empty() && !words.back().starts_with("--");
            if (option->value == nullptr && name != *word) {
                fail_usage("{} takes no value; leave it out", name);
            }
            if (option->value != nullptr && name == *word && !value_follows) {
                fail_usage("{} has no value; follow it with {}", name, option->value);
            }
        }
        if (has_empty_value(*word)) {
            words.insert(words.end(), {"", name});
        } else {
            words.push_back(*word);
        }
    }
    return words;
}

[[noreturn]] void fail_on_extra_word(const std::string &word, const std::string &keyword,
                                     const std::vector<Option> &options) {
    check_for_percent_sign(word);
    if (!word.starts_with('-')) {
        fail_usage("there is no use for {}; see hetsched.conf(5) for the form of `{}`", quote(word),
                   keyword);
    }
    std::string known;
    for (const Option &option : options) {
        if (option.name[0] == '-') {
            known += fmt::format("{}{}", known.empty() ? "" : ", ", option.name);
        }
    }
    fail_usage("there is no option {}; `{}` takes {}", quote(word.substr(0, word.find('='))),
               keyword, known.empty() ? "none" : known);
}

} // namespace

void run_command_line(const Command &table, int argc, char **argv) {
    CLI::App parser(table.summary, table.name);
    parser.get_formatter()->column_width(28);
    parser.set_version_flag("--version", "hetsched-ctl " HETSCHED_VERSION,
                            "Print the version and exit");
    declare(parser, table);
    parser.footer("The host is the one that HETSCHED_HOST names (kernel, or a socket's path),\n"
                  "else /dev/hetsched, else the system socket.");
    try {
        parser.parse(argc, argv);
    } catch (const CLI::CallForHelp &) {
        fmt::print("{}", parser.help());
        return;
    } catch (const CLI::CallForVersion &version) {
        fmt::print("{}\n", version.what());
        return;
    } catch (const CLI::ParseError &error) {
        fail_usage("{}; {}", printable(error.what()), see_help(parser));
    }
    dispatch(parser, table, {argv, argv + argc}, see_help(parser));
}

Arguments parse_config_line(const std::vector<std::string> &words,
                            const std::vector<Option> &options) {
    // The parser accepts any line, so that the messages below can speak of the file.
    CLI::App parser;
    parser.set_help_flag();
    parser.allow_extras();
    for (const Option &option : options) {
        (option.value == nullptr ? parser.add_flag(option.name) : parser.add_option(option.name))
            ->take_all();
    }
    parser.parse(config_words(words, options));
    if (const auto extras = parser.remaining(); !extras.empty()) {
        fail_on_extra_word(extras.front(), words[0], options);
    }

    Arguments arguments;
    for (const Option &option : options) {
        const auto &results = parser.get_option(option.name)->results();
        if (results.empty()) {
            if (option.required) {
                fail_usage("{} is missing; put it after `{}`", option.name, words[0]);
            }
        } else if (results.size() > 1) {
            fail_usage("{} is given more than once; keep one", option.name);
        } else {
            arguments.set(option.name, results.front());
        }
    }
    return arguments;
}

} // namespace hetsched::ctl
