// SPDX-License-Identifier: MIT
#include "portable/page_trap.hpp"

#include "base/signals.hpp"
#include "portable/cpu/pages.hpp"

#include <sys/mman.h>

#include <algorithm>

namespace hetsched::portable::detail {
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

PageTrap::PageTrap(Bytes buffer) : pages_(whole_pages(buffer)), watch_(add_watch(pages_)) {
    try {
        if (watch_ != nullptr) {
            const hetsched::detail::SignalsBlocked blocked;
            thread_ = std::thread(&PageTrap::serve, this);
        }
    } catch (const std::exception &) {
        // The process cannot start more threads, so arm() refuses.
    }
}

PageTrap::~PageTrap() {
    if (thread_.joinable()) {
        disarm();
        watch_->state = Watch::State::closing;
        watch_->wake_all();
        thread_.join();
    }
    if (watch_ != nullptr) {
        remove_watch(*watch_);
    }
    if (was_blocked_) {
        mask_faults(SIG_BLOCK);
    }
}

bool PageTrap::arm(Fill fill) {
    if (!thread_.joinable() || !handles_faults()) {
        disarm();
        return false;
    }
    // Each time, since the mask may have been restored. A blocked fault would kill the process.
    was_blocked_ = mask_faults(SIG_UNBLOCK) || was_blocked_;
    const std::lock_guard lock(mutex_);
    if (watch_->state == Watch::State::open) {
        watch_->state = Watch::State::armed;
        if (mprotect(pages_.data(), pages_.size(), PROT_NONE) != 0) {
            unprotect(); // it may have succeeded for a part
            return false;
        }
    }
    fill_ = std::move(fill);
    return true;
}

void PageTrap::drop_fill() {
    const std::lock_guard lock(mutex_);
    fill_ = nullptr;
}

void PageTrap::disarm() {
    const std::lock_guard lock(mutex_);
    if (watch_ != nullptr && watch_->state != Watch::State::open) {
        unprotect();
    }
}

void PageTrap::unprotect() {
    mprotect(pages_.data(), pages_.size(), PROT_READ | PROT_WRITE);
    watch_->state = Watch::State::open;
    watch_->wake_all();
}

void PageTrap::serve() {
    for (Watch::State state{}; (state = watch_->state) != Watch::State::closing;) {
        if (state != Watch::State::touched) {
            watch_->wait_while(state);
            continue;
        }
        const std::lock_guard lock(mutex_);
        if (watch_->state == Watch::State::touched) {
            if (fill_) {
                fill_aside();
            }
            unprotect();
        }
    }
}

/// Other threads must not see the pages half filled. So they are filled at another address, while
/// their own stays protected, and moved back at once. They remain the same pages, so a file or a
/// driver that has them keeps them.
void PageTrap::fill_aside() {
    const std::size_t size = pages_.size();
    constexpr int to_address = MREMAP_MAYMOVE | MREMAP_FIXED;
    // Sanitizers learn of a new address from mmap(), and not from mremap().
    void *aside = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (aside == MAP_FAILED) {
        fill_({});
        return;
    }
    if (mremap(pages_.data(), size, size, to_address | MREMAP_DONTUNMAP, aside) == MAP_FAILED) {
        // `aside` is left: Linux may have unmapped it, and given its address to another thread.
        fill_({});
        return;
    }
    const bool writable = mprotect(aside, size, PROT_READ | PROT_WRITE) == 0;
    fill_({static_cast<std::byte *>(aside), writable ? size : 0});
    if (mremap(aside, size, size, to_address, pages_.data()) == MAP_FAILED) {
        munmap(aside, size);
        fill_({});
    }
}

} // namespace hetsched::portable::detail
