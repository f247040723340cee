// SPDX-License-Identifier: MIT
// Gives the client's C API the library's connector.
#include "client/c_api.hpp"
#include "runtime/embedded.hpp"

using hetsched::detail::connect_shared_or_embedded;

int hetsched_acquire(const char *unit_or_kind, hetsched_grant **grant) {
    return hetsched::detail::acquire_grant(connect_shared_or_embedded, unit_or_kind, grant);
}

int hetsched_acquire_timeout(const char *unit_or_kind, long long timeout_ns,
                             hetsched_grant **grant) {
    return hetsched::detail::acquire_grant(connect_shared_or_embedded, unit_or_kind, timeout_ns,
                                           grant);
}

int hetsched_enqueue(const char *unit_or_kind, hetsched_grant **grant) {
    return hetsched::detail::enqueue_grant(connect_shared_or_embedded, unit_or_kind, grant);
}
