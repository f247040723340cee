// SPDX-License-Identifier: MIT
#include "intercept/memory/restore_lock.hpp"

#include "base/fork.hpp"
#include "client/unit_lock.hpp"
#include "intercept/memory/messages.hpp"
#include "intercept/not_cancelled.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <vector>

namespace hetsched::intercept {
namespace {

/// A byte of a range stands for a mebibyte, and ranges begin at multiples of this.
constexpr off_t claim_spacing = off_t{1} << 26;
constexpr unsigned most_claims = 256;

/// No unit's name has a colon.
std::string lock_name(const Device &device) {
    std::string name = "memory:" + device.id.identity().substr(0, 128);
    std::ranges::replace(name, '/', '_');
    return name;
}

struct flock lock_range(short type, off_t start, off_t length) {
    struct flock range {};
    range.l_type = type;
    range.l_whence = SEEK_SET;
    range.l_start = start;
    range.l_len = length;
    return range;
}

/// Linux names any one lock in a range, so the search goes on at both sides of it.
Bytes sum_of_claims(int file) {
    Bytes sum = 0;
    std::vector<std::pair<off_t, off_t>> ranges{{0, std::numeric_limits<off_t>::max()}};
    for (unsigned found = 0; !ranges.empty() && found < most_claims;) {
        const auto [begin, end] = ranges.back();
        ranges.pop_back();
        struct flock lock = lock_range(F_WRLCK, begin, end - begin);
        if (begin < end && fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK &&
            lock.l_len > 0) {
            ++found;
            sum += static_cast<Bytes>(std::min(lock.l_len, claim_spacing)) * mebibyte;
            ranges.emplace_back(begin, std::max(begin, lock.l_start));
            ranges.emplace_back(lock.l_start + std::min(lock.l_len, end - lock.l_start), end);
        }
    }
    return sum;
}

} // namespace

std::string RestoreLock::path(const Device &device) {
    return detail::UnitLock::path(lock_name(device));
}

Bytes RestoreLock::claimed(const Device &device) {
    const NotCancelled not_cancelled;
    const Fd file(open(path(device).c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
    return file ? sum_of_claims(file.get()) : 0;
}

RestoreLock::RestoreLock(const Device &device, Bytes bytes) {
    detail::PrivateFd file; // a child that inherited it would keep the lock
    const int error =
        file.reset([&] { return detail::UnitLock::open_file(lock_name(device)).release(); });
    const auto length =
        static_cast<off_t>(std::min<Bytes>(bytes / mebibyte + 1, claim_spacing - 1));
    // A pid would not do, since containers repeat them.
    struct flock lock = lock_range(F_RDLCK, off_t{arc4random()} * claim_spacing, length);
    if (error == 0 && fcntl(file.get(), F_OFD_SETLK, &lock) == 0) {
        others_ = sum_of_claims(file.get());
        file_ = Mapping(1, PROT_NONE, MAP_PRIVATE, file.get()); // as in UnitLock
    }
    static std::atomic_flag warned;
    if (!file_ && !warned.test_and_set()) {
        say("cannot lock " + path(device) + ": " + std::strerror(errno) +
            "; until that is mended, only the host keeps restores on the card apart");
    }
}

} // namespace hetsched::intercept
