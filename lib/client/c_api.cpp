// SPDX-License-Identifier: MIT
#include "client/c_api.hpp"

#include <cerrno>

using hetsched::detail::TaskClient;
using hetsched::detail::TaskRequest;

struct hetsched_grant {
    TaskClient client;
    std::string wanted;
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

[[gnu::noinline]] int slow_checkpoint(hetsched_grant *grant) {
    if (grant == nullptr) {
        return fail(-EINVAL, "hetsched_checkpoint needs a grant from hetsched_acquire");
    }
    return guarded([&] {
        const int error = grant->client.checkpoint(false);
        return error != 0 ? fail(error, grant->client.problem()) : 0;
    });
}

} // namespace

int hetsched::detail::acquire_grant(Connector connector, const char *unit_or_kind,
                                    hetsched_grant **grant) {
    if (grant != nullptr) {
        *grant = nullptr;
    }
    if (unit_or_kind == nullptr || *unit_or_kind == '\0' || grant == nullptr) {
        return fail(-EINVAL, "hetsched_acquire needs a unit's name or a kind, and a place to put "
                             "the grant");
    }
    return guarded([&] {
        TaskRequest request;
        request.wanted = unit_or_kind;
        std::unique_ptr<hetsched_grant> made(
            new hetsched_grant{TaskClient(std::move(request), connector), unit_or_kind});
        if (const int error = made->client.acquire()) {
            return fail(error, made->client.problem());
        }
        *grant = made.release();
        return 0;
    });
}

int hetsched_checkpoint(hetsched_grant *grant) {
    if (grant != nullptr) {
        grant->client.after_step();
    }
    return grant != nullptr && !grant->client.attention() ? 0 : slow_checkpoint(grant);
}

void hetsched_release(hetsched_grant *grant) {
    delete grant;
}

const char *hetsched_unit_name(const hetsched_grant *grant) {
    if (grant == nullptr) {
        return "";
    }
    const hetsched_unit &unit = grant->client.grant().unit;
    return unit.id != 0 ? unit.name : grant->wanted.c_str();
}

const char *hetsched_unit_identity(const hetsched_grant *grant) {
    return grant != nullptr ? grant->client.grant().unit.identity : "";
}

const char *hetsched_last_error() {
    return last_error.data();
}
