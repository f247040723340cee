// SPDX-License-Identifier: MIT
#include "intercept/memory/request_handler.hpp"

namespace hetsched::intercept {
namespace {

using namespace std::chrono_literals;

constexpr Time ask_interval = 100ms;
constexpr Time ask_interval_soon = 20ms;
/// How long other requests wait for a grant to be taken. One may come from inside that driver call.
constexpr Time longest_taking = 1s;
/// Beyond the unit's longest wait, should a host say HETSCHED_ROOM_SOON for ever.
constexpr Time longest_soon = 10min;
constexpr unsigned most_attempts = 16;
constexpr unsigned most_unexplained = 4;

} // namespace

bool RequestHandler::patient(const MemoryRequest &request) const {
    // Such a driver may promise memory that it lacks, and fail only at a later launch.
    const bool by_count =
        sources_.by_count() && request.driver_refusals == 0 && request.limited && !count_misleads_;
    return (request.insists || by_count) && !request.out_of_patience;
}

/// The host's own clock starts again whenever another request of ours comes between.
bool RequestHandler::overdue(const MemoryRequest &request) const {
    const bool soon = request.room == HETSCHED_ROOM_SOON || !patient(request);
    return reporter_.unit().id != 0 &&
           Clock::now() - request.began >
               Time(reporter_.unit().memory_wait_ns) + (soon ? longest_soon : 2 * ask_interval);
}

/// After the driver has refused an attempt: returns whether another is worth making. If it did so
/// although it had room, that may be chance once. After that, ever more is taken to be missing.
bool RequestHandler::assess_refusal(MemoryRequest &request) {
    request.assessed = request.driver_refusals;
    request.real_figures = true;
    request.retry_owed = reporter_.scheduled();
    request.room = HETSCHED_ROOM_GRANTED;
    const auto memory = sources_.query();
    if (!memory || memory->free >= request.bytes) {
        if (++request.unexplained > most_unexplained) {
            return false;
        }
        if (memory && request.unexplained > 1) {
            const Bytes missing = std::max(request.bytes / 16, 2 * mebibyte)
                                  << (2 * (request.unexplained - 2));
            request.unusable = memory->free - request.bytes + missing;
        }
    }
    return request.driver_refusals < most_attempts;
}

void RequestHandler::grant(const RequestPtr &request) {
    if (footprint_.admit(*request)) {
        taking_ = request;
        granted_at_ = Clock::now();
    }
}

void RequestHandler::over_limit(MemoryRequest &request) {
    if (!request.limited) {
        request.driver_refusals == 0 ? footprint_.admit(request)
                                     : footprint_.refuse(request, Refusal::until_freed);
        return;
    }
    if (!std::exchange(request.recounted, true)) {
        sources_.recount();
        return;
    }
    if (const Bytes limit = reporter_.limit(); std::exchange(limit_said_, limit) != limit) {
        const bool own = limit == footprint_.job_limit().bytes;
        say("is refused " + bytes_text(request.bytes) + " on " + reporter_.device_name() +
            ": it has " + bytes_text(footprint_.count().held()) + ", and " +
            (own ? "`hetsched-ctl run --memory` limits its job to "
                 : "`hetsched-ctl limit --memory` limits its user, group or cgroup to ") +
            bytes_text(limit) + " in all");
    }
    footprint_.refuse(request, Refusal::until_freed);
}

void RequestHandler::no_room(MemoryRequest &request, std::uint32_t room, bool driver_may_decide) {
    const bool gave_up = room == HETSCHED_ROOM_TIMEOUT || room == HETSCHED_ROOM_DEADLOCK;
    request.out_of_patience = request.out_of_patience || gave_up;
    if (gave_up && end_said_.due(Clock::now())) {
        say("stops waiting for " + bytes_text(request.bytes) + " on " + reporter_.device_name() +
            (room == HETSCHED_ROOM_TIMEOUT
                 ? " after " + time_text(Clock::now() - request.began)
                 : ": those that have the memory wait for more too, and none can be parked"));
    }
    if (request.driver_refusals == 0 && (driver_may_decide || sources_.by_count())) {
        count_misleads_ = count_misleads_ || (gave_up && sources_.by_count());
        footprint_.admit(request);
    } else if (request.out_of_patience) {
        footprint_.refuse(request, Refusal::after_wait);
    } else {
        footprint_.refuse(request,
                          room == HETSCHED_ROOM_BUSY ? Refusal::for_now : Refusal::until_freed);
    }
}

void RequestHandler::say_waiting(MemoryRequest &request) {
    if (!request.told_to_wait.exchange(true)) {
        reporter_.refresh_unit();
    }
    if (!request.explained && wait_said_.due(Clock::now())) {
        request.explained = true;
        say("waits up to " + time_text(Time(reporter_.unit().memory_wait_ns)) + " for " +
            bytes_text(request.bytes) + " of memory on " + reporter_.device_name() + ": " +
            holders_text(reporter_.neighbours().value_or(std::vector<hetsched_footprint>())));
    }
}

void RequestHandler::decide_without_host(MemoryRequest &request) {
    if (request.driver_refusals != 0 && !request.retry_owed) {
        footprint_.refuse(request, Refusal::until_freed);
    } else if (!footprint_.admit_if_allowed(request)) {
        over_limit(request);
    }
}

/// Returns whether the request should be looked at again at once, or has been decided.
bool RequestHandler::ask_host(const RequestPtr &request, Round &round) {
    Want want{.bytes = request->bytes,
              .free = unlimited,
              .flags = patient(*request) ? HETSCHED_MEMORY_PATIENT : 0U};
    if (request->real_figures && !sources_.by_count()) {
        const auto memory = sources_.query();
        want.free = memory ? minus(memory->free, request->unusable) : unlimited;
        want.flags |= memory ? 0 : HETSCHED_MEMORY_BY_COUNT;
    }
    const auto room = reporter_.exchange(want);
    if (!room) {
        return true;
    }
    request->room = *room;
    switch (*room) {
    case HETSCHED_ROOM_GRANTED:
        count_misleads_ = false;
        if (request->real_figures) {
            grant(request);
        } else {
            footprint_.admit(*request);
        }
        return true;
    case HETSCHED_ROOM_SOON:
    case HETSCHED_ROOM_WAIT:
        if (*room == HETSCHED_ROOM_WAIT) {
            say_waiting(*request);
        }
        round.again_in(*room == HETSCHED_ROOM_SOON ? ask_interval_soon : ask_interval);
        return !std::exchange(request->real_figures, true);
    case HETSCHED_ROOM_LIMIT:
        over_limit(*request);
        return true;
    default:
        no_room(*request, *room, want.free < want.bytes || want.free == unlimited);
        return true;
    }
}

/// Decides what needs no host, and returns the rest in the order in which to ask.
std::vector<RequestHandler::RequestPtr> RequestHandler::undecided() {
    std::vector<RequestPtr> requests = footprint_.requests();
    sources_.try_unanswered();
    const bool one_waits = std::ranges::any_of(requests, [](const RequestPtr &request) {
        return request->room == HETSCHED_ROOM_WAIT && request->assessed == request->driver_refusals;
    });
    std::erase_if(requests, [&](const RequestPtr &request) {
        const bool tried = request->driver_refusals != 0;
        if (request->assessed != request->driver_refusals && !assess_refusal(*request)) {
            footprint_.refuse(*request, Refusal::until_freed);
        } else if (overdue(*request)) {
            no_room(*request, HETSCHED_ROOM_TIMEOUT, false);
        } else if (tried && one_waits && !patient(*request)) {
            no_room(*request, HETSCHED_ROOM_BUSY, false); // asking would cost the other its place
        } else {
            return !tried && footprint_.admit_if_allowed(*request);
        }
        return true;
    });
    std::ranges::stable_sort(requests, {}, [&](const RequestPtr &request) {
        return patient(*request) ? request->bytes : 0;
    });
    return requests;
}

void RequestHandler::serve(Round &round) {
    // Threads that keep the queue filled must not keep orders and other cards waiting.
    for (int step = 0; step < 8; ++step) {
        const std::vector<RequestPtr> requests = undecided();
        if (taking_ && (!footprint_.in_progress(*taking_) ||
                        (!requests.empty() && Clock::now() - granted_at_ >= longest_taking))) {
            taking_.reset();
        }
        if (taking_) {
            reporter_.report(round, {.bytes = taking_->bytes,
                                     .free = unlimited,
                                     .flags = HETSCHED_MEMORY_TAKING,
                                     .taking = taking_.get()});
            round.again_in(ask_interval_soon);
            return;
        }
        if (requests.empty()) {
            reporter_.report(round);
            return;
        }
        if (!reporter_.scheduled()) {
            decide_without_host(*requests.front());
        } else if (!ask_host(requests.front(), round)) {
            return;
        }
    }
    round.again_in(0ns);
}

std::vector<RequestHandler::RequestPtr> RequestHandler::serve_parked() {
    taking_.reset();
    std::vector<RequestPtr> requests = footprint_.requests();
    std::erase_if(requests, [&](const RequestPtr &request) {
        if (request->assessed != request->driver_refusals) {
            request->room = HETSCHED_ROOM_GRANTED; // that answer was to the last attempt
        } else if (request->room == HETSCHED_ROOM_SOON && patient(*request)) {
            request->room = HETSCHED_ROOM_WAIT;
        }
        if (overdue(*request)) {
            no_room(*request, HETSCHED_ROOM_TIMEOUT, false);
            return true;
        }
        return request->driver_refusals == 0 && request->room == HETSCHED_ROOM_GRANTED &&
               footprint_.admit_if_allowed(*request);
    });
    std::ranges::stable_sort(requests, {}, [](const RequestPtr &request) {
        return request->room == HETSCHED_ROOM_WAIT ? request->bytes : unlimited;
    });
    return requests;
}

} // namespace hetsched::intercept
