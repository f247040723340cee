// SPDX-License-Identifier: MIT
// The cuCheckpointProcess calls, as cuda.h and NVIDIA's cuda-checkpoint describe them for drivers
// 570 and 580. A thread in the target carries them out, one at a time. So they block while the
// target is stopped, and a step that has been asked for happens even if its caller is killed.
#include "cuda/double/checkpoint.hpp"

#include "cuda/double/simulated.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

namespace cuda_double {
namespace {

using card::ProcessRecord;
using card::ProcessState;
using card::Request;
using card::Step;

constexpr int first_version_with_checkpoints = 12080;
constexpr unsigned restore_pieces = 8;
constexpr std::size_t argument_bytes = 64;
constexpr auto between_polls = std::chrono::microseconds(500);
constexpr timespec between_checks_of_target{0, 10'000'000};

void sleep_on(std::atomic<int> &word, int value, const timespec *timeout) {
    syscall(SYS_futex, &word, FUTEX_WAIT, value, timeout);
}

void wake_all(std::atomic<int> &word) {
    syscall(SYS_futex, &word, FUTEX_WAKE, INT32_MAX);
}

int record_index(const ProcessRecord &record) {
    return static_cast<int>(&record - driver().shared->records().data());
}

/// The thread in the target.
class RestoreThread {
  public:
    [[noreturn]] void run() {
        for (;;) {
            const int received = self_.calls_received;
            if (ProcessRecord *caller = next_caller()) {
                caller->call.result = answer(*caller);
                caller->call.pending = 0;
                wake_all(caller->call.pending);
            } else {
                sleep_on(self_.calls_received, received, nullptr);
            }
        }
    }

  private:
    [[nodiscard]] ProcessRecord *next_caller() const {
        ProcessRecord *first = nullptr;
        for (ProcessRecord &other : d_.shared->records()) {
            if (other.call.target == record_index(self_) && other.call.pending != 0 &&
                other.call.target == record_index(self_) && // still, now that it cannot change
                (first == nullptr || other.call.sequence < first->call.sequence)) {
                first = &other;
            }
        }
        return first;
    }

    CUresult answer(ProcessRecord &caller) try {
        const Request request = caller.call.request;
        if (request == Request::get_state || request == Request::get_thread) {
            caller.call.value =
                request == Request::get_state ? static_cast<int>(self_.state.load()) : gettid();
            return CUDA_SUCCESS;
        }
        self_.caller = caller.pid.load();
        if (request == Request::lock) {
            lock(duration_cast<Clock::duration>(std::chrono::milliseconds(caller.call.timeout_ms) *
                                                parameters_.lock_timeout_scale));
        } else if (request == Request::checkpoint) {
            checkpoint();
        } else if (request == Request::restore) {
            restore();
        } else {
            unlock();
        }
        return CUDA_SUCCESS;
    } catch (const CUresult code) {
        return code;
    }

    void pass(Step step) {
        ++self_.passed.at(static_cast<int>(step));
        while (self_.pause_at == step) {
            self_.paused_at = step;
            std::this_thread::sleep_for(between_polls);
        }
        self_.paused_at = Step::none;
    }

    void begin(Step step, ProcessState needed) {
        require(self_.state == needed, CUDA_ERROR_ILLEGAL_STATE);
        pass(step);
    }

    void end(Step step, ProcessState state) {
        {
            const std::lock_guard lock(d_.mutex);
            self_.state = state;
            d_.locked = state == ProcessState::locked || state == ProcessState::checkpointed;
            d_.unlocked.notify_all();
        }
        pass(step);
    }

    static void transfer(double bytes, double rate) {
        std::this_thread::sleep_for(std::chrono::duration<double>(bytes / rate));
    }

    [[nodiscard]] bool is_quiet() const {
        for (CUstream stream : std::vector(d_.busy)) {
            Call::poll({stream, stream->queued});
        }
        return d_.busy.empty() && d_.calls_inside == 0;
    }

    /// New calls block from the start, even if the lock then times out.
    void lock(Clock::duration timeout) {
        begin(Step::lock_asked, ProcessState::running);
        const auto deadline =
            timeout == Clock::duration{} ? Clock::time_point::max() : Clock::now() + timeout;
        std::unique_lock lock(d_.mutex);
        d_.locked = true;
        ++d_.waiters;
        d_.work.notify_one();
        bool quiet = false;
        while (!(quiet = is_quiet()) && Clock::now() < deadline) {
            d_.progress.wait_for(lock, between_polls);
        }
        --d_.waiters;
        lock.unlock();
        end(quiet ? Step::locked : Step::lock_timed_out,
            quiet ? ProcessState::locked : ProcessState::running);
        require(quiet, CUDA_ERROR_NOT_READY);
    }

    [[nodiscard]] bool can_be_saved() const {
        const std::lock_guard lock(d_.mutex);
        return d_.shared_handles == 0 &&
               std::ranges::none_of(d_.graphs, [](auto &graph) { return graph.origin; }) &&
               std::ranges::none_of(d_.allocations, [](const auto &entry) {
                   return entry.second.backing == Backing::managed;
               });
    }

    void checkpoint() {
        begin(Step::checkpoint_asked, ProcessState::locked);
        if (!can_be_saved()) {
            end(Step::broken, ProcessState::failed);
            throw CUDA_ERROR_NOT_SUPPORTED;
        }
        std::ranges::copy(self_.bytes, saved_.begin());
        double half = 0;
        for (const std::uint64_t bytes : saved_) {
            half += static_cast<double>(bytes) / 2;
        }
        transfer(half, parameters_.out_rate);
        pass(Step::half_out);
        transfer(half, parameters_.out_rate);
        poison_memory(true);
        std::ranges::fill(self_.bytes, 0);
        end(Step::checkpointed, ProcessState::checkpointed);
    }

