// SPDX-License-Identifier: MIT
#include "client/unit_lock.hpp"

#include "base/warn.hpp"
#include "client/shared_symbol.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>

namespace hetsched::detail {
namespace {

/// In a folder that everyone can write to, O_CREAT is refused on another user's file.
int open_or_create(const std::string &path) {
    constexpr int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    const int made = open(path.c_str(), flags | O_CREAT | O_EXCL, 0444);
    if (made < 0) {
        return open(path.c_str(), flags);
    }
    fchmod(made, 0444);
    return made;
}

} // namespace

std::string UnitLock::path(std::string_view unit) {
    return std::string("/run/lock/hetsched-").append(unit) + ".lock";
}

bool UnitLock::exists(std::string_view unit) {
    return unit.find('/') == std::string_view::npos && access(path(unit).c_str(), F_OK) == 0;
}

bool UnitLock::try_take(std::string_view unit, bool shared, bool quiet) {
    const Fd file(open_or_create(path(unit)));
    if (file && flock(file.get(), LOCK_NB | (shared ? LOCK_SH : LOCK_EX)) == 0) {
        // The lock lasts while the file is open. A mapping keeps it open, and unlike a descriptor
        // it can be withheld from every child, even one from a bare clone().
        file_ = Mapping(1, PROT_NONE, MAP_PRIVATE, file.get());
        owner_ = getpid();
        if (file_ && announced_) {
            LibraryState::add(LibraryState::locks, 1);
        }
    } else if (errno == EWOULDBLOCK) {
        return false;
    }

    static std::atomic_flag warned;
    if (!file_ && !quiet && !warned.test_and_set()) {
        warn("cannot lock " + path(unit) + ": " + std::strerror(errno) +
             "; until that is mended, only the host keeps jobs on the unit apart");
    }
    return true;
}

void UnitLock::drop() {
    if (file_ && announced_) {
        LibraryState::add(LibraryState::locks, -1);
    }
    if (file_ && owner_ != getpid()) {
        file_.release();
    }
    file_ = {};
}

} // namespace hetsched::detail
