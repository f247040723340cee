// SPDX-License-Identifier: MIT
// Every way to start work on a card, each through the gate.
#include "intercept/cuda/counting/graphs.hpp"
#include "intercept/cuda/counting/room.hpp"
#include "intercept/cuda/event_work.hpp"
#include "intercept/cuda/hooks.hpp"
#include "intercept/cuda/thread_state.hpp"

#include <algorithm>
#include <cerrno>
#include <deque>
#include <span>

namespace hetsched::intercept::cuda {
namespace {

constexpr Result operating_system_error = 304;
constexpr Result not_permitted = 800;

/// Null if the launch needs no gate: it is being captured, the driver will refuse its stream, or it
/// is the driver's own call to an exported name.
StreamLane *lane_for(ThreadState &thread, Stream stream) {
    const bool skip = thread.launching || (StreamLane::queries_suspended() && !executes(stream));
    return skip ? nullptr : thread.lane(stream);
}

template <typename Call> Result call_driver(ThreadState &thread, Call call) {
    thread.launching = true;
    const Result result = call();
    thread.launching = false;
    return result;
}

Launch describe(const void *code, std::uint64_t threads) {
    return {reinterpret_cast<std::uintptr_t>(code), std::max<std::uint64_t>(threads, 1)};
}

/// One launch on its way through the gate. The driver is called between start() and finish().
class GatedLaunch {
  public:
    GatedLaunch(StreamLane &lane, const Launch &what)
        : lane_(lane), what_(what), guard_(lane.gate()) {}

    /// `success`, or what the launch gives without being made.
    [[nodiscard]] Result refusal() const {
        if (guard_.refusal() == 0) {
            return success;
        }
        return guard_.refusal() == -EACCES ? not_permitted : operating_system_error;
    }

    void start() {
        if (const Watch watch = guard_.metered() ? guard_.watch_for(what_) : Watch::nothing;
            watch != Watch::nothing) {
            work_ =
                EventWork::start(lane_.context(), lane_.stream(),
                                 watch == Watch::duration ? EventKind::timed : EventKind::untimed);
        }
    }

    void finish() {
        if (work_ && !work_->stop(lane_.stream())) {
            work_.reset();
        }
        lane_.after_launch();
        guard_.launched(lane_, what_, std::move(work_));
    }

