// SPDX-License-Identifier: MIT
#include "client/connection_cache.hpp"

#include "base/fork.hpp"
#include "base/warn.hpp"

#include <unistd.h>

#include <mutex>
#include <set>

namespace hetsched::detail {
namespace {

constexpr std::size_t max_idle = 8;

struct Cache {
    std::mutex mutex;
    std::vector<CachedConnection> idle;
    std::set<std::pair<std::string, std::string>> outages; ///< host and target
};

} // namespace

std::string current_origin() {
    return (std::to_string(geteuid()) + ':' + std::to_string(getegid()) + ':')
        .append(host_setting());
}

CachedConnection take_idle(const std::string &target) {
    const std::string origin = current_origin();
    auto &cache = per_process<Cache>();
    const std::lock_guard lock(cache.mutex);
    std::erase_if(cache.idle,
                  [&](const CachedConnection &cached) { return cached.origin != origin; });
    for (auto cached = cache.idle.rbegin(); cached != cache.idle.rend(); ++cached) {
        if (cached->target == target) {
            CachedConnection taken = std::move(*cached);
            cache.idle.erase(std::next(cached).base());
            return taken;
        }
    }
    return {};
}

void keep_idle(CachedConnection cached) {
    auto &cache = per_process<Cache>();
    const std::lock_guard lock(cache.mutex);
    if (cache.idle.size() == max_idle) {
        cache.idle.erase(cache.idle.begin());
    }
    cache.idle.push_back(std::move(cached));
}

void begin_outage(const std::string &target, const std::string &problem) {
    auto &cache = per_process<Cache>();
    const std::lock_guard lock(cache.mutex);
    if (cache.outages.empty() && !problem.empty()) {
        warn(problem + ". Running unscheduled until then");
    }
    cache.outages.emplace(host_setting(), target);
    // Idle connections would stop a module that has been switched off from being unloaded.
    cache.idle.clear();
}

void end_outage(const std::string &target) {
    auto &cache = per_process<Cache>();
    const std::lock_guard lock(cache.mutex);
    if (!cache.outages.empty()) {
        cache.outages.erase({std::string(host_setting()), target});
    }
}

bool in_outage(const std::string &target) {
    auto &cache = per_process<Cache>();
    const std::lock_guard lock(cache.mutex);
    return cache.outages.contains({std::string(host_setting()), target});
}

} // namespace hetsched::detail
