// SPDX-License-Identifier: MIT
#include "hetsched-ctl/usage/readings.hpp"

#include "base/abi.hpp"
#include "hetsched-ctl/usage/job_cgroup.hpp"

namespace hetsched::ctl::usage {

std::set<std::uint32_t> Backlog::add(std::span<const hetsched_total> list, Moment now,
                                     bool is_whole) {
    if (is_whole) {
        for (auto &[key, total] : totals_) {
            total.listed = false;
        }
    }
    std::set<std::uint32_t> users;
    for (const hetsched_total &listed : list) {
        const Counters counters{listed.busy_ns, listed.outside_ns, listed.wait_ns,
                                listed.memory_wait_ns, listed.memory_mib_ms};
        const auto [entry, is_new] = totals_.try_emplace({listed.id, listed.since_ns});
        Total &total = entry->second;
        const bool changed = is_new || counters != total.latest.counters;
        if (is_new) {
            total.uid = listed.uid;
            total.unit = detail::text(listed.unit);
            total.cgroup = job_cgroup(detail::text(listed.path));
        } else if (changed) {
            make_pending(total); // the end of a pause, over which the use must not be spread
        }
        total.listed = true;
        total.latest = {now, counters};
        if (changed) {
            make_pending(total);
            users.insert(total.uid);
        }
    }
    if (is_whole || size_ > most_readings_) {
        shrink();
    }
    return users;
}

void Backlog::repeat_latest() {
    for (auto &[key, total] : totals_) {
        make_pending(total);
    }
}

void Backlog::clear() {
    for (auto &[key, total] : totals_) {
        total.pending = std::vector<Reading>();
    }
    size_ = 0;
    shrink();
}

void Backlog::make_pending(Total &total) {
    if (total.pending.empty() || total.pending.back().at.monotonic != total.latest.at.monotonic) {
        total.pending.push_back(total.latest);
        ++size_;
    }
}

void Backlog::shrink() {
    for (auto next = totals_.begin(); next != totals_.end();) {
        const Total &total = next->second;
        if (!total.listed && (total.pending.empty() || totals_.size() > most_totals_)) {
            size_ -= total.pending.size();
            next = totals_.erase(next);
        } else {
            ++next;
        }
    }
    if (size_ <= most_readings_) {
        return;
    }
    // Every second reading goes, but never a total's last.
    size_ = 0;
    for (auto &[key, total] : totals_) {
        std::vector<Reading> kept;
        for (std::size_t i = 1 - total.pending.size() % 2; i < total.pending.size(); i += 2) {
            kept.push_back(total.pending[i]);
        }
        size_ += kept.size();
        total.pending = std::move(kept);
    }
}

} // namespace hetsched::ctl::usage
