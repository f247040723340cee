// SPDX-License-Identifier: MIT
#include "base/fork.hpp"

#include "base/fd.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

namespace hetsched::detail {

struct ForkHandlers {
    std::mutex mutex;
    std::unordered_set<PrivateFd *> fds;
    std::unordered_map<int, PrivateFd *> owners; ///< of each number, since it was last opened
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
            fd->close();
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
    close();
}

bool PrivateFd::intact() const {
    struct stat status {};
    return !superseded_ && fstat(fd_, &status) == 0 && status.st_dev == device_ &&
           status.st_ino == inode_;
}

void PrivateFd::close() {
    if (intact()) {
        ::close(fd_);
    }
    if (fd_ >= 0 && !superseded_) {
        ForkHandlers::get().owners.find(fd_)->second = nullptr;
    }
    fd_ = -1;
}

int PrivateFd::reset(const std::function<int()> &open) {
    const std::lock_guard lock(ForkHandlers::get().mutex);
    close();
    Fd file(open());
    if (file && file.get() <= STDERR_FILENO) {
        file = Fd(fcntl(file.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    }
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0) {
        return -errno;
    }
    // Every open file of a device has the same inode, so that cannot tell two of ours apart.
    if (PrivateFd *earlier = std::exchange(ForkHandlers::get().owners[file.get()], this)) {
        earlier->superseded_ = true;
    }
    fd_ = file.release();
    device_ = status.st_dev;
    inode_ = status.st_ino;
    superseded_ = false;
    return 0;
}

} // namespace hetsched::detail
