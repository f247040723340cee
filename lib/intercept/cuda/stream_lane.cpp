// SPDX-License-Identifier: MIT
#include "intercept/cuda/stream_lane.hpp"

#include "base/fork.hpp"

#include <map>

namespace hetsched::intercept::cuda {
namespace {

/// The lanes that threads share.
struct Lanes {
    /// Held throughout suspend_queries(), so that a second caller waits for the first.
    std::mutex suspending;
    std::mutex mutex;
    /// Only the legacy stream has a context in its key.
    std::map<std::pair<Stream, ContextHandle>, std::shared_ptr<StreamLane>> known;
};

} // namespace

StreamLane::StreamLane(const std::shared_ptr<Context> &context, Stream stream)
    : Lane(context->gate, true), context_(context), stream_(stream),
      queryable_(stream != handle_of(DefaultStream::per_thread) && real::cuStreamQuery.exists()),
      tail_(context, EventKind::untimed) {}

std::shared_ptr<StreamLane> StreamLane::of(Stream stream, ContextHandle context) {
    const auto owner = Context::of(context);
    if (!owner) {
        return nullptr;
    }
    auto fresh = std::make_shared<StreamLane>(owner, stream);
    if (stream == handle_of(DefaultStream::per_thread)) {
        return fresh;
    }
    auto &lanes = detail::per_process<Lanes>();
    const std::lock_guard lock(lanes.mutex);
    std::erase_if(lanes.known, [](const auto &entry) { return entry.second->stale(); });
    const bool legacy = stream == handle_of(DefaultStream::legacy);
    return lanes.known.try_emplace({stream, legacy ? context : nullptr}, fresh).first->second;
}

void StreamLane::retire(Stream stream) {
    auto &lanes = detail::per_process<Lanes>();
    std::unique_lock listing(lanes.mutex);
    const auto entry = lanes.known.extract({stream, nullptr});
    listing.unlock();
    if (entry) {
        StreamLane &lane = *entry.mapped();
        const std::lock_guard lock(lane.mutex_);
        if (!queries_suspended()) {
            lane.switch_to_tail();
        }
        lane.retired_ = true;
    }
}

void StreamLane::suspend_queries() {
    auto &lanes = detail::per_process<Lanes>();
    const std::lock_guard first(lanes.suspending);
    if (suspensions++ != 0) {
        return;
    }
    std::unique_lock listing(lanes.mutex);
    const auto known = lanes.known;
    listing.unlock();
    for (const auto &[key, lane] : known) {
        const std::lock_guard lock(lane->mutex_); // waits for a query that has begun
        lane->switch_to_tail();
    }
}

void StreamLane::resume_queries() {
    for (unsigned count = suspensions;
         count != 0 && !suspensions.compare_exchange_weak(count, count - 1);) {
    }
}

bool StreamLane::idle() {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) {
        return false; // the holder is recording the tail, which blocks if the stream is full
    }
    return queryable_ && !retired_ && !queries_suspended() ? query_stream() != not_ready
                                                           : tail_.reached();
}

void StreamLane::record_tail() {
    const std::lock_guard lock(mutex_);
    tail_.record(stream_);
}

/// The check is for captures begun through a function that is newer than the shim.
Result StreamLane::query_stream() {
    return context_->query(
        [&] { return executes(stream_) ? real::cuStreamQuery(stream_) : success; });
}

/// An event in the legacy stream would make each blocking stream wait for the others, which the
/// program has not asked for. That lane therefore counts as idle until its next launch.
void StreamLane::switch_to_tail() {
    if (queryable_ && !retired_ && stream_ != handle_of(DefaultStream::legacy) &&
        query_stream() == not_ready) {
        tail_.record(stream_);
    }
}

} // namespace hetsched::intercept::cuda
