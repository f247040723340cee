// SPDX-License-Identifier: MIT
#include "cuda/double/simulated.hpp"

#include "cuda/double/card/shared_model.hpp"
#include "cuda/double/card/thread_clock.hpp"

#include <unistd.h>

#include <algorithm>

namespace cuda_double::simulated {
namespace {

using namespace std::chrono_literals;
using card::SharedModel;
using card::Time;

constexpr Time timestamp_on_card = 1us;
constexpr Time shortest_sleep = 50us;
constexpr Time longest_sleep = 10ms; ///< after which another context may have been killed

const SharedModel *shared = nullptr;
Time launch_cost{};
int context_tag = 0;
thread_local card::ThreadClock thread_clock;

/// NVIDIA publishes none of these. The calls that are not named only read the driver's own memory.
Time cost_of(std::string_view function) {
    if (function.starts_with("cuLaunch") || function == "cuGraphLaunch") {
        return launch_cost;
    }
    if (function == "cuEventRecord" || function == "cuStreamWaitEvent" ||
        function.ends_with("Synchronize")) {
        return launch_cost / 2;
    }
    if (function.starts_with("cuEvent") || function == "cuStreamQuery") {
        return launch_cost / 4;
    }
    return 20ns;
}

int index_of(CUcontext context) {
    if (context->on_card < 0) {
        // CUDA_DOUBLE_OWNER names a process for which this one works.
        const char *owner = std::getenv("CUDA_DOUBLE_OWNER");
        context->on_card = shared->open_context(
            context->card, owner != nullptr ? std::atoi(owner) : getpid(), context_tag);
        require(context->on_card >= 0, CUDA_ERROR_OUT_OF_MEMORY);
    }
    return context->on_card;
}

void open(CUstream stream) {
    if (stream->on_card < 0) {
        const int context = index_of(stream->context);
        const auto model = shared->lock();
        stream->on_card = model->open_stream(context);
        require(stream->on_card >= 0, CUDA_ERROR_OUT_OF_MEMORY);
        stream->base = model->submitted(stream->on_card);
    }
}

card::Point point_of(Mark mark) {
    return mark.reached() ? card::Point{}
                          : card::Point{mark.stream->on_card, mark.stream->base + mark.count};
}

/// Copies the stream's progress and its events' times from the model, before they are overwritten.
void refresh(const SharedModel::Locked &model, CUstream stream) {
    if (stream->done == stream->queued) {
        return;
    }
    stream->done = std::min(stream->queued, model->finished(stream->on_card) - stream->base);
    for (auto &stamps = stream->timestamps; !stamps.empty() && stamps.front().first <= stream->done;
         stamps.pop_front()) {
        *stamps.front().second.time = Clock::time_point(
            model->time_of({stream->on_card, stream->base + stamps.front().first}));
    }
    if (stream->done == stream->queued) {
        std::erase(driver().busy, stream);
    }
}

void push(std::unique_lock<std::mutex> &lock, CUstream stream, card::Operation operation) {
    while (stream->queued - stream->done >= card::queue_size) {
        wait(lock, {stream, stream->queued - card::queue_size + 1});
    }
    operation.submitted = thread_clock.now();
    shared->lock()->submit(stream->on_card, operation);
    if (stream->queued++ == stream->done) {
        driver().busy.push_back(stream);
    }
}

} // namespace

void start(const char *path, int tag) try {
    shared = new SharedModel(path);
    launch_cost = shared->lock()->parameters().launch;
    context_tag = tag;
} catch (const std::system_error &error) {
    violation(std::string("CUDA_DOUBLE_CARD: ") + error.what());
}

bool is_on() {
    return shared != nullptr;
}

void enter(std::string_view function) {
    thread_clock.enter();
    thread_clock.spend(cost_of(function));
}

void leave() {
    thread_clock.leave();
}

void submit(std::unique_lock<std::mutex> &lock, CUstream stream, const Command &command,
            const std::vector<Mark> &after) {
    if (const auto *access = std::get_if<Access>(&command)) {
        for (const Mark &mark : after) {
            wait(lock, mark);
        }
        wait(lock, {stream, stream->queued});
        stream->context->lost = access->action();
        return;
    }
    const auto *action = std::get_if<Action>(&command);
    require(action == nullptr || !*action, CUDA_ERROR_NOT_SUPPORTED);
    open(stream);
    for (std::size_t i = 1; i < after.size(); ++i) {
        push(lock, stream, {.after = point_of(after[i]), .is_kernel = false});
    }
    card::Operation operation{.after = point_of(after.empty() ? Mark{} : after[0]),
                              .is_kernel = false};
    const auto *timestamp = std::get_if<Timestamp>(&command);
    if (const auto *kernel = std::get_if<card::Kernel>(&command)) {
        operation.kernel = *kernel;
        operation.is_kernel = true;
    } else if (timestamp != nullptr) {
        operation.kernel.length = timestamp_on_card;
    }
    push(lock, stream, operation);
    if (timestamp != nullptr) {
        stream->timestamps.emplace_back(stream->queued, *timestamp);
    }
}

void poll(Mark mark) {
    if (!mark.reached()) {
        const auto model = shared->lock();
        model->advance(card::real_time(), point_of(mark));
        refresh(model, mark.stream);
    }
}

void wait(std::unique_lock<std::mutex> &lock, Mark mark) {
    const card::Point point = point_of(mark);
    while (point.count != 0) {
        Time wake{};
        {
            const auto model = shared->lock();
            const Time now = card::real_time();
            if (model->advance(now, point)) {
                refresh(model, mark.stream);
                thread_clock.reach(model->time_of(point));
                return;
            }
            wake = std::clamp(model->earliest(point), now + shortest_sleep, now + longest_sleep);
        }
        lock.unlock();
        card::ThreadClock::sleep_until(wake);
        lock.lock();
    }
}

void close(CUstream stream) {
    if (stream->on_card >= 0) {
        shared->lock()->close_stream(stream->on_card);
    }
}

void close(CUcontext context) {
    if (context->on_card >= 0) {
        shared->close_context(context->on_card);
    }
}

} // namespace cuda_double::simulated

using namespace cuda_double;

/// Stands for the caller's own work on the CPU. Returns the time on its clock.
DOUBLE_EXPORT std::int64_t cuDoubleCompute(std::int64_t ns) {
    simulated::thread_clock.enter();
    simulated::thread_clock.spend(card::Time(ns));
    simulated::thread_clock.leave();
    return simulated::thread_clock.now().count();
}

/// Stands for a write to the mapped memory that the current context's kernels spin on.
DOUBLE_EXPORT CUresult cuDoubleSetFlag(unsigned value) {
    return api(__func__, [&](Call &call) {
        require(simulated::is_on(), CUDA_ERROR_NOT_SUPPORTED);
        const int context = simulated::index_of(call.context());
        simulated::shared->lock()->set_flag(context, value, simulated::thread_clock.now());
    });
}
