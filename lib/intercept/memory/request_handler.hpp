// SPDX-License-Identifier: MIT
#pragma once

#include "intercept/memory/messages.hpp"
#include "intercept/memory/reporter.hpp"

namespace hetsched::intercept {

/// Decides the requests that are queued on one footprint. The host takes one at a time, so those
/// that will not wait go first, and then the smallest. For the memory thread only.
class RequestHandler {
  public:
    using RequestPtr = Footprint::RequestPtr;

    RequestHandler(Footprint &footprint, Sources &sources, Reporter &reporter)
        : footprint_(footprint), sources_(sources), reporter_(reporter) {}

    /// While the process is not parked. It makes the round's report too.
    void serve(Round &round);

    /// While it is parked: ends the requests that need no room, and returns the others, with the
    /// one that was waiting at the host first.
    std::vector<RequestPtr> serve_parked();

    /// Admits a request, and keeps its room until the driver has answered.
    void grant(const RequestPtr &request);

  private:
    [[nodiscard]] bool patient(const MemoryRequest &request) const;
    [[nodiscard]] bool overdue(const MemoryRequest &request) const;
    bool assess_refusal(MemoryRequest &request);
    std::vector<RequestPtr> undecided();
    void decide_without_host(MemoryRequest &request);
    bool ask_host(const RequestPtr &request, Round &round);
    void over_limit(MemoryRequest &request);
    void no_room(MemoryRequest &request, std::uint32_t room, bool driver_may_decide);
    void say_waiting(MemoryRequest &request);

    Footprint &footprint_;
    Sources &sources_;
    Reporter &reporter_;

    RequestPtr taking_;
    Clock::time_point granted_at_;
    bool count_misleads_ = false; ///< a wait by count was in vain, and no grant has come since
    Bytes limit_said_ = unlimited;
    Throttle wait_said_;
    Throttle end_said_;
};

} // namespace hetsched::intercept
