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

struct Contexts {
    std::mutex mutex;
    std::map<ContextHandle, std::shared_ptr<Context>> known;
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

bool executes(Stream stream) {
    int capturing = 0;
    const Result result = real::cuStreamIsCapturing(stream, &capturing);
    return (result == success || result == not_found) && capturing == 0;
}

Context::Context(ContextHandle context, int card, const Device &identity)
    : handle(context), device(card), uuid(identity.id.uuid), gate(gate_for(identity)) {}

std::shared_ptr<Context> Context::of(ContextHandle context) {
    auto &contexts = detail::per_process<Contexts>();
    std::unique_lock lock(contexts.mutex);
    if (const auto found = contexts.known.find(context); found != contexts.known.end()) {
        return found->second;
    }
    lock.unlock();
    real::find_all();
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
            real::cuEventDestroy_v2(event);
        }
    }
}

Event Context::take_event(EventKind kind) {
    std::unique_lock lock(pool_mutex_);
    Event event = nullptr;
    if (auto &spare = spare_[static_cast<int>(kind)]; !spare.empty()) {
        event = spare.back();
        spare.pop_back();
        return event;
    }
    lock.unlock();
    const RelaxedCaptureMode relaxed;
    const PushedContext current(handle);
    if (real::cuEventCreate(&event, kind == EventKind::timed ? 0U : event_without_timing) !=
        success) {
        return nullptr;
    }
    lock.lock();
    all_.push_back(event);
    return event;
}

PooledEvent::~PooledEvent() {
    if (event_ != nullptr) {
        const std::lock_guard lock(context_->pool_mutex_);
        context_->spare_[static_cast<int>(kind_)].push_back(event_);
    }
}

bool PooledEvent::reserve() {
    const std::shared_lock alive(context_->lifetime_mutex_);
    if (event_ == nullptr && !context_->forgotten()) {
        event_ = context_->take_event(kind_);
    }
    return event_ != nullptr;
}

bool PooledEvent::record(Stream stream) {
    if (event_ == nullptr && !reserve()) {
        return false;
    }
    const std::shared_lock alive(context_->lifetime_mutex_);
    return !context_->forgotten() && executes(stream) &&
           real::cuEventRecord(event_, stream) == success;
}

bool PooledEvent::reached() const {
    return event_ == nullptr ||
           context_->query([&] { return real::cuEventQuery(event_); }) != not_ready;
}

std::optional<std::chrono::nanoseconds> PooledEvent::since(const PooledEvent &start) const {
    float elapsed = 0;
    if (context_->query([&] { return real::cuEventElapsedTime(&elapsed, start.event_, event_); }) !=
        success) {
        return std::nullopt;
    }
    return std::chrono::round<std::chrono::nanoseconds>(
        std::chrono::duration<double, std::milli>(std::max(elapsed, 0.0F)));
}

} // namespace hetsched::intercept::cuda
