// SPDX-License-Identifier: MIT
// The gate's view of a CUDA stream.
//
// The lane normally asks the driver whether its stream is idle, so a launch needs no event. Where
// the stream must not be queried, the lane asks an event behind the last launch, its *tail*:
//
//   - A per-thread default stream has no handle that another thread could use.
//   - A destroyed stream may still have work in flight.
//   - Querying a stream invalidates a capture that it is part of. Any stream can join a capture by
//     waiting for an event, and the legacy stream is tied to every blocking one. So no stream is
//     queried while the process has a capture under way.
//
// A query counts copies as work too. Work that is in the legacy stream as a capture begins goes
// uncharged, since an event there would synchronise other streams. A capture begun by a function
// newer than CUDA 13.0 is seen only just before each query.
#pragma once

#include "intercept/cuda/context.hpp"

namespace hetsched::intercept::cuda {

/// Thread-safe.
class StreamLane final : public Lane {
  public:
    /// The lane of a stream in `context`. A per-thread stream gets a new one, for the caller to
    /// keep. Null if the driver rejects the context.
    static std::shared_ptr<StreamLane> of(Stream stream, ContextHandle context);

    /// Called before the driver destroys the stream.
    static void retire(Stream stream);

    /// Once this returns, no stream is queried until resume_queries() has been called as often.
    static void suspend_queries();
    static void resume_queries();
    static bool queries_suspended() { return suspensions != 0; }

    StreamLane(const std::shared_ptr<Context> &context, Stream stream);

    bool idle() override;

    /// Called by the launching thread.
    void after_launch() {
        if (!queryable_ || queries_suspended()) {
            record_tail();
        }
    }

    /// Whether the driver may have given the handle to another stream.
    [[nodiscard]] bool stale() const {
        return retired_.load(std::memory_order_relaxed) || context_->forgotten();
    }

    [[nodiscard]] const std::shared_ptr<Context> &context() const { return context_; }
    [[nodiscard]] Stream stream() const { return stream_; }

  private:
    void record_tail();
    Result query_stream();
    void switch_to_tail();

    static inline std::atomic<unsigned> suspensions = 0;

    const std::shared_ptr<Context> context_;
    OpaqueStream *const stream_;
    const bool queryable_;
    std::mutex mutex_; ///< held during each use of the stream or the tail
    std::atomic<bool> retired_ = false;
    PooledEvent tail_;
};

} // namespace hetsched::intercept::cuda
