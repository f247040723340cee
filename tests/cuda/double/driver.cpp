// SPDX-License-Identifier: MIT
// Starting, faults, and the thread that stands for the cards.
#include "cuda/double/driver.hpp"

#include "cuda/double/checkpoint.hpp"
#include "cuda/double/simulated.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <sstream>
#include <thread>

namespace cuda_double {
namespace {

using card::most_cards;

enum class Started { never, here, in_parent };
std::atomic<Started> started = Started::never;
thread_local bool is_engine = false;

const char *setting(const char *name, const char *otherwise) {
    const char *value = std::getenv(name);
    return value != nullptr ? value : otherwise;
}

Fault parse_fault(const std::string &text) {
    if (text.empty()) {
        return {};
    }
    return {text.substr(0, text.find(':')), std::stol(text.substr(text.find(':') + 1)),
            text.find('+') != std::string::npos,
            static_cast<CUresult>(std::stoi(text.substr(text.rfind(':') + 1)))};
}

/// Without _v2 or _ptsz.
std::string_view base_name(const char *function) {
    return {function, std::strcspn(function, "_")};
}

/// For cards that are not simulated.
Action action_of(Command command) {
    if (const auto *timestamp = std::get_if<Timestamp>(&command)) {
        return [time = timestamp->time] {
            *time = Clock::now();
            return CUDA_SUCCESS;
        };
    }
    if (const auto *kernel = std::get_if<card::Kernel>(&command)) {
        require(kernel->spin == card::Kernel::Spin::never, CUDA_ERROR_NOT_SUPPORTED);
        return [length = kernel->length] {
            std::this_thread::sleep_for(length);
            return CUDA_SUCCESS;
        };
    }
    auto *access = std::get_if<Access>(&command);
    return std::move(access != nullptr ? access->action : std::get<Action>(command));
}

bool loses_context(CUresult code) {
    return code / 100 == 7 && code != CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
}

/// Takes the streams in turn, one operation at a time.
void engine() {
    is_engine = true;
    Driver &d = driver();
    for (std::unique_lock lock(d.mutex);;) {
        const auto next = std::ranges::find_if(d.busy, [](CUstream stream) {
            return std::ranges::all_of(stream->queue.front().after, &Mark::reached);
        });
        if (next == d.busy.end()) {
            d.work.wait(lock);
            continue;
        }
        CUstream stream = *next;
        if (const auto due = stream->queue.front().due; d.waiters == 0 && Clock::now() < due) {
            d.work.wait_until(lock, due);
            continue;
        }
        if (const Action &action = stream->queue.front().action;
            action && stream->context->lost == CUDA_SUCCESS) {
            lock.unlock();
            const CUresult status = action();
            lock.lock();
            if (status != CUDA_SUCCESS || !margins_are_intact()) {
                stream->context->lost =
                    status != CUDA_SUCCESS ? status : CUDA_ERROR_ILLEGAL_ADDRESS;
            }
        }
        stream->queue.pop_front();
        ++stream->done;
        std::erase(d.busy, stream);
        if (!stream->queue.empty()) {
            d.busy.push_back(stream);
        }
        d.progress.notify_all();
    }
}

/// NVIDIA's driver opens libraries that call back into libcuda.so.1 while it starts.
void call_back() {
    using Find = CUresult (*)(const char *, void **, int, cuuint64_t);
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    void *function = nullptr;
    if (library != nullptr) {
        reinterpret_cast<Find>(dlsym(library, "cuGetProcAddress"))("cuLaunchKernel", &function,
                                                                   11030, 0);
    }
}

void start() {
    call_back();
    Driver &d = driver();
    std::istringstream visible(setting("CUDA_VISIBLE_DEVICES", "0"));
    for (int card = 0; visible >> card && card >= 0 && card < most_cards; visible.ignore()) {
        d.cards.push_back(card);
    }
    d.memory = std::stoull(setting("CUDA_DOUBLE_MEMORY", "1073741824"));
    d.lag = std::chrono::microseconds(std::stol(setting("CUDA_DOUBLE_LAG_US", "0")));
    d.fault = parse_fault(setting("CUDA_DOUBLE_FAULT", ""));
    does_nothing = std::getenv("CUDA_DOUBLE_NOTHING") != nullptr;
    if (!d.cards.empty()) {
        if (const char *path = std::getenv("CUDA_DOUBLE_CARD")) {
            simulated::start(path, std::stoi(setting("CUDA_DOUBLE_TAG", "0")));
        } else {
            std::thread(engine).detach();
        }
        if (const char *path = std::getenv("CUDA_DOUBLE_SHARED_MEMORY")) {
            share_memory(path);
        }
        pthread_atfork(nullptr, nullptr, [] { started = Started::in_parent; });
        started = Started::here;
    }
}

} // namespace

Driver &driver() {
    static auto *const instance = new Driver;
    return *instance;
}

bool is_started() {
    return started == Started::here;
}

int driver_version() {
    return std::atoi(setting("CUDA_DOUBLE_VERSION", "13000"));
}

std::vector<CUcontext> &context_stack() {
    // Exit handlers call the driver after the main thread's own objects have been destroyed.
    static auto *const stacks = new std::deque<std::vector<CUcontext>>;
    thread_local auto *const stack = &stacks->emplace_back();
    return *stack;
}

CUstreamCaptureMode &capture_mode() {
    thread_local CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    return mode;
}

void violation(const std::string &what) {
    std::fprintf(stderr, "CUDA double: %s\n", what.c_str());
    std::abort();
}

bool Mark::reached() const {
    return stream == nullptr || stream->done >= count;
}

CUstream make_stream(CUcontext context, bool blocking) {
    return &driver().streams.emplace_back(CUstream_st{context, blocking});
}

bool blocks_legacy(const CUstream_st &other, CUcontext context) {
    return other.context == context && other.blocking && other.capture != nullptr;
}

Call::Cost::Cost(const char *function) {
    require(started != Started::never, CUDA_ERROR_NOT_INITIALIZED);
    if (simulated::is_on()) {
        simulated::enter(base_name(function));
    }
}

Call::Cost::~Cost() {
    if (simulated::is_on()) {
        simulated::leave();
    }
}

Call::Call(const char *function) : function_(function), cost_(function) {
    require(is_started(), CUDA_ERROR_NOT_INITIALIZED);
    if (is_engine) {
        violation(std::string(function) + " was called from a host function");
    }
    lock_ = std::unique_lock(driver().mutex);
    if (card::ProcessRecord *record = driver().record) {
        if (driver().locked) {
            record->note_blocked(function);
            driver().unlocked.wait(lock_, [] { return !driver().locked; });
        }
        require(record->state != card::ProcessState::failed, CUDA_ERROR_UNKNOWN);
    }
    const std::string_view name = base_name(function);
    const auto counted = driver().calls.find(name);
    ++(counted != driver().calls.end() ? counted->second : driver().calls[std::string(name)]);
    Fault &fault = driver().fault;
    if (name == fault.function &&
        (--fault.countdown == 0 || (fault.repeats && fault.countdown < 0))) {
        if (loses_context(fault.code) && !context_stack().empty()) {
            context_stack().back()->lost = fault.code;
        }
        require(false, fault.code);
    }
    ++driver().calls_inside;
}

Call::~Call() {
    --driver().calls_inside;
}

CUcontext Call::context() const {
    require(!context_stack().empty(), CUDA_ERROR_INVALID_CONTEXT);
    CUcontext current = context_stack().back();
    require(current->alive, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    require(current->lost == CUDA_SUCCESS, current->lost);
    return current;
}

CUstream Call::stream(CUstream handle) const {
    if (handle == nullptr || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) {
        CUstream &own =
            handle == CU_STREAM_PER_THREAD ? context()->per_thread[gettid()] : context()->legacy;
        return own = own != nullptr ? own : make_stream(context(), true);
    }
    if (!handle->alive) {
        violation(std::string(function_) + " was given a stream that has been destroyed");
    }
    require(handle->context->lost == CUDA_SUCCESS, handle->context->lost);
    return handle;
}

std::vector<Mark> Call::implicit_waits(CUstream stream) const {
    Driver &d = driver();
    std::vector<Mark> after;
    CUstream legacy = stream->context->legacy;
    if (stream == legacy) {
        for (auto &other : d.streams) {
            if (blocks_legacy(other, stream->context)) {
                other.capture->invalidated = true;
                require(false, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
            }
        }
    }
    for (CUstream other : d.busy) {
        if (other != stream && other->context == stream->context && other->blocking &&
            stream->blocking && (stream == legacy || other == legacy)) {
            after.push_back({other, other->queued});
        }
    }
    return after;
}

void Call::submit(CUstream stream, Command command, std::vector<Mark> after) const {
    Driver &d = driver();
    if (stream->capture != nullptr) {
        require(!stream->capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        stream->capture->commands.push_back(std::move(command));
        return;
    }
    std::ranges::copy(implicit_waits(stream), std::back_inserter(after));
    if (simulated::is_on()) {
        simulated::submit(lock_, stream, command, after);
        return;
    }
    Action action = action_of(std::move(command));
    if (stream->queue.empty()) {
        d.busy.push_back(stream);
    }
    stream->queue.push_back({std::move(action), std::move(after), Clock::now() + d.lag});
    ++stream->queued;
    d.work.notify_one();
}

bool Call::poll(Mark mark) {
    if (simulated::is_on()) {
        simulated::poll(mark);
    }
    return mark.reached();
}

void Call::wait(Mark mark) {
    Driver &d = driver();
    if (simulated::is_on()) {
        simulated::wait(lock_, mark);
    } else if (!mark.reached()) {
        ++d.waiters;
        d.work.notify_one();
        d.progress.wait(lock_, [&] { return mark.reached(); });
        --d.waiters;
    }
}

void Call::wait(CUcontext context) {
    std::vector<Mark> marks;
    for (CUstream stream : driver().busy) {
        if (stream->context == context) {
            marks.push_back({stream, stream->queued});
        }
    }
    for (const Mark &mark : marks) {
        wait(mark);
    }
}

void Call::check_capture_allows() const {
    for (auto &graph : driver().graphs) {
        const bool forbids = graph.thread == gettid()
                                 ? graph.mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
                                       capture_mode() != CU_STREAM_CAPTURE_MODE_RELAXED
                                 : graph.mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                       capture_mode() == CU_STREAM_CAPTURE_MODE_GLOBAL;
        if (graph.origin != nullptr && forbids) {
            graph.invalidated = true;
            require(false, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        }
    }
}

} // namespace cuda_double

using namespace cuda_double;

CUresult cuInit(unsigned Flags) {
    static std::once_flag once;
    std::call_once(once, start);
    if (driver().cards.empty()) {
        return CUDA_ERROR_NO_DEVICE;
    }
    return api(__func__, [&](Call &) { require(Flags == 0); });
}

CUresult cuDriverGetVersion(int *driverVersion) {
    *driverVersion = driver_version();
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **pStr) {
    switch (error) {
#define NAMED(code)                                                                                \
    case code:                                                                                     \
        *pStr = #code;                                                                             \
        return CUDA_SUCCESS;
        NAMED(CUDA_ERROR_ILLEGAL_ADDRESS)
        NAMED(CUDA_ERROR_INVALID_PTX)
        NAMED(CUDA_ERROR_INVALID_VALUE)
        NAMED(CUDA_ERROR_LAUNCH_FAILED)
        NAMED(CUDA_ERROR_OUT_OF_MEMORY)
#undef NAMED
    default:
        *pStr = nullptr;
        return CUDA_ERROR_INVALID_VALUE;
    }
}

/// As CUDA_DOUBLE_FAULT, counting from now.
DOUBLE_EXPORT void cuDoubleInject(const char *fault) {
    const std::lock_guard lock(driver().mutex);
    driver().fault = parse_fault(fault);
}

DOUBLE_EXPORT long cuDoubleCalls(const char *function) {
    const std::lock_guard lock(driver().mutex);
    return driver().calls[function];
}
