// SPDX-License-Identifier: MIT
#include "intercept/park/helper/checkpointer.hpp"

#include "intercept/park/helper/host_memory.hpp"

#include <algorithm>
#include <cstdlib>
#include <thread>

namespace hetsched::intercept::park {
namespace {

using namespace std::chrono_literals;

/// A request for a restore that is older was held up by a stop, and the host's promise to keep
/// others off the card may have lapsed.
constexpr Time oldest_restore_request = 5s;
/// From the first measurement of room to the restore; more for each that needs a context.
constexpr Time oldest_measurement = 1s;
constexpr Time context_allowance = 5s;

/// A call may fail while the process is still busy with one that a killed helper made.
constexpr int call_tries = 3;
constexpr Time call_pause = 100ms;

std::string in_mib(std::uint64_t bytes) {
    return std::to_string(bytes >> 20) + " MiB";
}

} // namespace

Checkpointer::Checkpointer(const DriverLibrary &driver, ProcessId process)
    : driver_(driver), process_(process), cards_(driver) {}

Reply Checkpointer::handle(const Request &request) {
    reply_ = {};
    for (const CardNeed &need : std::span(request.cards).first(request.card_count)) {
        if (cards_.find(need.card.view()) == nullptr) {
            note(HETSCHED_OBSTACLE_HELPER, "there is no card " + std::string(need.card.view()));
            reply_.outcome = Outcome::card_hidden;
            return reply_;
        }
    }
    reply_.outcome = request.action == Action::measure   ? measure(request)
                     : request.action == Action::restore ? restore(request)
                                                         : park(request);
    return reply_;
}

Outcome Checkpointer::park(const Request &request) {
    if (request.action == Action::park) {
        // With no state from the start, nothing has been done to the process.
        const State first = state();
        if (first == State::unknown && !request.resumed) {
            return Outcome::running;
        }
        if (first == State::running || first == State::locked) {
            lock_and_checkpoint(request);
        }
    }
    const Outcome outcome = unlock_if_locked();
    note(HETSCHED_OBSTACLE_HELPER, outcome == Outcome::parked ? "" : "the helper kept failing");
    if (outcome == Outcome::parked || outcome == Outcome::lost) {
        reply_.obstacle =
            outcome == Outcome::parked ? HETSCHED_OBSTACLE_NONE : HETSCHED_OBSTACLE_DRIVER;
    }
    return outcome;
}

void Checkpointer::lock_and_checkpoint(const Request &request) {
    const std::uint64_t needed = with_host_margin(request.bytes);
    const std::optional<Claim> claim = claim_host_memory(needed, request.patience);
    if (!claim) {
        return;
    }
    if (state() == State::running) {
        // A time-out of zero would mean none.
        const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(request.patience);
        step("cuCheckpointProcessLock", std::clamp<std::int64_t>(timeout.count(), 1, INT32_MAX));
    }
    if (state() != State::locked) {
        return;
    }
    // The lock may have taken long, or the process may have been stopped. Those who have made a
    // claim meanwhile have allowed for ours.
    if (host_headroom(process_.pid) < needed) {
        note(HETSCHED_OBSTACLE_HOST_MEMORY, "host memory ran short while the process was locked");
        return;
    }
    step("cuCheckpointProcessCheckpoint");
}

/// Waits for other parks that are in the way, since their claims overstate what they have yet to
/// take, and may be on other cgroups.
std::optional<Claim> Checkpointer::claim_host_memory(std::uint64_t bytes, Time patience) {
    const Clock::time_point deadline = Clock::now() + patience;
    while (true) {
        std::optional<Claim> claim(std::in_place, driver_.path(), Claim::Kind::host_memory, "",
                                   bytes);
        const std::uint64_t others = claim->others(Claim::Kind::host_memory);
        const std::uint64_t headroom = host_headroom(process_.pid);
        if (headroom >= bytes + others) {
            return claim;
        }
        claim.reset();
        if (headroom < bytes || Clock::now() >= deadline) {
            note(HETSCHED_OBSTACLE_HOST_MEMORY,
                 "it needs " + in_mib(bytes) + " of host memory, and " +
                     in_mib(headroom - std::min(headroom, others)) + " are free");
            return std::nullopt;
        }
        // Of two that have each seen the other's claim, one must come back first.
        std::this_thread::sleep_for(std::chrono::milliseconds(5 + arc4random() % 50));
    }
}

// A restore that runs out of memory is final on the drivers so far: the state stays CHECKPOINTED,
// and later restores give another error. Trying again at once, with or without room, tells that
// from a driver that recovers.
Outcome Checkpointer::restore(const Request &request) {
    if (state() != State::checkpointed) {
        return unlock_if_locked();
    }
    if (time_since_boot() - request.sent > oldest_restore_request) {
        note(HETSCHED_OBSTACLE_NONE, "the process or its helper was stopped");
        return Outcome::parked;
    }
    std::optional<std::vector<Claim>> claims;
    bool ran_out = false;
    for (int tries = 1;; ++tries) {
        if (!ran_out) {
            claims = claim_room(request);
        }
        if (!claims) {
            return Outcome::parked;
        }
        const CallResult result = step("cuCheckpointProcessRestore");
        ran_out = ran_out || result.code == CallResult::out_of_memory;
        if (state() != State::checkpointed) {
            return unlock_if_locked();
        }
        if (tries == call_tries) {
            return result.code == CallResult::out_of_memory ? Outcome::parked : Outcome::lost;
        }
        std::this_thread::sleep_for(call_pause);
    }
}

/// The host holds programs' allocations back meanwhile, but knows nothing of helpers' contexts.
std::optional<std::vector<Claim>> Checkpointer::claim_room(const Request &request) {
    Time deadline = time_since_boot() + oldest_measurement;
    std::vector<Claim> claims;
    for (const CardNeed &need : std::span(request.cards).first(request.card_count)) {
        Card &card = *cards_.find(need.card.view());
        const std::optional<DeviceMemory> memory = cards_.measure(card);
        const std::uint64_t contexts =
            claims.emplace_back(driver_.path(), Claim::Kind::restore, need.card.view(), need.bytes)
                .others(Claim::Kind::context);
        const std::uint64_t free = memory ? memory->free - std::min(memory->free, contexts) : 0;
        if (!memory || free < need.bytes) {
            note(HETSCHED_OBSTACLE_NONE,
                 "it needs " + in_mib(need.bytes) + " on " + card.id.identity() + ", and " +
                     (memory ? in_mib(free) + " are free" : "the card cannot be measured now"));
            return std::nullopt;
        }
        deadline += card.in_nvml != nullptr ? Time() : context_allowance;
    }
    // The process's own thread does the restore. If that is stopped, it would do so at some later
    // time, whatever is on the card by then.
    if (process_.state() != ProcessId::State::running || time_since_boot() > deadline) {
        note(HETSCHED_OBSTACLE_NONE, "the process or its helper was stopped");
        return std::nullopt;
    }
    return claims;
}

Outcome Checkpointer::measure(const Request &request) {
    const auto memory = cards_.measure_sparingly(*cards_.find(request.cards[0].card.view()));
    reply_.measured = memory.has_value();
    reply_.free = memory ? memory->free : 0;
    const State now = request.resumed ? state() : State::checkpointed;
    return now == State::checkpointed ? Outcome::parked
           : now == State::unknown    ? Outcome::unknown
                                      : Outcome::running;
}

Outcome Checkpointer::unlock_if_locked() {
    for (int tries = 0;; ++tries) {
        switch (state()) {
        case State::running:
            return Outcome::running;
        case State::checkpointed:
            return Outcome::parked;
        case State::unknown:
            return Outcome::unknown;
        case State::failed:
            note(HETSCHED_OBSTACLE_DRIVER, "the driver says that the process has failed");
            return Outcome::lost;
        case State::locked:
            if (tries == 3 * call_tries) {
                return Outcome::lost;
            }
            std::this_thread::sleep_for(tries * call_pause);
            step("cuCheckpointProcessUnlock");
        }
    }
}

Checkpointer::State Checkpointer::state() {
    CallResult result{};
    for (int tries = 0; tries < call_tries && process_.state() != ProcessId::State::gone; ++tries) {
        std::this_thread::sleep_for(tries * call_pause);
        int value = 0;
        result = driver_.call("cuCheckpointProcessGetState", process_.pid, &value);
        if (result) {
            return value >= 0 && value < static_cast<int>(State::unknown) ? State(value)
                                                                          : State::unknown;
        }
    }
    if (result.function != nullptr) {
        reply_.error = reply_.error != 0 ? reply_.error : result.code;
        note(HETSCHED_OBSTACLE_DRIVER, driver_.describe(result));
    }
    return State::unknown;
}

CallResult Checkpointer::step(const char *function, std::uint32_t first_argument) {
    // Each call takes 64 bytes, all reserved but for the lock's time-out. The restore's have grown.
    alignas(8) std::array<std::uint32_t, 32> arguments{first_argument};
    if (process_.state() == ProcessId::State::gone) {
        return {function, CallResult::illegal_state};
    }
    const CallResult result = driver_.call(function, process_.pid, arguments.data());
    if (!result) {
        reply_.error = reply_.error != 0 ? reply_.error : result.code;
        note(result.code == CallResult::out_of_memory ? HETSCHED_OBSTACLE_HOST_MEMORY
             : result.code == CallResult::not_ready || result.code == CallResult::illegal_state
                 ? HETSCHED_OBSTACLE_BUSY
                 : HETSCHED_OBSTACLE_DRIVER,
             driver_.describe(result));
    }
    return result;
}

/// The first thing that goes wrong is the cause.
void Checkpointer::note(hetsched_obstacle obstacle, const std::string &why) {
    if (reply_.why.view().empty()) {
        reply_.obstacle = obstacle;
        reply_.why = std::string_view(why);
    }
}

} // namespace hetsched::intercept::park
