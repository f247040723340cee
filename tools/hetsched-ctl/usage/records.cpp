// SPDX-License-Identifier: MIT
#include "hetsched-ctl/usage/records.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

namespace hetsched::ctl::usage {
namespace {

/// Twice this still fits in a column. It is 146 years in nanoseconds, and a program can claim as
/// much, so sums stop there.
constexpr std::uint64_t largest_amount = std::numeric_limits<std::int64_t>::max() / 2;

std::string adding_records(std::string_view rows) {
    return fmt::format(R"(
        INSERT INTO records {0} ON CONFLICT (level, start, uid, unit, cgroup) DO UPDATE SET
            begin_ms = min(begin_ms, excluded.begin_ms),
            end_ms = max(end_ms, excluded.end_ms),
            device_ns = min(device_ns + excluded.device_ns, {1}),
            outsider_ns = min(outsider_ns + excluded.outsider_ns, {1}),
            wait_ns = min(wait_ns + excluded.wait_ns, {1}),
            memory_wait_ns = min(memory_wait_ns + excluded.memory_wait_ns, {1}),
            memory_mib_ms = min(memory_mib_ms + excluded.memory_mib_ms, {1}))",
                       rows, largest_amount);
}

std::int64_t seconds_of(WallTime time) {
    return std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count();
}

std::int64_t id_of(std::string_view text, Statement &find, Statement &add) {
    if (!find.with(text).step()) {
        add.with(text).step();
        find.with(text).step();
    }
    return find.number(0);
}

/// Removes `part` of `whole` from each counter, and returns it.
Counters take_part(Counters &use, std::chrono::milliseconds part, std::chrono::milliseconds whole) {
    const double fraction = std::chrono::duration<double>(part) / whole;
    Counters taken = use;
    for (std::size_t i = 0; i < use.size(); ++i) {
        if (part < whole) {
            taken[i] = std::min(use[i],
                                static_cast<std::uint64_t>(static_cast<double>(use[i]) * fraction));
        }
        use[i] -= taken[i];
    }
    return taken;
}

} // namespace

RecordWriter::RecordWriter(const Database &database, WallTime now)
    : database_(database), now_(now), add_unit_(database, "INSERT INTO units (name) VALUES (?)"),
      find_unit_(database, "SELECT id FROM units WHERE name = ?"),
      add_cgroup_(database, "INSERT INTO cgroups (path) VALUES (?)"),
      find_cgroup_(database, "SELECT id FROM cgroups WHERE path = ?"),
      add_record_(database, adding_records("VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)").c_str()) {
}

RecordWriter::Owner RecordWriter::owner(const Backlog::Total &total) {
    return {total.uid, id_of(total.unit, find_unit_, add_unit_),
            id_of(total.cgroup, find_cgroup_, add_cgroup_)};
}

bool RecordWriter::is_old(std::size_t level, const Period &next_bucket) const {
    return next_bucket.end <= now_ - levels[level].kept;
}

void RecordWriter::add(const Owner &owner, Period period, Counters use) {
    for (std::uint64_t &amount : use) {
        amount = std::min(amount, largest_amount);
    }
    period.begin = std::min(period.begin, period.end - std::chrono::milliseconds(1));
    for (WallTime begin = period.begin; begin < period.end;) {
        // A larger bucket will do if the period fills it, or if compact() would move it there.
        std::size_t level = 0;
        Period bucket = bucket_at(level, begin);
        for (; level < day_level; ++level) {
            const Period larger = bucket_at(level + 1, begin);
            if ((larger.begin != begin || larger.end > period.end) && !is_old(level, larger)) {
                break;
            }
            bucket = larger;
        }
        const WallTime end = std::min(bucket.end, period.end);
        if (const Counters part = take_part(use, end - begin, period.end - begin);
            part != Counters{}) {
            add_record_
                .with(level, seconds_of(bucket.begin), owner, (begin - bucket.begin).count(),
                      (end - bucket.begin).count(), part)
                .step();
        }
        begin = end;
    }
}

void RecordWriter::compact() {
    Statement oldest(database_, "SELECT start FROM records WHERE level = ? AND start >= 0 "
                                "AND start < ? ORDER BY start LIMIT 1");
    Statement merge(database_, adding_records(R"(
        SELECT ?1 + 1, ?2, uid, unit, cgroup, begin_ms + 1000 * (start - ?2),
            end_ms + 1000 * (start - ?2), device_ns, outsider_ns, wait_ns, memory_wait_ns,
            memory_mib_ms
        FROM records WHERE level = ?1 AND start >= ?2 AND start < ?3)")
                                   .c_str());
    Statement remove(database_, "DELETE FROM records WHERE level = ? AND start >= ? AND start < ?");
    for (std::size_t level = 0; level < day_level; ++level) {
        while (oldest.with(level, seconds_of(now_)).step()) {
            const Period larger =
                bucket_at(level + 1, WallTime(std::chrono::seconds(oldest.number(0))));
            if (!is_old(level, larger)) {
                break;
            }
            merge.with(level, seconds_of(larger.begin), seconds_of(larger.end)).step();
            remove.with(level, seconds_of(larger.begin), seconds_of(larger.end)).step();
        }
    }
}

} // namespace hetsched::ctl::usage
