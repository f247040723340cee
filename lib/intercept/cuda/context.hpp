// SPDX-License-Identifier: MIT
// What the shim keeps for each of the program's contexts: its card's gate, and events.
#pragma once

#include "intercept/cuda/driver.hpp"
#include "intercept/gate.hpp"

#include <mutex>
#include <shared_mutex>
#include <vector>

namespace hetsched::intercept::cuda {

/// The shim's state for one CUDA context. Thread-safe.
class Context : public std::enable_shared_from_this<Context> {
  public:
    /// The stream's context. Null if the driver rejects the stream; it will then refuse the launch
    /// too.
    static std::shared_ptr<Context> of(Stream stream);

    /// Called before the driver may destroy these contexts, and our events with them. Their work in
    /// flight then counts as done. If a context survives after all, its next launch makes a new
    /// Context for it.
    static void forget(const std::function<bool(const Context &)> &matches);

    Context(ContextHandle context, int card, const Device &identity);

    /// Records an event, to track the work that is in the stream now. Null if that fails.
    std::unique_ptr<Work> watch(Stream stream);

    OpaqueContext *const handle;
    const int device;
    const std::string uuid;
    Gate &gate;

  private:
    class EventWork;

    Event take_event();

    /// Held shared during each driver call on an event. Take it before `pool_mutex_`.
    std::shared_mutex lifetime_mutex_;
    bool forgotten_ = false;
    std::mutex pool_mutex_;
    std::vector<Event> all_;
    std::vector<Event> idle_;
};

} // namespace hetsched::intercept::cuda
