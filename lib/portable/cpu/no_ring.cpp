// SPDX-License-Identifier: MIT
// Takes the place of ring.cpp in a build without user-level threads.
#include "portable/cpu/ring.hpp"

#include <hetsched/portable.hpp>

namespace hetsched::portable {

bool has_user_threads() {
    return false;
}

detail::Ring::~Ring() = default;

Stop detail::Ring::run(const Code &, const Call &, const Box &) {
    throw Error(Errc::usage, "this build has no user-level threads; build with USER_THREADS=1");
}

} // namespace hetsched::portable
