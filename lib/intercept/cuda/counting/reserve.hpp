// SPDX-License-Identifier: MIT
#pragma once

#include "intercept/cuda/counting/holdings.hpp"
#include "intercept/cuda/stream_lane.hpp"

namespace hetsched::intercept::cuda {

class Claim;

/// RelaxedCaptureMode, but only while the process captures a graph, which saves two driver calls.
/// It is for queries that go with an allocation of the program's own.
class RelaxedIfCapturing {
  public:
    RelaxedIfCapturing() {
        if (StreamLane::queries_suspended()) {
            relaxed_.emplace();
        }
    }

  private:
    std::optional<RelaxedCaptureMode> relaxed_;
};

/// Card memory that the driver keeps for a pool or for graphs, and takes and gives back as it sees
/// fit. All of it is counted, used or not. Thread-safe; use it inside a DriverCall or an OwnCall.
class Reserve : public Holding {
  public:
    /// Has update_all() and trim_all() cover it for as long as it lives.
    static void enlist(const std::shared_ptr<Reserve> &reserve);
    static void update_all(const CardMemory &card);

    /// Gives back what is unused, as the driver does when it runs short. False if nothing was.
    static bool trim_all(const CardMemory &card, const Reserve *except);

    explicit Reserve(CardMemory &card) : Holding(&card, 0) {}

    [[nodiscard]] CardMemory &card() const { return *card_; }

    /// Counts what the driver now has in it, and returns that; nothing if the driver does not say.
    std::optional<std::uint64_t> update();

    /// The same after an allocation, but growth is returned and left for the caller to count.
    std::uint64_t take_growth();

    /// The same, but growth is committed to the claim.
    void update(Claim &claim);

    /// True if the count fell.
    bool trim();

    /// While it is closed, the driver is not asked about it, and its count stays as it is.
    void set_closed(bool closed);

  protected:
    /// These two are called with a lock held, so the driver's functions must have been found.
    virtual std::optional<std::uint64_t> read() = 0;
    virtual void give_back() = 0;

  private:
    template <typename Grow> std::optional<std::uint64_t> refresh(Grow grow);

    std::mutex mutex_; ///< keeps readings in order
    bool closed_ = false;
};

} // namespace hetsched::intercept::cuda
