// SPDX-License-Identifier: MIT
// Replaces user_threads.cpp in a build without user-level threads.
#include "portable/cpu/user_threads.hpp"

#include <hetsched/portable.hpp>

namespace hetsched::portable {

bool has_user_threads() {
    return false;
}

detail::UserThreads::~UserThreads() = default;

Stop detail::UserThreads::run(const Code &, const Call &, const Box &) {
    throw Error(Errc::usage, "this build has no user-level threads; build with USER_THREADS=1");
}

} // namespace hetsched::portable
