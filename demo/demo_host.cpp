// SPDX-License-Identifier: MIT
#include "demo_host.hpp"

#include "control/errors.hpp"
#include "hetsched-ctl/common/status_text.hpp"
#include "hetsched-ctl/common/table.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>

namespace hetsched::demo {
namespace {

using namespace std::chrono_literals;

volatile std::sig_atomic_t pending_signal = 0;

bool variable_is(const char *name, std::string_view value) {
    const char *found = getenv(name);
    return found != nullptr && found == value;
}

/// Installs the signal handlers, and refuses a module that is in use. It runs before support::Host
/// is made, which would remove the module's units and weights.
support::Host::Kind prepare_to_start(support::Host::Kind kind) {
    for (const int number : {SIGHUP, SIGINT, SIGPIPE, SIGTERM}) {
        std::signal(number, [](int caught) { pending_signal = caught; });
    }
    if (kind == support::Host::Kind::kernel) {
        setenv("HETSCHED_HOST", "kernel", 1);
        ctl::Host module;
        if (!module.units().empty() || !module.rules().all().empty()) {
            ctl::fail("the module is in use; `make demo-vm` runs on one of its own");
        }
    }
    return kind;
}

std::size_t terminal_rows() {
    winsize size{};
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row != 0 ? size.ws_row : 24;
}

/// The most waiters to list for each unit, if status is to take at most `rows` lines.
std::size_t waiters_that_fit(const ctl::Snapshot &snapshot, std::size_t rows) {
    for (std::size_t most = rows; most > 0; --most) {
        std::size_t lines = 1;
        for (const ctl::UnitView &view : snapshot.units) {
            lines += 3 + view.holders.size() + std::min(view.waiters.size(), most + 1) +
                     view.shares.size() + (view.usage.revocations != 0 ? 1 : 0);
        }
        if (lines <= rows) {
            return most;
        }
    }
    return 0;
}

} // namespace

DemoHost::DemoHost(support::Host::Kind kind)
    : host_(prepare_to_start(kind)), emulated_(variable_is("HETSCHED_VM_ACCEL", "tcg")),
      terminal_(isatty(STDOUT_FILENO) != 0 && !variable_is("TERM", "dumb")) {
    host_.must({"unit", "scan"});
    for (const hetsched_unit &unit : observer_.units()) {
        const std::string name(detail::text(unit.name));
        if (device_.empty() && (unit.kinds & (1U << HETSCHED_KIND_OPENCL)) != 0) {
            device_ = name;
        } else if (name != "cpu") {
            host_.must({"unit", "remove", name}); // a large machine would have no queues to show
        }
    }
    if (device_.empty()) {
        ctl::fail("there is no OpenCL device; install one, such as PoCL (pocl-opencl-icd)");
    }
}

Seconds DemoHost::busy(const std::string &unit) {
    for (const ctl::UnitView &view : snapshot().units) {
        if (detail::text(view.unit.name) == unit) {
            return std::chrono::nanoseconds(view.usage.busy_ns);
        }
    }
    ctl::fail("unit {} was removed during the demonstration; run it again", unit);
}

void DemoHost::pause() const {
    std::fflush(stdout);
    std::this_thread::sleep_for(emulated_ ? 250ms : 100ms);
    if (pending_signal != 0) {
        throw Interrupted{pending_signal};
    }
}

void DemoHost::begin_part(const std::string &title) {
    if (!terminal_) {
        fmt::print("\n== {}\n", title);
    } else if (title_.empty()) {
        fmt::print("{}", std::string(terminal_rows(), '\n')); // scrolls away what is there
    }
    title_ = title;
    next_plain_ = Clock::now() + (emulated_ ? 12s : 3s);
}

void DemoHost::show(const ctl::Snapshot &snapshot, const std::vector<std::string> &notes) {
    std::size_t waiters = 4;
    if (terminal_) {
        clear();
        ctl::print_wrapped(title_, ctl::Style::bold);
        const std::size_t taken = notes.size() + 2;
        waiters = waiters_that_fit(snapshot, std::max(terminal_rows(), taken) - taken);
    } else if (Clock::now() >= next_plain_) {
        next_plain_ = Clock::now() + (emulated_ ? 24s : 6s);
        fmt::print("\n");
    } else {
        return;
    }
    for (const std::string &note : notes) {
        ctl::print_wrapped(note);
    }
    ctl::print_text(snapshot, waiters);
}

void DemoHost::clear() const {
    fmt::print("{}", terminal_ ? "\033[H\033[J" : "\n");
}

} // namespace hetsched::demo
