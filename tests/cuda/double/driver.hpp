// SPDX-License-Identifier: MIT
// A libcuda.so.1 that runs kernels on the host, later than they were launched, in stream order.
// It returns the driver's errors for what the driver refuses, and aborts where a real one might
// crash. Its objects are never freed, so that it can tell a stale handle. It checks bounds, and the
// rules of contexts and stream capture. A parked process's memory is poisoned, its calls block, and
// a failed restore is final.
//
//   CUDA_VISIBLE_DEVICES  which of four cards there are, in what order; the first, if unset
//   CUDA_DOUBLE_MEMORY    each card's bytes, all for this process; 1 GiB
//   CUDA_DOUBLE_SHARED_MEMORY
//                         instead, a file from support/memory_job.hpp. Processes share the cards'
//                         memory through it, and the checkpoint calls need it
//   CUDA_DOUBLE_VERSION   the driver's; 13000. Before 12080 it has no checkpoint calls
//   CUDA_DOUBLE_EXCLUSIVE if set, the cards say that their compute mode is exclusive-process
//   CUDA_DOUBLE_LAG_US    how long work that nobody waits for is put off; 0
//   CUDA_DOUBLE_FAULT     FUNCTION:N:CODE fails the Nth call, and FUNCTION:N+:CODE the later ones
//                         too; a code in the 700s loses the context
//   CUDA_DOUBLE_CARD      a file from support/simulated_card.hpp. Work goes to the simulated cards
//                         in it, which run no host functions or compiled kernels
//   CUDA_DOUBLE_TAG       a number under which those cards count this process's usage; 0
//   CUDA_DOUBLE_NOTHING   if set, a launch and the questions that precede one return at once
#pragma once

#include "cuda/double/card/model.hpp"
#include "cuda/double/card/shared_memory.hpp"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <variant>
#include <vector>

/// For a function that cuda.h does not declare.
#define DOUBLE_EXPORT extern "C" __attribute__((visibility("default")))

namespace cuda_double {

using Clock = std::chrono::steady_clock;
using Action = std::function<CUresult()>;

struct Timestamp {
    std::shared_ptr<Clock::time_point> time;
};

/// A copy, or a kernel that is a function of the program's. On a simulated card it takes no time,
/// but its caller waits for the stream.
struct Access {
    Action action;
};

/// What a stream can be given. An empty Action only waits.
using Command = std::variant<Action, Access, Timestamp, card::Kernel>;

/// A point in a stream.
struct Mark {
    CUstream stream = nullptr;
    std::uint64_t count = 0;

    [[nodiscard]] bool reached() const;
};

struct Operation {
    Action action; ///< runs with no lock held
    std::vector<Mark> after;
    Clock::time_point due;
};

} // namespace cuda_double

struct CUctx_st {
    int card = 0;
    bool alive = true;
    int retained = 0;
    CUresult lost = CUDA_SUCCESS;
    CUstream legacy = nullptr;
    std::map<pid_t, CUstream> per_thread{};
    int on_card = -1; ///< its index in the simulation
    CUcontext green_of = nullptr;
    std::size_t taken = 0; ///< of the card's memory
    bool has_own_memory = false;

    /// The one whose modules it uses.
    CUcontext owner() { return green_of != nullptr ? green_of : this; }
};

struct CUgraph_st {
    std::vector<cuda_double::Command> commands{};
    CUstream origin = nullptr; ///< while it is being captured
    pid_t thread = 0;
    CUstreamCaptureMode mode{};
    bool invalidated = false;
    std::vector<CUgraphNode> memory_nodes{};
};

struct CUstream_st {
    CUcontext context;
    bool blocking;
    bool alive = true;
    CUgraph capture = nullptr;
    std::deque<cuda_double::Operation> queue{};
    std::uint64_t queued = 0;
    std::uint64_t done = 0;

    int on_card = -1;       ///< its index in the simulation
    std::uint64_t base = 0; ///< the simulation's count when this stream's was zero
    std::deque<std::pair<std::uint64_t, cuda_double::Timestamp>> timestamps{};
    bool hides_context = false; ///< from cuStreamGetCtx
};

struct CUevent_st {
    CUcontext context;
    bool timed;
    bool alive = true;
    cuda_double::Mark mark{};
    std::shared_ptr<cuda_double::Clock::time_point> time{}; ///< at which `mark` was reached
    CUgraph capture = nullptr;                              ///< in which it was last recorded
};

namespace cuda_double {

/// What lies behind an address.
enum class Backing {
    card,     ///< card memory that is taken and given back with the address
    borrowed, ///< card memory that the caller accounts for, as a pool does
    managed,  ///< none of the card's; a process that has some does not survive a checkpoint
    host,
};

struct Allocation {
    std::size_t size;
    CUcontext context;
    Backing backing;
    bool shared = false; ///< it is one of Driver::shared_handles
};

struct Fault {
    std::string function;
    long countdown = 0;
    bool repeats = false;
    CUresult code = CUDA_SUCCESS;
};

/// All under `mutex`.
struct Driver {
    std::mutex mutex;
    std::condition_variable work;     ///< wakes the thread that runs operations
    std::condition_variable progress; ///< wakes those who wait for it
    unsigned waiters = 0;

