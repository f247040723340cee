// SPDX-License-Identifier: MIT
#include "hetsched-ctl/usage/store.hpp"

#include "control/errors.hpp"
#include "hetsched-ctl/usage/records.hpp"
#include "hetsched-ctl/usage/schema.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstring>

namespace hetsched::ctl::usage {
namespace {

/// A total that the host no longer lists may be that of another host, which may be watched again.
/// So this many are remembered.
constexpr std::size_t most_unlisted_totals = 8192;

/// SQLite would make a file that everyone can read. Its journal takes the mode of the database.
void create_private_file(const StateFolder &folder) {
    const Fd file(open(folder.file(database_name).c_str(), O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (const int error = errno; !file && error != EEXIST) {
        fail("cannot create {}: {}", folder.quoted(database_name), std::strerror(error));
    }
}

/// For a file that was restored from a copy. A group's access is the administrator's choice.
void close_to_others(const std::string &path) {
    struct stat status {};
    if (stat(path.c_str(), &status) == 0 && (status.st_mode & S_IRWXO) != 0) {
        fchmodat(AT_FDCWD, path.c_str(), status.st_mode & S_IRWXU, AT_SYMLINK_NOFOLLOW);
    }
}

void enter_boot(const Database &database, std::string_view boot) {
    if (boot.empty() || Statement(database, "SELECT 1 FROM boot WHERE id = ?").with(boot).step()) {
        return;
    }
    database.execute("DELETE FROM totals WHERE (SELECT id FROM boot) != ''");
    Statement(database, "UPDATE boot SET id = ?").with(boot).step();
}

void write_names(const Database &database, const UserNames &names) {
    Statement last(database,
                   "SELECT name, since_ms FROM users WHERE uid = ? ORDER BY since_ms DESC LIMIT 1");
    Statement add(database, "INSERT INTO users VALUES (?, ?, ?)");
    for (const auto &[uid, user] : names) {
        std::int64_t since = user.since.time_since_epoch().count();
        if (last.with(uid).step()) {
            if (last.text(0) == user.name) {
                continue;
            }
            since = std::max(since, last.number(1) + 1);
        }
        add.with(uid, since, user.name).step();
    }
}

void write_readings(const Database &database, const Backlog &backlog, WallTime now) {
    RecordWriter records(database, now);
    Statement load(database, "SELECT device_ns, outsider_ns, wait_ns, memory_wait_ns, "
                             "memory_mib_ms, read_ns FROM totals WHERE id = ? AND since_ns = ?");
    Statement save(database, "REPLACE INTO totals VALUES (?, ?, ?, ?, ?, ?, ?, ?)");
    for (const auto &[key, total] : backlog.totals()) {
        if (total.pending.empty()) {
            continue;
        }
        Counters recorded{};
        std::chrono::nanoseconds recorded_at(key[1]);
        if (load.with(key).step()) {
            for (int i = 0; i < counter_count; ++i) {
                recorded[i] = load.number(i);
            }
            recorded_at = std::chrono::nanoseconds(load.number(counter_count));
        }
        const RecordWriter::Owner owner = records.owner(total);
        // Another watcher may have stored later readings than these.
        for (const auto &[at, counters] : total.pending) {
            Counters use{};
            for (int i = 0; i < counter_count; ++i) {
                use[i] = std::max(counters[i], recorded[i]) - recorded[i];
                recorded[i] += use[i];
            }
            if (use != Counters{}) {
                const auto length =
                    std::chrono::floor<std::chrono::milliseconds>(at.monotonic - recorded_at);
                records.add(owner, {at.wall - length, at.wall}, use);
            }
            recorded_at = std::max(recorded_at, at.monotonic);
        }
        save.with(key, recorded_at.count(), recorded).step();
    }
    records.compact();
}

void forget_old_totals(const Database &database, const Backlog &backlog) {
    if (static_cast<std::size_t>(database.number("SELECT count(*) FROM totals")) <=
        backlog.totals().size() + 2 * most_unlisted_totals) {
        return;
    }
    std::vector<TotalKey> unlisted;
    for (Statement all(database, "SELECT id, since_ns FROM totals ORDER BY read_ns DESC");
         all.step();) {
        const TotalKey key{static_cast<std::uint64_t>(all.number(0)),
                           static_cast<std::uint64_t>(all.number(1))};
        if (!backlog.totals().contains(key)) {
            unlisted.push_back(key);
        }
    }
    Statement remove(database, "DELETE FROM totals WHERE id = ? AND since_ns = ?");
    for (std::size_t i = most_unlisted_totals; i < unlisted.size(); ++i) {
        remove.with(unlisted[i]).step();
    }
}

} // namespace

void Store::write(Backlog &backlog, const UserNames &names, WallTime now) const {
    create_private_file(folder);
    // A rollback journal, unlike a write-ahead log, leaves one file that can be copied or read
    // from a read-only folder.
    const Database database(folder.file(database_name), folder.quoted(database_name), patience);
    database.execute("BEGIN IMMEDIATE");
    if (!has_schema(database)) {
        create_schema(database);
        backlog.repeat_latest();
    }
    close_to_others(folder.file(database_name));
    enter_boot(database, boot);
    write_names(database, names);
    write_readings(database, backlog, now);
    // Without the host's list, there is no telling which totals are in use.
    if (backlog.size() != 0) {
        forget_old_totals(database, backlog);
    }
    database.execute("COMMIT");
    backlog.clear();
}

std::string Store::set_aside() const {
    std::string name;
    for (int number = 1; name.empty() || access(folder.file(name).c_str(), F_OK) == 0; ++number) {
        name = fmt::format("{}.damaged-{}", database_name, number);
    }
    const std::string from = folder.file(database_name);
    const std::string to = folder.file(name);
    close_to_others(from);
    if (rename(from.c_str(), to.c_str()) != 0) {
        const int error = errno;
        fail("{} is damaged, and cannot be renamed: {}", folder.quoted(database_name),
             std::strerror(error));
    }
    rename((from + "-journal").c_str(), (to + "-journal").c_str());
    return name;
}

} // namespace hetsched::ctl::usage
