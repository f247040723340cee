// SPDX-License-Identifier: MIT
#pragma once

#include "intercept/cuda/stream_lane.hpp"

#include <unordered_map>

namespace hetsched::intercept::cuda {

/// The shim's state for one thread. It caches the lanes that the thread has used, so that a launch
/// takes no lock and changes no reference count.
class ThreadState {
  public:
    /// Made at first use, and again after a fork. It outlives the thread's thread_local objects,
    /// whose destructors may launch.
    static ThreadState &current();

    /// Valid until the next call. Null if the driver rejects the stream; it will then refuse the
    /// launch too.
    StreamLane *lane(Stream stream);

    /// Set while the driver launches, in case it does so through its own exported names.
    bool launching = false;

  private:
    /// A default stream is another stream in each context. The others have a null context here.
    using Key = std::pair<Stream, ContextHandle>;

    struct Hash {
        std::size_t operator()(const Key &key) const noexcept {
            return std::hash<Stream>()(key.first) ^ std::hash<ContextHandle>()(key.second);
        }
    };

    static ThreadState &make();
    StreamLane *add(const Key &key);

    unsigned fork_generation_ = 0;
    std::unordered_map<Key, std::shared_ptr<StreamLane>, Hash> lanes_;
    Key last_key_;
    StreamLane *last_ = nullptr; ///< the entry of lanes_ for that key, or null
};

} // namespace hetsched::intercept::cuda
