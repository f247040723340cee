// SPDX-License-Identifier: MIT
// Gives the client's C API the library's connector.
#include "client/c_api.hpp"
#include "runtime/embedded.hpp"

int hetsched_acquire(const char *unit_or_kind, hetsched_grant **grant) {
    using namespace hetsched::detail;
    return acquire_grant(connect_shared_or_embedded, unit_or_kind, grant);
}
