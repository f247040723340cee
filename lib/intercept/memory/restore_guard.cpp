// SPDX-License-Identifier: MIT
#include "intercept/memory/restore_guard.hpp"

#include "intercept/memory/messages.hpp"
#include "intercept/memory/sources.hpp"

#include <cstring>
#include <numeric>

namespace hetsched::intercept {
namespace {

using namespace std::chrono_literals;
using ClaimKind = CardClaims::Kind;

/// Longer than the time between reports, but less than it takes a parked process to find that the
/// host has stalled, and to restore itself.
constexpr Time trust_lasts = detail::task_patience - 200ms;
/// A restore that takes longer has probably been stopped.
constexpr Time longest_restore = 30s;
constexpr Time longest_allocation = 100ms;

} // namespace

/// What is more than the card has will not be taken, or is no claim of hetsched's.
std::vector<Bytes> RestoreGuard::claims(ClaimKind kind) {
    const std::lock_guard lock(mutex_);
    std::vector<Bytes> all = claims_.others(kind);
    std::erase_if(all, [&](Bytes bytes) { return bytes > plus(card_size_, mebibyte); });
    return all;
}

Bytes RestoreGuard::others(ClaimKind kind) {
    const std::vector<Bytes> all = claims(kind);
    return std::reduce(all.begin(), all.end());
}

RestoreGuard::Verdict RestoreGuard::check(Bytes bytes) {
    if (Clock::now() < host_trusted_until_.load()) {
        return Verdict::clear;
    }
    claim_allocations();
    const Bytes restores = others(ClaimKind::restore);
    if (restores == 0) {
        return Verdict::clear;
    }
    const Bytes allocations = plus(others(ClaimKind::allocation), footprint_.count().room);
    const auto memory = Sources(footprint_).query();
    if (!memory) {
        return Verdict::held;
    }
    card_size_ = memory->total;
    return bytes > memory->free                         ? Verdict::too_large
           : plus(restores, allocations) > memory->free ? Verdict::held
                                                        : Verdict::clear;
}

void RestoreGuard::allocation_ended() {
    if (claiming_) {
        claim_allocations();
    }
}

/// A program that goes on to smaller sizes must not wait again for each.
bool RestoreGuard::worth_waiting(Clock::time_point since) {
    const Clock::time_point now = Clock::now();
    if (now < next_wait_at_.load()) {
        return false;
    }
    if (now - since < std::min(longest_restore, longest_wait_.load())) {
        return true;
    }
    next_wait_at_ = now + longest_restore;
    say("is refused memory on " + footprint_.device().id.identity() + ": " +
        bytes_text(others(ClaimKind::restore)) +
        " are kept for a parked process that is being restored, and may have been stopped");
    return false;
}

void RestoreGuard::host_answered(Clock::time_point asked_at, Time longest_wait,
                                 const std::function<std::size_t()> &restores_listed) {
    longest_wait_ = longest_wait;
    const bool unbroken = host_granted_all_ && Clock::now() < host_trusted_until_.load();
    const std::size_t restores = unbroken ? 0 : claims(ClaimKind::restore).size();
    host_granted_all_ = restores == 0;
    host_trusted_until_ = restores == 0 || restores <= restores_listed() ? asked_at + trust_lasts
                                                                         : Clock::time_point();
}

void RestoreGuard::host_lost() {
    host_trusted_until_ = Clock::time_point();
    claim_allocations();
}

void RestoreGuard::claim_allocations() {
    const std::lock_guard lock(mutex_);
    claiming_ = true; // before the count is read, for an allocation that ends meanwhile
    const Bytes room = parked_ ? 0 : footprint_.count().room;
    claims_.set(ClaimKind::allocation, room);
    claiming_ = room != 0;
}

void RestoreGuard::set_parked(Bytes card_size) {
    card_size_ = card_size != 0 ? card_size : unlimited;
    end_restore(false);
}

Bytes RestoreGuard::begin_restore(Bytes bytes) {
    std::unique_lock lock(mutex_);
    parked_ = false;
    const bool claimed = claims_.set(ClaimKind::restore, bytes);
    const int error = errno;
    lock.unlock();
    if (static std::atomic_flag warned; !claimed && !warned.test_and_set()) {
        say(std::string("cannot put a lock on /dev: ") + std::strerror(error) +
            "; until that is mended, only the host keeps room for its restores");
    }
    claim_allocations();
    return others(ClaimKind::restore);
}

Bytes RestoreGuard::wait_for_allocations() {
    const Clock::time_point limit = Clock::now() + longest_allocation;
    Bytes claimed = 0;
    while ((claimed = others(ClaimKind::allocation)) != 0 && Clock::now() < limit) {
        std::this_thread::sleep_for(1ms);
    }
    return claimed;
}

void RestoreGuard::end_restore(bool restored) {
    {
        const std::lock_guard lock(mutex_);
        parked_ = !restored;
        claims_.set(ClaimKind::restore, 0);
    }
    claim_allocations();
}

} // namespace hetsched::intercept
