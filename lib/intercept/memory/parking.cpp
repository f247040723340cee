// SPDX-License-Identifier: MIT
#include "intercept/memory/parking.hpp"

#include "intercept/device_gate.hpp"

namespace hetsched::intercept {
namespace {

using namespace std::chrono_literals;

/// How long a park waits for the program's calls and work to end.
constexpr Time patience_when_idle = 2s;
constexpr Time patience_when_busy = 10s;
/// A process that has been idle for less is not worth a look at its units' settings.
constexpr Time shortest_idle = 10ms;
/// How long there must have been room for a restore that nothing has asked for. The time doubles
/// with each such restore, since a neighbour whose memory comes and goes would park it again.
constexpr Time shortest_settle = 3s;
constexpr Time longest_settle = 1min;

Bytes bytes_on_card(const hetsched_footprint &footprint) {
    const std::uint32_t state =
        footprint.flags & (HETSCHED_FOOTPRINT_PARKED | HETSCHED_FOOTPRINT_RESTORING);
    return state == HETSCHED_FOOTPRINT_PARKED ? 0 : footprint.bytes;
}

/// Only a process whose context is not counted has a use for them.
std::vector<hetsched_footprint> neighbours_of(Card &card) {
    const auto all = card.sources.context_counted() ? std::nullopt : card.reporter.neighbours();
    return all.value_or(std::vector<hetsched_footprint>());
}

Bytes taken_during_park(Card &card) {
    const auto &before = card.neighbours_before;
    Bytes taken = 0;
    for (const hetsched_footprint &other : neighbours_of(card)) {
        const auto was = std::ranges::find(before, other.id, &hetsched_footprint::id);
        taken =
            plus(taken, minus(bytes_on_card(other), was != before.end() ? bytes_on_card(*was) : 0));
    }
    return taken;
}

bool anybody_waits(Card &card) {
    const auto others = card.reporter.neighbours().value_or(std::vector<hetsched_footprint>());
    return std::ranges::any_of(card.footprint.requests(),
                               [](const auto &request) { return request->told_to_wait.load(); }) ||
           std::ranges::any_of(others, [](const hetsched_footprint &other) {
               return (other.flags & HETSCHED_FOOTPRINT_WAITING) != 0;
           });
}

} // namespace

void Parking::observe() {
    Parker *parker = shared_.parker;
    state_.last_use = std::max({state_.last_use, shared_.used_at.load(), last_device_work(),
                                parker != nullptr ? parker->last_use() : Clock::time_point()});
    const bool unparkable = std::ranges::any_of(
        cards_, [](const Card &card) { return card.sources.has_unparkable_memory(); });
    state_.obstacle =
        parker == nullptr || lost_ || unparkable ? HETSCHED_OBSTACLE_DRIVER : parker->obstacle();
}

void Parking::prove() {
    if (parked() || shared_.exiting || state_.obstacle != HETSCHED_OBSTACLE_UNPROVEN) {
        return;
    }
    const Time idle = Clock::now() - state_.last_use;
    for (Card &card : cards_) {
        if (!card.reporter.scheduled() || card.footprint.count().held() == 0) {
            continue;
        }
        const bool needed = anybody_waits(card);
        if (needed || idle >= Time(card.reporter.unit().park_after_ns) / 2) {
            shared_.parker.load()->prove(needed);
        }
    }
}

void Parking::prepare() {
    const Time idle = Clock::now() - state_.last_use;
    if (parked() || idle < shortest_idle || prepared_for_ == state_.last_use || shared_.exiting ||
        (state_.obstacle != HETSCHED_OBSTACLE_NONE &&
         state_.obstacle != HETSCHED_OBSTACLE_UNPROVEN)) {
        return;
    }
    for (Card &card : cards_) {
        if (!card.reporter.scheduled() || card.footprint.count().held() == 0) {
            continue;
        }
        card.reporter.refresh_unit();
        const hetsched_unit &unit = card.reporter.unit();
        if ((unit.flags & HETSCHED_UNIT_NO_PARKING) == 0 && idle >= Time(unit.park_after_ns) / 2) {
            prepared_for_ = state_.last_use;
            shared_.parker.load()->prepare();
            return;
        }
    }
}

hetsched_obstacle Parking::obstacle_to(std::uint32_t order, Time park_after) const {
    if (shared_.exiting ||
        (order == HETSCHED_ORDER_PARK_IDLE && Clock::now() - state_.last_use < park_after)) {
        return HETSCHED_OBSTACLE_BUSY;
    }
    // These may have passed by the time that the parker has waited, or has tried again.
    const bool worth_trying = state_.obstacle == HETSCHED_OBSTACLE_UNPROVEN ||
                              state_.obstacle == HETSCHED_OBSTACLE_BUSY ||
                              state_.obstacle == HETSCHED_OBSTACLE_HOST_MEMORY ||
                              state_.obstacle == HETSCHED_OBSTACLE_HELPER;
    return order == HETSCHED_ORDER_PARK_BY_HAND && worth_trying ? HETSCHED_OBSTACLE_NONE
                                                                : state_.obstacle;
}

void Parking::announce(std::uint32_t flags) {
    state_.flags = flags;
    for (Card &card : cards_) {
        card.reporter.exchange();
    }
}

/// Notes how each card stands before the park, and returns the bytes to move.
Bytes Parking::estimate_room() {
    Bytes bytes = 0;
    for (Card &card : cards_) {
        const std::optional<Bytes> measured = card.sources.recount();
        card.neighbours_before = neighbours_of(card);
        const Bytes before = card.footprint.count().held();
        const DeviceMemory memory = card.sources.query().value_or(DeviceMemory{});
        const Bytes held = card.footprint.count().held();
        card.parked = {.total = memory.total,
                       .own = std::min({before, held, measured.value_or(unlimited)}),
                       .free_before = memory.free,
                       .context_counted = card.sources.context_counted()};
        bytes = plus(bytes, held);
    }
    return bytes;
}

hetsched_obstacle Parking::park(std::uint32_t order, Time park_after) {
    observe();
    if (const hetsched_obstacle obstacle = obstacle_to(order, park_after)) {
        return obstacle;
    }
    Parker &parker = *shared_.parker;
    const bool when_idle = order == HETSCHED_ORDER_PARK_IDLE;
    const Bytes bytes = estimate_room();
    shared_.parked = true;
    shared_.wait_for_sources();
    announce(HETSCHED_MEMORY_PARKING);
    const Clock::time_point began = Clock::now();
    const hetsched_obstacle failure =
        parker.park(bytes, when_idle ? patience_when_idle : patience_when_busy,
                    when_idle ? began - park_after : Clock::time_point::max());
    if (failure != HETSCHED_OBSTACLE_NONE) {
        shared_.parked = false;
        state_.flags = 0;
        return failure;
    }
    // Until a restore has been timed, it is taken to be twice as fast, as others have measured.
    park_took_ = Clock::now() - began;
    state_.swap = park_took_ + (restore_took_ != 0ns ? restore_took_ : park_took_ / 2);

    for (Card &card : cards_) {
        const Footprint::Count count = card.footprint.count();
        if (card.sources.by_count() ||
            (count.total() == 0 && (card.sources.context_counted() || !count.used))) {
            card.parked.reset();
        } else {
            card.parked->free_after = parker.free_bytes(card.footprint.device()).value_or(0);
            card.parked->free_after += taken_during_park(card);
            card.footprint.guard().set_parked(card.parked->total);
        }
    }
    restorer_.emplace(cards_, parker, wait_said_,
                      order == HETSCHED_ORDER_PARK_BY_HAND
                          ? std::nullopt
                          : std::optional(std::max(settle_, shortest_settle)));
    announce(HETSCHED_MEMORY_PARKED);
    return HETSCHED_OBSTACLE_NONE;
}

void Parking::follow_orders(Round &round) {
    for (Card &card : cards_) {
        const std::uint32_t order = card.reporter.take_order();
        if (parked()) {
            if (order == HETSCHED_ORDER_PARK_BY_HAND) {
                restorer_->stay_parked();
            } else if (order == HETSCHED_ORDER_UNPARK && restorer_->unpark()) {
                round.again_in(0ns);
            }
        } else if (order >= HETSCHED_ORDER_PARK_IDLE && order <= HETSCHED_ORDER_PARK_BY_HAND) {
            card.reporter.refresh_unit();
            card.reporter.fail_order(park(order, Time(card.reporter.unit().park_after_ns)));
            round.again_in(0ns);
        }
    }
}

void Parking::try_restore(Round &round) {
    const Parker::Restored result = restorer_->step(round);
    if (result == Parker::Restored::not_yet) {
        return;
    }
    if (result == Parker::Restored::lost) {
        lost_ = true;
        for (Card &card : cards_) {
            card.footprint.clear();
        }
        say("has lost its device memory: it was parked, and the driver failed to restore it. Its "
            "calls to the driver will fail, so start it again");
    }
    restore_took_ = restorer_->duration();
    state_.swap = park_took_ + restore_took_;
    settle_ = restorer_->was_wanted()
                  ? 0ns
                  : std::min(2 * std::max(settle_, shortest_settle), longest_settle);
    restorer_.reset();
    state_.flags = 0;
    shared_.parked = false;
    round.again_in(0ns);
}

} // namespace hetsched::intercept
