// SPDX-License-Identifier: MIT
#pragma once

#include "intercept/memory/footprint.hpp"
#include "intercept/memory/round.hpp"

#include <set>

namespace hetsched::intercept {

/// One thread's calls to a footprint's sources. While the process is parked or exiting, they give
/// nothing.
class Sources {
  public:
    explicit Sources(Footprint &footprint) : footprint_(footprint) {}

    /// If it must, it waits for sources that are starting, and so does recount().
    std::optional<DeviceMemory> query();

    /// Queries those that have never answered. CUDA may have no answer until it has a context.
    void try_unanswered();

    /// Whether no source has ever answered query(), or is still starting.
    [[nodiscard]] bool by_count() const { return answering_.empty() && !starting(); }

    /// Whether the process may have memory through a source that has never answered it.
    [[nodiscard]] bool has_unparkable_memory() const {
        return !all_answer() && footprint_.count().allocated != 0;
    }

    [[nodiscard]] bool context_counted() const { return context_counted_; }

    /// Brings the count up to date. Returns what was measured, unless something raced with that.
    std::optional<Bytes> recount();

    /// Does what is due. Sources are started only if the device is `scheduled`.
    void update(Round &round, Clock::time_point last_use, bool scheduled);

  private:
    template <typename Call> void for_each(Call call);
    [[nodiscard]] bool all_answer() const;
    [[nodiscard]] bool starting() const;
    void finish_starting();
    void start_when_due(Round &round);
    std::optional<DeviceMemory> ask();
    std::optional<Bytes> measure();
    std::optional<Bytes> refresh();

    Footprint &footprint_;
    std::set<const MemorySource *> answering_;
    bool context_counted_ = false;
    std::uint64_t measured_changes_ = 0;
    Clock::time_point measured_at_;
    bool measured_early_ = false; ///< while a source was starting
    std::optional<Clock::time_point> start_at_;
};

} // namespace hetsched::intercept
