// SPDX-License-Identifier: MIT
// What the shim keeps for each of the program's contexts: its card's gate, and events.
#pragma once

#include "intercept/cuda/driver.hpp"
#include "intercept/gate.hpp"

#include <mutex>
#include <shared_mutex>
#include <vector>

namespace hetsched::intercept::cuda {

/// Thread-safe.
class Context : public std::enable_shared_from_this<Context> {
  public:
    /// Null if the driver finds fault with the stream; it will then refuse the launch too.
    static std::shared_ptr<Context> of(Stream stream);

    /// Called before the driver may destroy these contexts, and our events with them. Their work in
    /// flight then counts as done. A context that lives on is met afresh at its next launch.
    static void forget(const std::function<bool(const Context &)> &doomed);

    Context(ContextHandle context, int card, const Device &identity);

    /// Follows the work that is in the stream now. Null if it cannot.
    std::unique_ptr<Work> watch(Stream stream);

    OpaqueContext *const handle;
    const int device;
    const std::string uuid;
    Gate &gate;

  private:
    class EventWork;

    Event borrow();

    std::shared_mutex life_; ///< shared while an event is with the driver; taken before `pool_`
    bool forgotten_ = false;
    std::mutex pool_;
    std::vector<Event> all_;
    std::vector<Event> idle_;
};

} // namespace hetsched::intercept::cuda
