// SPDX-License-Identifier: MIT
#include "intercept/memory/interrupts.hpp"

#include "base/fork.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <mutex>
#include <utility>

namespace hetsched::intercept {
namespace {

using SignalAction = struct sigaction;
using InfoHandler = void (*)(int, siginfo_t *, void *);

constexpr std::array interrupt_signals{SIGINT, SIGTERM};
constexpr std::size_t most_handlers = 16;

/// The program may save a forwarder as the "old handler", and call or install it at any later time.
/// So each forwarder keeps the handler that it was first given.
struct Forwarded {
    std::atomic<void (*)(int)> plain;
    std::atomic<InfoHandler> with_info;
};

std::array<Forwarded, most_handlers> forwarded;
std::atomic<unsigned> interrupts_seen;

template <std::size_t slot> void forward_signal(int signal, siginfo_t *info, void *context) {
    ++interrupts_seen;
    if (const InfoHandler handler = forwarded[slot].with_info) {
        handler(signal, info, context);
    } else {
        forwarded[slot].plain.load()(signal);
    }
}

constexpr auto forwarders = []<std::size_t... slots>(std::index_sequence<slots...>) {
    return std::array<InfoHandler, most_handlers>{forward_signal<slots>...};
}
(std::make_index_sequence<most_handlers>());

struct Watches {
    std::mutex mutex;
    unsigned count = 0;
};

std::size_t slot_of_forwarder(const SignalAction &action) {
    return std::ranges::find(forwarders, action.sa_sigaction) - forwarders.begin();
}

void install_forwarder(int signal) {
    SignalAction action{};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler == SIG_DFL ||
        action.sa_handler == SIG_IGN || slot_of_forwarder(action) != most_handlers) {
        return;
    }
    const bool has_info = (action.sa_flags & SA_SIGINFO) != 0;
    const auto plain = has_info ? nullptr : action.sa_handler;
    const InfoHandler with_info = has_info ? action.sa_sigaction : nullptr;
    for (std::size_t slot = 0; slot < most_handlers; ++slot) {
        Forwarded &target = forwarded[slot];
        if (target.plain == nullptr && target.with_info == nullptr) {
            target.plain = plain;
            target.with_info = with_info;
        }
        if (target.plain == plain && target.with_info == with_info) {
            action.sa_sigaction = forwarders[slot];
            action.sa_flags |= SA_SIGINFO;
            sigaction(signal, &action, nullptr);
            return;
        }
    }
}

void remove_forwarder(int signal) {
    SignalAction action{};
    if (sigaction(signal, nullptr, &action) != 0 || slot_of_forwarder(action) == most_handlers) {
        return;
    }
    const Forwarded &target = forwarded[slot_of_forwarder(action)];
    if (target.with_info != nullptr) {
        action.sa_sigaction = target.with_info;
    } else {
        action.sa_handler = target.plain;
        action.sa_flags &= ~SA_SIGINFO;
    }
    sigaction(signal, &action, nullptr);
}

} // namespace

InterruptWatch::InterruptWatch() : seen_(interrupts_seen) {
    auto &watches = detail::per_process<Watches>();
    const std::lock_guard lock(watches.mutex);
    ++watches.count;
    std::ranges::for_each(interrupt_signals, install_forwarder);
}

InterruptWatch::~InterruptWatch() {
    auto &watches = detail::per_process<Watches>();
    const std::lock_guard lock(watches.mutex);
    if (--watches.count == 0) {
        std::ranges::for_each(interrupt_signals, remove_forwarder);
    }
}

bool InterruptWatch::interrupted() const {
    return interrupts_seen != seen_;
}

} // namespace hetsched::intercept
