// SPDX-License-Identifier: MIT
#pragma once

#include <map>
#include <mutex>

namespace hetsched::detail {

/// A thread-safe cache of drivers' handles, each made at its first use. While one is being made,
/// only the users of that key wait. If `make` throws, nothing is cached.
template <typename Key, typename Handle> class HandleCache {
  public:
    template <typename Make> Handle get(const Key &key, Make make) {
        Entry &entry = find(key);
        const std::lock_guard lock(entry.mutex);
        if (entry.handle == nullptr) {
            entry.handle = make();
        }
        return entry.handle;
    }

  private:
    struct Entry {
        std::mutex mutex;
        Handle handle = nullptr;
    };

    Entry &find(const Key &key) {
        const std::lock_guard lock(mutex_);
        return entries_[key];
    }

    std::mutex mutex_;
    std::map<Key, Entry> entries_;
};

} // namespace hetsched::detail
