// SPDX-License-Identifier: MIT
// hetsched-ctl top: the terminal, the keys and the clock.
#include "control/format.hpp"
#include "control/host.hpp"
#include "control/parse.hpp"
#include "hetsched-ctl/plugin.hpp"
#include "hetsched-ctl/top/screen.hpp"

#include <poll.h>
#include <unistd.h>

#define NCURSES_NOMACROS
#include <curses.h>

namespace hetsched::ctl {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// The terminal in curses mode, which the destructor restores.
class Terminal {
  public:
    Terminal() : screen_(newterm(nullptr, stdout, stdin)) {
        if (screen_ == nullptr) {
            fail("this terminal is unknown; set TERM, as to xterm");
        }
        cbreak();
        noecho();
        keypad(stdscr, TRUE);
        curs_set(0);
        const char *no_colour = getenv("NO_COLOR");
        coloured_ = has_colors() && (no_colour == nullptr || *no_colour == '\0');
        if (coloured_) {
            start_color();
            use_default_colors();
            for (const short colour : std::array<short, 3>{COLOR_RED, COLOR_GREEN, COLOR_YELLOW}) {
                init_pair(colour, colour, -1);
            }
        }
    }
    Terminal(const Terminal &) = delete;
    Terminal &operator=(const Terminal &) = delete;
    ~Terminal() {
        endwin();
        delscreen(screen_);
    }

    void draw(int row, const Line &line) const {
        wattrset(stdscr, static_cast<int>(attributes(line.style)));
        mvaddnstr(row, 0, line.text.c_str(), COLS);
    }

    /// The next key, or ERR if none is pressed in time. A terminal that has gone away gives 'q'.
    static int key(Clock::duration limit) {
        const auto ms = std::chrono::ceil<std::chrono::milliseconds>(limit).count();
        timeout(static_cast<int>(std::max<std::int64_t>(ms, 0)));
        const int pressed = getch();
        pollfd input{STDIN_FILENO, 0, 0};
        return pressed == ERR && poll(&input, 1, 0) > 0 ? 'q' : pressed;
    }

  private:
    [[nodiscard]] chtype attributes(Style style) const {
        const auto colour = [&](int number) { return coloured_ ? COLOR_PAIR(number) : A_NORMAL; };
        switch (style) {
        case Style::bold:
            return A_BOLD;
        case Style::faint:
            return A_DIM;
        case Style::good:
            return colour(COLOR_GREEN);
        case Style::warning:
            return colour(COLOR_YELLOW);
        case Style::bad:
            return colour(COLOR_RED) | A_BOLD;
        case Style::plain:
            break;
        }
        return A_NORMAL;
    }

    SCREEN *screen_;
    bool coloured_ = false;
};

/// Adds a snapshot to the screen, and returns the title line. If the host has gone, the next call
/// reconnects.
Line sample(std::optional<Host> &host, TopScreen &screen) {
    try {
        if (!host) {
            host.emplace();
        }
        screen.add(host->snapshot(), Clock::now());
        return {fmt::format("hetsched: {} at {}", host->is_kernel() ? "kernel" : "serve",
                            printable(host->address())),
                Style::bold};
    } catch (const std::runtime_error &) {
        host.reset();
        return {"The host has gone; these are its last figures. Waiting for it.", Style::bad};
    }
}

int scroll_by(int key, int page) {
    switch (key) {
    case KEY_DOWN:
    case 'j':
        return 1;
    case KEY_UP:
    case 'k':
        return -1;
    case KEY_NPAGE:
    case ' ':
        return page;
    case KEY_PPAGE:
        return -page;
    default:
        return 0;
    }
}

} // namespace

void hetsched_ctl_run(const Arguments &arguments) {
    const auto parse = [](const std::string &option, const std::string &value) {
        return std::chrono::nanoseconds(parse_duration(option, value, 50ms, 1h));
    };
    const std::chrono::nanoseconds interval = arguments.parsed("--interval", parse).value_or(1s);
    std::optional<Host> host(std::in_place);
    if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0) {
        fail_usage("top needs a terminal; scripts can use `status --json` or `metrics`");
    }

    const Terminal terminal;
    TopScreen screen;
    Line title = sample(host, screen);
    auto next = Clock::now() + std::min<Clock::duration>(interval, 200ms);
    for (int key = ERR, first = 0; key != 'q'; key = Terminal::key(next - Clock::now())) {
        if (Clock::now() >= next) {
            title = sample(host, screen);
            next = Clock::now() + interval;
        }
        const int rows = std::max(LINES - 2, 1);
        const auto lines = screen.lines(COLS, rows);
        const int hidden = std::max(static_cast<int>(lines.size()) - rows, 0);
        first = std::clamp(first + scroll_by(key, rows), 0, hidden);

        erase();
        terminal.draw(0, title);
        for (int row = 0; row < rows && first + row < std::ssize(lines); ++row) {
            terminal.draw(1 + row, lines[first + row]);
        }
        terminal.draw(LINES - 1,
                      {fmt::format("q quits; a column is {}{}", duration_text(interval.count()),
                                   hidden != 0 ? "; the arrows scroll" : ""),
                       Style::faint});
        refresh();
    }
}

} // namespace hetsched::ctl
