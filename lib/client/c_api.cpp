// SPDX-License-Identifier: MIT
#include "client/c_api.hpp"

#include "client/grant_handle.hpp"

#include <cerrno>

using hetsched::detail::Connector;
using hetsched::detail::GrantHandle;
using std::chrono::nanoseconds;

struct hetsched_grant : GrantHandle {
    using GrantHandle::GrantHandle;
};

namespace {

thread_local std::array<char, 512> last_error;

int fail(int error, std::string_view problem) {
    last_error[problem.copy(last_error.data(), last_error.size() - 1)] = '\0';
    return error;
}

/// No exception may reach C, except the one with which a thread is cancelled.
template <typename Call> int guarded(Call call) {
    try {
        return call();
    } catch (const std::exception &error) {
        return fail(-ENOMEM, error.what());
    }
}

int negative_timeout() {
    return fail(-EINVAL, "the time-out is negative; give zero to try, or LLONG_MAX for no limit");
}

/// Calls a member function of the grant. It is out of line, to keep a checkpoint's fast path short.
template <auto member, typename... Arguments>
[[gnu::noinline]] int call(hetsched_grant *grant, Arguments... arguments) {
    if (grant == nullptr) {
        return fail(-EINVAL, "the grant is null; get one from hetsched_acquire");
    }
    return guarded([&] {
        const int result = (grant->*member)(arguments...);
        return result < 0 ? fail(result, grant->problem()) : result;
    });
}

/// Makes a grant, and keeps it if `start` succeeds.
template <typename Start>
int make_grant(Connector connector, const char *unit_or_kind, hetsched_grant **grant, Start start) {
    if (grant != nullptr) {
        *grant = nullptr;
    }
    if (unit_or_kind == nullptr || *unit_or_kind == '\0' || grant == nullptr) {
        return fail(-EINVAL, "hetsched_acquire needs a unit's name or a kind, and a place to put "
                             "the grant");
    }
    return guarded([&] {
        auto made = std::make_unique<hetsched_grant>(unit_or_kind, connector);
        const int error = start(made.get());
        *grant = error == 0 ? made.release() : nullptr;
        return error;
    });
}

bool may_go_on(hetsched_grant *grant) {
    return grant != nullptr && !grant->needs_checkpoint();
}

} // namespace

namespace hetsched::detail {

int acquire_grant(Connector connector, const char *unit_or_kind, hetsched_grant **grant) {
    return make_grant(connector, unit_or_kind, grant, call<&GrantHandle::acquire>);
}

int acquire_grant(Connector connector, const char *unit_or_kind, long long timeout_ns,
                  hetsched_grant **grant) {
    return make_grant(connector, unit_or_kind, grant, [&](hetsched_grant *made) {
        return hetsched_checkpoint_timeout(made, timeout_ns);
    });
}

int enqueue_grant(Connector connector, const char *unit_or_kind, hetsched_grant **grant) {
    return make_grant(connector, unit_or_kind, grant, call<&GrantHandle::enqueue>);
}

} // namespace hetsched::detail

int hetsched_checkpoint(hetsched_grant *grant) {
    return may_go_on(grant) ? 0 : call<&GrantHandle::checkpoint>(grant);
}

int hetsched_checkpoint_timeout(hetsched_grant *grant, long long timeout_ns) {
    if (timeout_ns < 0) {
        return negative_timeout();
    }
    return may_go_on(grant) ? 0 : call<&GrantHandle::wait>(grant, nanoseconds(timeout_ns));
}

int hetsched_poll(hetsched_grant *grant, long long timeout_ns) {
    if (timeout_ns < 0) {
        return negative_timeout();
    }
    return may_go_on(grant) ? 0 : call<&GrantHandle::poll>(grant, nanoseconds(timeout_ns));
}

int hetsched_fd(hetsched_grant *grant) {
    return call<&GrantHandle::fd>(grant);
}

void hetsched_cancel(hetsched_grant *grant) {
    if (grant != nullptr) {
        guarded([&] {
            grant->cancel();
            return 0;
        });
    }
}

void hetsched_release(hetsched_grant *grant) {
    delete grant;
}

const char *hetsched_unit_name(const hetsched_grant *grant) {
    return grant != nullptr ? grant->unit_name() : "";
}

const char *hetsched_unit_identity(const hetsched_grant *grant) {
    return grant != nullptr ? grant->unit_identity() : "";
}

const char *hetsched_last_error() {
    return last_error.data();
}
