// SPDX-License-Identifier: MIT
// What hetsched-park does. protocol.hpp has the command lines.
#pragma once

#include "intercept/park/process_id.hpp"
#include "intercept/park/verdict.hpp"

namespace hetsched::intercept::park {

/// Answers the process's requests, until it ends or closes the socket.
void serve(const std::string &driver_path, ProcessId process);

struct ProbeSetup {
    std::string program; ///< this one
    std::string driver;
    std::string card;
};

/// Runs the throwaway process, unless `again` is false and another probe gives the verdict first.
void probe(const ProbeSetup &setup, bool again);

/// Fills some device memory, has this process parked and restored, and checks the data.
Verdict be_throwaway(const ProbeSetup &setup);

} // namespace hetsched::intercept::park
