// SPDX-License-Identifier: MIT
// Gives the thread that uses a grant a short slice, for as long as that helps and the grant lasts.
#pragma once

#include "client/short_slice.hpp"

namespace hetsched::detail {

/// Joins a ShortSlice to the calling thread's SliceAdvisor, which outlives grants. Between the
/// advisor's samples, a thread that is not delayed pays for reading the coarse clock and no more.
class HolderSlice {
  public:
    /// Before each wait for a grant, so that the wake-up gains too.
    void before_wait();

    /// After each step, since a holder that has the unit to itself never waits.
    void after_step() {
        if (--steps_left_ == 0) {
            count_steps();
        }
    }

    void restore() { slice_.restore(); }

  private:
    /// Steps between two readings of the clock, if they are slow and if they are quick.
    static constexpr unsigned short_stride = 16;
    static constexpr unsigned long_stride = 256;

    void count_steps();
    void follow_advice(SliceAdvisor::Time now);

    ShortSlice slice_;
    unsigned stride_ = short_stride;
    unsigned steps_left_ = short_stride;
    std::int64_t steps_ = 0; ///< since `counted_at_`
    SliceAdvisor::Time counted_at_{};
};

} // namespace hetsched::detail
