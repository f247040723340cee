// SPDX-License-Identifier: MIT
// Owners of SQLite's handles. Failures are thrown as DatabaseError.
#pragma once

#include <array>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace hetsched::ctl::usage {

class DatabaseError : public std::runtime_error {
  public:
    enum Cause { locked, damaged, other };

    DatabaseError(Cause its_cause, const std::string &message)
        : std::runtime_error(message), cause(its_cause) {}

    Cause cause;
};

/// A connection. Closing it rolls back a transaction that is still open.
class Database {
  public:
    /// Opens a file that exists, for writing if that is permitted. `name` is for messages, and
    /// `patience` is the longest wait for another process's lock.
    Database(const std::string &path, std::string name, std::chrono::milliseconds patience);

    [[nodiscard]] const std::string &name() const { return name_; }

    /// Runs statements that have no parameters.
    void execute(const std::string &sql) const;

    /// The first column of the first row.
    [[nodiscard]] std::int64_t number(const char *sql) const;

  private:
    friend class Statement;

    void check(int result) const;

    std::string name_;
    std::unique_ptr<sqlite3, int (*)(sqlite3 *)> handle_;
};

class Statement {
  public:
    Statement(const Database &database, const char *sql);

    /// Starts again with these parameters. An array stands for its elements.
    template <typename... Values> Statement &with(const Values &...values) {
        reset();
        (bind(values), ...);
        return *this;
    }

    /// Moves to the next row; false if there is none.
    bool step();

    /// Columns of the present row, from zero. NULL gives zero, or empty text.
    [[nodiscard]] std::int64_t number(int column) const;
    [[nodiscard]] std::string text(int column) const;

  private:
    void reset();
    void bind_number(std::int64_t value);
    void bind(std::string_view bytes);
    /// The largest unsigned values are stored as negative ones, and a cast brings them back.
    void bind(std::integral auto value) { bind_number(static_cast<std::int64_t>(value)); }
    template <typename T, std::size_t N> void bind(const std::array<T, N> &values) {
        for (const T &value : values) {
            bind(value);
        }
    }

    const Database &database_;
    std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt *)> handle_;
    int bound_ = 0;
};

} // namespace hetsched::ctl::usage
