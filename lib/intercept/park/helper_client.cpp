// SPDX-License-Identifier: MIT
#include "intercept/park/helper_client.hpp"

#include <unistd.h>

#include <climits>
#include <cstring>
#include <thread>

namespace hetsched::intercept::park {
namespace {

using namespace std::chrono_literals;

/// cuInit() takes seconds for each card that is not in persistence mode.
constexpr Time start_limit = 120s;
constexpr Time call_limit = 60s;
/// Bytes a second. Cards copy thirty times as fast, but host memory may have to be reclaimed.
constexpr std::uint64_t slowest_copy = 100'000'000;

/// Helpers that are asked for one thing, before we give up.
constexpr int helper_tries = 4;
constexpr unsigned most_failed_restores = 5;

/// More than any card has.
constexpr std::uint64_t ample_room = std::uint64_t{1} << 44;

Time limit_for_copying(std::uint64_t bytes) {
    return call_limit + std::chrono::seconds(std::min(bytes, ample_room) / slowest_copy);
}

void pause_before_try(int earlier_tries) {
    std::this_thread::sleep_for(earlier_tries * earlier_tries * 10ms);
}

/// The shim knows the driver by a link in a cache folder, which may be deleted.
std::string without_links(std::string path) {
    std::array<char, PATH_MAX> real{};
    return realpath(path.c_str(), real.data()) != nullptr ? real.data() : std::move(path);
}

} // namespace

HelperClient::HelperClient(std::string program, std::string driver)
    : program_(without_links(std::move(program))), driver_(without_links(std::move(driver))) {}

void HelperClient::start() {
    if (helper_.connected()) {
        return;
    }
    // With the program's CUDA_VISIBLE_DEVICES, the helper keeps the program's cards initialised, as
    // a restore needs, and touches no other.
    if (environment_.empty()) {
        environment_ = helper_environment();
    }
    ready_ = false;
    const ProcessId self = ProcessId::of(getpid());
    const int error = helper_.start({program_, serve_command, driver_, std::to_string(self.pid),
                                     std::to_string(self.start_time)},
                                    environment_);
    if (error != 0) {
        why_ = "cannot run " + program_ + ": " + std::strerror(-error);
    }
}

hetsched_obstacle HelperClient::wait_for_start() {
    why_.clear();
    for (int tries = 1; !make_ready(); ++tries) {
        end();
        if (tries == helper_tries || start_failure_ == HETSCHED_OBSTACLE_DRIVER) {
            return start_failure_;
        }
        pause_before_try(tries);
    }
    return HETSCHED_OBSTACLE_NONE;
}

/// Notes what a reply says. False if its helper is of no further use.
bool HelperClient::accept(const Reply &reply) {
    if (why_.empty()) {
        why_ = reply.why.view();
    }
    error_ = error_ != 0 ? error_ : reply.error;
    if (reply.outcome == Outcome::card_hidden) {
        // The program has changed the variable since it started the driver.
        std::erase_if(environment_, [](const std::string &variable) {
            return variable.starts_with("CUDA_VISIBLE_DEVICES=");
        });
    }
    return reply.outcome != Outcome::unknown && reply.outcome != Outcome::card_hidden;
}

bool HelperClient::make_ready() {
    start();
    if (Reply hello; !ready_) {
        const bool said = helper_.receive(hello, start_limit) == HelperProcess::Received::packet;
        ready_ = said && accept(hello);
        start_failure_ = hello.obstacle == HETSCHED_OBSTACLE_DRIVER ? HETSCHED_OBSTACLE_DRIVER
                                                                    : HETSCHED_OBSTACLE_HELPER;
    }
    return ready_;
}

std::optional<Reply> HelperClient::ask(Request request, Time limit) {
    if (make_ready()) {
        request.sent = time_since_boot();
        Reply reply;
        if (helper_.send(request)) {
            asked_ = true;
            if (helper_.receive(reply, limit) == HelperProcess::Received::packet && accept(reply)) {
                return reply;
            }
        }
    }
    helper_.end();
    return std::nullopt;
}

hetsched_obstacle HelperClient::park(std::uint64_t bytes, Time patience) {
    if (lost_) {
        return HETSCHED_OBSTACLE_DRIVER;
    }
    error_ = 0;
    if (const hetsched_obstacle obstacle = wait_for_start()) {
        return obstacle;
    }
    asked_ = false;
    for (int tries = 0; tries < (asked_ ? 2 * helper_tries : helper_tries); ++tries) {
        pause_before_try(tries);
        const Action action = tries < helper_tries ? Action::park : Action::abandon_park;
        const auto reply =
            ask({.action = action, .bytes = bytes, .patience = patience, .resumed = asked_},
                2 * patience + limit_for_copying(bytes));
        if (reply) {
            lost_ = reply->outcome == Outcome::lost;
            return reply->obstacle;
        }
    }
    unsure_ = asked_;
    return unsure_ ? HETSCHED_OBSTACLE_NONE : start_failure_;
}

std::optional<std::uint64_t> HelperClient::free_bytes(const Device &device) {
    Request request{.action = Action::measure, .card_count = 1, .resumed = unsure_};
    request.cards[0].card = std::string_view(device.id.identity());
    for (int tries = 0; tries < 2; ++tries) {
        if (const auto reply = ask(request, call_limit)) {
            // Memory that is on the card after all must not wait for room beside itself.
            if (unsure_ && reply->outcome != Outcome::parked) {
                return ample_room;
            }
            return reply->measured ? std::optional(reply->free) : std::nullopt;
        }
    }
    return std::nullopt;
}

Parker::Restored HelperClient::restore(std::span<const Parker::Need> needs) {
    Request request{.action = Action::restore};
    std::uint64_t bytes = 0;
    for (const Parker::Need &need : needs.first(std::min(needs.size(), request.cards.size()))) {
        request.cards[request.card_count++] = {std::string_view(need.device.id.identity()),
                                               need.bytes};
        bytes += need.bytes;
    }
    why_.clear();
    error_ = 0;
    for (int tries = 0; tries < helper_tries && !lost_; ++tries) {
        pause_before_try(tries);
        const auto reply = ask(request, limit_for_copying(bytes));
        unsure_ = !reply;
        if (!reply) {
            continue;
        }
        if (reply->outcome == Outcome::running) {
            failed_restores_ = 0;
            return Parker::Restored::done;
        }
        failed_restores_ += reply->error != 0 ? 1 : 0;
        lost_ = reply->outcome == Outcome::lost || failed_restores_ == most_failed_restores;
        break;
    }
    return lost_ ? Parker::Restored::lost : Parker::Restored::not_yet;
}

} // namespace hetsched::intercept::park
