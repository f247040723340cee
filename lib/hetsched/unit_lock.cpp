// SPDX-License-Identifier: MIT
#include "hetsched/unit_lock.hpp"

#include "hetsched/link.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace hetsched::detail {
namespace {

std::string path_of(std::string_view unit) {
    return std::string("/run/lock/hetsched-").append(unit) + ".lock";
}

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

bool UnitLock::exists(std::string_view unit) {
    return unit.find('/') == std::string_view::npos && access(path_of(unit).c_str(), F_OK) == 0;
}

void UnitLock::take(std::string_view unit, bool shared) {
    if (!file_ || file_->get() < 0 || unit != unit_) {
        unit_ = unit;
        const std::string path = path_of(unit);
        if (const int error = file_.emplace().reset([&] { return open_or_create(path); })) {
            static std::atomic_flag warned;
            if (!warned.test_and_set()) {
                warn("cannot open " + path + ": " + std::strerror(-error) +
                     "; until /run/lock is writable, only the host keeps jobs on the unit apart");
            }
            return;
        }
    }
    held_ = TEMP_FAILURE_RETRY(flock(file_->get(), shared ? LOCK_SH : LOCK_EX)) == 0;
}

void UnitLock::drop() {
    if (std::exchange(held_, false) && file_) {
        flock(file_->get(), LOCK_UN);
    }
}

} // namespace hetsched::detail
