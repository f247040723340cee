// SPDX-License-Identifier: MIT
// The public class, and how a job becomes a task.
#include "portable/device.hpp"
#include "portable/resume.hpp"
#include "portable/worker_group.hpp"

#include <cstdlib>

namespace hetsched::portable {
namespace detail {

struct JobData {
    std::string name;
    State state;
    Tuning tuning;
    std::map<Kind, unsigned> affinities;
    bool stopped = false;    ///< the last run was stopped, so the next resumes it
    std::string fingerprint; ///< taken at the start, and kept across resumed runs
};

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
    Run(JobData &job, const Options &options)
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
        task_.problem(job.fingerprint);
        task_.review_resumed([this] {
            review_resumed(job_.state);
            return sequence_.progress(job_.state.cursor);
        });
        job.state.keeps_history = job.state.awaits_file = options.has_state_file();
    }

    Outcome complete() {
        std::optional<GuardedBuffers> guarded;
        if (tuning_.debug) {
            guarded.emplace(sequence_);
        }
        try {
            Report report = task_.run(job_.state.erased(), options_);
            return {std::move(report), std::move(context_.helpers)};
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

    JobData &job_;
    Sequence &sequence_;
    Tuning tuning_;
    Options options_;
    const Kernel *needs_threads_;
    RunContext context_;
    untyped::Task task_;
    std::map<void *, ChunkSizer> sizers_; ///< by device
};

bool file_was_not_read(const JobData &job, const Error &error) {
    return error.code() == Errc::state_file && job.state.awaits_file;
}

/// A state file from release 1.0 has the other fingerprint, and keeps it.
Outcome run_with_either_fingerprint(JobData &job, const Options &options) {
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
} // namespace detail

Job::Job(std::string name) : data_(std::make_unique<detail::JobData>()) {
    data_->name = std::move(name);
}

Job::Job(Job &&other) noexcept = default;
Job &Job::operator=(Job &&other) noexcept = default;
Job::~Job() = default;

Job &Job::launch_with(const Kernel &kernel, const Range &range,
                      std::span<const Argument> arguments) {
    detail::add_launch(data_->state.sequence, kernel, range, arguments);
    return *this;
}

Job &Job::repeat(std::uint64_t rounds, const std::function<void()> &body) {
    data_->state.sequence.repeat(rounds, body);
    return *this;
}

Job &Job::leave_if_with(const Argument &buffer, std::function<bool()> test) {
    if (buffer.bytes == 0 || !test) {
        throw Error(Errc::usage, "leave_if() was given an empty buffer or no test; give both");
    }
    detail::Sequence &sequence = data_->state.sequence;
    detail::Operation operation;
    operation.test = std::move(test);
    try {
        operation.tested = sequence.buffer_for(
            {static_cast<std::byte *>(const_cast<void *>(buffer.data)), buffer.bytes});
    } catch (const Error &error) {
        throw Error(Errc::usage, std::string("the buffer of leave_if(): ") + error.what());
    }
    sequence.add(std::move(operation));
    return *this;
}

Job &Job::together(std::string_view units) {
    Options().on(units); // refuses an empty item
    auto &names = data_->tuning.together;
    names.clear();
    for (std::size_t start = 0; start < units.size(); start += names.back().size() + 1) {
        names.emplace_back(units.substr(start, units.find(',', start) - start));
    }
    // The job's own task runs on the first unit. Only a task on the CPU starts workers for the
    // CPU's other slots, so the CPU goes first.
    if (std::erase(names, "cpu") != 0) {
        names.insert(names.begin(), "cpu");
    }
    return *this;
}

Job &Job::workers(unsigned most) {
    if (most == 0) {
        throw Error(Errc::usage, "a job was given no workers; allow at least one");
    }
    data_->tuning.workers = most;
    return *this;
}

Job &Job::piece_time(std::chrono::nanoseconds time) {
    if (time <= time.zero() || time > std::chrono::hours(1)) {
        throw Error(Errc::usage, "a piece's time is out of range; give over 0 and up to an hour");
    }
    data_->tuning.piece_time = time;
    return *this;
}

Job &Job::piece_groups(std::uint64_t groups) {
    data_->tuning.piece_groups = groups;
    return *this;
}

Job &Job::affinity(Kind kind, unsigned speed) {
    data_->affinities[kind] = speed;
    return *this;
}

Job &Job::prefer_user_threads(bool prefer) {
    data_->tuning.prefer_user_threads = prefer;
    return *this;
}

Job &Job::debug(bool debug) {
    data_->tuning.debug = debug;
    return *this;
}

Outcome Job::run(const Options &options) {
    detail::JobData &job = *data_;
    if (job.state.sequence.is_recording()) {
        throw Error(Errc::usage, "run() was called within repeat(); call it afterwards");
    }
    if (!std::exchange(job.stopped, false)) {
        job.state.cursor = {};
        job.state.history = {};
        job.state.inputs.start_job();
        job.fingerprint.clear();
    }
    job.state.inputs.start_run();
    if (options.has_state_file() && job.fingerprint.empty()) {
        job.fingerprint = job.state.fingerprint(false);
    }
    Outcome outcome = detail::run_with_either_fingerprint(job, options);
    job.stopped = !outcome.finished();
    return outcome;
}

} // namespace hetsched::portable
