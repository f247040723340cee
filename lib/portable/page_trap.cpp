// SPDX-License-Identifier: MIT
#include "portable/page_trap.hpp"

#include "base/fork.hpp"
#include "portable/cpu/pages.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <mutex>

namespace hetsched::portable::detail {

/// The signal comes from the program's own access to its buffer, never from within malloc() or a
/// driver. So the handler may take a lock and call a driver, as any function could at that point.
struct TrapHandler {
    std::recursive_mutex mutex; ///< a real fault may come while it is held
    std::vector<PageTrap *> traps;
    static inline struct sigaction previous {};

    static TrapHandler &get() { return hetsched::detail::per_process<TrapHandler>(); }

    static bool is_installed() {
        struct sigaction current {};
        sigaction(SIGSEGV, nullptr, &current);
        return current.sa_sigaction == handle;
    }

    static void install() {
        if (!is_installed()) {
            struct sigaction ours {};
            ours.sa_sigaction = handle;
            ours.sa_flags = SA_SIGINFO; // an alternate stack would be too small for a driver
            sigaction(SIGSEGV, &ours, &previous);
        }
    }

    bool spring(const std::byte *address) {
        const std::lock_guard lock(mutex);
        const auto trap = std::ranges::find_if(traps, [&](const PageTrap *one) {
            return address >= one->pages_.data() && address < std::to_address(one->pages_.end());
        });
        if (trap == traps.end()) {
            return false;
        }
        if ((*trap)->armed_ && (*trap)->fill_) {
            (*trap)->fill_and_unprotect();
        } else {
            (*trap)->unprotect();
        }
        return true;
    }

    static void handle(int number, siginfo_t *info, void *context) {
        const int error = errno;
        const bool ours =
            info->si_code == SEGV_ACCERR && get().spring(static_cast<std::byte *>(info->si_addr));
        errno = error;
        if (ours) {
            return;
        }
        if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) {
            sigaction(number, &previous, nullptr);
            raise(number);
        } else if ((previous.sa_flags & SA_SIGINFO) != 0) {
            previous.sa_sigaction(number, info, context);
        } else {
            previous.sa_handler(number);
        }
    }
};

namespace {

/// Returns whether it was blocked before.
bool mask_faults(int how) {
    sigset_t faults;
    sigset_t before;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    pthread_sigmask(how, &faults, &before);
    return sigismember(&before, SIGSEGV) == 1;
}

Bytes whole_pages(Bytes buffer) {
    const std::size_t page = Pages::page_size();
    const std::size_t head =
        std::min(-reinterpret_cast<std::uintptr_t>(buffer.data()) % page, buffer.size());
    return buffer.subspan(head, (buffer.size() - head) / page * page);
}

} // namespace

PageTrap::PageTrap(Bytes buffer) : pages_(whole_pages(buffer)) {
    TrapHandler &handler = TrapHandler::get();
    const std::lock_guard lock(handler.mutex);
    handler.traps.push_back(this);
}

PageTrap::~PageTrap() {
    TrapHandler &handler = TrapHandler::get();
    const std::lock_guard lock(handler.mutex);
    unprotect();
    std::erase(handler.traps, this);
    if (handler.traps.empty() && TrapHandler::is_installed()) {
        sigaction(SIGSEGV, &TrapHandler::previous, nullptr);
    }
    if (was_blocked_) {
        mask_faults(SIG_BLOCK);
    }
}

bool PageTrap::arm(Fill fill) {
    const std::lock_guard lock(TrapHandler::get().mutex);
    // Each time, since other code may have changed either. A blocked fault would kill the process.
    TrapHandler::install();
    was_blocked_ = mask_faults(SIG_UNBLOCK) || was_blocked_;
    if (!std::exchange(armed_, true) && mprotect(pages_.data(), pages_.size(), PROT_NONE) != 0) {
        unprotect(); // it may have succeeded for a part
        return false;
    }
    fill_ = std::move(fill);
    return true;
}

void PageTrap::drop_fill() {
    const std::lock_guard lock(TrapHandler::get().mutex);
    fill_ = nullptr;
}

void PageTrap::disarm() {
    const std::lock_guard lock(TrapHandler::get().mutex);
    unprotect();
}

void PageTrap::unprotect() {
    if (std::exchange(armed_, false)) {
        mprotect(pages_.data(), pages_.size(), PROT_READ | PROT_WRITE);
    }
}

/// Other threads must not see the pages half filled. So they are filled at another address, while
/// their own stays protected, and moved back at once. Linux cannot do that for every mapping.
void PageTrap::fill_and_unprotect() {
    const std::size_t size = pages_.size();
    void *aside = mremap(pages_.data(), size, size, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, nullptr);
    if (aside == MAP_FAILED) {
        unprotect();
        fill_(pages_);
        return;
    }
    const Bytes moved(static_cast<std::byte *>(aside), size);
    mprotect(aside, size, PROT_READ | PROT_WRITE);
    fill_(moved);
    if (mremap(aside, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, pages_.data()) == MAP_FAILED) {
        unprotect();
        std::ranges::copy(moved, pages_.begin());
        munmap(aside, size);
    }
    armed_ = false;
}

} // namespace hetsched::portable::detail
