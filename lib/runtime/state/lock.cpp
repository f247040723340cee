// SPDX-License-Identifier: MIT
#include "runtime/state/lock.hpp"

#include "runtime/state/stream.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <limits>

namespace hetsched::detail {
namespace {

/// Returns the type that fcntl() leaves in the lock, or F_UNLCK if it fails.
short lock_range(int fd, int command, short type, off_t start, off_t length) {
    struct flock range {};
    range.l_type = type;
    range.l_whence = SEEK_SET;
    range.l_start = start;
    range.l_len = length;
    return fcntl(fd, command, &range) == 0 ? range.l_type : short{F_UNLCK};
}

} // namespace

// Closing is not enough: a child that has just been started may not have closed its copy yet.
LockableFile::~LockableFile() {
    if (fd_.intact()) {
        flock(fd(), LOCK_UN);
        lock_range(fd(), F_OFD_SETLK, F_UNLCK, 0, 0);
    }
}

bool LockableFile::open(int folder, const char *name, int flags, unsigned mode) {
    errno = -fd_.reset([&] { return openat(folder, name, flags | O_CLOEXEC, mode); });
    return fd() >= 0;
}

bool LockableFile::try_lock() {
    return flock(fd(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

// A name stands for one byte of the folder. A folder cannot be opened for writing, so it takes only
// shared locks. Each run therefore takes one and then looks for another's: two runs may both give
// up, but both cannot succeed.
bool LockableFile::try_lock_name(const std::string &name) {
    Checksum hash;
    hash.add(name.data(), name.size());
    const auto byte = static_cast<off_t>(hash.value() % std::numeric_limits<off_t>::max());
    lock_range(fd(), F_OFD_SETLK, F_RDLCK, byte, 1);
    if (lock_range(fd(), F_OFD_GETLK, F_WRLCK, byte, 1) == F_UNLCK) {
        return true;
    }
    lock_range(fd(), F_OFD_SETLK, F_UNLCK, byte, 1);
    return false;
}

bool LockableFile::is_at(int folder, const std::string &name) const {
    struct stat mine {};
    struct stat named {};
    return fstat(fd(), &mine) == 0 && fstatat(folder, name.c_str(), &named, 0) == 0 &&
           mine.st_dev == named.st_dev && mine.st_ino == named.st_ino;
}

} // namespace hetsched::detail
