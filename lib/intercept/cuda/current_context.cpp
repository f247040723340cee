// SPDX-License-Identifier: MIT
// Every way to read or change a thread's current context. Code that tears down does so around each
// free, so the shim remembers enough to answer for a process that exits while parked.
#include "intercept/cuda/hooks.hpp"
#include "intercept/cuda/teardown.hpp"

#include <utility>

namespace hetsched::intercept::cuda {
namespace {

struct ContextStack {
    ContextHandle top = nullptr;
    /// What lies under the contexts whose pushes have been deferred.
    std::array<ContextHandle, 8> below{};
    unsigned deferred_pushes = 0;
};

constinit thread_local ContextStack context_stack;

/// For each card, the last context that the driver has said to be on it.
constinit std::array<std::atomic<ContextHandle>, 64> context_on_card{};

bool answers_for_driver() {
    return entry::state() != entry::State::open && exits_while_parked();
}

void remember_top(ContextHandle context) {
    ContextStack &stack = context_stack;
    stack.top = context;
    stack.deferred_pushes = 0;
}

Result push_context(Real &real, ContextHandle context) {
    if (ContextStack &stack = context_stack;
        context != nullptr && stack.deferred_pushes < stack.below.size() &&
        defer_at_exit([&real, context] { push_context(real, context); })) {
        stack.below[stack.deferred_pushes++] = std::exchange(stack.top, context);
        return success;
    }
    const DriverCall call;
    const Result result = real(context);
    if (result == success) {
        remember_top(context);
    }
    return result;
}

Result pop_context(Real &real, ContextHandle *context) {
    if (ContextStack &stack = context_stack; stack.deferred_pushes != 0 && defer_at_exit([&real] {
                                                 ContextHandle unused = nullptr;
                                                 pop_context(real, &unused);
                                             })) {
        if (context != nullptr) {
            *context = stack.top;
        }
        stack.top = stack.below[--stack.deferred_pushes];
        return success;
    }
    const DriverCall call;
    const Result result = real(context);
    note_current_context();
    return result;
}

template <typename Call> Result card_of_context(ContextHandle context, int *card, Call ask) {
    if (context != nullptr && card != nullptr && answers_for_driver()) {
        for (std::size_t index = 0; index < context_on_card.size(); ++index) {
            if (context_on_card[index] == context) {
                *card = static_cast<int>(index);
                return success;
            }
        }
    }
    const DriverCall call;
    const Result result = ask();
    if (result == success && card != nullptr && context != nullptr &&
        static_cast<unsigned>(*card) < context_on_card.size() &&
        context_on_card[*card] != context) {
        for (auto &other : context_on_card) {
            ContextHandle reused = context;
            other.compare_exchange_strong(reused, nullptr);
        }
        context_on_card[*card] = context;
    }
    return result;
}

} // namespace

void note_current_context() {
    ContextHandle context = nullptr;
    remember_top(HETSCHED_REAL(cuCtxGetCurrent)(&context) == success ? context : nullptr);
}

Result cuCtxGetCurrent(ContextHandle *context) {
    if (context != nullptr && answers_for_driver()) {
        *context = context_stack.top;
        return success;
    }
    const DriverCall call;
    const Result result = HETSCHED_REAL(cuCtxGetCurrent)(context);
    if (result == success && context != nullptr) {
        remember_top(*context);
    }
    return result;
}

/// A null context pops the stack.
Result cuCtxSetCurrent(ContextHandle context) {
    if (ContextStack &stack = context_stack; defer_at_exit(cuCtxSetCurrent, context)) {
        const bool pops = context == nullptr && stack.deferred_pushes != 0;
        stack.top = pops ? stack.below[--stack.deferred_pushes] : context;
        return success;
    }
    const DriverCall call;
    const Result result = HETSCHED_REAL(cuCtxSetCurrent)(context);
    if (result == success && context != nullptr) {
        remember_top(context);
    } else {
        note_current_context();
    }
    return result;
}

Result cuCtxPushCurrent(ContextHandle context) {
    return push_context(HETSCHED_REAL(cuCtxPushCurrent), context);
}

Result cuCtxPushCurrent_v2(ContextHandle context) {
    return push_context(real::cuCtxPushCurrent_v2, context);
}

Result cuCtxPopCurrent(ContextHandle *context) {
    return pop_context(HETSCHED_REAL(cuCtxPopCurrent), context);
}

Result cuCtxPopCurrent_v2(ContextHandle *context) {
    return pop_context(real::cuCtxPopCurrent_v2, context);
}

Result cuCtxGetDevice(int *card) {
    return card_of_context(context_stack.top, card,
                           [&] { return HETSCHED_REAL(cuCtxGetDevice)(card); });
}

Result cuCtxGetDevice_v2(int *card, ContextHandle context) {
    return card_of_context(context != nullptr ? context : context_stack.top, card,
                           [&] { return HETSCHED_REAL(cuCtxGetDevice_v2)(card, context); });
}

} // namespace hetsched::intercept::cuda
