// SPDX-License-Identifier: MIT
#include "intercept/memory/restore_lock.hpp"

#include "base/fork.hpp"
#include "client/unit_lock.hpp"
#include "intercept/memory/messages.hpp"
#include "intercept/not_cancelled.hpp"
#include "intercept/range_claims.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstring>

namespace hetsched::intercept {
namespace {

/// No unit's name has a colon.
std::string lock_name(const Device &device) {
    std::string name = "memory:" + device.id.identity().substr(0, 128);
    std::ranges::replace(name, '/', '_');
    return name;
}

} // namespace

std::string RestoreLock::path(const Device &device) {
    return detail::UnitLock::path(lock_name(device));
}

Bytes RestoreLock::claimed(const Device &device) {
    const NotCancelled not_cancelled;
    const Fd file(open(path(device).c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
    return file ? sum_of_claims(file.get(), 0) : 0;
}

RestoreLock::RestoreLock(const Device &device, Bytes bytes) {
    detail::PrivateFd file; // a child that inherited it would keep the lock
    const int error =
        file.reset([&] { return detail::UnitLock::open_file(lock_name(device)).release(); });
    if (error == 0 && claim_range(file.get(), 0, bytes)) {
        others_ = sum_of_claims(file.get(), 0);
        file_ = Mapping(1, PROT_NONE, MAP_PRIVATE, file.get()); // as in UnitLock
    }
    static std::atomic_flag warned;
    if (!file_ && !warned.test_and_set()) {
        say("cannot lock " + path(device) + ": " + std::strerror(errno) +
            "; until that is mended, only the host keeps restores on the card apart");
    }
}

} // namespace hetsched::intercept
