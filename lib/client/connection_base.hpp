// SPDX-License-Identifier: MIT
// What the two kinds of connection share: a descriptor and mapped pages, which a forked child
// loses.
#pragma once

#include "base/fd.hpp"
#include "base/fork.hpp"
#include "client/connection.hpp"

#include <poll.h>

namespace hetsched::detail {

class ConnectionBase : public Connection {
  public:
    int open(const std::function<int()> &how) { return fd_.reset(how); }

    /// Likewise, but a lack of descriptors is not what matters if nothing is at `path`.
    int open(const char *path, const std::function<int()> &how) {
        const int error = open(how);
        return is_out_of_files(error) && access(path, F_OK) != 0 ? -errno : error;
    }

    bool poll(std::chrono::nanoseconds limit) override {
        pollfd host{fd(), POLLIN, 0};
        const timespec time{limit.count() / std::nano::den, limit.count() % std::nano::den};
        return ppoll(&host, 1, &time, nullptr) > 0 || !fd_.intact();
    }
    [[nodiscard]] int fd() const override { return fd_.get(); }
    [[nodiscard]] bool inherited() const override { return fd_.get() < 0; }

  protected:
    using Connection::Connection;

    Mapping page_;
    Mapping liveness_;

    // A forked child does not inherit the mappings, and must not unmap them: it may have mapped
    // something else at their addresses.
    PrivateFd fd_{[this] {
        set_pages(nullptr, nullptr);
        page_.release();
        liveness_.release();
    }};
};

} // namespace hetsched::detail
