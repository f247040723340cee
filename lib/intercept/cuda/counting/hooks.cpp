// SPDX-License-Identifier: MIT
#include "intercept/cuda/counting/hooks.hpp"

#include <utility>

namespace hetsched::intercept::cuda {
namespace {

struct CountingHook {
    std::string_view symbol;
    int since;
    void *(*address)();
};

constexpr CountingHook counting_hooks[] = {
#define HETSCHED_EACH(name, since, parameters)                                                     \
    {#name, since, [] { return reinterpret_cast<void *>(name); }},
#include "intercept/cuda/counting/hooks.inc"
#undef HETSCHED_EACH
};

} // namespace

/// If the driver gave one of its exported functions, that says which version it is. Otherwise the
/// version and the flags do.
void *counting_hook(std::string_view name, const void *function, int version, bool per_thread) {
    const auto rank = [](const CountingHook &hook) {
        return std::pair(hook.since, hook.symbol.ends_with("_ptsz"));
    };
    const CountingHook *best = nullptr;
    const CountingHook *same = nullptr;
    for (const CountingHook &hook : counting_hooks) {
        const bool is_named =
            hook.symbol.substr(0, hook.symbol.find('_')) == name || hook.symbol == name;
        const void *exported = is_named ? driver_function(hook.symbol.data()) : nullptr;
        if (exported == nullptr) {
            continue;
        }
        const bool suits = version >= hook.since && (per_thread || !rank(hook).second);
        if (suits && (best == nullptr || rank(hook) > rank(*best))) {
            best = &hook;
        }
        if (exported == function && (same == nullptr || best == &hook)) {
            same = &hook;
        }
    }
    const CountingHook *chosen = same != nullptr ? same : best;
    return chosen != nullptr ? chosen->address() : nullptr;
}

} // namespace hetsched::intercept::cuda
