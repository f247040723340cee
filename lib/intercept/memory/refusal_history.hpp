// SPDX-License-Identifier: MIT
#pragma once

#include "intercept/clock.hpp"
#include "intercept/memory/bytes.hpp"

#include <algorithm>
#include <thread>
#include <vector>

namespace hetsched::intercept {

enum class Refusal {
    for_now,     ///< the same size will be patient next time
    until_freed, ///< likewise once the process has freed something, since it is in its own way
    after_wait,  ///< which was interrupted, or was in vain
};

/// The sizes that were lately refused, which tell a program that insists from one that makes do.
///
/// PyTorch frees its cache and asks for the same size again, and fails if that is refused. With
/// expandable segments the second try is a run of equal pieces, of which any may be the one that
/// does not fit. XLA and cuDNN go on to smaller sizes, and may begin with the same one next time.
/// When even the least is refused, XLA tries all those sizes again, and they must not each wait.
class RefusalHistory {
  public:
    [[nodiscard]] bool empty() const { return entries_.empty(); }

    [[nodiscard]] bool repeats(Bytes bytes, Clock::time_point now) const {
        return std::ranges::any_of(entries_, [&](const Entry &entry) {
            return entry.bytes == bytes && now < entry.until && entry.may_wait &&
                   !entry.awaits_free;
        });
    }

    void refused(Bytes bytes, Refusal refusal, std::thread::id thread, Clock::time_point now) {
        std::erase_if(entries_, [&](const Entry &entry) {
            return (entry.bytes == bytes && entry.may_wait) || now >= entry.until;
        });
        if (refusal == Refusal::after_wait) {
            for (Entry &entry : entries_) {
                if (entry.thread == thread) {
                    entry.may_wait = false;
                    entry.until = now + retry_within;
                }
            }
        } else if (std::ranges::count(entries_, bytes, &Entry::bytes) == 0) {
            if (entries_.size() == most_entries) {
                entries_.erase(entries_.begin());
            }
            entries_.push_back(
                {bytes, thread, now + retry_within, refusal == Refusal::until_freed});
        }
    }

    void freed() {
        for (Entry &entry : entries_) {
            entry.awaits_free = false;
        }
    }

    /// The thread has had what it wanted or made do with less, unless this is a further `piece`.
    void allocated(Bytes bytes, bool piece, std::thread::id thread, Clock::time_point now) {
        std::erase_if(entries_, [&](const Entry &entry) {
            return now >= entry.until ||
                   (entry.thread == thread && (!piece || entry.bytes != bytes));
        });
        for (Entry &entry : entries_) {
            entry.until = entry.thread == thread ? now + next_piece_within : entry.until;
        }
    }

  private:
    /// Freeing a cache waits for the work in flight.
    static constexpr Time retry_within = std::chrono::seconds(30);
    static constexpr Time next_piece_within = std::chrono::seconds(1);
    static constexpr std::size_t most_entries = 256;

    struct Entry {
        Bytes bytes;
        std::thread::id thread;
        Clock::time_point until;
        bool awaits_free;
        bool may_wait = true;
    };

    std::vector<Entry> entries_;
};

} // namespace hetsched::intercept