    /// After a failure the state is still "checkpointed", but no call can change it any more.
    void restore() {
        begin(Step::restore_asked, ProcessState::checkpointed);
        require(!restore_has_failed_, CUDA_ERROR_OPERATING_SYSTEM);
        for (unsigned piece = 1; piece <= restore_pieces; ++piece) {
            for (int card = 0; card < card::most_cards; ++card) {
                const std::uint64_t bytes =
                    saved_.at(card) * piece / restore_pieces - self_.bytes.at(card);
                if (!d_.shared->take(self_, card, bytes)) {
                    restore_has_failed_ = true;
                    std::ranges::fill(self_.bytes, 0);
                    pass(Step::restore_failed);
                    throw CUDA_ERROR_OUT_OF_MEMORY;
                }
                transfer(static_cast<double>(bytes), parameters_.in_rate);
            }
            if (piece == restore_pieces / 2) {
                pass(Step::half_in);
            }
        }
        poison_memory(false);
        if (parameters_.corrupts) {
            corrupt_memory();
        }
        end(Step::restored, ProcessState::locked);
    }

    void unlock() {
        begin(Step::unlock_asked, ProcessState::locked);
        end(Step::unlocked, ProcessState::running);
    }

    Driver &d_ = driver();
    ProcessRecord &self_ = *d_.record;
    const card::MemoryParameters &parameters_ = d_.shared->parameters();
    std::array<std::uint64_t, card::most_cards> saved_{};
    bool restore_has_failed_ = false;
};

/// The caller's side. It takes none of the driver's locks, so a process can call it on itself.
CUresult ask(int pid, Request request, unsigned timeout_ms, int *value) try {
    require(is_started(), CUDA_ERROR_NOT_INITIALIZED);
    const card::SharedMemory *shared = driver().shared;
    require(shared != nullptr, CUDA_ERROR_NOT_SUPPORTED);
    require(pid > 0);
    ProcessRecord *target = shared->find(pid);
    require(target != nullptr, CUDA_ERROR_NOT_INITIALIZED);
    require(geteuid() == 0 || geteuid() == target->uid, CUDA_ERROR_NOT_PERMITTED);

    static std::mutex one_call;
    const std::lock_guard lock(one_call);
    ProcessRecord::Call &call = driver().record->call;
    call.target = record_index(*target);
    call.sequence = shared->next_sequence();
    call.request = request;
    call.timeout_ms = timeout_ms;
    call.pending = 1;
    ++target->calls_received;
    wake_all(target->calls_received);
    while (call.pending != 0) {
        sleep_on(call.pending, 1, &between_checks_of_target);
        require(shared->is_alive(*target) || call.pending.exchange(0) == 0,
                CUDA_ERROR_OPERATING_SYSTEM);
    }
    if (value != nullptr) {
        *value = call.value;
    }
    return static_cast<CUresult>(call.result);
} catch (const CUresult code) {
    return code;
}

template <Request request> CUresult get(int pid, int *value) {
    return value != nullptr ? ask(pid, request, 0, value) : CUDA_ERROR_INVALID_VALUE;
}

/// The arguments are optional. All but the lock's time-out must be zero.
template <Request request> CUresult change(int pid, const void *arguments) {
    std::array<unsigned, argument_bytes / sizeof(unsigned)> words{};
    if (arguments != nullptr) {
        std::memcpy(words.data(), arguments, argument_bytes);
    }
    const unsigned timeout_ms = request == Request::lock ? std::exchange(words[0], 0) : 0;
    return words == decltype(words){} ? ask(pid, request, timeout_ms, nullptr)
                                      : CUDA_ERROR_INVALID_VALUE;
}

} // namespace

void share_memory(const char *path) try {
    Driver &d = driver();
    d.shared = new card::SharedMemory(path);
    d.record = &d.shared->join();
    d.memory = d.shared->parameters().total;
    std::thread([] {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, nullptr);
        RestoreThread().run();
    }).detach();
} catch (const std::system_error &error) {
    violation(std::string("CUDA_DOUBLE_SHARED_MEMORY: ") + error.what());
}

// The dynamic linker asks an indirect function for its address, and dlsym() passes a null one on.
// So an old driver lacks these, as far as dlsym() and cuGetProcAddress can tell.
#define CHECKPOINT_CALL(name, Argument, function)                                                  \
    extern "C" CUresult (*find_##name())(int, Argument) {                                          \
        return driver_version() >= first_version_with_checkpoints ? (function) : nullptr;          \
    }                                                                                              \
    DOUBLE_EXPORT CUresult export_##name(int, Argument) asm("cuCheckpointProcess" #name)           \
        __attribute__((ifunc("find_" #name)));

CHECKPOINT_CALL(GetState, int *, get<Request::get_state>)
CHECKPOINT_CALL(GetRestoreThreadId, int *, get<Request::get_thread>)
CHECKPOINT_CALL(Lock, const void *, change<Request::lock>)
CHECKPOINT_CALL(Checkpoint, const void *, change<Request::checkpoint>)
CHECKPOINT_CALL(Restore, const void *, change<Request::restore>)
CHECKPOINT_CALL(Unlock, const void *, change<Request::unlock>)
#undef CHECKPOINT_CALL

} // namespace cuda_double
