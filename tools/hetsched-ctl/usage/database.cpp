// SPDX-License-Identifier: MIT
#include "hetsched-ctl/usage/database.hpp"

#include "control/format.hpp"

#include <fmt/core.h>
#include <sqlite3.h>

#include <cstring>

namespace hetsched::ctl::usage {
namespace {

/// The name of a VFS that is the default one, except that it takes paths as they are. SQLite would
/// expand the short paths of StateFolder.
const char *literal_paths() {
    static sqlite3_vfs vfs;
    static const int registered = [] {
        vfs = *sqlite3_vfs_find(nullptr);
        vfs.zName = "hetsched";
        vfs.xFullPathname = [](sqlite3_vfs *, const char *path, int size, char *out) {
            return std::snprintf(out, size, "%s", path) < size ? SQLITE_OK : SQLITE_CANTOPEN;
        };
        return sqlite3_vfs_register(&vfs, 0);
    }();
    return registered == SQLITE_OK ? vfs.zName : nullptr;
}

} // namespace

Database::Database(const std::string &path, std::string name, std::chrono::milliseconds patience)
    : name_(std::move(name)), handle_(nullptr, sqlite3_close) {
    sqlite3 *handle = nullptr;
    const int result = sqlite3_open_v2(
        path.c_str(), &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, literal_paths());
    handle_.reset(handle);
    check(result);
    sqlite3_busy_timeout(handle, static_cast<int>(patience.count()));
    // Root may be reading a file of somebody else's. There may be no folder for temporary files.
    execute("PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON; PRAGMA temp_store = MEMORY");
}

void Database::execute(const std::string &sql) const {
    check(sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

std::int64_t Database::number(const char *sql) const {
    Statement statement(*this, sql);
    return statement.step() ? statement.number(0) : 0;
}

void Database::check(int result) const {
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE) {
        return;
    }
    if (result == SQLITE_BUSY) {
        throw DatabaseError(DatabaseError::locked, name_ + " is locked by another program");
    }
    if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB) {
        throw DatabaseError(DatabaseError::damaged,
                            fmt::format("{} is damaged ({})", name_, sqlite3_errstr(result)));
    }
    std::string cause = printable(sqlite3_errmsg(handle_.get()));
    if (sqlite3_extended_errcode(handle_.get()) == SQLITE_READONLY_ROLLBACK) {
        cause = "a write to it was interrupted, and undoing that needs a copy that can be written, "
                "with its -journal file";
    } else if (const int error = sqlite3_system_errno(handle_.get());
               error != 0 && (result == SQLITE_CANTOPEN || result == SQLITE_IOERR)) {
        cause += fmt::format(" ({})", std::strerror(error));
    }
    throw DatabaseError(DatabaseError::other, fmt::format("cannot use {}: {}", name_, cause));
}

Statement::Statement(const Database &database, const char *sql)
    : database_(database), handle_(nullptr, sqlite3_finalize) {
    sqlite3_stmt *handle = nullptr;
    database.check(sqlite3_prepare_v2(database.handle_.get(), sql, -1, &handle, nullptr));
    handle_.reset(handle);
}

bool Statement::step() {
    const int result = sqlite3_step(handle_.get());
    database_.check(result);
    return result == SQLITE_ROW;
}

std::int64_t Statement::number(int column) const {
    return sqlite3_column_int64(handle_.get(), column);
}

std::string Statement::text(int column) const {
    const auto *bytes = static_cast<const char *>(sqlite3_column_blob(handle_.get(), column));
    return bytes != nullptr ? std::string(bytes, sqlite3_column_bytes(handle_.get(), column)) : "";
}

void Statement::reset() {
    sqlite3_reset(handle_.get());
    bound_ = 0;
}

void Statement::bind_number(std::int64_t value) {
    database_.check(sqlite3_bind_int64(handle_.get(), ++bound_, value));
}

void Statement::bind(std::string_view bytes) {
    // A null pointer would bind NULL.
    database_.check(sqlite3_bind_text(handle_.get(), ++bound_, bytes.empty() ? "" : bytes.data(),
                                      static_cast<int>(bytes.size()), SQLITE_TRANSIENT));
}

} // namespace hetsched::ctl::usage
