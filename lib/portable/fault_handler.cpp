// SPDX-License-Identifier: MIT
#include "portable/fault_handler.hpp"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <mutex>

namespace hetsched::portable::detail {
namespace {

constinit std::array<Watch, 256> watches{};
constinit std::mutex watches_mutex; ///< for adding and removing, and for installing
constinit std::atomic<bool> handler_is_in_chain = false;
struct sigaction programs_action {};

bool is_unused(const Watch &watch) {
    return watch.state == Watch::State::unused;
}

/// Returns false if no watch has the address. Otherwise the access can be tried again.
bool wait_for_page(const std::byte *address) {
    for (Watch &watch : watches) {
        const std::size_t size = watch.size;
        std::byte *const begin = watch.begin;
        if (address < begin || address >= begin + size) {
            continue;
        }
        if (watch.process != getpid()) { // a forked child has neither the thread nor the device
            return mprotect(begin, size, PROT_READ | PROT_WRITE) == 0;
        }
        auto armed = Watch::State::armed;
        if (watch.state.compare_exchange_strong(armed, Watch::State::touched)) {
            watch.wake_all();
        }
        watch.wait_while(Watch::State::touched);
        return true;
    }
    return false;
}

/// Does what Linux would have done without our handler.
void pass_fault_on(siginfo_t *info, void *context) {
    const struct sigaction &action = programs_action;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN ||
        (action.sa_flags & SA_RESETHAND) != 0) {
        sigaction(SIGSEGV, &action, nullptr);
        handler_is_in_chain = false;
        if (info->si_code <= 0) { // it was sent; a real fault comes again by itself
            raise(SIGSEGV);
        }
        return;
    }
    sigset_t mask = action.sa_mask;
    if ((action.sa_flags & SA_NODEFER) == 0) {
        sigaddset(&mask, SIGSEGV);
    }
    pthread_sigmask(SIG_BLOCK, &mask, nullptr);
    if ((action.sa_flags & SA_SIGINFO) != 0) {
        action.sa_sigaction(SIGSEGV, info, context);
    } else {
        action.sa_handler(SIGSEGV);
    }
}

void handle_fault(int /*signal*/, siginfo_t *info, void *context) {
    const int error = errno;
    const bool ours =
        info->si_code == SEGV_ACCERR && wait_for_page(static_cast<std::byte *>(info->si_addr));
    errno = error;
    if (!ours) {
        pass_fault_on(info, context);
    }
}

struct sigaction current_fault_action() {
    struct sigaction action {};
    sigaction(SIGSEGV, nullptr, &action);
    return action;
}

void install_fault_handler() {
    const struct sigaction current = current_fault_action();
    if (handler_is_in_chain && current.sa_handler != SIG_DFL &&
        current.sa_handler != programs_action.sa_handler) {
        return;
    }
    programs_action = current;
    struct sigaction ours {};
    ours.sa_sigaction = handle_fault;
    // The program's handler can report a stack overflow only if ours gets to run.
    ours.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
    handler_is_in_chain = sigaction(SIGSEGV, &ours, nullptr) == 0;
}

} // namespace

void Watch::wake_all() {
    syscall(SYS_futex, &state, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void Watch::wait_while(State value) {
    while (state == value) {
        syscall(SYS_futex, &state, FUTEX_WAIT_PRIVATE, static_cast<int>(value), nullptr);
    }
}

bool handles_faults() {
    return current_fault_action().sa_sigaction == handle_fault;
}

Watch *add_watch(Bytes pages) {
    const std::lock_guard lock(watches_mutex);
    auto *const watch = std::ranges::find_if(watches, is_unused);
    if (watch == watches.end()) {
        return nullptr;
    }
    install_fault_handler();
    watch->state = Watch::State::open;
    watch->process = getpid();
    watch->begin = pages.data();
    watch->size = pages.size();
    return watch;
}

void remove_watch(Watch &watch) {
    const std::lock_guard lock(watches_mutex);
    watch.size = 0;
    watch.state = Watch::State::unused;
    if (std::ranges::all_of(watches, is_unused) && handles_faults()) {
        sigaction(SIGSEGV, &programs_action, nullptr);
        handler_is_in_chain = false;
    }
}

} // namespace hetsched::portable::detail
