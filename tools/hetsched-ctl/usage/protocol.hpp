// SPDX-License-Identifier: MIT
// What `usage` and the watcher say to each other. A connection to the state folder's socket carries
// one request, and then the answer in as many messages as it takes, until the watcher closes it.
#pragma once

#include "hetsched-ctl/usage/report.hpp"

#include <sys/un.h>

namespace hetsched::ctl::usage {

constexpr std::size_t longest_message = 1 << 15;

struct Request {
    static constexpr std::uint32_t this_version = 1;
    static constexpr std::uint32_t no_uid = ~0U;

    std::uint32_t version = this_version;
    /// Without it, the watcher only brings the database up to date.
    std::uint8_t wants_rows = 0;
    std::uint8_t by_user = 0;
    std::uint8_t by_cgroup = 0;
    std::uint8_t by_unit = 0;
    std::int64_t since_ms = 0;
    std::int64_t until_ms = 0;
    std::uint32_t uid = no_uid;
    std::uint32_t uid_of_user = no_uid;
    char user[256]{};
    char unit[HETSCHED_NAME_LEN]{};
    char cgroup[HETSCHED_PATH_LEN]{};
};

Request request_for(const Query &query);
Query query_of(const Request &request);

struct Answer {
    std::string error{};   ///< why there are no rows; always first, whatever the version
    std::string warning{}; ///< why recent use may be missing
    std::vector<Row> rows{};
};

std::string encode(const Answer &answer);

/// Throws if it is incomplete.
Answer decode_answer(const std::string &bytes);

sockaddr_un socket_address(const StateFolder &folder);

/// Connects to the watcher. Returns an empty descriptor and sets errno if it cannot within
/// `patience`, which is also the longest that each later call waits.
Fd connect_to_watcher(const StateFolder &folder, std::chrono::milliseconds patience);

/// Nothing if no watcher listens. Throws if one does, and gives no answer.
std::optional<Answer> ask_watcher(const StateFolder &folder, const Request &request,
                                  std::chrono::milliseconds patience);

} // namespace hetsched::ctl::usage
