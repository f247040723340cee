// SPDX-License-Identifier: MIT
#include "intercept/memory/reporter.hpp"

namespace hetsched::intercept {
namespace {

using namespace std::chrono_literals;

constexpr Time batch_interval = 5ms;
/// For allocations in progress, before the host's flag is answered without their outcome.
constexpr Time longest_driver_call = 100ms;
/// A program that closes our descriptor may go on to close or replace its successor.
constexpr int reconnects_after_reset = 8;

} // namespace

void Reporter::refresh_unit() {
    if (client_) {
        client_->refresh_unit();
        unit_ = client_->unit();
    }
}

std::string Reporter::device_name() const {
    return unit_.id != 0 ? std::string(detail::text(unit_.name))
                         : footprint_.device().id.identity();
}

std::optional<std::vector<hetsched_footprint>> Reporter::neighbours() {
    return client_ ? client_->neighbours() : std::nullopt;
}

int Reporter::fd() const {
    return client_ ? client_->connection().fd() : -1;
}

void Reporter::go_without_host(bool keep_connection) {
    scheduled_ = false;
    limit_ = footprint_.job_limit().bytes;
    footprint_.guard().host_lost();
    footprint_.publish_no_host();
    if (!keep_connection) {
        client_.reset();
        order_ = HETSCHED_ORDER_NONE;
        failure_ = HETSCHED_OBSTACLE_NONE;
    }
}

void Reporter::connect(bool tick) {
    if (!client_ && (!std::exchange(has_looked_, true) || tick)) {
        reconnect();
    }
}

void Reporter::reconnect() {
    std::optional<FootprintClient> fresh;
    do {
        reconnects_left_ = std::max(reconnects_left_ - 1, 0);
        fresh = FootprintClient::connect(footprint_.device(), footprint_.job_limit());
    } while (!fresh && reconnects_left_ != 0);
    if (!fresh) {
        go_without_host(false);
        return;
    }
    if (scheduled_) {
        footprint_.suspend();
        footprint_.guard().host_lost();
    }
    client_ = std::move(fresh);
    unit_ = client_->unit();
    exchange();
}

/// The flag admits no more of them. Whoever had it raised will next ask the driver what is free,
/// and that figure should show them. Those that it may not are claimed.
void Reporter::wait_for_allocations() {
    const Clock::time_point limit = Clock::now() + longest_driver_call;
    while (footprint_.count().in_progress != 0 && Clock::now() < limit) {
        std::this_thread::sleep_for(100us);
    }
    footprint_.guard().claim_allocations();
}

std::optional<std::uint32_t> Reporter::exchange(const Want &want) {
    if (!client_) {
        return std::nullopt;
    }
    if (scheduled_ && process_.flags == 0 && client_->connection().attention()) {
        wait_for_allocations();
    }
    auto state = detail::sized<hetsched_memory>();
    const MemoryRequest *taking = want.taking;
    state.bytes = footprint_.begin_exchange(taking);
    state.flags = process_.flags | (sources_.by_count() ? HETSCHED_MEMORY_BY_COUNT : 0);
    if (taking == want.taking && want.bytes != 0) {
        state.flags |= want.flags;
        state.want = want.bytes;
        state.free = want.free;
    }
    const Clock::time_point now = Clock::now();
    const Clock::time_point used_at = footprint_.shared().used_at;
    state.idle_ns = std::max<Time>(now - std::max(process_.last_use, used_at), 0ns).count();
    state.swap_ns = process_.swap.count();
    state.obstacle = process_.obstacle;
    state.failure = std::exchange(failure_, HETSCHED_OBSTACLE_NONE);
    sent_ = state;
    readable_ = false;

    const int error = client_->exchange(state);
    if (error == 0 || error == -ESHUTDOWN) {
        reconnects_left_ = reconnects_after_reset;
    } else if (error != -ECONNRESET) {
        reconnects_left_ = std::min(reconnects_left_, 1);
    }
    if (error == 0) {
        scheduled_ = true;
        limit_ = std::min<Bytes>(state.limit, footprint_.job_limit().bytes);
        // A process that is parked already is told only once to stay so.
        if (state.order != HETSCHED_ORDER_NONE || order_ != HETSCHED_ORDER_PARK_BY_HAND) {
            order_ = state.order;
        }
        footprint_.guard().host_answered(now, Time(unit_.memory_wait_ns), [&] {
            const auto others = neighbours().value_or(std::vector<hetsched_footprint>());
            return std::ranges::count_if(others, [](const hetsched_footprint &other) {
                return (other.flags & HETSCHED_FOOTPRINT_RESTORING) != 0;
            });
        });
        footprint_.publish(sent_, state, client_->connection());
        return state.room;
    }
    // The program may only have closed the descriptor, and its limits still hold.
    if (error != -ESHUTDOWN && reconnects_left_ != 0) {
        reconnect();
        return scheduled_ ? std::optional<std::uint32_t>(HETSCHED_ROOM_SOON) : std::nullopt;
    }
    go_without_host(error == -ESHUTDOWN);
    return std::nullopt;
}

void Reporter::report(Round &round, const Want &want) {
    if (!client_) {
        return;
    }
    const Clock::time_point now = Clock::now();
    const bool changed = scheduled_ && now >= batch_at_ && footprint_.take_changes();
    if (changed) {
        batch_at_ = now + batch_interval;
    }
    const std::uint32_t parking = HETSCHED_MEMORY_PARKING | HETSCHED_MEMORY_PARKED;
    if (round.tick || readable_ || footprint_.figures_wanted() ||
        failure_ != HETSCHED_OBSTACLE_NONE || sent_.want != want.bytes ||
        (sent_.flags & parking) != process_.flags || sent_.obstacle != process_.obstacle ||
        client_->connection().attention() ||
        (changed && footprint_.count().total() != sent_.bytes)) {
        const bool was_scheduled = scheduled_;
        exchange(want);
        batch_at_ = was_scheduled ? batch_at_ : now + batch_interval;
    }
    if (scheduled_ && batch_at_ > now) {
        round.again_at(batch_at_);
    }
}

} // namespace hetsched::intercept
