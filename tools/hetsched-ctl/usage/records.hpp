// SPDX-License-Identifier: MIT
// Adds to the table of records, and merges its old rows.
#pragma once

#include "hetsched-ctl/usage/database.hpp"
#include "hetsched-ctl/usage/readings.hpp"

namespace hetsched::ctl::usage {

/// For use inside a transaction.
class RecordWriter {
  public:
    /// A uid, and the ids of a unit and a cgroup.
    using Owner = std::array<std::int64_t, 3>;

    RecordWriter(const Database &database, WallTime now);

    [[nodiscard]] Owner owner(const Backlog::Total &total);

    /// Spreads the use evenly over the period.
    void add(const Owner &owner, Period period, Counters use);

    /// Merges each level's records into the next level's once they are old enough.
    void compact();

  private:
    /// Whether the records of `level` in a bucket of the next level are to be merged.
    [[nodiscard]] bool is_old(std::size_t level, const Period &next_bucket) const;

    const Database &database_;
    WallTime now_;
    Statement add_unit_;
    Statement find_unit_;
    Statement add_cgroup_;
    Statement find_cgroup_;
    Statement add_record_;
};

} // namespace hetsched::ctl::usage
