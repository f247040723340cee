// SPDX-License-Identifier: MIT
// A process's side of hetsched-park, the helper that makes the driver's checkpoint calls on it.
#pragma once

#include "intercept/memory/memory.hpp"
#include "intercept/park/helper_process.hpp"
#include "intercept/park/verdict.hpp"

#include <mutex>
#include <stop_token>

namespace hetsched::intercept::park {

/// Starts the helper when it is needed, and again if it has died or hangs. The helper runs as the
/// process's user, is not its child, and ends with it. Not thread-safe. A forked child makes its
/// own.
class HelperClient {
  public:
    /// `program` is the helper's path, and `driver` that of the real libcuda.so.1.
    HelperClient(std::string program, std::string driver);

    /// Starts the helper, and does not wait for it.
    void start();

    /// The same, but waits until it is ready, or says why it cannot be.
    hetsched_obstacle wait_for_start();

    /// Ends the helper. The next request starts another.
    void end() { helper_.end(); }

    /// As Parker's. The caller keeps the program's calls out of the driver meanwhile. After an
    /// obstacle, see lost(). If helper after helper dies, so that the state cannot be learnt, the
    /// process counts as parked, and restore() puts it right.
    hetsched_obstacle park(std::uint64_t bytes, Time patience);
    std::optional<std::uint64_t> free_bytes(const Device &device);
    Parker::Restored restore(std::span<const Parker::Need> needs);

    /// Whether the driver has failed for good, in a park or in a restore. The program's calls must
    /// then get errors, since the driver may block them for ever.
    [[nodiscard]] bool lost() const { return lost_; }

    /// What went wrong in the last park or restore, as in "cuCheckpointProcessLock gave
    /// CUDA_ERROR_NOT_READY (600)".
    [[nodiscard]] const std::string &why() const { return why_; }

    /// The CUresult of that, or 0.
    [[nodiscard]] int error() const { return error_; }

  private:
    bool make_ready();
    std::optional<Reply> ask(Request request, Time limit);
    bool accept(const Reply &reply);

    std::string program_;
    std::string driver_;
    std::vector<std::string> environment_;
    HelperProcess helper_;
    bool ready_ = false;
    bool asked_ = false;  ///< a request has been sent since this was cleared
    bool unsure_ = false; ///< the process counts as parked, but may not be
    bool lost_ = false;
    int error_ = 0;
    unsigned failed_restores_ = 0; ///< in a row
    hetsched_obstacle start_failure_ = HETSCHED_OBSTACLE_HELPER;
    std::string why_;
};

/// Whether a throwaway process survives parking on this driver. The answer is kept in the user's
/// cache, so that it is sought once for each driver. Thread-safe. A forked child makes its own.
class Probe {
  public:
    /// Only this takes the dynamic linker's lock.
    Probe(std::string program, std::string driver);

    /// Unless the answer is known or being sought, tries on this card, and does not wait. While the
    /// card has no room for that, it tries ever more rarely.
    void start(const Device &device);

    /// Returns once no probe of ours needs room on a card, or after a few seconds. It is cheap
    /// when there is none.
    void wait();

    /// Whether the user has a cache for the answer.
    [[nodiscard]] bool can_keep_verdict() const {
        return !VerdictFile(driver_).lock_path().empty();
    }

    /// HETSCHED_OBSTACLE_NONE, UNPROVEN, PROBE_FAILED, DRIVER or HELPER. It is cheap.
    hetsched_obstacle result();

  private:
    void collect();

    std::string program_;
    std::string driver_;
    std::atomic<hetsched_obstacle> result_;
    std::atomic<bool> running_ = false;
    std::mutex mutex_;
    HelperProcess helper_;
    Clock::time_point started_;
    Clock::time_point next_try_;
    Clock::time_point next_read_;
    Time pause_ = std::chrono::seconds(1);
};

/// Probes on the card with this identity whatever the cache says, waits, and renews the cache.
Verdict probe_afresh(const std::string &program, const std::string &driver, const std::string &card,
                     const std::stop_token &stop = {});

} // namespace hetsched::intercept::park
