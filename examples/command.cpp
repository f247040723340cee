// SPDX-License-Identifier: MIT
#include "command.hpp"

#include <hetsched/error.hpp>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <unistd.h>
#include <utf8proc.h>

#include <cerrno>
#include <charconv>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <system_error>
#include <utility>

namespace examples {
namespace {

constexpr CommandOption shared_options[] = {
    {"--on", "KIND,...", "use only these kinds (cpu, opencl, cuda, fpga) or units (as gpu0)"},
    {"--state", "FILE",
     "resume from FILE if it exists; save to it at intervals, on SIGTERM\n"
     "or SIGINT, and at the end"},
    {"--save-every", "T", "the interval, as 500ms or 10s (default: 1m)"},
};

constexpr const char *footer =
    "HETSCHED_HOST names the scheduler: kernel, embedded, or a socket's path.\n"
    "Exit status: 0 for success, 1 for a failure, 2 for wrong usage or input.\n";

/// A progress line on a terminal's standard error. It is erased before anything else is printed.
class ProgressLine {
  public:
    explicit ProgressLine(const char *name) : name_(name) {}
    ProgressLine(const ProgressLine &) = delete;
    ProgressLine &operator=(const ProgressLine &) = delete;
    ~ProgressLine() { clear(); }

    void update(hetsched::Progress progress, std::string_view unit) {
        if (progress.done >= progress.total) {
            clear();
        } else if (in_foreground()) {
            std::fprintf(stderr, "\r%s: %5.1f%% on %s\033[K", name_,
                         100.0 * static_cast<double>(progress.done) /
                             static_cast<double>(progress.total),
                         std::string(unit).c_str());
            shown_ = true;
        }
    }

    void clear() {
        if (std::exchange(shown_, false)) {
            std::fputs("\r\033[K", stderr);
        }
    }

  private:
    /// A job in the background would write over the prompt.
    static bool in_foreground() {
        const pid_t foreground = tcgetpgrp(STDERR_FILENO);
        return foreground <= 0 || foreground == getpgrp();
    }

