// SPDX-License-Identifier: MIT
#include "crew.hpp"

#include <sys/wait.h>
#include <unistd.h>

namespace hetsched::bench {

void Crew::step(unsigned side, Time length) const {
    const Time start = now();
    board_->overlaps += board_->stepping++ != 0;
    spin(length);
    --board_->stepping;
    ++board_->steps;
    const Time counted =
        std::min(now(), board_->end.load()) - std::max(start, board_->begin.load());
    board_->worked.at(side) += std::max(counted, Time{}).count();
}

void Crew::hold(unsigned side, const Habit &habit) const {
    const Grant grant;
    step(side, habit.step);
    for (unsigned done = 1; done != habit.steps && !board_->over; ++done) {
        grant.checkpoint();
        step(side, habit.step);
    }
}

void Crew::work(unsigned side, const Habit &habit) const {
    hold(side, {.steps = 1});
    ++board_->started;
    if (habit.sleeps) {
        while (board_->end.load() == Time{}) {
            std::this_thread::sleep_for(10ms);
        }
        std::this_thread::sleep_for(board_->begin.load() - now());
    }

    while (!board_->over) {
        if (!habit.forks) {
            hold(side, habit);
        } else if (const pid_t child = fork(); child == 0) {
            hold(side, habit);
            _exit(0);
        } else if (int status = 0; waitpid(child, &status, 0) < 0 || status != 0) {
            throw std::runtime_error("a short-lived task failed");
        }
    }
}

const Process &Crew::add(unsigned side, const Habit &habit, const support::Options &options) {
    members_.push_back(Process::fork(
        [&] {
            work(side, habit);
            return 0;
        },
        options));
    if (!support::eventually([&] { return board_->started == members_.size(); })) {
        throw std::runtime_error("a member never ran: " + members_.back().err());
    }
    return members_.back();
}

void Crew::measure(Time length) {
    const Time begin = now() + 100ms;
    board_->begin = begin;
    std::ranges::fill(board_->worked, 0);
    board_->end = begin + length;
    // A step is counted when it ends.
    std::this_thread::sleep_for(length + 400ms);
}

void Crew::finish() {
    board_->over = true;
    std::ranges::for_each(members_, must_finish);
}

double Crew::total() const {
    double sum = 0;
    for (const auto &worked : board_->worked) {
        sum += static_cast<double>(worked);
    }
    return sum;
}

double Crew::share(unsigned side) const {
    return 100 * static_cast<double>(board_->worked.at(side)) / total();
}

double Crew::busy() const {
    return 100 * total() / static_cast<double>((board_->end.load() - board_->begin.load()).count());
}

} // namespace hetsched::bench
