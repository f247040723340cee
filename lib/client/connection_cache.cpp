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

struct Memory {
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
    auto &memory = per_process<Memory>();
    const std::lock_guard lock(memory.mutex);
    std::erase_if(memory.idle,
                  [&](const CachedConnection &cached) { return cached.origin != origin; });
    for (auto cached = memory.idle.rbegin(); cached != memory.idle.rend(); ++cached) {
        if (cached->target == target) {
            CachedConnection taken = std::move(*cached);
            memory.idle.erase(std::next(cached).base());
            return taken;
        }
    }
    return {};
}

void keep_idle(CachedConnection cached) {
    auto &memory = per_process<Memory>();
    const std::lock_guard lock(memory.mutex);
    if (memory.idle.size() == max_idle) {
        memory.idle.erase(memory.idle.begin());
    }
    memory.idle.push_back(std::move(cached));
}

void begin_outage(const std::string &target, const std::string &problem) {
    auto &memory = per_process<Memory>();
    const std::lock_guard lock(memory.mutex);
    if (memory.outages.empty()) {
        warn(problem + ". Running unscheduled until then");
    }
    memory.outages.emplace(host_setting(), target);
    // They would keep a module that has been switched off from being unloaded.
    memory.idle.clear();
}

void end_outage(const std::string &target) {
    auto &memory = per_process<Memory>();
    const std::lock_guard lock(memory.mutex);
    if (!memory.outages.empty()) {
        memory.outages.erase({std::string(host_setting()), target});
    }
}

bool in_outage(const std::string &target) {
    auto &memory = per_process<Memory>();
    const std::lock_guard lock(memory.mutex);
    return memory.outages.contains({std::string(host_setting()), target});
}

} // namespace hetsched::detail
