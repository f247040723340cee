// SPDX-License-Identifier: MIT
// One worker on the CPU. It runs whole work-groups, one after another, in one local buffer.
#include "portable/executor.hpp"

#include "portable/cpu/user_threads.hpp"

namespace hetsched::portable::detail {
namespace {

constexpr std::size_t cache_line = 64;

bool has_wide_instructions() {
#ifdef __x86_64__
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
           __builtin_cpu_supports("popcnt");
#else
    return false;
#endif
}

Error mismatch(const Kernel &kernel, const Stop &stop) {
    const auto place = [&](int site) {
        return site == 0 ? std::string("the kernel's end")
                         : std::string("the barrier at ") + kernel.program->barriers[site - 1];
    };
    return {Errc::usage, std::string("kernel ") + kernel.name +
                             " has mismatched barriers: in group (" +
                             std::to_string(stop.group[0]) + ", " + std::to_string(stop.group[1]) +
                             ", " + std::to_string(stop.group[2]) + "), some work-items reached " +
                             place(stop.highest) + " and others " + place(stop.lowest) +
                             "; have all of a group reach the same barriers"};
}

class CpuExecutor final : public Executor {
  public:
    CpuExecutor(const Sequence &sequence, const Tuning &tuning)
        : sequence_(sequence), debug_(tuning.debug),
          prefers_user_threads_((tuning.prefer_user_threads || debug_) && has_user_threads()),
          user_threads_(debug_) {}

    [[nodiscard]] bool is_host() const override { return true; }
    [[nodiscard]] std::uint64_t width(const Operation &) const override { return 1; }
    void prepare(const Operation &launch, std::span<const std::uint64_t>) override;
    void run(const Piece &piece) override;

  private:
    void *local_memory(std::size_t bytes);

    const Sequence &sequence_;
    const bool debug_;
    const bool prefers_user_threads_;
    const bool wide_ = has_wide_instructions();

    const Operation *prepared_ = nullptr;
    std::vector<void *> slots_;
    Pages local_;
    std::size_t local_used_ = 0;
    std::vector<Pages> guarded_locals_;
    Pages frames_;
    UserThreads user_threads_;
};

void *CpuExecutor::local_memory(std::size_t bytes) {
    if (debug_) {
        return guarded_locals_.emplace_back(Pages::guarded(bytes)).bytes().data();
    }
    const std::size_t room = (bytes + cache_line - 1) / cache_line * cache_line;
    return local_.bytes().data() + std::exchange(local_used_, local_used_ + room);
}

void CpuExecutor::prepare(const Operation &launch, std::span<const std::uint64_t>) {
    if (std::exchange(prepared_, &launch) == &launch) {
        return;
    }
    const Kernel &kernel = *launch.kernel;
    const auto reserve = [](Pages &pages, std::size_t bytes) {
        if (pages.bytes().size() < bytes) {
            pages = Pages(bytes);
        }
    };
    reserve(frames_, kernel.frame_bytes);
    if (kernel.variable_count != 0 || std::ranges::any_of(launch.bindings, &Binding::local_bytes)) {
        reserve(local_,
                most_local_bytes + cache_line * (kernel.parameter_count + kernel.variable_count));
    }
    local_used_ = 0;
    guarded_locals_.clear();
    slots_.clear();
    for (const Binding &binding : launch.bindings) {
        slots_.push_back(binding.buffer ? sequence_.buffers()[*binding.buffer].memory.data()
                         : binding.local_bytes != 0 ? local_memory(binding.local_bytes)
                                                    : nullptr);
    }
    for (const Type &variable : std::span(kernel.variables, kernel.variable_count)) {
        slots_.push_back(local_memory(variable.bytes));
    }
}

void CpuExecutor::run(const Piece &piece) {
    const Operation &launch = *piece.launch;
    for (std::size_t i = 0; i < launch.bindings.size(); ++i) {
        if (!launch.bindings[i].value.empty()) {
            slots_[i] = const_cast<void *>(piece.value(launch.bindings[i]));
        }
    }
    const Call call{launch.dimensions,
                    {launch.groups[0], launch.groups[1], launch.groups[2]},
                    {launch.local[0], launch.local[1], launch.local[2]},
                    slots_.data(),
                    frames_.bytes().data()};
    const Code &code = wide_ ? launch.kernel->wide : launch.kernel->baseline;
    const bool on_user_threads =
        code.loops == nullptr || (prefers_user_threads_ && code.thread != nullptr);
    for (std::uint64_t done = 0; done < piece.count;) {
        const Box box = launch.box(piece.first + done, piece.count - done);
        const Stop stop =
            on_user_threads ? user_threads_.run(code, call, box) : code.loops(call, box);
        if (stop.highest != 0) {
            throw mismatch(*launch.kernel, stop);
        }
        done += size_of(box);
    }
}

} // namespace

std::unique_ptr<Executor> cpu_executor(const Sequence &sequence, const Tuning &tuning) {
    return std::make_unique<CpuExecutor>(sequence, tuning);
}

} // namespace hetsched::portable::detail
