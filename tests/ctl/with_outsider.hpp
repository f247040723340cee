// SPDX-License-Identifier: MIT
// Outsiders that a test adds and charges itself, in the watcher's place.
#pragma once

#include "client/connection.hpp"
#include "ctl/fixture.hpp"

#include <unistd.h>

namespace hetsched::ctl::test {

/// A process that does nothing, and is an outsider on the host's first unit while this lives.
class ScriptedOutsider {
  public:
    explicit ScriptedOutsider(const std::string &name, const Options &options = {})
        : process_(Process::spawn({"sh", "-c", "echo ready; exec sleep 600"}, options)) {
        std::vector<hetsched_unit> units;
        check(connection_ && process_.prints("ready")
                  ? connection_->list(HETSCHED_LIST_UNITS, units)
                  : -ECONNRESET);
        auto process = detail::sized<hetsched_process>();
        process.pid = pid();
        process.unit = units.at(0).id;
        detail::set_text(process.name, name);
        check(connection_->call(HETSCHED_OUTSIDER_ADD, &process));
    }

    [[nodiscard]] pid_t pid() const { return process_.pid(); }

    /// It has 1 MiB.
    void charge(std::chrono::nanoseconds time, double busy, std::uint32_t flags = 0) const {
        auto charge = detail::sized<hetsched_charge>();
        charge.flags = flags;
        charge.device_ns = time.count();
        charge.bytes = 1 << 20;
        charge.busy = static_cast<std::uint32_t>(busy * HETSCHED_LOAD_SCALE);
        check(connection_->call(HETSCHED_CHARGE, &charge));
    }

  private:
    static void check(int error) {
        if (error != 0) {
            throw std::runtime_error(detail::explain(error));
        }
    }

    Process process_;
    std::unique_ptr<detail::Connection> connection_ =
        detail::connect_shared(std::chrono::minutes(1)).connection;
};

} // namespace hetsched::ctl::test
