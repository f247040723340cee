// SPDX-License-Identifier: MIT
#include "control/status/status.hpp"

#include "control/host.hpp"
#include "control/rule_warnings.hpp"
#include "control/status/pending_file.hpp"

namespace hetsched::ctl {

Snapshot read_status() {
    Snapshot snapshot = Host().snapshot();
    find_outsiders(snapshot);
    for (const std::string &problem : read_pending(snapshot.address)) {
        snapshot.warnings.push_back("pending since start-up: " + problem);
    }
    std::ranges::copy(rule_warnings(snapshot, snapshot.rules.all()),
                      std::back_inserter(snapshot.warnings));
    return snapshot;
}

} // namespace hetsched::ctl
