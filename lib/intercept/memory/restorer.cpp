// SPDX-License-Identifier: MIT
#include "intercept/memory/restorer.hpp"

namespace hetsched::intercept {
namespace {

using namespace std::chrono_literals;

constexpr Time look_interval = 100ms;
constexpr Time longest_hold = 2min;
constexpr Time longest_retry = 1s;
/// For others to find that the host has gone, and to claim their allocations in progress.
constexpr Time host_loss_noticed = 100ms;
/// A shorter wait needs no explanation.
constexpr Time quiet_wait = 500ms;

/// Up to twice as long, so that two processes that gave way to each other do not do so again.
Time with_jitter(Time time) {
    return time + time * (arc4random() % 256) / 256;
}

} // namespace

Restorer::Restorer(Cards &cards, Parker &parker, Throttle &said, std::optional<Time> settle)
    : cards_(cards), parker_(parker), said_(said), settle_(settle) {
    for (Card &card : cards) {
        if (card.parked) {
            claims_.push_back({&card});
        }
    }
    std::ranges::sort(claims_, {}, [](const Claim &claim) {
        return claim.card->footprint.device().id.identity();
    });
}

bool Restorer::is_wanted() {
    bool wanted = unparked_ || parker_.wanted();
    for (Card &card : cards_) {
        const auto requests = card.requests.serve_parked();
        wanted = wanted || !requests.empty();
        const auto claim = std::ranges::find(claims_, &card, &Claim::card);
        if (claim != claims_.end() && !claim->promised) {
            const bool waits = !requests.empty() && requests.front()->room == HETSCHED_ROOM_WAIT &&
                               card.reporter.scheduled();
            claim->waiting = waits ? requests.front() : nullptr;
        }
    }
    return wanted;
}

void Restorer::look(Claim &claim) {
    Card &card = *claim.card;
    claim.free = parker_.free_bytes(card.footprint.device());
    if (claim.promised) {
        return;
    }
    const Bytes counted = card.footprint.count().held();
    const Bytes waiting = claim.waiting ? claim.waiting->bytes : 0;
    std::optional<Bytes> when_empty;
    if (claim.free && card.parked->in_doubt(counted, waiting)) {
        if (const auto neighbours = card.reporter.neighbours()) {
            when_empty = claim.free;
            for (const hetsched_footprint &other : *neighbours) {
                const bool away = (other.flags & HETSCHED_FOOTPRINT_PARKED) != 0;
                when_empty = plus(*when_empty, away ? 0 : other.bytes);
            }
        }
    }
    claim.need =
        std::max<Bytes>(card.parked->need(counted, waiting, claim.free.value_or(0), when_empty), 1);
}

/// Whether every card has had room, with nobody waiting there, for long enough.
bool Restorer::has_had_room() {
    const auto has_room = [&](Claim &claim) {
        look(claim);
        if (claim.free.value_or(0) < claim.need) {
            return false;
        }
        const auto neighbours = claim.card->reporter.neighbours();
        return !neighbours ||
               std::ranges::none_of(*neighbours, [](const hetsched_footprint &other) {
                   return (other.flags & HETSCHED_FOOTPRINT_WAITING) != 0;
               });
    };
    if (!std::ranges::all_of(claims_, has_room)) {
        room_since_.reset();
        return false;
    }
    room_since_ = room_since_.value_or(Clock::now());
    return Clock::now() - *room_since_ >= *settle_;
}

/// Returns whether the card has the room. If it cannot say, the parker's own check decides.
bool Restorer::ask(Claim &claim) {
    const auto room =
        claim.card->reporter.exchange({.bytes = claim.need,
                                       .free = claim.free.value_or(0),
                                       .flags = (wanted_since_ ? HETSCHED_MEMORY_PATIENT : 0U) |
                                                (claim.promised ? HETSCHED_MEMORY_TAKING : 0U) |
                                                (claim.free ? 0U : HETSCHED_MEMORY_BY_COUNT)});
    claim.promised = room == HETSCHED_ROOM_GRANTED;
    if (room ? claim.promised : claim.free.value_or(unlimited) >= claim.need) {
        return true;
    }
    if (!room) {
        say_waiting(claim, bytes_text(claim.free.value_or(0)) +
                               " is free, and no host is there to make room");
    } else if (room == HETSCHED_ROOM_WAIT) {
        say_waiting(claim, {});
    } else if (room != HETSCHED_ROOM_SOON) {
        room_since_.reset();
    }
    return false;
}

/// With no `cause`, it names the neighbours.
void Restorer::say_waiting(Claim &claim, const std::string &cause) {
    const Clock::time_point now = Clock::now();
    if (explained_ || !wanted_since_ || now - *wanted_since_ < quiet_wait || !said_.due(now)) {
        return;
    }
    explained_ = true;
    Reporter &reporter = claim.card->reporter;
    say("is parked, and waits for " + bytes_text(claim.need) + " of memory on " +
        reporter.device_name() + ": " +
        (cause.empty()
             ? holders_text(reporter.neighbours().value_or(std::vector<hetsched_footprint>()))
             : cause));
}

void Restorer::give_back() {
    hold_until_.reset();
    for (Claim &claim : claims_) {
        if (std::exchange(claim.promised, false)) {
            claim.card->reporter.exchange();
        }
    }
}

/// Returns the first claim that has no room, or null.
Restorer::Claim *Restorer::take_promises(Round &round) {
    Claim *blocked = nullptr;
    for (Claim &claim : claims_) {
        if (blocked != nullptr) {
            claim.promised = false;
            claim.card->reporter.report(round);
            continue;
        }
        look(claim);
        blocked = ask(claim) ? nullptr : &claim;
    }
    return blocked;
}

/// Once the room is claimed: whether the host still keeps it, or there is still none.
bool Restorer::confirm(Claim &claim) {
    if (claim.promised) {
        return ask(claim) && (claim.promised || confirm(claim));
    }
    Reporter &reporter = claim.card->reporter;
    reporter.connect(true); // others may have found a new host already
    // A host that is off notes this, and keeps the room if it is switched on.
    if (reporter.scheduled() ||
        reporter.exchange({.bytes = claim.need, .flags = HETSCHED_MEMORY_TAKING})) {
        reporter.exchange();
        return false;
    }
    return true;
}

Parker::Restored Restorer::restore() {
    for (Claim &claim : claims_) {
        claim.others = claim.card->footprint.guard().begin_restore(claim.need);
        if (!confirm(claim)) {
            return Parker::Restored::not_yet;
        }
    }
    if (!std::ranges::all_of(claims_, &Claim::promised)) {
        std::this_thread::sleep_for(host_loss_noticed);
    }
    std::vector<Parker::Need> needs;
    for (Claim &claim : claims_) {
        Card &card = *claim.card;
        const Bytes others = plus(claim.others, card.footprint.guard().wait_for_allocations());
        const Bytes need =
            plus(claim.need, others != 0 ? plus(others, card.footprint.count().room) : 0);
        if (others != 0 && parker_.free_bytes(card.footprint.device()).value_or(0) < need) {
            say_waiting(claim, claim.others != 0 ? "another process is being restored there"
                                                 : "another process is allocating there");
            return Parker::Restored::not_yet;
        }
        needs.push_back({card.footprint.device(), need});
    }
    const Clock::time_point began = Clock::now();
    const Parker::Restored result = parker_.restore(needs);
    duration_ = Clock::now() - began;
    if (result == Parker::Restored::not_yet && !claims_.empty()) {
        say_waiting(claims_.front(), "the room had gone, or hetsched-park could not run");
    }
    return result;
}

Parker::Restored Restorer::step(Round &round) {
    const Clock::time_point now = Clock::now();
    wanted_since_ = is_wanted() ? wanted_since_.value_or(now) : std::optional<Clock::time_point>();
    const bool settled = settle_ && room_since_ && now - *room_since_ >= *settle_;
    const bool tries = now >= retry_at_ &&
                       (wanted_since_ || (settle_ && (round.tick || settled) && has_had_room()));
    for (Card &card : cards_) {
        if (!tries || !card.parked) {
            card.reporter.report(round);
        }
    }
    if (!tries) {
        give_back();
        if (wanted_since_) {
            round.again_at(retry_at_);
        }
        return Parker::Restored::not_yet;
    }

    if (Claim *blocked = take_promises(round)) {
        if (blocked == claims_.data()) {
            hold_until_.reset();
        } else if (!hold_until_) {
            hold_until_ = now + with_jitter(hold_);
        } else if (now >= *hold_until_) {
            give_back();
            std::swap(*blocked, claims_.front());
            hold_ = std::min(2 * hold_, longest_hold);
        }
        round.again_in(look_interval);
        return Parker::Restored::not_yet;
    }

    const Parker::Restored result = restore();
    for (Claim &claim : claims_) {
        claim.card->footprint.guard().end_restore(result != Parker::Restored::not_yet);
    }
    if (result == Parker::Restored::not_yet) {
        give_back();
        retry_at_ = Clock::now() + with_jitter(retry_);
        retry_ = std::min(2 * retry_, longest_retry);
        round.again_at(retry_at_);
    }
    // The allocation was part of the turn. Asking for it anew could lose the turn at once.
    for (Claim &claim : claims_) {
        if (result == Parker::Restored::done && claim.promised && claim.waiting) {
            claim.card->requests.grant(claim.waiting);
        }
    }
    return result;
}

} // namespace hetsched::intercept
