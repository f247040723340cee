// SPDX-License-Identifier: MIT
// What the two kinds of connection share: a descriptor and mapped pages, which a forked child
// loses.
#pragma once

#include "base/fd.hpp"
#include "base/fork.hpp"
#include "client/connection.hpp"

namespace hetsched::detail {

class ConnectionBase : public Connection {
  public:
    int open(const std::function<int()> &how) { return fd_.reset(how); }
    [[nodiscard]] int fd() const override { return fd_.get(); }
    [[nodiscard]] bool inherited() const override { return fd_.get() < 0; }

  protected:
    using Connection::Connection;

    Mapping page_;
    Mapping liveness_;

  private:
    // A forked child does not inherit the mappings, and must not unmap them: it may have mapped
    // something else at their addresses.
    PrivateFd fd_{[this] {
        set_pages(nullptr, nullptr);
        page_.release();
        liveness_.release();
    }};
};

} // namespace hetsched::detail
