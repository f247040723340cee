// SPDX-License-Identifier: MIT
// Processes that use the gate's memory functions on made-up cards, with a made-up parker.
#pragma once

#include "intercept/memory/memory.hpp"
#include "support/process.hpp"

#include <semaphore.h>
#include <unistd.h>

#include <array>

namespace hetsched::test {

constexpr std::uint64_t mib(std::uint64_t count) {
    return count << 20;
}

inline constexpr std::uint64_t card_size = mib(1024);
inline constexpr std::size_t card_count = 2;

/// One process as the made-up driver sees it. The test reads and sets it from outside.
struct DriverProcess {
    std::array<std::atomic<std::uint64_t>, card_count> allocated{};
    std::atomic<std::uint64_t> context = 0; ///< on the first card
    std::atomic<std::uint64_t> pool = 0;    ///< counted, but given back with no call
    std::atomic<bool> parked = false;
    std::atomic<bool> can_query = true;
    std::atomic<bool> can_measure = false;
    std::atomic<hetsched_obstacle> obstacle = HETSCHED_OBSTACLE_NONE;
    std::atomic<hetsched_obstacle> park_failure = HETSCHED_OBSTACLE_NONE;
    std::atomic<bool> restore_hangs = false;    ///< after its last check of room
    std::atomic<bool> allocation_hangs = false; ///< once it is admitted
    std::atomic<unsigned> admitted = 0;
    std::atomic<bool> restore_fails = false;
    std::atomic<unsigned> driver_calls = 0;
    std::atomic<unsigned> prepares = 0;
    std::atomic<unsigned> parks = 0;
    std::atomic<unsigned> restores_begun = 0;
    std::atomic<bool> lost = false;
    std::atomic<bool> misused = false; ///< a source was called while the process was parked
};

/// The cards, in memory that all of a test's processes share.
struct Driver {
    static Driver &create();
    void destroy();

    [[nodiscard]] intercept::Device device(std::size_t card) const;
    [[nodiscard]] std::uint64_t free(std::size_t card) const;

    pid_t test = getpid();
    std::atomic<bool> locked = false;
    std::atomic<std::uint64_t> outsider = 0;   ///< on the first card
    std::atomic<std::uint64_t> fragmented = 0; ///< free, but of no use
    std::array<DriverProcess, 4> processes{};
    std::size_t started = 0;
};

/// What an interceptor would do for the program's calls. Sizes are in bytes.
namespace program {
intercept::Footprint &footprint(std::size_t card = 0);
bool allocate(std::uint64_t bytes, std::size_t card = 0,
              intercept::Patience patience = intercept::Patience::when_repeated);
/// As PyTorch does.
bool allocate_or_retry(std::uint64_t bytes, std::size_t card = 0);
bool free(std::uint64_t bytes, std::size_t card = 0);
/// Any other call. False if the process's memory has been lost.
bool use();
intercept::DeviceMemory memory();
} // namespace program

/// A forked process that runs what it is given, each time in a new thread.
class MemoryUser {
  public:
    class Call {
      public:
        [[nodiscard]] bool done() const { return done_; }
        /// Waits for it, and throws after the default time-out.
        [[nodiscard]] std::uint64_t result() const;

      private:
        friend class MemoryUser;
        std::uint64_t (*function_)() = nullptr;
        std::uint64_t result_ = 0;
        std::atomic<bool> done_ = false;
    };

    explicit MemoryUser(Driver &driver, const support::Options &options = {});
    MemoryUser(const MemoryUser &) = delete;
    MemoryUser &operator=(const MemoryUser &) = delete;
    ~MemoryUser();

    /// The function captures nothing, so its address holds in the child too.
    template <typename Function> const Call &start(Function /*function*/) {
        return post([]() -> std::uint64_t { return Function()(); });
    }
    template <typename Function> std::uint64_t run(Function function) {
        return start(function).result();
    }

    /// Waits until standard error has the text.
    [[nodiscard]] bool says(std::string_view text) const;
    [[nodiscard]] const support::Process &process() const { return process_; }
    [[nodiscard]] std::string pid() const { return std::to_string(process_.pid()); }

    DriverProcess &state;

  private:
    struct Calls {
        sem_t posted{};
        std::array<Call, 64> calls{};
        std::size_t count = 0;
    };

    static int serve(Driver &driver, DriverProcess &state, Calls &calls);
    const Call &post(std::uint64_t (*function)());

    Calls &calls_;
    support::Process process_;
};

} // namespace hetsched::test