  private:
    StreamLane &lane_;
    Launch what_;
    LaunchGuard guard_;
    std::unique_ptr<EventWork> work_;
};

template <typename Call>
Result gated_once(const void *code, std::uint64_t threads, Stream stream, Call call) {
    const DriverCall in_driver; // before the guard, so that no thread waits for a restore with one
    ThreadState &thread = ThreadState::current();
    StreamLane *lane = lane_for(thread, stream);
    if (lane == nullptr) {
        return call();
    }
    GatedLaunch launch(*lane, describe(code, threads));
    if (const Result refusal = launch.refusal(); refusal != success) {
        return refusal;
    }
    launch.start();
    const Result result = call_driver(thread, call);
    if (result == success) {
        launch.finish();
    }
    return result;
}

/// A launch takes memory if it loads its kernel, or needs more stack than any before it.
template <typename Call>
Result gated(const void *code, std::uint64_t threads, Stream stream, Call call) {
    const auto launch = [&] { return gated_once(code, threads, stream, call); };
    const Result result = launch();
    return result == out_of_memory ? with_some_room(launch) : result;
}

template <typename... Rest>
Result launch_kernel(Real &real, DefaultStream default_stream, void *function, Sizes grid,
                     Sizes block, unsigned shared, Stream stream, Rest... rest) {
    return gated(function, grid.volume() * block.volume(), resolve(stream, default_stream), [&] {
        return real(function, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, stream,
                    rest...);
    });
}

Result launch_configured(Real &real, DefaultStream default_stream, const LaunchConfig *config,
                         void *function, void **arguments, void **extra) {
    const auto call = [&] { return real(config, function, arguments, extra); };
    return config == nullptr ? call_inside(call)
                             : gated(function, config->grid.volume() * config->block.volume(),
                                     resolve(config->stream, default_stream), call);
}

Result launch_graph(Real &real, DefaultStream default_stream, void *graph, Stream stream) {
    Stream named = resolve(stream, default_stream);
    const auto call = [&] { return real(graph, stream); };
    return any_graph_has_memory()
               ? launch_with_graph_memory(graph, [&] { return gated_once(graph, 1, named, call); })
               : gated(graph, 1, named, call);
}

/// Wraps a host function in an InCallback. The stream waits for the function, which may itself be
/// waiting for a later launch.
template <typename... Leading> struct Callback {
    void (*function)(Leading..., void *);
    void *data;

    static void call(Leading... leading, void *self) {
        const std::unique_ptr<Callback> callback(static_cast<Callback *>(self));
        const InCallback for_gate;
        const InDriverCallback for_entry;
        callback->function(leading..., callback->data);
    }

    /// The wrapper frees itself after one call, but a graph may call it many times. So a capture
    /// gets the program's function unwrapped.
    template <typename... Rest>
    Result add(Real &real, DefaultStream default_stream, Stream stream, Rest... rest) const {
        const DriverCall in_driver;
        if (function == nullptr || ThreadState::current().launching ||
            !executes(resolve(stream, default_stream))) {
            return real(stream, function, data, rest...);
        }
        auto *copy = new Callback(*this);
        const Result result = real(stream, &call, static_cast<void *>(copy), rest...);
        if (result != success) {
            delete copy;
        }
        return result;
    }
};

} // namespace

Result cuLaunchKernel(void *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                      unsigned by, unsigned bz, unsigned shared, Stream stream, void **arguments,
                      void **extra) {
    return launch_kernel(HETSCHED_REAL(cuLaunchKernel), DefaultStream::legacy, function,
                         {gx, gy, gz}, {bx, by, bz}, shared, stream, arguments, extra);
}

Result cuLaunchKernel_ptsz(void *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                           unsigned by, unsigned bz, unsigned shared, Stream stream,
                           void **arguments, void **extra) {
    return launch_kernel(HETSCHED_REAL(cuLaunchKernel_ptsz), DefaultStream::per_thread, function,
                         {gx, gy, gz}, {bx, by, bz}, shared, stream, arguments, extra);
}

Result cuLaunchCooperativeKernel(void *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                                 unsigned by, unsigned bz, unsigned shared, Stream stream,
                                 void **arguments) {
    return launch_kernel(HETSCHED_REAL(cuLaunchCooperativeKernel), DefaultStream::legacy, function,
                         {gx, gy, gz}, {bx, by, bz}, shared, stream, arguments);
}

Result cuLaunchCooperativeKernel_ptsz(void *function, unsigned gx, unsigned gy, unsigned gz,
                                      unsigned bx, unsigned by, unsigned bz, unsigned shared,
                                      Stream stream, void **arguments) {
    return launch_kernel(HETSCHED_REAL(cuLaunchCooperativeKernel_ptsz), DefaultStream::per_thread,
                         function, {gx, gy, gz}, {bx, by, bz}, shared, stream, arguments);
}

Result cuLaunchKernelEx(const LaunchConfig *config, void *function, void **arguments,
                        void **extra) {
    return launch_configured(HETSCHED_REAL(cuLaunchKernelEx), DefaultStream::legacy, config,
                             function, arguments, extra);
}

Result cuLaunchKernelEx_ptsz(const LaunchConfig *config, void *function, void **arguments,
                             void **extra) {
    return launch_configured(HETSCHED_REAL(cuLaunchKernelEx_ptsz), DefaultStream::per_thread,
                             config, function, arguments, extra);
}

Result cuGraphLaunch(void *graph, Stream stream) {
    return launch_graph(HETSCHED_REAL(cuGraphLaunch), DefaultStream::legacy, graph, stream);
}

Result cuGraphLaunch_ptsz(void *graph, Stream stream) {
    return launch_graph(HETSCHED_REAL(cuGraphLaunch_ptsz), DefaultStream::per_thread, graph,
                        stream);
}

Result cuLaunch(void *function) {
    return gated(function, 1, handle_of(DefaultStream::legacy),
                 [&] { return HETSCHED_REAL(cuLaunch)(function); });
}

Result cuLaunchGrid(void *function, int width, int height) {
    return gated(function, std::int64_t{width} * height, handle_of(DefaultStream::legacy),
                 [&] { return HETSCHED_REAL(cuLaunchGrid)(function, width, height); });
}

Result cuLaunchGridAsync(void *function, int width, int height, Stream stream) {
    return gated(function, std::int64_t{width} * height, resolve(stream, DefaultStream::legacy),
                 [&] { return HETSCHED_REAL(cuLaunchGridAsync)(function, width, height, stream); });
}

/// Every process takes the cards in one order, so that no two deadlock.
Result cuLaunchCooperativeKernelMultiDevice(LaunchParameters *list, unsigned size, unsigned flags) {
    const DriverCall in_driver;
    const auto call = [&] {
        return HETSCHED_REAL(cuLaunchCooperativeKernelMultiDevice)(list, size, flags);
    };
    struct Part {
        std::shared_ptr<StreamLane> lane;
        Launch what;
    };
    ThreadState &thread = ThreadState::current();
    std::vector<Part> parts;
    for (const auto &[function, config, arguments] : std::span(list, list != nullptr ? size : 0)) {
        StreamLane *lane = lane_for(thread, resolve(config.stream, DefaultStream::legacy));
        if (lane == nullptr || std::ranges::any_of(parts, [&](const Part &part) {
                return &part.lane->gate() == &lane->gate();
            })) {
            return call(); // the driver refuses this
        }
        parts.push_back({std::static_pointer_cast<StreamLane>(lane->shared_from_this()),
                         describe(function, config.grid.volume() * config.block.volume())});
    }
    std::ranges::sort(parts, {}, [](const Part &part) { return part.lane->context()->uuid; });

    std::deque<GatedLaunch> launches;
    for (const Part &part : parts) {
        if (const Result refusal = launches.emplace_back(*part.lane, part.what).refusal();
            refusal != success) {
            return refusal;
        }
    }
    std::ranges::for_each(launches, &GatedLaunch::start);
    const Result result = call_driver(thread, call);
    if (result == success) {
        std::ranges::for_each(launches, &GatedLaunch::finish);
    }
    return result;
}

Result cuLaunchHostFunc(Stream stream, HostFunction function, void *data) {
    return Callback<>{function, data}.add(HETSCHED_REAL(cuLaunchHostFunc), DefaultStream::legacy,
                                          stream);
}

Result cuLaunchHostFunc_ptsz(Stream stream, HostFunction function, void *data) {
    return Callback<>{function, data}.add(HETSCHED_REAL(cuLaunchHostFunc_ptsz),
                                          DefaultStream::per_thread, stream);
}

Result cuStreamAddCallback(Stream stream, StreamCallback function, void *data, unsigned flags) {
    return Callback<Stream, Result>{function, data}.add(HETSCHED_REAL(cuStreamAddCallback),
                                                        DefaultStream::legacy, stream, flags);
}

Result cuStreamAddCallback_ptsz(Stream stream, StreamCallback function, void *data,
                                unsigned flags) {
    return Callback<Stream, Result>{function, data}.add(HETSCHED_REAL(cuStreamAddCallback_ptsz),
                                                        DefaultStream::per_thread, stream, flags);
}

} // namespace hetsched::intercept::cuda
