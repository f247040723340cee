// SPDX-License-Identifier: MIT
// A program that computes on a unit through the C API, steered and checked by the test.
#pragma once

#include "support/process.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <system_error>

namespace hetsched::faults {

/// A T that forked children share with their parent.
template <typename T> std::shared_ptr<T> make_shared_with_children() {
    void *memory =
        mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        throw std::system_error(errno, std::generic_category(), "mmap");
    }
    return {new (memory) T{}, [](T *value) { munmap(value, sizeof(T)); }};
}

/// A device with one register, where a step keeps its work. If the steps of two jobs overlap on
/// it, one of them gets a wrong result.
using Device = std::shared_ptr<std::atomic<std::uint64_t>>;
inline Device make_device() {
    return make_shared_with_children<Device::element_type>();
}

/// What a Job runs on, and how.
struct JobSpec {
    std::string unit;
    /// Without a device, the job has a register of its own and tolerates overlap.
    Device device{};
    /// Releases and acquires between steps, instead of checkpointing.
    bool bursts = false;
    /// Runs the job as process 1 of a new pid namespace.
    bool own_pids = false;
    support::Options options{};
};

/// What Job::finish() says of a job that ended well.
inline const std::string correct_result = "right result";

/// A child process that takes steps on a unit until it is told to finish.
class Job {
  public:
    explicit Job(const JobSpec &spec);

    [[nodiscard]] const support::Process &process() const { return process_; }
    [[nodiscard]] pid_t pid() const { return process_.pid(); }
    [[nodiscard]] std::uint64_t steps() const { return state_->steps; }

    /// Waits until it has begun and ended another step.
    [[nodiscard]] bool advances() const;

    /// Whether it does nothing for the time in which a holder would do many steps.
    [[nodiscard]] bool makes_no_progress() const;

    /// Makes it hang in the middle of a step, holding its grant, and waits until it does.
    [[nodiscard]] bool hang() const;
    void unhang() const { state_->hang = false; }

    /// Lines on its standard error.
    [[nodiscard]] long warnings() const;

    void ask_to_finish() const;

    /// Lets it end after its next step. Returns `correct_result`, or else what went wrong.
    [[nodiscard]] std::string finish() const;

  private:
    struct SharedState {
        std::atomic<bool> hang, hanging, finish;
        std::atomic<std::uint64_t> steps, result;
    };

    static int work(const JobSpec &spec, SharedState &state, std::uint64_t seed);

    std::uint64_t seed_;
    std::shared_ptr<SharedState> state_;
    support::Process process_;
};

} // namespace hetsched::faults
