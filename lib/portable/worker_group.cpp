// SPDX-License-Identifier: MIT
#include "portable/worker_group.hpp"

#include "base/cores.hpp"
#include "portable/device.hpp"
#include "portable/work_queue.hpp"

#include <list>
#include <thread>

namespace hetsched::portable::detail {
namespace {

/// A CPU helper waits this long before it connects to the host, so that short jobs avoid that cost.
constexpr Seconds helper_delay{200e-6};

/// A worker on a helper thread. It reports its own work as its progress, and has no state of its
/// own.
class HelperWorker final : public untyped::Loaded {
  public:
    HelperWorker(WorkQueue &queue, std::unique_ptr<Executor> executor, ChunkSizer &sizer,
                 std::uint64_t &work)
        : queue_(queue), worker_{std::move(executor), sizer, work}, work_(work) {}
    ~HelperWorker() override { queue_.abandon(worker_); }

    Progress step() override {
        const Progress job = queue_.step(worker_);
        work_ = worker_.work;
        return {work_, work_ + (queue_.is_closed() ? 0 : job.total - job.done)};
    }
    void save() override { queue_.collect(worker_); }

  private:
    WorkQueue &queue_;
    Worker worker_;
    std::uint64_t &work_;
};

/// The first worker, the helper threads that it starts, and the queue that they share.
class WorkerGroup final : public untyped::Loaded {
  public:
    WorkerGroup(RunContext &context, std::unique_ptr<Executor> executor, ChunkSizer &sizer)
        : context_(context),
          queue_(context.state, context.tuning), worker_{std::move(executor), sizer} {}
    ~WorkerGroup() override { stop_helpers(); }

    Progress step() override {
        if (!std::exchange(helpers_started_, true)) {
            start_helpers();
        }
        return queue_.step(worker_);
    }

    void save() override {
        stop_helpers();
        queue_.collect(worker_);
        queue_.throw_any_failure();
    }

  private:
    struct Helper {
        std::string unit; ///< empty for another slot of the CPU
        Options options;
        Report report{};
        std::thread thread{};
    };

    void start_helpers();
    void start_helper(const std::string &unit);
    void run_helper(Helper &helper);
    void stop_helpers();

    RunContext &context_;
    WorkQueue queue_;
    Worker worker_;
    bool helpers_started_ = false;
    std::list<Helper> helpers_;
};

void WorkerGroup::start_helpers() {
    const Tuning &tuning = context_.tuning;
    for (std::size_t i = 1; i < tuning.together.size(); ++i) {
        start_helper(tuning.together[i]);
    }
    if (!worker_.executor->is_host()) {
        return;
    }
    std::uint64_t most_groups = 1;
    for (const Operation *operation : context_.state.sequence.operations()) {
        most_groups = std::max(most_groups, operation->group_count());
    }
    const auto workers = std::min<std::uint64_t>(
        tuning.workers != 0 ? tuning.workers : hetsched::detail::usable_cores(), most_groups);
    try {
        for (std::uint64_t i = 1; i < workers; ++i) {
            start_helper("");
        }
    } catch (const std::system_error &) {
        // The process cannot start more threads, so the job runs with fewer workers.
    }
}

void WorkerGroup::start_helper(const std::string &unit) {
    // The options are copied in this thread, since the program's functions in them may have state.
    Helper &helper = helpers_.emplace_back(Helper{unit, context_.options});
    helper.options.on_progress({}).state_file("").stop_when({}).steer({}).force_migration(false);
    helper.options.cancel_when([this] { return queue_.is_closed(); });
    helper.thread = std::thread([this, &helper] {
        try {
            run_helper(helper);
        } catch (...) {
            // The job can do without an extra CPU slot, but not without a unit that it named. A
            // failure inside a piece has already closed the queue.
            if (!helper.unit.empty()) {
                queue_.close(std::current_exception());
            }
        }
    });
}

void WorkerGroup::run_helper(Helper &helper) {
    Options &options = helper.options;
    if (helper.unit.empty()) {
        options.memory(0);
        queue_.wait_for_close(helper_delay);
        if (queue_.is_closed()) {
            return;
        }
    } else {
        options.on(helper.unit);
    }
    ChunkSizer sizer(context_.state.sequence.shapes());
    std::uint64_t work = 0;
    untyped::Task task(context_.name);
    add_code(task, context_, !helper.unit.empty(), [&](Kind, const ExecutorFactory &make_executor) {
        return [&, make_executor](void *device, void *) {
            return std::make_unique<HelperWorker>(queue_, make_executor(device), sizer, work);
        };
    });
    helper.report = task.run(
        {&work, [](const void *, std::ostream &) {}, [](void *, std::istream &) {}}, options);
}

void WorkerGroup::stop_helpers() {
    queue_.close();
    for (; !helpers_.empty(); helpers_.pop_front()) {
        Helper &helper = helpers_.front();
        if (helper.thread.joinable()) {
            helper.thread.join();
        }
        std::ranges::copy_if(helper.report.units(), std::back_inserter(context_.helpers),
                             [](const UnitReport &unit) { return unit.work != 0; });
    }
}

template <typename Device> ExecutorFactory executor_factory(const Sequence &sequence) {
    return [&](void *device) { return device_executor(*static_cast<Device *>(device), sequence); };
}

} // namespace

void add_code(untyped::Task &task, const RunContext &context, bool devices,
              const std::function<untyped::Loader(Kind, ExecutorFactory)> &loader) {
    const Sequence &sequence = context.state.sequence;
    if (context.has_cpu_code) {
        task.on_cpu(
            loader(Kind::cpu, [&](void *) { return cpu_executor(sequence, context.tuning); }),
            true);
    }
    if (devices && sequence.program() != nullptr) {
        task.on_opencl(opencl_source(*sequence.program()),
                       loader(Kind::opencl, executor_factory<opencl::Device>(sequence)));
        task.warm_up_opencl([&](opencl::Device &device) { warm_up(device, sequence); });
        task.on_cuda(cuda_source(*sequence.program()),
                     loader(Kind::cuda, executor_factory<cuda::Device>(sequence)));
    }
}

std::unique_ptr<untyped::Loaded>
make_worker_group(RunContext &context, std::unique_ptr<Executor> executor, ChunkSizer &sizer) {
    return std::make_unique<WorkerGroup>(context, std::move(executor), sizer);
}

} // namespace hetsched::portable::detail
