// SPDX-License-Identifier: MIT
#include "intercept/cuda/context.hpp"

#include "base/fork.hpp"
#include "devices/cuda.hpp"

#include <algorithm>
#include <map>
#include <optional>

namespace hetsched::intercept::cuda {
namespace {

constexpr unsigned event_without_timing = 2;
constexpr int capture_mode_relaxed = 2;

struct Contexts {
    std::mutex mutex;
    std::map<ContextHandle, std::shared_ptr<Context>> known;
};

/// Puts this thread in the relaxed capture mode for a while. Otherwise, querying an event would
/// invalidate a graph capture that any thread has begun in the default mode.
class RelaxedCaptureMode {
  public:
    RelaxedCaptureMode() { exchange(); }
    RelaxedCaptureMode(const RelaxedCaptureMode &) = delete;
    RelaxedCaptureMode &operator=(const RelaxedCaptureMode &) = delete;
    ~RelaxedCaptureMode() { exchange(); }

  private:
    void exchange() { HETSCHED_REAL(cuThreadExchangeStreamCaptureMode)(&mode_); }

    int mode_ = capture_mode_relaxed;
};

class PushedContext {
  public:
    explicit PushedContext(ContextHandle context)
        : pushed_(HETSCHED_REAL(cuCtxPushCurrent_v2)(context) == success) {}
    PushedContext(const PushedContext &) = delete;
    PushedContext &operator=(const PushedContext &) = delete;
    ~PushedContext() {
        if (ContextHandle ours = nullptr; pushed_) {
            HETSCHED_REAL(cuCtxPopCurrent_v2)(&ours);
        }
    }

  private:
    bool pushed_;
};

Device identify(int card) {
    return {HETSCHED_KIND_CUDA, detail::identify_cuda_card(real_driver(), card, card), card == 0};
}

std::optional<int> card_of(ContextHandle context) {
    const PushedContext current(context);
    int card = 0;
    return HETSCHED_REAL(cuCtxGetDevice)(&card) == success ? std::optional(card) : std::nullopt;
}

} // namespace

class Context::EventWork final : public Work {
  public:
    EventWork(std::shared_ptr<Context> context, Event event)
        : context_(std::move(context)), event_(event) {}
    EventWork(const EventWork &) = delete;
    EventWork &operator=(const EventWork &) = delete;
    ~EventWork() override {
        const std::lock_guard lock(context_->pool_mutex_);
        context_->idle_.push_back(event_);
    }

    bool done() override {
        const std::shared_lock alive(context_->lifetime_mutex_);
        if (context_->forgotten_) {
            return true;
        }
        const RelaxedCaptureMode relaxed;
        const PushedContext current(context_->handle);
        return HETSCHED_REAL(cuEventQuery)(event_) != not_ready;
    }

  private:
    std::shared_ptr<Context> context_;
    Event event_;
};

Context::Context(ContextHandle context, int card, const Device &identity)
    : handle(context), device(card), uuid(identity.id.uuid), gate(gate_for(identity)) {}

std::shared_ptr<Context> Context::of(Stream stream) {
    ContextHandle context = nullptr;
    if (HETSCHED_REAL(cuStreamGetCtx)(stream, &context) != success) {
        return nullptr;
    }
    auto &contexts = detail::per_process<Contexts>();
    std::unique_lock lock(contexts.mutex);
    if (const auto found = contexts.known.find(context); found != contexts.known.end()) {
        return found->second;
    }
    lock.unlock();
    const auto card = card_of(context);
    if (!card) {
        return nullptr;
    }
    auto fresh = std::make_shared<Context>(context, *card, identify(*card));
    lock.lock();
    return contexts.known.try_emplace(context, std::move(fresh)).first->second;
}

void Context::forget(const std::function<bool(const Context &)> &matches) {
    std::vector<std::shared_ptr<Context>> forgotten;
    auto &contexts = detail::per_process<Contexts>();
    std::unique_lock lock(contexts.mutex);
    for (const auto &[handle, context] : contexts.known) {
        if (matches(*context)) {
            forgotten.push_back(context);
        }
    }
    for (const auto &context : forgotten) {
        contexts.known.erase(context->handle);
    }
    lock.unlock();

    for (const auto &context : forgotten) {
        const std::lock_guard exclusive(context->lifetime_mutex_);
        const RelaxedCaptureMode relaxed;
        context->forgotten_ = true;
        for (Event event : context->all_) {
            HETSCHED_REAL(cuEventDestroy_v2)(event);
        }
    }
}

Event Context::take_event() {
    std::unique_lock lock(pool_mutex_);
    Event event = nullptr;
    if (!idle_.empty()) {
        event = idle_.back();
        idle_.pop_back();
        return event;
    }
    lock.unlock();
    const RelaxedCaptureMode relaxed;
    const PushedContext current(handle);
    if (HETSCHED_REAL(cuEventCreate)(&event, event_without_timing) != success) {
        return nullptr;
    }
    lock.lock();
    all_.push_back(event);
    return event;
}

std::unique_ptr<Work> Context::watch(Stream stream) {
    const std::shared_lock alive(lifetime_mutex_);
    Event event = forgotten_ ? nullptr : take_event();
    if (event == nullptr) {
        return nullptr;
    }
    auto work = std::make_unique<EventWork>(shared_from_this(), event);
    return HETSCHED_REAL(cuEventRecord)(event, stream) == success ? std::move(work) : nullptr;
}

} // namespace hetsched::intercept::cuda
