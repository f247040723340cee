// SPDX-License-Identifier: MIT
#include "unit/watched_card.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace hetsched::sim {
namespace {

constexpr Time driver_round = 1ms;
constexpr Time gate_interval = 10ms;
constexpr Time sample_interval = 250ms;
constexpr Time duty_period = 100ms;

u32 as_load(double part) {
    return static_cast<u32>(std::lround(part * HETSCHED_LOAD_SCALE));
}

} // namespace

WatchedCard::WatchedCard(Response response, Time lag) : response_(response), lag_(lag) {
    after_call = [this] { checker_.check({id}); };
    after(driver_round, [this] { step(); });
}

WatchedCard::User &WatchedCard::start(Kind kind, const Identity &identity, int count,
                                      const Cycle &cycle) {
    for (; count > 0; --count) {
        Task &task = kind == Kind::outsider ? open_outsider(identity, id)
                     : kind == Kind::gate   ? open(identity, overlapping(id, ++jobs_))
                                            : open(identity);
        users_.push_back({.task = &task,
                          .kind = kind,
                          .cycle = cycle,
                          .work_left = cycle.work,
                          .served_at = time(),
                          .reported_at = time(),
                          .samples = std::deque<Time>(lag_ / sample_interval)});
    }
    return users_.back();
}

void WatchedCard::end_outsiders() {
    users_.remove_if([&](const User &user) {
        if (user.kind == Kind::outsider) {
            close(*user.task);
        }
        return user.kind == Kind::outsider;
    });
}

bool WatchedCard::has_work(const User &user) const {
    if (time() < user.resumes_at) {
        return false;
    }
    return user.kind == Kind::outsider ? time() % duty_period < duty_period * user.run_fraction
                                       : user.task->holds() && !user.task->blocked;
}

void WatchedCard::step() {
    const auto working =
        std::ranges::count_if(users_, [&](const User &user) { return has_work(user); });
    for (User &user : users_) {
        const bool works = has_work(user);
        user.busy += ((works ? 1 : 0) - user.busy) / 20;
        if (works) {
            const Time part = driver_round / working;
            user.used += part;
            user.unsampled += part;
            user.work_left -= part;
            user.in_flight += driver_round;
            user.served_at = time();
        }
        if (user.work_left <= 0s) {
            user.work_left += user.cycle.work;
            user.resumes_at = time() + driver_round + user.cycle.pause;
        }
        user.longest_wait = std::max(user.longest_wait, time() - user.served_at);
    }
    for (User &user : users_) {
        if (user.kind != Kind::outsider) {
            call_host(user);
        } else if (time() % sample_interval == 0s) {
            sample(user);
        }
    }
    after(driver_round, [this] { step(); });
}

void WatchedCard::call_host(User &user) {
    Task &task = *user.task;
    if (task.blocked) {
        return;
    }
    const bool pauses = user.kind == Kind::library && time() + driver_round < user.resumes_at;
    const bool yields = task.attention && user.served_at == time();
    if (user.kind == Kind::gate && task.holds() &&
        (yields || time() - user.reported_at >= gate_interval)) {
        hetsched_report figures{};
        figures.flags = user.cycle.pause == 0s ? HETSCHED_REPORT_SATURATING : 0;
        const auto claimed =
            duration_cast<Time>(std::exchange(user.in_flight, {}) / (1 + user.others));
        figures.device_ns = claimed.count();
        figures.busy = figures.demand = as_load(user.busy);
        user.reported_at = time();
        checker_.expect_report(task, claimed);
        user.others = 1.0 * report(task, figures) / HETSCHED_LOAD_SCALE;
    }
    if (pauses && task.holds()) {
        release(task);
    } else if (!pauses && (yields || !task.holds())) {
        wait(task, task.holds() ? HETSCHED_CHECKPOINT : HETSCHED_ACQUIRE);
    }
}

void WatchedCard::sample(User &user) {
    user.samples.push_back(std::exchange(user.unsampled, {}));
    const Time used = user.samples.front();
    user.samples.pop_front();

    hetsched_charge figures{};
    figures.flags = user.run_fraction < 1 ? HETSCHED_OUTSIDER_THROTTLED : 0;
    figures.device_ns = used.count();
    figures.busy = as_load(1.0 * used / sample_interval);
    checker_.expect_charge(*user.task, used);
    const Time excess = charge(*user.task, figures);
    user.most_excess = std::max(user.most_excess, excess);
    if (response_ == Response::stop) {
        user.run_fraction = excess > 0s ? 0 : 1;
    } else if (response_ == Response::duty_cycle) {
        user.run_fraction = std::exp(-1.0 * excess / 1s);
    }
}

void WatchedCard::measure(Time duration) {
    for (User &user : users_) {
        user.used = user.longest_wait = user.most_excess = {};
        user.charged = -user.task->accounted;
    }
    length_ = duration;
    run(duration);
    for (User &user : users_) {
        user.charged += user.task->accounted;
    }
}

double WatchedCard::percent(u32 uid, Time User::*time) const {
    Time sum{};
    for (const User &user : users_) {
        sum += user.task->identity.uid == uid ? user.*time : 0s;
    }
    return 100.0 * sum / length_;
}

} // namespace hetsched::sim
