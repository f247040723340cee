// SPDX-License-Identifier: MIT
#include "intercept/cuda/thread_state.hpp"

#include "base/fork.hpp"

#include <pthread.h>

namespace hetsched::intercept::cuda {
namespace {

/// A plain pointer needs no guard for its construction. The initial-exec model would save a few
/// nanoseconds more, but can make dlopen() fail.
constinit thread_local ThreadState *this_thread = nullptr;

/// Drivers of CUDA 12 refuse to tell for a stream from cuGreenCtxStreamCreate. cuStreamGetCtx_v2
/// would give the primary context, but the stream takes only events from the green one.
ContextHandle context_of(Stream stream) {
    ContextHandle context = nullptr;
    Result result = HETSCHED_REAL(cuStreamGetCtx)(stream, &context);
    if (void *green = nullptr; result == not_supported &&
                               HETSCHED_REAL(cuStreamGetGreenCtx)(stream, &green) == success &&
                               green != nullptr) {
        result = HETSCHED_REAL(cuCtxFromGreenCtx)(&context, green);
    }
    if (result == not_found || result == not_supported) {
        result = HETSCHED_REAL(cuCtxGetCurrent)(&context);
    }
    return result == success ? context : nullptr;
}

ContextHandle current_context() {
    ContextHandle context = nullptr;
    return HETSCHED_REAL(cuCtxGetCurrent)(&context) == not_found
               ? context_of(handle_of(DefaultStream::legacy))
               : context;
}

} // namespace

ThreadState &ThreadState::current() {
    ThreadState *state = this_thread;
    return state != nullptr && state->fork_generation_ == detail::fork_generation() ? *state
                                                                                    : make();
}

/// State from before a fork is abandoned, since its destructors take the parent's locks.
ThreadState &ThreadState::make() {
    static const auto key = []() -> std::optional<pthread_key_t> {
        const auto destroy = [](void *state) {
            this_thread = nullptr;
            if (auto *own = static_cast<ThreadState *>(state);
                own->fork_generation_ == detail::fork_generation()) {
                delete own;
            }
        };
        pthread_key_t made{};
        return pthread_key_create(&made, destroy) == 0 ? std::optional(made) : std::nullopt;
    }();
    this_thread = new ThreadState;
    this_thread->fork_generation_ = detail::fork_generation();
    if (key) {
        pthread_setspecific(*key, this_thread);
    }
    return *this_thread;
}

StreamLane *ThreadState::lane(Stream stream) {
    const bool is_default = stream == handle_of(DefaultStream::legacy) ||
                            stream == handle_of(DefaultStream::per_thread);
    const Key key{stream, is_default ? current_context() : nullptr};
    if (last_ == nullptr || key != last_key_ || last_->stale()) {
        const auto found = lanes_.find(key);
        last_ = nullptr; // add() may destroy it, and the driver may launch meanwhile
        last_ = found != lanes_.end() && !found->second->stale() ? found->second.get() : add(key);
        last_key_ = key;
    }
    return last_;
}

StreamLane *ThreadState::add(const Key &key) {
    std::erase_if(lanes_, [](const auto &entry) { return entry.second->stale(); });
    ContextHandle context = context_of(key.first);
    auto lane = context != nullptr ? StreamLane::of(key.first, context) : nullptr;
    return lane ? (lanes_[key] = std::move(lane)).get() : nullptr;
}

} // namespace hetsched::intercept::cuda
