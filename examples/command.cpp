// SPDX-License-Identifier: MIT
#include "command.hpp"

#include "saving.hpp"

#include <hetsched/error.hpp>

#include <getopt.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <system_error>
#include <utility>

namespace examples {
namespace {

constexpr const char *shared_help =
    "  --on KIND,...      use only these kinds (cpu, opencl, cuda, fpga) or units (as gpu0)\n"
    "  --state FILE       resume from FILE if it exists; save to it at intervals, on SIGTERM\n"
    "                     or SIGINT, and at the end\n"
    "  --save-every T     the interval, as 500ms or 10s (default: 1m)\n"
    "  --force-migration  move to the next unit at every checkpoint\n"
    "  --stats            print the units used and the migrations on standard error\n"
    "  -h, --help         print this\n"
    "\n"
    "HETSCHED_HOST names the scheduler: kernel, embedded, or a socket's path.\n"
    "Exit status: 0 for success, 1 for a failure, 2 for wrong usage or input.\n";

/// One line on a terminal's standard error, which is gone by the time that anything else is said.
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

/// Empty if help was asked for.
std::optional<Invocation> parse(const Command &command, int argc, char **argv) {
    enum : int { help = 'h', on = 256, force_migration, stats, state, save_every, own };
    std::vector<option> table{{"help", no_argument, nullptr, help},
                              {"on", required_argument, nullptr, on},
                              {"force-migration", no_argument, nullptr, force_migration},
                              {"stats", no_argument, nullptr, stats},
                              {"state", required_argument, nullptr, state},
                              {"save-every", required_argument, nullptr, save_every}};
    for (std::size_t i = 0; i < command.options.size(); ++i) {
        table.push_back(
            {command.options[i], required_argument, nullptr, own + static_cast<int>(i)});
    }
    table.push_back({});

    Invocation invocation;
    bool has_interval = false;
    // "-" hands operands over in order, and ":" leaves the messages to us.
    for (int at = optind, found = 0;
         (found = getopt_long(argc, argv, "-:h", table.data(), nullptr)) != -1; at = optind) {
        switch (found) {
        case 1:
            invocation.operands.emplace_back(optarg);
            break;
        case help:
            return std::nullopt;
        case on:
            invocation.options.on(optarg);
            break;
        case force_migration:
            invocation.options.force_migration();
            break;
        case stats:
            invocation.stats = true;
            break;
        case state:
            if (!invocation.options.state_file(optarg).has_state_file()) {
                throw std::invalid_argument("--state is empty; give a file's name");
            }
            break;
        case save_every:
            invocation.options.save_every(saving::parse_interval(optarg));
            has_interval = true;
            break;
        case ':':
            throw std::invalid_argument(std::string(argv[at]) + " needs a value; see --help");
        case '?':
            throw std::invalid_argument("unknown option " + std::string(argv[at]) + "; see --help");
        default:
            invocation.values[command.options[found - own]] = optarg;
        }
    }
    if (has_interval && !invocation.options.has_state_file()) {
        throw std::invalid_argument("--save-every has nowhere to save; add --state FILE");
    }
    invocation.operands.insert(invocation.operands.end(), argv + optind, argv + argc);
    return invocation;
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
        std::fprintf(stderr, "%s: %s\n", command.name, error.what());
        return status;
    };
    try {
        if (auto invocation = parse(command, argc, argv)) {
            ProgressLine line(command.name);
            const bool on_terminal = isatty(STDERR_FILENO) != 0;
            if (invocation->options.has_state_file()) {
                saving::save_on_signals(invocation->options);
            }
            invocation->options.on_progress(
                [&](hetsched::Progress progress, std::string_view unit) {
                    if (saving::stopping) {
                        line.clear();
                        saving::die_of_signal(command.name, progress);
                    }
                    if (on_terminal) {
                        line.update(progress, unit);
                    }
                });
            body(*invocation);
        } else {
            std::printf("%s%s", command.help, shared_help);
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
