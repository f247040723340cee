// SPDX-License-Identifier: MIT
// The handler for SIGSEGV behind PageTrap. It takes no lock and calls no driver: it asks the trap's
// thread for the pages, and waits. So it can run on any thread, and on a small alternate stack.
#pragma once

#include "portable/sequence.hpp"

#include <sys/types.h>

#include <atomic>

namespace hetsched::portable::detail {

/// A range whose faults the handler takes. These are never freed, so that the handler needs no
/// lock.
struct Watch {
    /// The handler moves from `armed` to `touched`; the trap makes every other change.
    enum class State : int { unused, open, armed, touched, closing };

    std::atomic<State> state;
    std::atomic<std::byte *> begin;
    std::atomic<std::size_t> size;
    std::atomic<pid_t> process;

    // These two may be called in a signal handler.
    void wake_all();
    void wait_while(State value);
};

/// The first watch installs the handler, which passes other faults on to the program's. Returns
/// null if all watches are taken.
Watch *add_watch(Bytes pages);

/// Removing the last one puts the program's handler back.
void remove_watch(Watch &watch);

/// False if other code has replaced the handler. It is not installed again then: that code may pass
/// faults on to it, and the two would call each other for ever.
bool handles_faults();

} // namespace hetsched::portable::detail
