// SPDX-License-Identifier: MIT
#include "portable/run.hpp"

#include "portable/device.hpp"
#include "portable/resume.hpp"
#include "portable/worker_group.hpp"

#include <cstdlib>

namespace hetsched::portable::detail {
namespace {

constexpr unsigned gpu_affinity = 40;

bool debug_by_environment() {
    const char *value = secure_getenv("HETSCHED_PORTABLE_DEBUG");
    const std::string setting = value != nullptr ? value : "";
    if (!setting.empty() && setting != "0" && setting != "1") {
        throw Error(Errc::usage,
                    "HETSCHED_PORTABLE_DEBUG is \"" + setting + "\"; set it to 1 or 0");
    }
    return setting == "1";
}

/// A kernel that needs a stack for each work-item, or null.
const Kernel *kernel_needing_threads(const Sequence &sequence) {
    for (const Operation *operation : sequence.operations()) {
        if (operation->kernel != nullptr && operation->kernel->baseline.loops == nullptr) {
            return operation->kernel;
        }
    }
    return nullptr;
}

void check_sharing(const Sequence &sequence, const Tuning &tuning) {
    for (const Operation *operation : sequence.operations()) {
        if (!operation->is_shareable() && tuning.together.front() != "cpu") {
            throw Error(Errc::usage, std::string("kernel ") + operation->kernel->name +
                                         " has an output that is not split; pass it with split(), "
                                         "or add cpu to the units that run together");
        }
    }
}

/// One call of Job::run(): the task, with its code for each kind of unit.
class Run {
  public:
    Run(SharedJob &job, const Options &options)
        : job_(job), sequence_(job.state.sequence), tuning_(job.tuning), options_(options),
          needs_threads_(kernel_needing_threads(sequence_)), context_{job.name, job.state, tuning_,
                                                                      options_,
                                                                      needs_threads_ == nullptr ||
                                                                          has_user_threads()},
          task_(job.name) {
        tuning_.debug = debug_by_environment() || tuning_.debug;
        std::uint64_t bytes = 0;
        for (const Buffer &buffer : sequence_.buffers()) {
            bytes += buffer.original.size();
        }
        options_.memory(bytes);
        if (sequence_.program() == nullptr) {
            tuning_.together.clear();
            options_.on("cpu").unscheduled(); // there is nothing to launch
        } else if (!tuning_.together.empty()) {
            check_sharing(sequence_, tuning_);
            options_.on(tuning_.together.front());
        }
        add_code(task_, context_, true, std::bind_front(&Run::loader, this));
        set_affinities();
    }

    [[nodiscard]] bool can_use(const UnitInfo &unit) const { return task_.can_use(unit, options_); }

    Outcome complete() {
        task_.problem(job_.fingerprint);
        task_.review_resumed([this] {
            review_resumed(job_.state);
            return sequence_.progress(job_.state.cursor);
        });
        job_.state.keeps_history = job_.state.awaits_file = options_.has_state_file();
        std::optional<GuardedBuffers> guarded;
        if (tuning_.debug) {
            guarded.emplace(sequence_);
        }
        try {
            Report report = task_.run(job_.state.erased(), options_);
            return {std::move(report), std::move(context_.helpers), job_.state.rounds_run()};
        } catch (const Error &error) {
            if (context_.has_cpu_code ||
                (error.code() != Errc::usage && error.code() != Errc::no_unit)) {
                throw;
            }
            throw Error(error.code(),
                        error.what() + std::string(" (kernel ") + needs_threads_->name +
                            " needs user-level threads on the CPU, and this build has none; use a "
                            "CPU OpenCL device such as PoCL, or build with USER_THREADS=1)");
        }
    }

  private:
    untyped::Loader loader(Kind kind, const ExecutorFactory &make_executor) {
        return [this, kind, make_executor](void *device, void *) {
            job_.state.awaits_file = false;
            ChunkSizer &sizer = sizers_.try_emplace(device, sequence_.shapes()).first->second;
            if (kind == Kind::cpu || !tuning_.together.empty()) {
                return make_worker_group(context_, make_executor(device), sizer);
            }
            return kind == Kind::opencl
                       ? load_on(*static_cast<opencl::Device *>(device), job_.state, tuning_, sizer)
                       : load_on(*static_cast<cuda::Device *>(device), job_.state, tuning_, sizer);
        };
    }

    /// Until speeds are measured, assume that an OpenCL driver for the CPU is faster than
    /// user-level threads, and slower than plain loops.
    void set_affinities() {
        task_.affinity(Kind::cpu, 2, 2);
        task_.affinity(Kind::opencl, gpu_affinity, needs_threads_ != nullptr ? 3 : 1);
        task_.affinity(Kind::cuda, gpu_affinity + 1, gpu_affinity + 1);
        for (const auto &[kind, speed] : job_.affinities) {
            task_.affinity(kind, speed, speed);
        }
    }

    SharedJob &job_;
    Sequence &sequence_;
    Tuning tuning_;
    Options options_;
    const Kernel *needs_threads_;
    RunContext context_;
    untyped::Task task_;
    std::map<void *, ChunkSizer> sizers_; ///< by device
};

bool file_was_not_read(const SharedJob &job, const Error &error) {
    return error.code() == Errc::state_file && job.state.awaits_file;
}

/// A state file from release 1.0 has the other fingerprint, and keeps it.
Outcome run_with_either_fingerprint(SharedJob &job, const Options &options) {
    std::exception_ptr refusal;
    try {
        return Run(job, options).complete();
    } catch (const Error &error) {
        if (!file_was_not_read(job, error)) {
            throw;
        }
        refusal = std::current_exception();
    }
    job.fingerprint = job.state.fingerprint(true);
    try {
        return Run(job, options).complete();
    } catch (const Error &error) {
        std::rethrow_exception(file_was_not_read(job, error) ? refusal : std::current_exception());
    }
}

} // namespace

Outcome SharedJob::run(const Options &options) {
    if (!state.sequence.open_loops().empty()) {
        throw Error(Errc::usage, "run() was called within repeat(); call it afterwards");
    }
    if (running.exchange(true)) {
        throw Error(Errc::usage, "the job is already running; in a graph, put one of its nodes "
                                 "after the other, or make two jobs");
    }
    const std::unique_ptr<SharedJob, void (*)(SharedJob *)> guard(
        this, [](SharedJob *job) { job->running = false; });
    if (!std::exchange(stopped, false)) {
        state.cursor = {};
        state.history = {};
        state.inputs.start_job();
        fingerprint.clear();
    }
    state.inputs.start_run();
    if (options.has_state_file() && fingerprint.empty()) {
        fingerprint = state.fingerprint(false);
    }
    outcome = run_with_either_fingerprint(*this, options);
    stopped = !outcome.finished();
    return outcome;
}

bool SharedJob::can_use(const UnitInfo &unit, const Options &options) {
    return Run(*this, options).can_use(unit);
}

} // namespace hetsched::portable::detail
