// SPDX-License-Identifier: MIT
// What the shim keeps for each of the program's contexts: its card's gate, and events.
#pragma once

#include "intercept/cuda/driver.hpp"
#include "intercept/cuda/entry.hpp"
#include "intercept/gate.hpp"

#include <array>
#include <functional>
#include <mutex>
#include <shared_mutex>
#include <vector>

namespace hetsched::intercept::cuda {

/// Whether work that is put in the stream now will run. False if it would be captured or would
/// invalidate a capture, and if the driver rejects the stream.
bool executes(Stream stream);

/// Puts this thread in the relaxed capture mode for a while. Otherwise, a query would invalidate a
/// graph capture that any thread has begun in the default mode.
class RelaxedCaptureMode {
  public:
    RelaxedCaptureMode() { exchange(); }
    RelaxedCaptureMode(const RelaxedCaptureMode &) = delete;
    RelaxedCaptureMode &operator=(const RelaxedCaptureMode &) = delete;
    ~RelaxedCaptureMode() { exchange(); }

  private:
    static constexpr int relaxed = 2;

    void exchange() { real::cuThreadExchangeStreamCaptureMode(&mode_); }

    int mode_ = relaxed;
};

class PushedContext {
  public:
    explicit PushedContext(ContextHandle context)
        : pushed_(real::cuCtxPushCurrent_v2(context) == success) {}
    PushedContext(const PushedContext &) = delete;
    PushedContext &operator=(const PushedContext &) = delete;
    ~PushedContext() {
        if (ContextHandle ours = nullptr; pushed_) {
            real::cuCtxPopCurrent_v2(&ours);
        }
    }

  private:
    bool pushed_;
};

enum class EventKind { untimed, timed };

/// The shim's state for one CUDA context. Thread-safe.
class Context {
  public:
    /// Null if the driver rejects the handle; it will then refuse the launch too.
    static std::shared_ptr<Context> of(ContextHandle context);

    /// Called before the driver may destroy these contexts, and our events with them. Their work in
    /// flight then counts as done. If a context survives after all, its next launch makes a new
    /// Context for it.
    static void forget(const std::function<bool(const Context &)> &matches);

    Context(ContextHandle context, int card, const Device &identity);

    [[nodiscard]] bool forgotten() const { return forgotten_.load(std::memory_order_relaxed); }

    /// Makes a driver call that does not block, from any thread, unless the context is forgotten or
    /// the process is parked. Either way, its work counts as done.
    template <typename Call> Result query(Call call) {
        const OwnCall unparked;
        const std::shared_lock alive(lifetime_mutex_);
        if (!unparked || forgotten()) {
            return invalid_context;
        }
        const RelaxedCaptureMode relaxed;
        const PushedContext current(handle);
        return call();
    }

    OpaqueContext *const handle;
    const int device;
    const std::string uuid;
    Gate &gate;

  private:
    friend class PooledEvent;

    Event take_event(EventKind kind);

    /// Held shared during each of the shim's own driver calls. Take it before `pool_mutex_`.
    std::shared_mutex lifetime_mutex_;
    std::atomic<bool> forgotten_ = false;
    std::mutex pool_mutex_;
    std::vector<Event> all_;
    std::array<std::vector<Event>, 2> spare_; ///< by kind
};

/// An event from a context's pool, taken at first use. Not thread-safe.
class PooledEvent {
  public:
    PooledEvent(std::shared_ptr<Context> context, EventKind kind)
        : context_(std::move(context)), kind_(kind) {}
    PooledEvent(const PooledEvent &) = delete;
    PooledEvent &operator=(const PooledEvent &) = delete;
    ~PooledEvent();

    /// Takes the event now. False if the driver gives none.
    bool reserve();

    /// False if that fails. It never records into a capture.
    bool record(Stream stream);

    /// True also if it was never recorded, and after a failure.
    [[nodiscard]] bool reached() const;

    /// Both must be timed, and reached.
    [[nodiscard]] std::optional<std::chrono::nanoseconds> since(const PooledEvent &start) const;

  private:
    std::shared_ptr<Context> context_;
    EventKind kind_;
    Event event_ = nullptr;
};

} // namespace hetsched::intercept::cuda
