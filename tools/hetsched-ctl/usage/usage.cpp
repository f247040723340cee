// SPDX-License-Identifier: MIT
// hetsched-ctl usage
#include "control/cgroup.hpp"
#include "control/format.hpp"
#include "control/parse.hpp"
#include "hetsched-ctl/common/table.hpp"
#include "hetsched-ctl/plugin.hpp"
#include "hetsched-ctl/usage/database.hpp"
#include "hetsched-ctl/usage/output.hpp"
#include "hetsched-ctl/usage/period.hpp"
#include "hetsched-ctl/usage/protocol.hpp"
#include "hetsched-ctl/watch/state_dir.hpp"

#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>

#include <cstring>
#include <fstream>
#include <sstream>

namespace hetsched::ctl {
namespace usage {
namespace {

using namespace std::chrono_literals;

Grouping parse_grouping(const std::string &option, const std::string &value) {
    Grouping by;
    std::istringstream words(value + ',');
    for (std::string word; std::getline(words, word, ',');) {
        if (word != "user" && word != "cgroup" && word != "unit") {
            fail_usage("{} cannot be {}; choose user, cgroup or unit, or several with commas",
                       option, quote(value));
        }
        (word == "user" ? by.user : word == "cgroup" ? by.cgroup : by.unit) = true;
    }
    return by;
}

std::string filter_name(const Arguments &arguments, const std::string &option, std::size_t size) {
    const std::string &name = arguments.at(option);
    if (name.empty() || name.size() >= size) {
        fail_usage("{} cannot be {}; give a name of 1 to {} bytes", option, quote(name), size - 1);
    }
    return name;
}

Query parse_query(const Arguments &arguments) {
    const auto time = [now = wall_time()](const std::string &option, const std::string &value) {
        return parse_time(option, value, now);
    };
    // With no end, records count even if the clock has been put back since.
    Query query{.period = {arguments.parsed("--since", time).value_or(WallTime::min()),
                           arguments.parsed("--until", time).value_or(WallTime::max())},
                .by = arguments.parsed("--by", parse_grouping).value_or(Grouping{.user = true})};
    if (query.period.begin >= query.period.end) {
        fail_usage("--since is {} and --until is {}; give an end that is after the start",
                   time_text(query.period.begin), time_text(query.period.end));
    }
    if (arguments.has("--user") && is_numeric(arguments.at("--user"))) {
        query.uid = arguments.parsed("--user", parse_user);
    } else if (arguments.has("--user")) {
        query.user = filter_name(arguments, "--user", sizeof(Request::user));
        if (const passwd *account = getpwnam(query.user.c_str())) {
            query.uid_of_user = account->pw_uid;
        }
    }
    if (arguments.has("--unit")) {
        query.unit = filter_name(arguments, "--unit", sizeof(Request::unit));
    }
    if (arguments.has("--cgroup") && arguments.at("--cgroup") != "/") {
        std::ifstream mountinfo("/proc/self/mountinfo");
        query.cgroup = cgroup_path(arguments.at("--cgroup"), mountinfo);
    }
    return query;
}

void warn_of_missing_use(const std::string &cause) {
    if (!cause.empty()) {
        print_message("recent use may be missing: " + cause);
    }
}

std::vector<Row> read_everyones(const StateFolder &folder, const Query &query) {
    std::string problem;
    try {
        if (const auto answer = ask_watcher(folder, {}, 5s)) {
            problem = answer->error + answer->warning;
        }
    } catch (const std::runtime_error &error) {
        problem = error.what();
    }
    std::vector<Row> rows;
    try {
        if (access(folder.file(database_name).c_str(), F_OK) == 0) {
            rows = read_report(folder, query, 10s);
        } else if (problem.empty()) {
            print_message(fmt::format("there is no {}, so nothing has been recorded there",
                                      folder.quoted(database_name)));
        }
    } catch (const DatabaseError &error) {
        if (error.cause != DatabaseError::damaged) {
            throw;
        }
        fail("{}; restore it from a backup, or try `sqlite3 FILE .recover`", error.what());
    }
    warn_of_missing_use(problem);
    return rows;
}

std::vector<Row> ask_for_own(const StateFolder &folder, const Query &query) {
    if (query.uid.value_or(query.uid_of_user.value_or(geteuid())) != geteuid()) {
        fail("you may see only your own usage; run this as root for that of others");
    }
    std::optional<Answer> answer = ask_watcher(folder, request_for(query), 60s);
    if (!answer) {
        fail("{} is private, and no watcher is running to give you your own records; have "
             "hetsched.service started, or run this as root",
             folder.quoted(database_name));
    }
    if (!answer->error.empty()) {
        fail("{}", answer->error);
    }
    warn_of_missing_use(answer->warning);
    return std::move(answer->rows);
}

/// Gives a name to each user who had none when they were recorded.
void add_missing_names(std::vector<Row> &rows) {
    for (Row &row : rows) {
        if (row.user.empty()) {
            row.user = user_name(row.uid);
        }
    }
}

std::string period_text(const Period &period) {
    const bool has_begin = period.begin != WallTime::min();
    const bool has_end = period.end != WallTime::max();
    return fmt::format("{}{}{}", has_begin || has_end ? "" : " so far",
                       has_begin ? " since " + time_text(period.begin) : "",
                       has_end ? " until " + time_text(period.end) : "");
}

StateFolder open_state_folder(const Arguments &arguments) {
    const bool is_given = arguments.has("--state-dir");
    if (is_given && arguments.at("--state-dir").empty()) {
        fail_usage("--state-dir is empty; name a folder");
    }
    try {
        return StateFolder(is_given ? arguments.at("--state-dir") : system_state_dir);
    } catch (const std::system_error &error) {
        fail("{}; {}", error.what(),
             is_given ? "give the folder that `serve --state-dir` was given"
                      : "hetsched.service records usage there, and --state-dir names another "
                        "folder");
    }
}

void report_usage(const Arguments &arguments) {
    if (arguments.has("--json") && arguments.has("--csv")) {
        fail_usage("--json and --csv are both given; choose one");
    }
    const Query query = parse_query(arguments);
    const StateFolder folder = open_state_folder(arguments);
    const bool own_only =
        faccessat(AT_FDCWD, folder.file(database_name).c_str(), R_OK, AT_EACCESS) != 0 &&
        errno == EACCES;
    std::vector<Row> rows = own_only ? ask_for_own(folder, query) : read_everyones(folder, query);
    if (rows.empty() && !query.user.empty() && !query.uid_of_user) {
        fail_usage("there is no user {}, now or in these records; give a name from `getent "
                   "passwd`, or a uid",
                   quote(query.user));
    }
    if (query.by.user) {
        add_missing_names(rows);
    }
    if (arguments.has("--json")) {
        print_json(rows, query.by);
    } else if (arguments.has("--csv")) {
        print_csv(rows, query.by);
    } else if (rows.empty()) {
        print_wrapped(fmt::format("No {}use is recorded{}{}.",
                                  arguments.has("--user") || arguments.has("--unit") ||
                                          arguments.has("--cgroup")
                                      ? "such "
                                      : "",
                                  own_only ? " for you" : "", period_text(query.period)));
    } else {
        print_wrapped(fmt::format("{}{}", own_only ? "Your use" : "Use", period_text(query.period)),
                      Style::bold);
        print_table(rows, query.by);
    }
}

} // namespace
} // namespace usage

void hetsched_ctl_run(const Arguments &arguments) {
    usage::report_usage(arguments);
}

} // namespace hetsched::ctl
