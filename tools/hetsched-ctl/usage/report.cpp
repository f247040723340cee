// SPDX-License-Identifier: MIT
#include "hetsched-ctl/usage/report.hpp"

#include "control/cgroup.hpp"
#include "hetsched-ctl/usage/schema.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <unordered_map>

namespace hetsched::ctl::usage {
namespace {

/// The names that each uid has had.
class NameHistory {
  public:
    explicit NameHistory(const Database &database) {
        std::map<std::string, std::int64_t> numbers;
        for (Statement all(database, "SELECT uid, since_ms, name FROM users ORDER BY 1, 2");
             all.step();) {
            const auto [entry, is_new] = numbers.try_emplace(all.text(2), names_.size());
            if (is_new) {
                names_.push_back(entry->first);
            }
            changes_[all.number(0)].emplace_back(all.number(1), entry->second);
        }
    }

    /// The number of the name that the uid had just before a time.
    [[nodiscard]] std::int64_t before(std::int64_t uid, double ms) const {
        std::int64_t number = 0;
        if (const auto found = changes_.find(uid); found != changes_.end()) {
            for (const auto &[since, name] : found->second) {
                number = number == 0 || static_cast<double>(since) < ms ? name : number;
            }
        }
        return number;
    }

    [[nodiscard]] const std::string &name(std::int64_t number) const { return names_[number]; }

  private:
    std::vector<std::string> names_{""};
    std::unordered_map<std::int64_t, std::vector<std::pair<std::int64_t, std::int64_t>>> changes_;
};

/// A uid, and the numbers of its name, of a cgroup and of a unit.
using RowKey = std::array<std::int64_t, 4>;

struct RowKeyHash {
    std::size_t operator()(const RowKey &key) const {
        return std::accumulate(key.begin(), key.end(), std::size_t{0},
                               [](std::size_t hash, std::int64_t part) {
                                   return hash * 1'000'003 + static_cast<std::size_t>(part);
                               });
    }
};

using Sums = std::unordered_map<RowKey, decltype(Row::amounts), RowKeyHash>;

/// Sums by whatever the query groups or filters by.
Sums sum_records(const Database &database, const Query &query, const NameHistory &names,
                 const Progress &progress) {
    const bool by_user = query.by.user || !query.user.empty();
    const bool by_cgroup = query.by.cgroup || !query.cgroup.empty();
    const bool by_unit = query.by.unit || !query.unit.empty();
    const std::int64_t since = query.period.begin.time_since_epoch().count();
    const std::int64_t until = query.period.end.time_since_epoch().count();
    Statement records(database, R"(
        SELECT device_ns, outsider_ns, wait_ns, memory_wait_ns, memory_mib_ms,
            1000 * start + begin_ms, 1000 * start + end_ms, uid, cgroup, unit
        FROM records WHERE level = ?1 AND start BETWEEN ?2 AND ?3 AND (?4 < 0 OR uid = ?4))");
    enum Column : std::uint8_t { begin_ms = counter_count, end_ms, uid, cgroup, unit };

    Sums sums;
    for (std::size_t level = 0; level < levels.size(); ++level) {
        // A day is longer than 24 hours when the clocks or the time zone change.
        records.with(level, since / 1000 - 2 * levels[level].length.count(), until / 1000,
                     query.uid ? std::int64_t{*query.uid} : -1);
        while (records.step()) {
            progress(sums.size());
            const auto begin = static_cast<double>(records.number(begin_ms));
            const auto end = static_cast<double>(records.number(end_ms));
            const double inside = std::min(end, static_cast<double>(until)) -
                                  std::max(begin, static_cast<double>(since));
            if (inside <= 0) {
                continue;
            }
            const std::int64_t user = by_user ? records.number(uid) : 0;
            auto &sum =
                sums[{user, by_user ? names.before(user, end) : 0,
                      by_cgroup ? records.number(cgroup) : 0, by_unit ? records.number(unit) : 0}];
            for (int i = 0; i < counter_count; ++i) {
                sum[i] += static_cast<double>(records.number(i)) * (inside / (end - begin));
            }
        }
    }
    return sums;
}

bool is_within(std::string_view cgroup, std::string_view pattern) {
    return std::ranges::any_of(cgroups_along(cgroup), [&](const std::string &outer) {
        return names_cgroup(pattern, outer);
    });
}

bool is_wanted(const Query &query, const Row &row) {
    return (query.user.empty() ||
            (row.user.empty() ? row.uid == query.uid_of_user : row.user == query.user)) &&
           (query.unit.empty() || row.unit == query.unit) &&
           (query.cgroup.empty() || is_within(row.cgroup, query.cgroup));
}

std::string text_of(Statement &find, std::int64_t id) {
    return id != 0 && find.with(id).step() ? find.text(0) : "";
}

} // namespace

std::vector<Row> read_report(const StateFolder &folder, const Query &query,
                             std::chrono::milliseconds patience, const Progress &progress) {
    const Database database(folder.file(database_name), folder.quoted(database_name), patience);
    // One transaction, since records move from level to level.
    database.execute("PRAGMA query_only = ON; BEGIN");
    if (!has_schema(database)) {
        return {};
    }
    const NameHistory names(database);
    Statement cgroups(database, "SELECT path FROM cgroups WHERE id = ?");
    Statement units(database, "SELECT name FROM units WHERE id = ?");

    std::vector<Row> rows;
    std::unordered_map<RowKey, std::size_t, RowKeyHash> places;
    const Sums sums = sum_records(database, query, names, progress);
    for (const auto &[key, amounts] : sums) {
        progress(sums.size());
        auto [uid, name, cgroup, unit] = key;
        Row row{static_cast<std::uint32_t>(uid), names.name(name), text_of(cgroups, cgroup),
                text_of(units, unit)};
        if (!is_wanted(query, row)) {
            continue;
        }
        if (!query.by.user) {
            uid = name = row.uid = 0;
            row.user.clear();
        }
        if (!query.by.cgroup) {
            cgroup = 0;
            row.cgroup.clear();
        }
        if (!query.by.unit) {
            unit = 0;
            row.unit.clear();
        }
        const auto [place, is_new] = places.try_emplace({uid, name, cgroup, unit}, rows.size());
        auto &sum = (is_new ? rows.emplace_back(std::move(row)) : rows[place->second]).amounts;
        std::ranges::transform(sum, amounts, sum.begin(), std::plus());
    }
    std::ranges::sort(rows, [](const Row &a, const Row &b) {
        return std::tie(b.amounts[device_ns], a.uid, a.user, a.cgroup, a.unit) <
               std::tie(a.amounts[device_ns], b.uid, b.user, b.cgroup, b.unit);
    });
    return rows;
}

} // namespace hetsched::ctl::usage
