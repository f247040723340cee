// SPDX-License-Identifier: MIT
#include "portable/device.hpp"

#include "portable/host_view.hpp"

#include <set>

namespace hetsched::portable::detail {
namespace {

/// A multiprocessor hides its latencies with up to this many threads.
constexpr std::uint64_t resident_items = 2048;

/// The most launches in one step. Drivers' queues are limited, and the time estimates for tiny
/// launches are rough.
constexpr std::size_t max_batch = 512;

/// Every kernel's first argument; see prelude/.
struct PieceArgument {
    std::array<unsigned, 3> first;
    unsigned idle;
    std::array<unsigned, 3> groups;
    unsigned dimensions;
};

/// Keeps the device's copies of the buffers, and launches pieces on them.
template <typename Device> class Launcher {
  public:
    using Memory = decltype(std::declval<Device &>().template allocate<std::byte>(0));

    Launcher(Device &device, const Sequence &sequence)
        : device_(device), sequence_(sequence), copies_(sequence.buffers().size()) {}

    [[nodiscard]] std::uint64_t width(const Operation &launch) const {
        return std::max(device_.compute_units(), 1U) *
               (device_.is_cpu()
                    ? 1
                    : std::min<std::uint64_t>(resident_items / launch.group_items(), 32));
    }

    Memory &copy(std::size_t buffer) {
        std::unique_ptr<Memory> &copy = copies_[buffer];
        if (!copy) {
            copy =
                std::make_unique<Memory>(device_.template allocate<std::byte>(host(buffer).size()));
        }
        return *copy;
    }

    [[nodiscard]] Bytes host(std::size_t buffer) const {
        return sequence_.buffers()[buffer].memory;
    }

    /// With `idle`, the kernel returns at once and gets no buffers.
    void launch(const Piece &piece, bool idle = false) {
        const Operation &launch = *piece.launch;
        PieceArgument where{{}, idle ? 1U : 0U, launch.groups, launch.dimensions};
        std::vector<decltype(std::declval<Memory>().handle())> handles(launch.bindings.size());
        std::vector<typename Device::Argument> arguments{{&where, sizeof where}};
        for (std::size_t i = 0; i < launch.bindings.size(); ++i) {
            const Binding &binding = launch.bindings[i];
            if (binding.local_bytes != 0) {
                arguments.push_back({nullptr, binding.local_bytes});
            } else if (!binding.value.empty()) {
                arguments.push_back({piece.value(binding), binding.value.size()});
            } else {
                if (binding.buffer && !idle) {
                    handles[i] = copy(*binding.buffer).handle();
                }
                arguments.push_back({&handles[i], sizeof(std::uintptr_t)});
            }
        }
        const std::string name =
            std::string(std::is_same_v<Device, cuda::Device> ? "hs_kernel_" : "") +
            launch.kernel->name;
        for (std::uint64_t done = 0; done < piece.count;) {
            const Box box = launch.box(piece.first + done, piece.count - done);
            opencl::Range range(0);
            range.dimensions = launch.dimensions;
            for (unsigned d = 0; d < 3; ++d) {
                where.first[d] = box.first[d];
                range.local[d] = launch.local[d];
                range.global[d] = range.local[d] * box.count[d];
            }
            device_.launch_with(name, range, arguments);
            done += size_of(box);
        }
    }

    void finish() { device_.finish(); }

  private:
    Device &device_;
    const Sequence &sequence_;
    std::vector<std::unique_ptr<Memory>> copies_;
};

/// A job that runs on one device, and keeps its buffers there.
template <typename Device> class DeviceJob final : public untyped::Loaded {
  public:
    DeviceJob(Device &device, State &state, const Tuning &tuning, ChunkSizer &sizer)
        : launcher_(device, state.sequence), state_(state), sequence_(state.sequence),
          tuning_(tuning), cursor_(state.cursor), sizer_(sizer),
          view_(
              sequence_,
              [this](std::size_t buffer, Bytes to, std::size_t offset) {
                  launcher_.copy(buffer).read_bytes(to, offset);
              },
              [this](std::size_t i) { launcher_.copy(i).write_bytes(launcher_.host(i)); }) {
        for (std::size_t i = 0; i < sequence_.buffers().size(); ++i) {
            launcher_.copy(i).write_bytes(launcher_.host(i));
        }
    }

    /// Runs one piece of a long launch, or as many short launches as take the same time.
    Progress step() override {
        const auto start = Clock::now();
        std::vector<Piece> batch;
        first_call_.reset();
        for (Seconds left = tuning_.piece_time; at_launch() && batch.size() < max_batch;) {
            const Piece piece = next_piece(left);
            const Seconds expected =
                sizer_.group_time(*piece.launch) * static_cast<double>(piece.count);
            const bool last = tuning_.piece_groups != 0 || expected == Seconds::zero() ||
                              expected > left ||
                              piece.first + piece.count < piece.launch->group_count();
            if (last && !batch.empty()) {
                break;
            }
            launch(batch.emplace_back(piece));
            left -= expected;
            if (last || first_call_) {
                break;
            }
        }
        launcher_.finish();
        sizer_.record(batch, first_call_.value_or(Clock::now()) - start);
        while (!sequence_.ended(cursor_) && !at_launch()) {
            state_.run_test(cursor_, access_);
        }
        return sequence_.progress(cursor_);
    }

    void save() override {
        for (std::size_t i = 0; i < sequence_.buffers().size(); ++i) {
            view_.fetch(i);
        }
        state_.cursor = cursor_;
    }

  private:
    [[nodiscard]] bool at_launch() const {
        return !sequence_.ended(cursor_) && sequence_.at(cursor_).kernel != nullptr;
    }

    [[nodiscard]] Piece next_piece(Seconds budget) const {
        const Operation &launch = sequence_.at(cursor_);
        const std::uint64_t left = launch.group_count() - cursor_.group;
        std::uint64_t count = tuning_.piece_groups;
        if (count == 0) {
            const std::uint64_t width = launcher_.width(launch);
            count = std::max(sizer_.groups(launch, budget) / width, std::uint64_t{1}) * width;
            // End on a row boundary, since whole rows fit in one driver launch. Take a short
            // remainder too, which is not worth a launch of its own.
            if (const std::uint64_t row = launch.groups[0]; count >= 2 * row) {
                count -= (cursor_.group + count) % row;
            }
            count = left <= count + count / 4 ? left : count;
        }
        return {&launch, &cursor_, cursor_.group, std::min(count, left)};
    }

    void launch(const Piece &piece) {
        launcher_.launch(piece);
        for (const Binding &binding : piece.launch->bindings) {
            if (binding.writes && binding.buffer) {
                view_.mark_stale(*binding.buffer);
            }
        }
        cursor_.group += piece.count;
        if (cursor_.group == piece.launch->group_count()) {
            state_.advance(cursor_, access_);
        }
    }

    void show(std::optional<std::size_t> named, const std::function<void()> &call) {
        if (!first_call_) {
            launcher_.finish();
            first_call_ = Clock::now();
        }
        view_.show(named, call);
    }

    Launcher<Device> launcher_;
    State &state_;
    const Sequence &sequence_;
    const Tuning &tuning_;
    Cursor cursor_;
    ChunkSizer &sizer_;
    HostView view_;
    const State::Access access_{std::bind_front(&HostView::fetch, &view_),
                                std::bind_front(&DeviceJob::show, this)};
    /// When this step first called the program. A hook ends the batch, and is not timed with it.
    std::optional<Clock::time_point> first_call_;
};

/// Runs pieces of a shared launch on a device.
template <typename Device> class DeviceExecutor final : public Executor {
  public:
    DeviceExecutor(Device &device, const Sequence &sequence)
        : launcher_(device, sequence), versions_(sequence.buffers().size(), UINT64_MAX) {}

    [[nodiscard]] bool is_host() const override { return false; }
    [[nodiscard]] std::uint64_t width(const Operation &launch) const override {
        return launcher_.width(launch);
    }

    void prepare(const Operation &launch, std::span<const std::uint64_t> versions) override {
        for (const Binding &binding : launch.bindings) {
            const std::size_t i = binding.buffer.value_or(0);
            if (binding.buffer && !binding.writes &&
                std::exchange(versions_[i], versions[i]) != versions[i]) {
                launcher_.copy(i).write_bytes(launcher_.host(i));
            }
        }
    }

    void run(const Piece &piece) override {
        launcher_.launch(piece);
        launcher_.finish();
    }

    void write(std::size_t buffer, std::span<const std::byte> from) override {
        launcher_.copy(buffer).write_bytes(from);
    }
    void read(std::size_t buffer, Bytes to, std::size_t offset) override {
        launcher_.copy(buffer).read_bytes(to, offset);
    }

  private:
    Launcher<Device> launcher_;
    std::vector<std::uint64_t> versions_;
};

} // namespace

void warm_up(opencl::Device &device, const Sequence &sequence) {
    // PoCL compiles a separate version for grids of fewer than 65535 items, unless it has already
    // run a larger one.
    constexpr std::uint64_t large_grid = 65536;
    Launcher launcher(device, sequence);
    const Cursor start;
    std::set<std::size_t> shapes;
    for (const Operation *one : sequence.operations()) {
        if (one->kernel != nullptr && shapes.insert(one->shape).second) {
            Operation row = *one;
            row.groups = {static_cast<unsigned>(large_grid / one->local[0] + 1), 1, 1};
            launcher.launch({&row, &start, 0, row.groups[0]}, true);
        }
    }
}

template <typename Device>
std::unique_ptr<untyped::Loaded> load_on(Device &device, State &state, const Tuning &tuning,
                                         ChunkSizer &sizer) {
    return std::make_unique<DeviceJob<Device>>(device, state, tuning, sizer);
}

template <typename Device>
std::unique_ptr<Executor> device_executor(Device &device, const Sequence &sequence) {
    return std::make_unique<DeviceExecutor<Device>>(device, sequence);
}

template std::unique_ptr<untyped::Loaded> load_on(opencl::Device &, State &, const Tuning &,
                                                  ChunkSizer &);
template std::unique_ptr<untyped::Loaded> load_on(cuda::Device &, State &, const Tuning &,
                                                  ChunkSizer &);
template std::unique_ptr<Executor> device_executor(opencl::Device &, const Sequence &);
template std::unique_ptr<Executor> device_executor(cuda::Device &, const Sequence &);

} // namespace hetsched::portable::detail
