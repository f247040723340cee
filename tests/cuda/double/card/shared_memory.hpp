// SPDX-License-Identifier: MIT
// The cards' memory, and each process's checkpoint state, in a file for processes of any user.
// Nothing in it is locked, so a process that is stopped or killed holds nobody up.
#pragma once

#include "cuda/double/card/model.hpp"

#include <sys/types.h>

#include <atomic>
#include <span>
#include <string>

namespace cuda_double::card {

struct MemoryParameters {
    std::uint64_t total = 1ULL << 30; ///< on each card
    std::uint64_t context = 0;        ///< what a context takes for itself
    double out_rate = 3e9;            ///< bytes a second, in a checkpoint
    double in_rate = 7e9;             ///< in a restore
    double lock_timeout_scale = 1;    ///< below one, a lock gives up sooner than it was told to
    /// A larger allocation starts as zeros and has no margins, so only the pages that are used
    /// cost real memory or time.
    std::uint64_t largest_filled = 1ULL << 20;
    bool corrupts = false; ///< a restore changes the data, and says nothing
    bool has_nvml = true;  ///< else NVML does not start
};

/// CUprocessState, which older toolkits lack.
enum class ProcessState { running, locked, checkpointed, failed };

enum class Request { get_state, get_thread, lock, checkpoint, restore, unlock };

/// What the thread in the target passes. From `locked` on, a step that is named for a state comes
/// after the change and before the caller hears of it.
enum class Step {
    lock_asked,
    locked,
    checkpoint_asked,
    half_out,
    checkpointed,
    restore_asked,
    half_in,
    restored,
    unlock_asked,
    unlocked,
    lock_timed_out,
    restore_failed,
    broken, ///< by a checkpoint with managed or shared memory, or during a capture
    none,
};

/// A process that has called cuInit. The record outlives it, and is not used again.
struct ProcessRecord {
    std::atomic<pid_t> pid;
    std::atomic<bool> alive; ///< may lag: ask SharedMemory::is_alive()
    uid_t uid;
    std::array<std::atomic<std::uint64_t>, most_cards> bytes;
    std::array<std::atomic<int>, most_cards> contexts;
    std::atomic<ProcessState> state;

    /// Its own call to another process.
    struct Call {
        std::atomic<int> pending; ///< a futex; the target clears it after setting `result`
        std::atomic<int> target;  ///< an index
        std::uint64_t sequence;
        Request request;
        unsigned timeout_ms;
        int result;
        int value;
    } call;
    std::atomic<int> calls_received; ///< a futex

    // For tests.
    std::array<std::atomic<unsigned>, static_cast<int>(Step::none)> passed;
    std::atomic<Step> pause_at; ///< it waits at that step until this changes
    std::atomic<Step> paused_at;
    std::atomic<pid_t> caller;           ///< of the latest request that changes the state
    std::atomic<unsigned> blocked_calls; ///< to the driver or NVML, that found it locked
    std::array<char, 48> last_blocked;   ///< the function's name

    void note_blocked(std::string_view function) {
        last_blocked.at(function.copy(last_blocked.data(), last_blocked.size() - 1)) = '\0';
        ++blocked_calls;
    }
};

/// Failures are thrown as std::system_error. A process that has joined must never close the file,
/// since that would drop the lock that shows it to be alive.
class SharedMemory {
  public:
    /// Fills an empty file.
    static void create(const std::string &path, const MemoryParameters &parameters);

    explicit SharedMemory(const std::string &path);
    SharedMemory(const SharedMemory &) = delete;
    SharedMemory &operator=(const SharedMemory &) = delete;
    ~SharedMemory();

    [[nodiscard]] const MemoryParameters &parameters() const;

    /// A record for this process. Its memory is freed when the process ends.
    [[nodiscard]] ProcessRecord &join() const;

    /// Of every process so far, in the order in which they joined.
    [[nodiscard]] std::span<ProcessRecord> records() const;
    [[nodiscard]] bool is_alive(ProcessRecord &record) const;
    /// Null unless the process has joined and is alive.
    [[nodiscard]] ProcessRecord *find(pid_t pid) const;

    /// False if the card has too little free.
    [[nodiscard]] bool take(ProcessRecord &record, int card, std::uint64_t bytes) const;
    [[nodiscard]] std::uint64_t free_bytes(int card) const;

    /// Memory that belongs to no process.
    [[nodiscard]] std::atomic<std::uint64_t> &ballast(int card) const;

    /// Orders the calls to one target.
    [[nodiscard]] std::uint64_t next_sequence() const;

  private:
    struct Contents;

    /// With the memory of processes whose end nobody has noticed yet.
    [[nodiscard]] std::uint64_t used(int card) const;

    int file_ = -1;
    Contents *contents_ = nullptr;
};

} // namespace cuda_double::card