    const char *name_;
    bool shown_ = false;
};

void declare_options(CLI::App &app, const Command &command) {
    app.set_help_flag(); // added again below, so that it is listed last
    app.allow_extras();
    app.option_defaults()->take_last();
    std::vector<CommandOption> options = command.options;
    options.insert(options.end(), std::begin(shared_options), std::end(shared_options));
    for (const CommandOption &option : options) {
        app.add_option(option.name)->option_text(option.value)->description(option.help);
    }
    app.add_flag("--force-migration")->description("move to the next unit at every checkpoint");
    app.add_flag("--stats")->description(
        "print the units used and the migrations on standard error");
    app.set_help_flag("-h,--help", "print this");
}

void print_help(const CLI::App &app, const Command &command) {
    CLI::Formatter formatter;
    formatter.column_width(21);
    std::string options;
    for (const CLI::Option *option : app.get_options()) {
        options += formatter.make_option(option, false);
    }
    std::printf("%s\n%s\n%s", command.usage, options.c_str(), footer);
}

/// The arguments in reverse, as CLI11 wants them. CLI11 gives "--state=" the next argument as its
/// value, so an empty argument is put after it.
std::vector<std::string> reversed_arguments(const CLI::App &app, int argc, char **argv) {
    std::vector<std::string> words;
    for (int i = argc - 1; i > 0; --i) {
        const std::string word = argv[i];
        if (word.starts_with("--") && word.ends_with('=')) {
            const CLI::Option *option = app.get_option_no_throw(word.substr(0, word.size() - 1));
            if (option != nullptr && option->get_items_expected_min() > 0) {
                words.emplace_back();
            }
        }
        words.push_back(word);
    }
    return words;
}

/// What CLI11 did not recognise is operands, or else unknown options.
std::vector<std::string> operands_of(const CLI::App &app) {
    std::vector<std::string> words = app.remaining();
    for (auto word = words.begin(); word != words.end(); ++word) {
        if (*word == "--") {
            words.erase(word);
            break;
        }
        if (word->size() > 1 && word->starts_with('-')) {
            throw std::invalid_argument("unknown option " + *word + "; see --help");
        }
    }
    return words;
}

std::optional<std::string> value_of(const CLI::App &app, const std::string &name) {
    const auto &given = app.get_option(name)->results();
    return given.empty() ? std::nullopt : std::optional(given.back());
}

bool has_flag(const CLI::App &app, const std::string &name) {
    const auto value = value_of(app, name);
    if (value && *value != "true") {
        throw std::invalid_argument(name + " takes no value; see --help");
    }
    return value.has_value();
}

/// "500us", "10ms", "1.5s", "2m" or "1h". Throws std::invalid_argument.
std::chrono::nanoseconds parse_interval(const std::string &text) {
    constexpr std::pair<std::string_view, double> units[] = {
        {"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}};
    const char *end = text.data() + text.size();
    double number = 0;
    const auto [unit, error] = std::from_chars(text.data(), end, number, std::chars_format::fixed);
    for (const auto &[name, length] : units) {
        if (error == std::errc() && name == std::string_view(unit, end) && number > 0 &&
            number * length < 1e18) {
            return std::chrono::nanoseconds(static_cast<std::int64_t>(number * length));
        }
    }
    throw std::invalid_argument("--save-every cannot be \"" + text +
                                "\"; give a time above zero, such as 500ms, 10s or 5m");
}

/// Returns nothing if it has printed the help.
std::optional<Invocation> parse(const Command &command, int argc, char **argv) {
    CLI::App app;
    declare_options(app, command);
    try {
        app.parse(reversed_arguments(app, argc, argv));
    } catch (const CLI::CallForHelp &) {
        print_help(app, command);
        return std::nullopt;
    } catch (const CLI::ArgumentMismatch &) {
        // An option takes whatever follows it, so only the last argument can lack its value.
        throw std::invalid_argument(std::string(argv[argc - 1]) + " needs a value; see --help");
    } catch (const CLI::ParseError &error) {
        throw std::invalid_argument(std::string(error.what()) + "; see --help");
    }

    Invocation invocation;
    invocation.operands = operands_of(app);
    for (const CommandOption &option : command.options) {
        if (const auto value = value_of(app, option.name)) {
            invocation.values[option.name] = *value;
        }
    }
    invocation.stats = has_flag(app, "--stats");

    hetsched::Options &options = invocation.options;
    options.force_migration(has_flag(app, "--force-migration"));
    if (const auto on = value_of(app, "--on")) {
        options.on(*on);
    }
    if (const auto path = value_of(app, "--state");
        path && !options.state_file(*path).has_state_file()) {
        throw std::invalid_argument("--state is empty; give a file's name");
    }
    if (const auto interval = value_of(app, "--save-every")) {
        options.save_every(parse_interval(*interval));
        if (!options.has_state_file()) {
            throw std::invalid_argument("--save-every has nowhere to save; add --state FILE");
        }
    }
    return invocation;
}

/// Spells out what a terminal would act on, as in \x1b. A compiler's log, which begins on a new
/// line after a colon, keeps its line feeds and tabs.
std::string escape_controls(std::string_view message) {
    const auto *bytes = reinterpret_cast<const utf8proc_uint8_t *>(message.data());
    const std::size_t log = message.find(":\n");
    std::string safe;
    for (std::size_t at = 0; at < message.size();) {
        utf8proc_int32_t code = 0;
        const auto size = utf8proc_iterate(bytes + at, std::ssize(message.substr(at)), &code);
        if (size > 0 && (utf8proc_category(code) != UTF8PROC_CATEGORY_CC ||
                         (at > log && (code == '\n' || code == '\t')))) {
            safe += message.substr(at, size);
            at += size;
        } else {
            char spelled[sizeof "\\xff"];
            std::snprintf(spelled, sizeof spelled, "\\x%02x", bytes[at++]);
            safe += spelled;
        }
    }
    return safe;
}

double seconds(std::chrono::nanoseconds time) {
    return std::chrono::duration<double>(time).count();
}

} // namespace

void Invocation::show(const hetsched::Report &report) const {
    if (!stats) {
        return;
    }
    for (const auto &unit : report.units()) {
        std::fprintf(stderr, "unit %s: %" PRIu64 " steps, %" PRIu64 " visits, %.3f s\n",
                     unit.name.c_str(), unit.steps, unit.visits, seconds(unit.time));
    }
    std::fprintf(stderr, "migrations: %" PRIu64 "\n", report.migrations());
    std::fprintf(stderr, "time: %.3f s, with %.3f s compiling and %.3f s waiting%s\n",
                 seconds(report.elapsed()), seconds(report.prepared()), seconds(report.waited()),
                 report.scheduled() ? "" : " (ran unscheduled)");
}

int run_command(const Command &command, int argc, char **argv,
                const std::function<void(const Invocation &)> &body) {
    const auto fail = [&](const std::exception &error, int status) {
        std::fprintf(stderr, "%s: %s\n", command.name, escape_controls(error.what()).c_str());
        return status;
    };
    try {
        if (auto invocation = parse(command, argc, argv)) {
            ProgressLine line(command.name);
            const bool on_terminal = isatty(STDERR_FILENO) != 0;
            if (invocation->options.has_state_file()) {
                std::signal(SIGINT, SIG_DFL); // a script's background jobs start with it ignored
            }
            invocation->options.save_on_signals().on_resume([](hetsched::Progress progress) {
                std::fprintf(stderr, "resumed at %" PRIu64 "\n", progress.done);
            });
            invocation->options.on_progress([&](hetsched::Progress progress,
                                                std::string_view unit) {
                if (invocation->options.should_cancel()) {
                    line.clear();
                    std::fprintf(stderr,
                                 "%s: stopped at %" PRIu64 "; run the same command to carry on\n",
                                 command.name, progress.done);
                } else if (on_terminal) {
                    line.update(progress, unit);
                }
            });
            body(*invocation);
        }
        if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
            throw std::system_error(errno, std::generic_category(), "cannot write standard output");
        }
        return 0;
    } catch (const std::invalid_argument &error) {
        return fail(error, 2);
    } catch (const hetsched::Error &error) {
        using hetsched::Errc;
        return fail(error, error.code() == Errc::usage || error.code() == Errc::state_file ? 2 : 1);
    } catch (const std::exception &error) {
        return fail(error, 1);
    }
}

std::optional<std::uint64_t> parse_number(const std::string &text) {
    const char *start = text.data() + std::min(text.find_first_not_of(' '), text.size());
    const char *end = text.data() + text.size();
    std::uint64_t number = 0;
    const auto [stop, error] = std::from_chars(*start == '+' ? start + 1 : start, end, number);
    if (error == std::errc::invalid_argument || stop != end) {
        throw std::invalid_argument('"' + text + "\" is not a whole number; give decimal digits");
    }
    return error == std::errc() ? std::optional(number) : std::nullopt;
}

} // namespace examples
