// SPDX-License-Identifier: MIT
// What tests do to the buffers that no kernel writes. Hooks count as tests here.
#pragma once

#include "portable/chunk_sizer.hpp"

namespace hetsched::portable::detail {

/// A test may change a small input, which then belongs to the job's state. A large one would take
/// too long to compare after every test, so a change to it is an error.
class Inputs {
  public:
    /// The contents of the small inputs that differ from those at the start, by buffer.
    using Changes = std::map<std::uint64_t, std::string>;

    explicit Inputs(const Sequence &sequence) : sequence_(sequence) {}

    /// Takes the small inputs as they are now for the job's starting ones.
    void start_job();

    /// The program may have changed a large input since the last run.
    void start_run();

    [[nodiscard]] Changes changes() const;

    /// Gives every small input its contents in `changes`, or else its starting ones.
    void restore(const Changes &changes);

    void before_test();
    void after_test();

    /// Throws Error if a large input has changed. after_test() calls it only as often as is cheap,
    /// so call it before a result is kept.
    void check_large() const;

  private:
    [[nodiscard]] std::vector<std::uint64_t> hash_large() const;
    void update_guarded_copies();

    const Sequence &sequence_;
    Changes starting_;
    std::optional<std::vector<std::uint64_t>> hashes_; ///< by buffer, from before the first test
    mutable bool is_checked_ = true;
    Clock::time_point next_check_;
};

} // namespace hetsched::portable::detail
