// SPDX-License-Identifier: MIT
#include "unit/card.hpp"

#include <algorithm>
#include <utility>

namespace hetsched::sim {

Program::Program(Card &card, Task &task) : card_(card), task_(&task), used_at_(card.time()) {
    task.on_attention = [this] { call_in({}); };
    call_in({});
}

void Program::later(Time delay, std::function<void()> step) {
    card_.after(delay, [this, step = std::move(step)] {
        if (task_ != nullptr && task_->paused) {
            held_.push_back(step);
        } else if (task_ != nullptr) {
            step();
        }
    });
}

void Program::call_in(Time delay) {
    const Time due = card_.time() + delay;
    if (due >= call_at_) {
        return;
    }
    call_at_ = due;
    later(delay, [this, due] {
        if (call_at_ == due) {
            call_at_ = Time::max();
            call();
        }
    });
}

void Program::allocate(u64 bytes, bool patient) {
    pending_ = bytes;
    patient_ = patient;
    with_figure_ = false;
    result.reset();
    used_at_ = card_.time();
    if (resident() && !task_->paused && !task_->attention && bytes_ + bytes <= allowance_) {
        take(false);
    } else {
        call_in({});
    }
}

/// The driver is called. Without a grant, the count is reported with the next batch.
void Program::take(bool granted) {
    if (pending_ > card_.free()) {
        with_figure_ = true;
        call_in({});
        return;
    }
    card_.used += pending_;
    on_card_ += pending_;
    bytes_ += pending_;
    finish(HETSCHED_ROOM_GRANTED);
    call_in(granted ? 0ms : 5ms);
}

void Program::finish(u32 room) {
    pending_ = 0;
    result = room;
    ended_at = card_.time();
    used_at_ = card_.time();
}

void Program::release(u64 bytes) {
    if (can_run()) {
        card_.used -= bytes;
        on_card_ -= bytes;
        bytes_ -= bytes;
        used_at_ = card_.time();
        call_in(5ms);
    }
}

void Program::set_busy(bool busy) {
    used_at_ = busy || busy_ ? card_.time() : used_at_;
    busy_ = busy;
    call_in(busy && resident() ? 1s : 0s);
}

void Program::stop() {
    task_->paused = true;
}

void Program::resume() {
    if (task_ != nullptr) {
        task_->paused = false;
    }
    for (auto &step : std::exchange(held_, {})) {
        later({}, step);
    }
}

void Program::exit(Time delay) {
    card_.after(delay, [this] { card_.used -= std::exchange(on_card_, 0); });
    card_.close(*std::exchange(task_, nullptr));
}

hetsched_memory Program::state() {
    hetsched_memory state{};
    state.flags = by_count ? HETSCHED_MEMORY_BY_COUNT : 0;
    state.flags |= taking_ ? HETSCHED_MEMORY_TAKING : 0;
    state.bytes = bytes_;
    state.free = with_figure_ || !resident() ? card_.free() : HETSCHED_UNLIMITED;
    state.idle_ns = busy_ || allocating() ? 0 : (card_.time() - used_at_).count();
    state.swap_ns = claimed_swap.count();
    state.obstacle = obstacle;
    state.failure = std::exchange(failure_, HETSCHED_OBSTACLE_NONE);
    if (resident()) {
        state.want = pending_;
        state.flags |= allocating() && patient_ ? HETSCHED_MEMORY_PATIENT : 0;
    } else if (parking()) {
        state.flags |= HETSCHED_MEMORY_PARKING;
    } else if (busy_ || unparked_ || allocating() || restoring()) {
        state.flags |= HETSCHED_MEMORY_PARKED | HETSCHED_MEMORY_PATIENT;
        const bool waits =
            allocating() && patient_ && with_figure_ && bytes_ + pending_ <= 100 * GB;
        state.want = std::max<u64>(bytes_ + (waits ? pending_ : 0), 1);
    } else {
        state.flags |= HETSCHED_MEMORY_PARKED;
    }
    return state;
}

void Program::call() {
    if (occupied_ || deaf) {
        return;
    }
    occupied_ = true;
    allowance_ = 0;
    later(latency, [this, sent = state()] {
        ++calls;
        reply = card_.call(*task_, sent);
        occupied_ = false;
        answer(sent);
        if (task_->attention || sent.bytes != bytes_ || (sent.want == 0 && allocating())) {
            call_in({});
        } else if (allocating() || (parked() && (busy_ || unparked_))) {
            call_in(100ms);
        } else if (busy_) {
            call_in(1s);
        }
    });
}

void Program::answer(const hetsched_memory &sent) {
    allowance_ = reply.allowance;
    const bool granted = sent.want != 0 && reply.room == HETSCHED_ROOM_GRANTED;
    if (parking()) {
        park();
    } else if (restoring()) {
        restore();
    } else if (parked()) {
        unparked_ = unparked_ || reply.order == HETSCHED_ORDER_UNPARK;
        taking_ = granted;
        place_ = granted ? Place::restoring : place_;
        call_in(granted ? 0s : 1h);
    } else if (taking_) {
        occupied_ = true;
        later(latency, [this] {
            occupied_ = taking_ = false;
            take(true);
        });
    } else if (granted && with_figure_) {
        taking_ = true;
        call_in({});
    } else if (granted) {
        take(true);
    } else if (sent.want != 0 && reply.room > HETSCHED_ROOM_WAIT) {
        finish(reply.room);
    } else if (reply.order != HETSCHED_ORDER_NONE && reply.order != HETSCHED_ORDER_UNPARK) {
        place_ = Place::parking;
        call_in({});
    } else if (sent.want != 0 && !std::exchange(with_figure_, true)) {
        call_in({});
    }
}

/// The memory becomes free in two halves.
void Program::park() {
    ++attempts;
    occupied_ = true;
    const auto end = [this](Place place) {
        place_ = place;
        occupied_ = false;
        call();
    };
    if (failing_parks != 0 || obstacle != HETSCHED_OBSTACLE_NONE) {
        failing_parks -= failing_parks != 0 ? 1 : 0;
        failure_ = HETSCHED_OBSTACLE_BUSY;
        later(500ms, [end] { end(Place::resident); });
        return;
    }
    later(Time(bytes_ / 6), [this, end] {
        card_.used -= on_card_ / 2;
        on_card_ -= on_card_ / 2;
        later(Time(bytes_ / 6), [this, end] {
            card_.used -= std::exchange(on_card_, 0);
            ++parks;
            end(Place::parked);
        });
    });
}

/// It takes its memory late, which leaves others the most time to get in the way.
void Program::restore() {
    occupied_ = true;
    later(Time(bytes_ / 7), [this] {
        require(bytes_ <= card_.free(), "a restore does not run out of memory");
        card_.used += bytes_;
        on_card_ = bytes_;
        place_ = Place::resident;
        occupied_ = taking_ = unparked_ = false;
        used_at_ = card_.time();
        call();
    });
}

Card::Card(const Unit &config) : id(add_unit(config)) {
    after_call = [this] {
        if (hs_unit *found = unit(id)) {
            check_footprints(*this, *found);
        }
    };
}

Program &Card::start(const Identity &identity, u64 job_limit) {
    return programs.emplace_back(*this, open(identity, sim::footprint(id, job_limit)));
}

Program &Card::start_with(u64 bytes, const Identity &identity, bool busy) {
    Program &program = start(identity);
    require(allocate(program, bytes) == HETSCHED_ROOM_GRANTED, "the program's memory fits");
    program.set_busy(busy);
    run(20ms);
    return program;
}

void Card::run_until(const std::function<bool()> &done, Time limit) {
    const Time start = time();
    while (!done()) {
        require(time() - start < limit, "what the test waits for happens");
        run(time() - start < 100ms ? 1ms : 50ms);
    }
}

u32 Card::outcome(Program &program, Time limit) {
    run_until([&] { return program.result.has_value(); }, limit);
    return program.result.value_or(HETSCHED_ROOM_SOON);
}

u32 Card::allocate(Program &program, u64 bytes, bool patient) {
    program.allocate(bytes, patient);
    return outcome(program);
}

double Card::measure(Time duration) {
    constexpr Time step = 100ms;
    Time useful{};
    for (Program &program : programs) {
        program.worked = {};
    }
    for (Time left = duration; left > 0s; left -= step) {
        const auto workers = std::ranges::count_if(programs, &Program::working);
        for (Program &program : programs) {
            program.worked += program.working() ? step / workers : 0s;
        }
        useful += workers != 0 ? step : 0s;
        run(step);
    }
    return useful * 1.0 / duration;
}

int Card::park(const Program &program, u32 flags) {
    hetsched_target target{};
    target.flags = flags;
    target.task = program.task().id.key;
    return request(HETSCHED_PARK, target);
}

hetsched_memory Card::call(Task &task, hetsched_memory state) {
    require(request(HETSCHED_MEMORY, state, &task) == 0, "a footprint's call succeeds");
    return state;
}

hetsched_usage Card::usage() {
    return list<hetsched_usage>(HETSCHED_LIST_USAGE).at(0);
}

hetsched_footprint Card::listed(const Task &task) {
    const auto records = list<hetsched_footprint>(HETSCHED_LIST_FOOTPRINTS);
    const auto found = std::ranges::find(records, task.id.key, &hetsched_footprint::id);
    require(found != records.end(), "a footprint is listed");
    return *found;
}

} // namespace hetsched::sim
