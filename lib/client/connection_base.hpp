// SPDX-License-Identifier: MIT
// What the two kinds of connection share: a descriptor and pages that end at a fork.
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
    Mapping life_;

  private:
    // The child has no such mappings, and may have put something else in their place.
    PrivateFd fd_{[this] {
        watch(nullptr, nullptr);
        page_.release();
        life_.release();
    }};
};

} // namespace hetsched::detail
