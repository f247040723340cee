// SPDX-License-Identifier: MIT
// Every way to start work on a card, each through the gate.
#include "intercept/cuda/context.hpp"
#include "intercept/cuda/hooks.hpp"

#include <algorithm>
#include <deque>
#include <span>

namespace hetsched::intercept::cuda {
namespace {

/// Set while the driver launches, in case it does so through its own exported names.
thread_local bool launching = false;

template <typename Call> Result call_driver(Call call) {
    launching = true;
    const Result result = call();
    launching = false;
    return result;
}

/// False during a capture, when nothing runs, and for a stream that the driver will refuse.
bool will_execute(Stream stream) {
    int capturing = 0;
    return !launching && HETSCHED_REAL(cuStreamIsCapturing)(stream, &capturing) == success &&
           capturing == 0;
}

Stream resolve(Stream stream, DefaultStream default_stream) {
    return stream != nullptr ? stream : handle_of(default_stream);
}

void record_launch(LaunchGuard &guard, Context &context, const void *code, std::uint64_t threads,
                   Stream stream) {
    const void *lane = stream;
    if (stream == handle_of(DefaultStream::legacy)) {
        lane = &context;
    } else if (stream == handle_of(DefaultStream::per_thread)) {
        lane = &launching;
    }
    guard.launched(
        {reinterpret_cast<std::uintptr_t>(code), std::max<std::uint64_t>(threads, 1), lane},
        guard.tracked() ? context.watch(stream) : nullptr);
}

template <typename Call>
Result gated(const void *code, std::uint64_t threads, Stream stream, Call call) {
    const auto context = will_execute(stream) ? Context::of(stream) : nullptr;
    if (!context) {
        return call();
    }
    LaunchGuard guard(context->gate);
    const Result result = call_driver(call);
    if (result == success) {
        record_launch(guard, *context, code, threads, stream);
    }
    return result;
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
    return config == nullptr ? call()
                             : gated(function, config->grid.volume() * config->block.volume(),
                                     resolve(config->stream, default_stream), call);
}

Result launch_graph(Real &real, DefaultStream default_stream, void *graph, Stream stream) {
    return gated(graph, 1, resolve(stream, default_stream), [&] { return real(graph, stream); });
}

/// Wraps a host function in an InCallback. The stream waits for the function, which may itself be
/// waiting for a later launch.
template <typename... Leading> struct Callback {
    void (*function)(Leading..., void *);
    void *data;

    static void call(Leading... leading, void *self) {
        const std::unique_ptr<Callback> callback(static_cast<Callback *>(self));
        const InCallback in_callback;
        callback->function(leading..., callback->data);
    }

    /// The wrapper frees itself after one call, but a graph may call it many times. So a capture
    /// gets the program's function unwrapped.
    template <typename... Rest>
    Result add(Real &real, DefaultStream default_stream, Stream stream, Rest... rest) const {
        if (function == nullptr || !will_execute(resolve(stream, default_stream))) {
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
    const auto call = [&] {
        return HETSCHED_REAL(cuLaunchCooperativeKernelMultiDevice)(list, size, flags);
    };
    struct Part {
        std::shared_ptr<Context> context;
        const LaunchParameters *launch;
    };
    std::vector<Part> parts;
    for (const auto &launch : std::span(list, list != nullptr ? size : 0)) {
        Stream stream = resolve(launch.config.stream, DefaultStream::legacy);
        auto context = will_execute(stream) ? Context::of(stream) : nullptr;
        if (!context || std::ranges::any_of(parts, [&](const Part &part) {
                return &part.context->gate == &context->gate;
            })) {
            return call(); // the driver refuses this
        }
        parts.push_back({std::move(context), &launch});
    }
    std::ranges::sort(parts, {}, [](const Part &part) { return part.context->uuid; });

    std::deque<LaunchGuard> guards;
    for (const Part &part : parts) {
        guards.emplace_back(part.context->gate);
    }
    const Result result = call_driver(call);
    for (std::size_t i = 0; result == success && i < parts.size(); ++i) {
        const LaunchConfig &config = parts[i].launch->config;
        record_launch(guards[i], *parts[i].context, parts[i].launch->function,
                      config.grid.volume() * config.block.volume(),
                      resolve(config.stream, DefaultStream::legacy));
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
