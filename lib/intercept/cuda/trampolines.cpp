// SPDX-License-Identifier: MIT
// What the functions in trampolines.S call, and the pool of those that have no name.
#include "intercept/cuda/trampolines.hpp"

#include "intercept/cuda/teardown.hpp"

#include <unwind.h>

#include <cstddef>

namespace hetsched::intercept::cuda {

bool wakes_process(std::string_view name) {
    return name != "cuGetErrorName" && name != "cuGetErrorString" && name != "cuDriverGetVersion" &&
           !name.starts_with("cuCheckpointProcess");
}

#if HETSCHED_HAS_TRAMPOLINES

/// The function that one stub stands for.
struct Target {
    const char *name = nullptr; ///< null in the pool
    std::atomic<void *> function = nullptr;
    std::atomic<AtExit> at_exit = AtExit::unknown;
};

/// It is returned in two registers.
struct Route {
    void *function;       ///< null if the call is not to be made
    std::uintptr_t extra; ///< then its Result; else the Caller, unless the call is nested
};

static_assert(sizeof(Target) == HETSCHED_TARGET_SIZE && offsetof(Target, name) == 0);
static_assert(offsetof(Caller, saved) == 0 && offsetof(Caller, inside) == 16 &&
              sizeof(Caller::inside) == 1 && Caller::Inside::nothing == Caller::Inside{});

extern "C" {
// Only the assembler's code uses some of these, which link-time optimisation cannot see.
[[gnu::used]] constinit Target hetsched_pool_targets[HETSCHED_POOL_SIZE];
[[gnu::visibility("hidden")]] extern char hetsched_pool_stubs[][HETSCHED_STUB_SIZE];
}

namespace {

Route answer(Result result) {
    return {nullptr, static_cast<std::uintptr_t>(result)};
}

[[gnu::noinline]] void *find_target(Target &target) {
    void *function = driver_function(target.name);
    target.at_exit = treatment_at_exit(target.name);
    target.function = function;
    return function;
}

/// Whether the slot is this function's, perhaps from now on.
bool claim(Target &target, void *function, AtExit at_exit) {
    AtExit treatment = AtExit::unknown;
    void *owner = nullptr;
    return (target.at_exit.compare_exchange_strong(treatment, at_exit) || treatment == at_exit) &&
           (target.function.compare_exchange_strong(owner, function) || owner == function);
}

} // namespace

/// `arguments` are the first six that travel in integer registers.
extern "C" [[gnu::used]] Route hetsched_route_call(Target &target, const Arguments &arguments) {
    void *function = target.function.load(std::memory_order_acquire);
    if (function == nullptr) {
        function = find_target(target);
        if (function == nullptr) {
            return answer(not_found);
        }
    }
    Caller *outermost = nullptr;
    if (Caller &caller = Caller::current(); !caller.nested()) {
        if (entry::state() != entry::State::open &&
            answer_at_exit(target.at_exit, function, arguments)) [[unlikely]] {
            return answer(success);
        }
        caller.enter();
        outermost = &caller;
    }
    if (const Result failure = Real::failure(); failure != success) [[unlikely]] {
        if (outermost != nullptr) {
            outermost->leave();
        }
        return answer(failure);
    }
    return {function, reinterpret_cast<std::uintptr_t>(outermost)};
}

/// The personality routine of an outermost call, which ends if an exception or a cancellation
/// passes through it. It does not touch the context, which is another unwinder's than ours.
extern "C" [[gnu::used]] _Unwind_Reason_Code hetsched_unwind_call(int /*version*/,
                                                                  _Unwind_Action actions) {
    if ((actions & _UA_CLEANUP_PHASE) != 0) {
        Caller::current().leave();
    }
    return _URC_CONTINUE_UNWIND;
}

/// The pool is a hash table whose slots are never freed, so it needs no lock.
void *trampoline_for(void *function, std::string_view name) {
    const AtExit at_exit = treatment_at_exit(name);
    const std::size_t first = reinterpret_cast<std::uintptr_t>(function) * 0x9e3779b97f4a7c15 >> 40;
    for (std::size_t step = 0; step < HETSCHED_POOL_SIZE; ++step) {
        const std::size_t slot = (first + step) % HETSCHED_POOL_SIZE;
        if (claim(hetsched_pool_targets[slot], function, at_exit)) {
            return hetsched_pool_stubs[slot];
        }
    }
    const DriverCall unparked;
    add_obstacle(HETSCHED_OBSTACLE_DRIVER); // for good: the shim will not see these calls
    return function;
}

#else

void *trampoline_for(void *function, std::string_view /*name*/) {
    return function;
}

#endif

} // namespace hetsched::intercept::cuda
