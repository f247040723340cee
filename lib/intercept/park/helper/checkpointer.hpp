// SPDX-License-Identifier: MIT
// Takes one process through the driver's states:
//
//              Lock            Checkpoint
//     RUNNING ------> LOCKED --------------> CHECKPOINTED
//             <------        <--------------
//              Unlock           Restore
//
// It remembers nothing between requests. The driver is asked for the state before every step, so a
// helper can go on from wherever another was killed.
#pragma once

#include "intercept/park/helper/cards.hpp"
#include "intercept/park/process_id.hpp"
#include "intercept/park/protocol.hpp"

namespace hetsched::intercept::park {

class Checkpointer {
  public:
    /// The driver has been started.
    Checkpointer(const DriverLibrary &driver, ProcessId process);

    Reply handle(const Request &request);

  private:
    /// CUprocessState, and one for when the driver will not say.
    enum class State { running, locked, checkpointed, failed, unknown };

    Outcome park(const Request &request);
    void lock_and_checkpoint(const Request &request);
    Outcome restore(const Request &request);
    Outcome measure(const Request &request);
    Outcome unlock_if_locked();

    std::optional<Claim> claim_host_memory(std::uint64_t bytes, Time patience);
    std::optional<std::vector<Claim>> claim_room(const Request &request);
    State state();
    CallResult step(const char *function, std::uint32_t first_argument = 0);
    void note(hetsched_obstacle obstacle, const std::string &why);

    const DriverLibrary &driver_;
    ProcessId process_;
    Cards cards_;
    Reply reply_;
};

} // namespace hetsched::intercept::park