    bool locked = false; ///< by a checkpoint call, so that new calls wait
    std::condition_variable unlocked;
    unsigned calls_inside = 0;
    const card::SharedMemory *shared = nullptr; ///< CUDA_DOUBLE_SHARED_MEMORY
    card::ProcessRecord *record = nullptr;      ///< this process's, in `shared`

    std::vector<int> cards; ///< by ordinal
    std::size_t memory = 0;
    Clock::duration lag{};
    Fault fault;
    std::map<std::string, long, std::less<>> calls;

    std::map<int, CUctx_st> primary; ///< by card
    std::deque<CUctx_st> contexts;
    std::deque<CUstream_st> streams;
    std::vector<CUstream> busy; ///< those with work queued
    std::deque<CUevent_st> events;
    std::deque<CUgraph_st> graphs;
    std::map<CUdeviceptr, Allocation> allocations;
    /// How much memory it has exported or imported, in handles. A process with any does not
    /// survive a checkpoint.
    int shared_handles = 0;
};

/// CUDA_DOUBLE_NOTHING; set by cuInit().
inline bool does_nothing = false;

Driver &driver();
/// Whether cuInit has succeeded in this process, as opposed to its parent.
bool is_started();
std::vector<CUcontext> &context_stack();
CUstreamCaptureMode &capture_mode();

/// Says what the program did wrong, and aborts.
[[noreturn]] void violation(const std::string &what);

/// One call to the driver, with the lock held. Its functions throw a CUresult to fail.
class Call {
  public:
    /// Waits while the process is locked.
    explicit Call(const char *function);
    Call(const Call &) = delete;
    Call &operator=(const Call &) = delete;
    ~Call();

    /// The current one, if it is usable.
    [[nodiscard]] CUcontext context() const;

    /// Resolves the special handles.
    CUstream stream(CUstream handle) const;

    /// What the legacy stream's rules put before the stream's next operation. Fails, and
    /// invalidates the capture, if that would be a stream that is being captured.
    std::vector<Mark> implicit_waits(CUstream stream) const;

    /// Queues, or captures.
    void submit(CUstream stream, Command command, std::vector<Mark> after = {}) const;

    /// Whether the mark has been reached by now.
    static bool poll(Mark mark);
    void wait(Mark mark);
    void wait(CUcontext context);

    /// Fails if a capture in progress forbids potentially unsafe calls.
    void check_capture_allows() const;

  private:
    /// Charges the call to the thread's clock, on a simulated card. It outlives the lock.
    struct Cost {
        explicit Cost(const char *function);
        Cost(const Cost &) = delete;
        Cost &operator=(const Cost &) = delete;
        ~Cost();
    };

    const char *function_;
    Cost cost_;
    mutable std::unique_lock<std::mutex> lock_;
};

inline void require(bool condition, CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
    if (!condition) {
        throw otherwise;
    }
}

template <typename Body> CUresult api(const char *function, Body body) {
    try {
        Call call(function);
        if constexpr (std::is_void_v<decltype(body(call))>) {
            body(call);
            return CUDA_SUCCESS;
        } else {
            return body(call); // for answers too frequent to throw
        }
    } catch (const CUresult code) {
        return code;
    }
}

/// What a null stream means to a function whose name ends in _ptsz.
inline CUstream per_thread(CUstream handle) {
    return handle != nullptr ? handle : CU_STREAM_PER_THREAD;
}

CUstream make_stream(CUcontext context, bool blocking);

/// Whether the legacy stream would have to wait for a capture.
bool blocks_legacy(const CUstream_st &other, CUcontext context);

// The functions on memory need the driver's lock, and throw CUDA_ERROR_OUT_OF_MEMORY.

/// Card memory with no address, which outlives every context.
void take_memory(int card, std::size_t bytes);
void give_back_memory(int card, std::size_t bytes);

/// The same, but what is left is given back when the context is destroyed.
void take_memory(CUcontext context, std::size_t bytes);
void give_back_memory(CUcontext context, std::size_t bytes);

/// Bytes that kernels and copies can use, until release() or the context's end. cuMemFree accepts
/// all but the host's.
CUdeviceptr allocate(CUcontext context, std::size_t size, Backing backing);
void release(CUdeviceptr address);

/// False if a kernel has written just past an allocation.
bool margins_are_intact();

/// Takes what a context needs for itself, unless it has that already.
void take_own_memory(CUcontext context);
void free_memory_of(CUcontext context);

} // namespace cuda_double
