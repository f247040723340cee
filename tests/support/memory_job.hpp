// SPDX-License-Identifier: MIT
// Cards whose memory processes share, and CUDA programs that use it as they are told. A user links
// support-card, and needs the target card-programs. Failures are thrown as std::runtime_error.
//
//     const CardMemory memory({.total = 1 * GiB});
//     const CardPrograms programs(host, 1, memory.environment());    // adds the unit gpu0
//     MemoryJob job(programs);
//     job.must("alloc 1 " + std::to_string(600 * MiB) + " 2");       // see cuda/memory_job.cpp
//     host.must({"park", std::to_string(job.pid())});
//     memory.passed(card::Step::checkpointed)                        // 1
//
// For the timed card as well, put CUDA_DOUBLE_CARD and CUDA_DOUBLE_TAG in the plan's `env`.
#pragma once

#include "base/fd.hpp"
#include "cuda/double/card/shared_memory.hpp"
#include "support/simulated_card.hpp"

namespace hetsched::support {

inline constexpr std::uint64_t MiB = 1ULL << 20;
inline constexpr std::uint64_t GiB = 1ULL << 30;

/// The memory of four cards, in a file that every user can open.
class CardMemory {
  public:
    explicit CardMemory(const card::MemoryParameters &parameters = {});
    CardMemory(const CardMemory &) = delete;
    CardMemory &operator=(const CardMemory &) = delete;
    ~CardMemory();

    /// What has the doubles of the driver and of NVML use it.
    [[nodiscard]] Environment environment() const;

    [[nodiscard]] std::uint64_t free_bytes(int card = 0) const { return shared_->free_bytes(card); }

    [[nodiscard]] const card::MemoryParameters &parameters() const { return shared_->parameters(); }

    /// Has an outsider hold this much, in place of what it held.
    void set_ballast(std::uint64_t bytes, int card = 0) const { shared_->ballast(card) = bytes; }

    /// Of a process that has called cuInit, even if it has ended since.
    [[nodiscard]] card::ProcessRecord &record(pid_t pid) const;

    [[nodiscard]] bool is_alive(pid_t pid) const { return shared_->find(pid) != nullptr; }

    /// Those that are alive, probes included.
    [[nodiscard]] long checkpointed_processes() const;

    /// Each process's latest call, to the driver or NVML, that found it locked.
    [[nodiscard]] Words blocked_calls() const;

    /// How often the process has passed the step; with no pid, all processes, probes included.
    [[nodiscard]] unsigned passed(card::Step step, pid_t pid = 0) const;

    /// Has the process's restore thread wait at the step, until this is called with another.
    void pause_at(pid_t pid, card::Step step) const { record(pid).pause_at = step; }
    void resume(pid_t pid) const { pause_at(pid, card::Step::none); }
    [[nodiscard]] bool pauses(pid_t pid) const;

  private:
    std::string path_;
    std::optional<card::SharedMemory> shared_;
    pid_t owner_;
};

struct JobPlan {
    std::optional<int> card = 0; ///< on which it has a context when the constructor returns
    std::optional<uid_t> uid{};
    bool scheduled = true; ///< under `hetsched-ctl run`
    Words run_options{};
    Environment env{};
    std::function<void()> prepare{}; ///< as in Options
};

/// A running cuda-memory-job. It is killed by the destructor, or when the thread that made it ends.
class MemoryJob {
  public:
    struct Answer {
        int code = 0; ///< a CUresult, or one of those below
        std::vector<std::uint64_t> values{};
    };

    static constexpr int out_of_memory = 2;
    static constexpr int wrong_data = -1;
    static constexpr int ended = -2;
    static constexpr int no_answer = -3;

    explicit MemoryJob(const CardPrograms &programs, const JobPlan &plan = {});

    /// The CUDA program's own.
    [[nodiscard]] pid_t pid() const { return pid_; }
    /// `hetsched-ctl run`, if there is one. Its err() has the program's too.
    [[nodiscard]] const Process &process() const { return *process_; }

    void send(const std::string &command) const;
    /// The next one.
    Answer answer(Duration timeout = default_timeout);
    Answer ask(const std::string &command, Duration timeout = default_timeout);
    /// Throws unless the code is zero. Returns the values.
    std::vector<std::uint64_t> must(const std::string &command, Duration timeout = default_timeout);

    /// The command to allocate as PyTorch does, or with `tries` of one, as a plain program does.
    static std::string alloc(int id, std::uint64_t bytes, int tries = 2);

    /// The steps that a `work` command has appended to the file.
    static std::vector<Tenant::Step> steps(const std::string &path);

  private:
    Fd socket_;
    std::optional<Process> process_;
    std::string received_;
    pid_t pid_ = 0;
};

} // namespace hetsched::support
