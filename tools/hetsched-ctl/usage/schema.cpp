// SPDX-License-Identifier: MIT
#include "hetsched-ctl/usage/schema.hpp"

#include "control/errors.hpp"

namespace hetsched::ctl::usage {
namespace {

constexpr std::int64_t application_id = 0x48745363; // "HtSc"

/// A change to the tables needs a new version, a conversion from the one before, and a fixture in
/// tests/usage beside the earlier ones.
constexpr std::int64_t schema_version = 1;

// SQLite keeps these comments, and `.schema` shows them.
constexpr const char *tables = R"(
CREATE TABLE records (
    -- What a user used of a unit from a cgroup, within one bucket of time. Each use is in exactly
    -- one record, so sums need no regard to the level.
    level INTEGER NOT NULL,     -- the bucket: 1 s, 10 s, 1 min, 15 min, an hour or a local day
    start INTEGER NOT NULL,     -- of the bucket, in seconds since 1970
    uid INTEGER NOT NULL,
    unit INTEGER NOT NULL REFERENCES units,
    cgroup INTEGER NOT NULL REFERENCES cgroups,
    begin_ms INTEGER NOT NULL,  -- when the use began and ended, after the start
    end_ms INTEGER NOT NULL,
    device_ns INTEGER NOT NULL, -- outsider_ns included
    outsider_ns INTEGER NOT NULL,
    wait_ns INTEGER NOT NULL,
    memory_wait_ns INTEGER NOT NULL,
    memory_mib_ms INTEGER NOT NULL,
    PRIMARY KEY (level, start, uid, unit, cgroup)
) WITHOUT ROWID;

CREATE TABLE units (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE cgroups (id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE);

CREATE TABLE users (
    -- A uid's name from a time on. Its first name also stands for the time before.
    uid INTEGER NOT NULL,
    since_ms INTEGER NOT NULL,  -- since 1970
    name TEXT NOT NULL,
    PRIMARY KEY (uid, since_ms)
) WITHOUT ROWID;

CREATE TABLE totals (
    -- How much of each of the host's totals is in the records.
    id INTEGER NOT NULL,
    since_ns INTEGER NOT NULL,
    read_ns INTEGER NOT NULL,   -- on CLOCK_MONOTONIC, as since_ns is
    device_ns INTEGER NOT NULL,
    outsider_ns INTEGER NOT NULL,
    wait_ns INTEGER NOT NULL,
    memory_wait_ns INTEGER NOT NULL,
    memory_mib_ms INTEGER NOT NULL,
    PRIMARY KEY (id, since_ns)
) WITHOUT ROWID;

CREATE TABLE boot (
    id TEXT NOT NULL            -- the boot that the totals belong to
);
INSERT INTO boot VALUES ('');
)";

} // namespace

bool has_schema(const Database &database) {
    const std::int64_t application = database.number("PRAGMA application_id");
    const std::int64_t version = database.number("PRAGMA user_version");
    if (application == 0 && version == 0 &&
        database.number("SELECT count(*) FROM sqlite_master") == 0) {
        return false;
    }
    if (application != application_id || version < 1) {
        fail("{} is another program's database, and is left as it is; move it away",
             database.name());
    }
    if (version > schema_version) {
        fail("{} has schema version {}, which is newer than this release's {}, and is left as it "
             "is; upgrade hetsched, or move the file away",
             database.name(), version, schema_version);
    }
    return true;
}

void create_schema(const Database &database) {
    database.execute(tables);
    database.execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                                 application_id, schema_version));
}

} // namespace hetsched::ctl::usage
