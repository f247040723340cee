// SPDX-License-Identifier: MIT
// A usage database that a test fills from made-up totals, on a clock that it moves by hand.
#pragma once

#include "base/abi.hpp"
#include "control/errors.hpp"
#include "ctl/fixture.hpp"
#include "hetsched-ctl/usage/database.hpp"
#include "hetsched-ctl/usage/period.hpp"
#include "hetsched-ctl/usage/report.hpp"
#include "hetsched-ctl/usage/store.hpp"

#include <sys/stat.h>

#include <deque>
#include <filesystem>

namespace hetsched::ctl::test {

using namespace std::literals;
using namespace usage;

inline WallTime date(const std::string &text) {
    return parse_time("date", text, wall_time());
}

/// Copies hetsched-ctl and its plugins to where every user can run them, and returns its path.
inline std::string install_ctl(const TempDir &to) {
    namespace fs = std::filesystem;
    const mode_t before = umask(022);
    for (const std::string file :
         {"bin/hetsched-ctl", "lib/hetsched/ctl-usage.so", "lib/hetsched/ctl-watch.so"}) {
        fs::create_directories(fs::path(to.file(file)).parent_path());
        fs::copy_file(program("../" + file), to.file(file));
        fs::permissions(to.file(file), fs::perms(0755));
    }
    umask(before);
    return to.file("bin/hetsched-ctl");
}

class WithStore : public testing::Test {
  protected:
    WithStore() { set_zone("UTC0"); }
    ~WithStore() override {
        unsetenv("TZ");
        tzset();
    }

    static void set_zone(const char *zone) {
        setenv("TZ", zone, 1);
        tzset();
    }

    hetsched_total &add_total(uid_t uid, std::string_view unit = "gpu0",
                              std::string_view cgroup = "/a") {
        hetsched_total &total = totals.emplace_back();
        total.id = totals.size();
        total.since_ns = now.monotonic.count();
        total.uid = uid;
        detail::set_text(total.unit, unit);
        detail::set_text(total.path, cgroup);
        return total;
    }

    void pass(std::chrono::milliseconds time) {
        now.monotonic += time;
        now.wall += time;
    }

    bool read_into(Backlog &to) const {
        return !to.add(std::vector(totals.begin(), totals.end()), now).empty();
    }

    /// Lets the time pass, with the total's device busy, and takes a reading.
    void use(hetsched_total &total, std::chrono::milliseconds time) {
        pass(time);
        total.busy_ns += time / 1ns;
        read_into(backlog);
    }

    void write(const UserNames &names = {}) { store.write(backlog, names, now.wall); }

    [[nodiscard]] std::vector<Row> report(const Query &query = {}) const {
        return read_report(folder, query, 0s);
    }

    [[nodiscard]] double seconds(WallTime since = WallTime::min(),
                                 WallTime until = WallTime::max()) const {
        const std::vector<Row> rows = report({.period = {since, until}});
        return rows.empty() ? 0 : rows.at(0).amounts[device_ns] / 1e9;
    }

    [[nodiscard]] std::string path() const { return dir.file(database_name); }
    [[nodiscard]] Database open() const { return {path(), "the database", 0s}; }

    const TempDir dir;
    const StateFolder folder{dir.path()};
    Store store{folder, "first boot", 0s};
    Backlog backlog;
    std::deque<hetsched_total> totals;
    Moment now{100s, date("2026-03-01T12:00:00Z")};
};

} // namespace hetsched::ctl::test
