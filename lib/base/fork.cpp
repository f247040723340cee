// SPDX-License-Identifier: MIT
#include "base/fork.hpp"

#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <unordered_set>

namespace hetsched::detail {

struct ForkHandlers {
    std::mutex mutex;
    std::unordered_set<PrivateFd *> fds;
    std::atomic<unsigned> generation = 0;

    static ForkHandlers &get() {
        static ForkHandlers *const instance = [] {
            auto *handlers = new ForkHandlers;
            pthread_atfork([] { get().mutex.lock(); }, [] { get().mutex.unlock(); }, in_child);
            return handlers;
        }();
        return *instance;
    }

    static void in_child() {
        ++get().generation;
        for (PrivateFd *fd : get().fds) {
            close(fd->fd_);
            fd->fd_ = -1;
            if (fd->in_child_) {
                fd->in_child_();
            }
        }
        get().mutex.unlock();
    }
};

namespace {
// The handlers are installed when the library loads, so that no fork can interrupt their
// installation.
[[maybe_unused]] const ForkHandlers &installed = ForkHandlers::get();
} // namespace

unsigned fork_generation() {
    return ForkHandlers::get().generation;
}

PrivateFd::PrivateFd(std::function<void()> in_child) : in_child_(std::move(in_child)) {
    const std::lock_guard lock(ForkHandlers::get().mutex);
    ForkHandlers::get().fds.insert(this);
}

PrivateFd::~PrivateFd() {
    const std::lock_guard lock(ForkHandlers::get().mutex);
    ForkHandlers::get().fds.erase(this);
    if (fd_ >= 0) {
        close(fd_);
    }
}

int PrivateFd::reset(const std::function<int()> &open) {
    const std::lock_guard lock(ForkHandlers::get().mutex);
    if (fd_ >= 0) {
        close(fd_);
    }
    fd_ = open();
    return fd_ >= 0 ? 0 : -errno;
}

} // namespace hetsched::detail
