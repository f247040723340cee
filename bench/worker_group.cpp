// SPDX-License-Identifier: MIT
#include "bench/worker_group.hpp"

#include <sys/wait.h>
#include <unistd.h>

namespace hetsched::bench {

void WorkerGroup::step(unsigned party, Time length) const {
    const Time start = now();
    counters_->overlaps += counters_->stepping++ != 0;
    spin(length);
    --counters_->stepping;
    ++counters_->steps;
    const Time counted =
        std::min(now(), counters_->end.load()) - std::max(start, counters_->begin.load());
    counters_->worked.at(party) += std::max(counted, Time{}).count();
}

void WorkerGroup::hold(unsigned party, const WorkPattern &pattern) const {
    const Grant grant;
    step(party, pattern.step);
    for (unsigned done = 1; done != pattern.steps && !counters_->over; ++done) {
        grant.checkpoint();
        step(party, pattern.step);
    }
}

void WorkerGroup::work(unsigned party, const WorkPattern &pattern) const {
    hold(party, {.steps = 1});
    ++counters_->started;
    if (pattern.sleeps) {
        while (counters_->end.load() == Time{}) {
            std::this_thread::sleep_for(10ms);
        }
        std::this_thread::sleep_for(counters_->begin.load() - now());
    }

    while (!counters_->over) {
        if (!pattern.forks) {
            hold(party, pattern);
        } else if (const pid_t child = fork(); child == 0) {
            hold(party, pattern);
            _exit(0);
        } else if (int status = 0; waitpid(child, &status, 0) < 0 || status != 0) {
            throw std::runtime_error("a short-lived task failed");
        }
    }
}

const Process &WorkerGroup::add(unsigned party, const WorkPattern &pattern,
                                const support::Options &options) {
    workers_.push_back(Process::fork(
        [&] {
            work(party, pattern);
            return 0;
        },
        options));
    if (!support::eventually([&] { return counters_->started == workers_.size(); })) {
        throw std::runtime_error("a worker never ran: " + workers_.back().err());
    }
    return workers_.back();
}

void WorkerGroup::measure(Time length) {
    const Time begin = now() + 100ms;
    counters_->begin = begin;
    std::ranges::fill(counters_->worked, 0);
    counters_->end = begin + length;
    // Wait past the end, because a step is counted only when it finishes.
    std::this_thread::sleep_for(length + 400ms);
}

void WorkerGroup::finish() {
    counters_->over = true;
    std::ranges::for_each(workers_, must_finish);
}

double WorkerGroup::total() const {
    double sum = 0;
    for (const auto &worked : counters_->worked) {
        sum += static_cast<double>(worked);
    }
    return sum;
}

double WorkerGroup::share(unsigned party) const {
    return 100 * static_cast<double>(counters_->worked.at(party)) / total();
}

double WorkerGroup::busy() const {
    return 100 * total() /
           static_cast<double>((counters_->end.load() - counters_->begin.load()).count());
}

} // namespace hetsched::bench
