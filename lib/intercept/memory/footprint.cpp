// SPDX-License-Identifier: MIT
#include "intercept/memory/footprint.hpp"

#include "intercept/not_cancelled.hpp"

namespace hetsched::intercept {
namespace {

using namespace std::chrono_literals;

/// A size that is not counted is a guess, and a low one.
Bytes room_for(Bytes bytes, Bytes counted) {
    return counted != 0 ? counted : 4 * bytes;
}

} // namespace

Footprint::Footprint(Device device, MemoryShared &shared, Footprint *older)
    : device_(std::move(device)), older_(older), shared_(shared) {}

bool Footprint::add_source(MemorySource &source) {
    for (const Source *known = sources_; known != nullptr; known = known->older) {
        if (&known->source == &source) {
            return false;
        }
    }
    sources_ = new Source{source, sources_};
    return true;
}

bool Footprint::allowed(Bytes bytes) const {
    return published_at_ && plus(count_.total(), bytes) <= allowance_ && !attention();
}

void Footprint::begin_allocation(Bytes bytes, Bytes counted) {
    count_.room += room_for(bytes, counted);
    count_.pending += counted;
    ++count_.in_progress;
}

Fit Footprint::fit_of(Bytes bytes) {
    const Lock lock(mutex_);
    if (allowed(bytes)) {
        return Fit::sure;
    }
    return plus(count_.total(), bytes) > ceiling_ ? Fit::past_limit : Fit::unknown;
}

bool Footprint::try_admit(Bytes bytes, Bytes counted) {
    const Lock lock(mutex_);
    if (bytes != 0 && !allowed(bytes)) {
        return false;
    }
    begin_allocation(bytes, counted);
    return true;
}

/// Unlocks.
void Footprint::announce(Lock &lock, bool at_once) {
    ++count_.changes;
    unreported_ = true;
    const bool wake = std::exchange(wakes_, false) || at_once;
    lock.unlock();
    if (wake) {
        shared_.waker.wake();
    }
}

void Footprint::end_allocation(Bytes bytes, Bytes counted, std::optional<Bytes> allocated,
                               MemoryRequest *request, bool piece) {
    const Clock::time_point now = Clock::now();
    shared_.used_at.store(now, std::memory_order_relaxed);
    Lock lock(mutex_);
    count_.room -= room_for(bytes, counted);
    count_.pending -= counted;
    --count_.in_progress;
    if (allocated) {
        count_.allocated = plus(count_.allocated, *allocated);
        count_.used = true;
        changed_at_ = now;
        if (piece && request != nullptr && request->insists) {
            // The wait may have outlasted the entry.
            refusals_.refused(bytes, Refusal::for_now, request->thread, now);
        }
        if (!refusals_.empty()) {
            refusals_.allocated(bytes, piece, std::this_thread::get_id(), now);
        }
    }
    if (request != nullptr) {
        request->state = MemoryRequest::State::ended;
    }
    announce(lock, request != nullptr && request->driver_refusals != 0);
    guard_.allocation_ended();
}

void Footprint::change(Bytes added, Bytes removed, bool by_program) {
    const Clock::time_point now = Clock::now();
    if (by_program) {
        shared_.used_at.store(now, std::memory_order_relaxed);
    }
    Lock lock(mutex_);
    count_.allocated = minus(plus(count_.allocated, added), removed);
    count_.used = count_.used || added != 0;
    changed_at_ = now;
    if (removed != 0) {
        freed_at_ = now;
        freed_by_ = std::this_thread::get_id();
        refusals_.freed();
    }
    announce(lock, false);
}

void Footprint::enqueue(const RequestPtr &request) {
    {
        const Lock lock(mutex_);
        if (!request->insists && refusals_.repeats(request->bytes, request->began)) {
            request->insists = true;
        }
        requests_.push_back(request);
        request->state = MemoryRequest::State::queued;
    }
    shared_.waker.wake();
}

std::optional<bool> Footprint::wait(const MemoryRequest &request, Time patience) {
    Lock lock(mutex_);
    if (!answered_.wait_for(lock, patience,
                            [&] { return request.state != MemoryRequest::State::queued; })) {
        return std::nullopt;
    }
    return request.state == MemoryRequest::State::admitted;
}

/// Waits for an exchange if the host's figures are out of date, or must be `recent` and are not.
void Footprint::await_figures(Lock &lock, bool recent) {
    const Clock::time_point now = Clock::now();
    const auto seen = published_at_;
    if (seen && !attention() && (!recent || host_ == nullptr || now - *seen < 100ms)) {
        return;
    }
    figures_wanted_ = true;
    lock.unlock();
    shared_.waker.wake();
    lock.lock();
    // The caller may be inside a driver call, which a park waits for.
    const NotCancelled not_cancelled;
    while (published_at_ == seen && !shared_.parked && Clock::now() - now < 5s) {
        answered_.wait_for(lock, 10ms);
    }
}

Bytes Footprint::limit() {
    Lock lock(mutex_);
    await_figures(lock, false);
    return limit_;
}

DeviceMemory Footprint::reported(DeviceMemory real) {
    const Clock::time_point now = Clock::now();
    Lock lock(mutex_);
    await_figures(lock, budget_.expired(limit_, now - changed_at_));
    const Bytes total = std::min(real.total, limit_);
    const Bytes reclaimable =
        std::min(reclaimable_, minus(minus(real.total, real.free), count_.held()));
    const Bytes free = budget_.free({
        .allocated = count_.allocated,
        .in_progress = count_.pending,
        .overhead = count_.overhead,
        .available = std::min(minus(ceiling_, count_.held()), plus(real.free, reclaimable)),
        .limit = limit_,
        .raced = freed_by_ != std::this_thread::get_id() && now - freed_at_ < 50ms,
        .unchanged_for = now - changed_at_,
    });
    return {.free = std::min(free, total), .total = total};
}

Footprint::Count Footprint::count() {
    const Lock lock(mutex_);
    return count_;
}

std::vector<Footprint::RequestPtr> Footprint::requests() {
    const Lock lock(mutex_);
    return requests_;
}

bool Footprint::in_progress(const MemoryRequest &request) {
    const Lock lock(mutex_);
    return request.state == MemoryRequest::State::admitted;
}

bool Footprint::dequeue(MemoryRequest &request, MemoryRequest::State state) {
    if (request.state != MemoryRequest::State::queued) {
        return false;
    }
    request.state = state;
    if (state == MemoryRequest::State::admitted) {
        begin_allocation(request.bytes, request.counted());
        shared_.used_at = Clock::now(); // or a long wait would make the process the first to park
    }
    std::erase_if(requests_, [&](const RequestPtr &other) { return other.get() == &request; });
    answered_.notify_all();
    return true;
}

bool Footprint::admit(MemoryRequest &request) {
    const Lock lock(mutex_);
    return dequeue(request, MemoryRequest::State::admitted);
}

bool Footprint::admit_if_allowed(MemoryRequest &request) {
    const Lock lock(mutex_);
    return allowed(request.bytes) && dequeue(request, MemoryRequest::State::admitted);
}

bool Footprint::refuse(MemoryRequest &request, Refusal refusal) {
    const Lock lock(mutex_);
    if (request.state == MemoryRequest::State::queued) {
        refusals_.refused(request.bytes, refusal, request.thread, Clock::now());
    }
    return dequeue(request, MemoryRequest::State::ended);
}

bool Footprint::take_changes() {
    const Lock lock(mutex_);
    wakes_ = !unreported_ && host_ != nullptr;
    return std::exchange(unreported_, false);
}

Bytes Footprint::begin_exchange(const MemoryRequest *&taking) {
    const Lock lock(mutex_);
    if (host_ != nullptr) {
        allowance_ = attention() ? 0 : std::min(allowance_, count_.total());
    }
    if (taking != nullptr && taking->state != MemoryRequest::State::admitted) {
        taking = nullptr;
    }
    return minus(count_.total(), taking != nullptr ? taking->counted() : 0);
}

void Footprint::published(Lock &lock) {
    published_at_ = Clock::now();
    figures_wanted_ = false;
    lock.unlock();
    answered_.notify_all();
}

void Footprint::publish(const hetsched_memory &sent, const hetsched_memory &reply,
                        const detail::Connection &connection) {
    const Bytes granted = reply.room == HETSCHED_ROOM_GRANTED ? sent.want : 0;
    const Bytes slack = minus(reply.allowance, plus(sent.bytes, granted));
    Lock lock(mutex_);
    host_ = &connection;
    // A grant is for its request alone. With no slack, the count may be more than the unit has, as
    // after a size that could never fit, so what the process frees is asked for again.
    allowance_ = slack != 0 ? std::min<Bytes>(sent.bytes + slack, job_limit_.bytes) : 0;
    limit_ = std::min<Bytes>(reply.limit, job_limit_.bytes);
    ceiling_ = std::min(plus(sent.bytes, reply.headroom), limit_);
    reclaimable_ = reply.reclaimable;
    published(lock);
}

void Footprint::publish_no_host() {
    Lock lock(mutex_);
    host_ = nullptr;
    allowance_ = limit_ = ceiling_ = job_limit_.bytes;
    reclaimable_ = 0;
    wakes_ = false;
    published(lock);
}

void Footprint::suspend() {
    const Lock lock(mutex_);
    host_ = nullptr;
    allowance_ = 0;
}

bool Footprint::set_overhead(const Count &before, Bytes measured) {
    const Lock lock(mutex_);
    if (before.in_progress != 0 || count_.in_progress != 0 || count_.changes != before.changes) {
        return false;
    }
    const Bytes overhead = minus(measured, count_.allocated);
    unreported_ = std::exchange(count_.overhead, overhead) != overhead || unreported_;
    return true;
}

void Footprint::clear() {
    const Lock lock(mutex_);
    count_.allocated = count_.overhead = 0;
    ++count_.changes;
}

} // namespace hetsched::intercept
