// SPDX-License-Identifier: MIT
// What the program's threads and the memory thread share about one device.
#pragma once

#include "client/connection.hpp"
#include "intercept/memory/free_budget.hpp"
#include "intercept/memory/job_limit.hpp"
#include "intercept/memory/memory.hpp"
#include "intercept/memory/refusal_history.hpp"
#include "intercept/memory/request.hpp"
#include "intercept/memory/restore_guard.hpp"
#include "intercept/memory/waker.hpp"

#include <condition_variable>
#include <utility>

namespace hetsched::intercept {

/// What the footprints of a process have in common.
struct MemoryShared {
    Waker waker;
    std::atomic<Parker *> parker = nullptr;
    std::atomic<bool> has_thread = false;
    std::atomic<bool> exiting = false;
    std::atomic<unsigned> in_source = 0; ///< threads that may be inside a MemorySource
    std::atomic<bool> parked = false;    ///< from the start of a park to the end of the restore
    std::atomic<Clock::time_point> used_at = Clock::now();

    /// After setting `exiting` or `parked`. It takes no lock, and gives up after a second.
    void wait_for_sources() const;
};

/// The count of a process's memory on one device, and the host's latest word on it. The mutex is
/// never held across a system call, so taking it all but never makes one.
///
/// The host takes any call as the answer to its flag, even one that was on its way already. So from
/// begin_exchange() until the reply is published, the count may not pass the one that was sent.
class Footprint {
  public:
    /// Sources and footprints form lists that only grow, so walking them takes no lock.
    struct Source {
        MemorySource &source;
        const Source *older;
    };

    struct Count {
        Bytes allocated = 0;
        Bytes overhead = 0;        ///< what the driver has beyond that, such as the context
        Bytes pending = 0;         ///< of the allocations in progress
        Bytes room = 0;            ///< the most that those may take
        unsigned in_progress = 0;  ///< how many those are
        std::uint64_t changes = 0; ///< counts allocations and frees
        bool used = false;         ///< the process has had memory or a context there

        [[nodiscard]] Bytes held() const { return plus(allocated, overhead); }
        [[nodiscard]] Bytes total() const { return plus(held(), pending); }
    };

    using RequestPtr = std::shared_ptr<MemoryRequest>;

    Footprint(Device device, MemoryShared &shared, Footprint *older);

    [[nodiscard]] const Device &device() const { return device_; }
    [[nodiscard]] Footprint *older() const { return older_; }
    [[nodiscard]] MemoryShared &shared() const { return shared_; }
    [[nodiscard]] const JobLimit &job_limit() const { return job_limit_; }
    [[nodiscard]] RestoreGuard &guard() { return guard_; }
    [[nodiscard]] const Source *sources() const { return sources_; }

    /// Returns whether it is new. One thread at a time may call it.
    bool add_source(MemorySource &source);

    /// True in a forked child, which must not use it.
    [[nodiscard]] bool inherited() const { return generation_ != detail::fork_generation(); }

    // For the program's threads.

    Fit fit_of(Bytes bytes);
    /// Counts an allocation as in progress, if it needs no request.
    bool try_admit(Bytes bytes, Bytes counted);
    /// Ends one that was admitted. `allocated` is nothing if the driver failed.
    void end_allocation(Bytes bytes, Bytes counted, std::optional<Bytes> allocated,
                        MemoryRequest *request, bool piece = false);
    void change(Bytes added, Bytes removed, bool by_program);

    void enqueue(const RequestPtr &request);
    /// Nothing if the request is still queued after `patience`; else whether it was admitted.
    std::optional<bool> wait(const MemoryRequest &request, Time patience);

    DeviceMemory reported(DeviceMemory real);
    Bytes limit();

    // For the memory thread.

    Count count();
    std::vector<RequestPtr> requests();
    bool in_progress(const MemoryRequest &request);

    /// These do nothing, and return false, unless the request is queued.
    bool admit(MemoryRequest &request);
    bool admit_if_allowed(MemoryRequest &request);
    bool refuse(MemoryRequest &request, Refusal refusal);

    /// Whether something has changed since the last call. If not, the next change wakes the thread.
    bool take_changes();
    [[nodiscard]] bool figures_wanted() const { return figures_wanted_; }

    /// Returns the bytes to report. If `taking` is still in progress it is left out; else it is
    /// made null.
    Bytes begin_exchange(const MemoryRequest *&taking);
    /// The connection must live until the next call of either function.
    void publish(const hetsched_memory &sent, const hetsched_memory &reply,
                 const detail::Connection &connection);
    void publish_no_host();
    /// Lets go of the connection, and admits nothing until the next of those two.
    void suspend();

    /// Does nothing, and returns false, if anything has happened since `before`.
    bool set_overhead(const Count &before, Bytes measured);
    void clear();

  private:
    using Lock = std::unique_lock<std::mutex>;

    [[nodiscard]] bool attention() const { return host_ != nullptr && host_->attention(); }
    [[nodiscard]] bool allowed(Bytes bytes) const;
    void begin_allocation(Bytes bytes, Bytes counted);
    bool dequeue(MemoryRequest &request, MemoryRequest::State state);
    void announce(Lock &lock, bool at_once);
    void await_figures(Lock &lock, bool recent);
    void published(Lock &lock);

    const Device device_;
    Footprint *const older_;
    const unsigned generation_ = detail::fork_generation();
    MemoryShared &shared_;
    const JobLimit job_limit_ = JobLimit::from_environment();
    std::atomic<const Source *> sources_ = nullptr;
    std::atomic<bool> figures_wanted_ = false;
    RestoreGuard guard_{*this, device_};

    std::mutex mutex_;
    std::condition_variable answered_;
    Count count_;
    Clock::time_point changed_at_ = Clock::now();
    Clock::time_point freed_at_;
    std::thread::id freed_by_;
    bool unreported_ = false;
    bool wakes_ = false; ///< the next change wakes the memory thread

    const detail::Connection *host_ = nullptr; ///< null unless a host schedules the device
    std::optional<Clock::time_point> published_at_;
    Bytes allowance_ = 0;
    Bytes limit_ = job_limit_.bytes;
    Bytes ceiling_ = job_limit_.bytes; ///< what the limits leave for this process in all
    Bytes reclaimable_ = 0;

    std::vector<RequestPtr> requests_;
    RefusalHistory refusals_;
    FreeBudget budget_;
};

/// The footprint itself, or in a forked child the child's own for that device.
Footprint &usable(Footprint &footprint);

} // namespace hetsched::intercept
