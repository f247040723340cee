// SPDX-License-Identifier: MIT
#include "intercept/memory/memory_thread.hpp"

#include "base/signals.hpp"
#include "intercept/memory/parking.hpp"

#include <pthread.h>

namespace hetsched::intercept {
namespace {

using namespace std::chrono_literals;

class MemoryThread {
  public:
    MemoryThread(MemoryShared &shared, const std::atomic<Footprint *> &newest)
        : shared_(shared), newest_(newest), parking_(cards_, shared) {}

    [[noreturn]] void run() {
        pthread_setname_np(pthread_self(), "hetsched-memory");
        for (;;) {
            try {
                sleep(serve());
            } catch (const std::bad_alloc &) {
                std::this_thread::sleep_for(100ms);
            }
        }
    }

  private:
    /// A little under a second, so that a new host is found within one.
    static constexpr Time tick_interval = 900ms;

    void add_cards() {
        for (Footprint *footprint = newest_; footprint != nullptr; footprint = footprint->older()) {
            if (std::ranges::none_of(
                    cards_, [&](const Card &card) { return &card.footprint == footprint; })) {
                cards_.emplace_back(*footprint, parking_.state());
            }
        }
    }

    /// Returns when the next round is due.
    Clock::time_point serve() {
        const Clock::time_point now = Clock::now();
        const bool tick = now >= tick_at_;
        tick_at_ = tick ? now + tick_interval : tick_at_;
        Round round{.tick = tick, .next = tick_at_};

        add_cards();
        for (Card &card : cards_) {
            card.sources.update(round, parking_.state().last_use, card.reporter.scheduled());
        }
        parking_.observe();
        for (Card &card : cards_) {
            card.reporter.connect(tick);
        }
        if (parking_.parked()) {
            parking_.try_restore(round);
        } else {
            for (Card &card : cards_) {
                card.requests.serve(round);
            }
        }
        parking_.follow_orders(round);
        if (tick) {
            parking_.prove();
            parking_.prepare();
        }
        return round.next;
    }

    void sleep(Clock::time_point until) {
        hosts_.clear();
        for (const Card &card : cards_) {
            hosts_.push_back({card.reporter.fd(), POLLIN, 0});
        }
        shared_.waker.sleep(hosts_, until);
        for (std::size_t i = 0; i < hosts_.size(); ++i) {
            if (hosts_[i].revents != 0) {
                cards_[i].reporter.set_readable();
            }
        }
    }

    MemoryShared &shared_;
    const std::atomic<Footprint *> &newest_;
    Cards cards_;
    Parking parking_;
    Clock::time_point tick_at_;
    std::vector<pollfd> hosts_;
};

} // namespace

bool start_memory_thread(MemoryShared &shared, const std::atomic<Footprint *> &newest) {
    const detail::SignalsBlocked blocked;
    try {
        std::thread([&shared, &newest] { MemoryThread(shared, newest).run(); }).detach();
        return true;
    } catch (const std::system_error &) {
        return false; // the gate warns of that
    }
}

} // namespace hetsched::intercept
