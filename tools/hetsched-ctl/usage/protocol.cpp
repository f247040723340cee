// SPDX-License-Identifier: MIT
#include "hetsched-ctl/usage/protocol.hpp"

#include "base/abi.hpp"
#include "control/errors.hpp"

#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <sys/socket.h>

#include <sstream>

namespace hetsched::ctl::usage {
namespace {

/// Appends the answer to `bytes`. Returns 0 or an errno.
int send_and_receive(const StateFolder &folder, const Request &request,
                     std::chrono::milliseconds patience, std::string &bytes) {
    const Fd connection = connect_to_watcher(folder, patience);
    if (!connection || send(connection.get(), &request, sizeof(request), MSG_NOSIGNAL) < 0) {
        return errno;
    }
    for (std::array<char, longest_message> buffer;;) {
        const ssize_t size = TEMP_FAILURE_RETRY(read(connection.get(), &buffer, sizeof(buffer)));
        if (size <= 0) {
            return size == 0 ? 0 : errno;
        }
        bytes.append(buffer.data(), size);
    }
}

} // namespace

template <typename Archive> void serialize(Archive &archive, Row &row) {
    archive(row.uid, row.user, row.cgroup, row.unit, row.amounts);
}

Request request_for(const Query &query) {
    Request request{.wants_rows = 1,
                    .by_user = query.by.user,
                    .by_cgroup = query.by.cgroup,
                    .by_unit = query.by.unit,
                    .since_ms = query.period.begin.time_since_epoch().count(),
                    .until_ms = query.period.end.time_since_epoch().count(),
                    .uid = query.uid.value_or(Request::no_uid),
                    .uid_of_user = query.uid_of_user.value_or(Request::no_uid)};
    detail::set_text(request.user, query.user);
    detail::set_text(request.unit, query.unit);
    detail::set_text(request.cgroup, query.cgroup);
    return request;
}

Query query_of(const Request &request) {
    const auto given = [](std::uint32_t uid) {
        return uid != Request::no_uid ? std::optional(uid) : std::nullopt;
    };
    return {.period = {WallTime(std::chrono::milliseconds(request.since_ms)),
                       WallTime(std::chrono::milliseconds(request.until_ms))},
            .by = {request.by_user != 0, request.by_cgroup != 0, request.by_unit != 0},
            .uid = given(request.uid),
            .user = std::string(detail::text(request.user)),
            .unit = std::string(detail::text(request.unit)),
            .cgroup = std::string(detail::text(request.cgroup)),
            .uid_of_user = given(request.uid_of_user)};
}

std::string encode(const Answer &answer) {
    std::ostringstream bytes;
    cereal::BinaryOutputArchive{bytes}(answer.error, answer.warning, answer.rows);
    return std::move(bytes).str();
}

Answer decode_answer(const std::string &bytes) {
    std::istringstream stream(bytes);
    cereal::BinaryInputArchive archive(stream);
    Answer answer;
    try {
        archive(answer.error);
        if (answer.error.empty()) {
            archive(answer.warning, answer.rows);
        }
    } catch (const std::exception &) {
        fail("the watcher broke off its answer; try again");
    }
    return answer;
}

sockaddr_un socket_address(const StateFolder &folder) {
    sockaddr_un address{};
    address.sun_family = AF_UNIX;
    detail::set_text(address.sun_path, folder.file(socket_name));
    return address;
}

Fd connect_to_watcher(const StateFolder &folder, std::chrono::milliseconds patience) {
    const sockaddr_un address = socket_address(folder);
    const timeval limit{patience.count() / 1000, patience.count() % 1000 * 1000};
    Fd connection(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
    const int fd = connection.get();
    if (!connection || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) != 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) != 0 ||
        connect(fd, reinterpret_cast<const sockaddr *>(&address), sizeof(address)) != 0) {
        return {};
    }
    return connection;
}

std::optional<Answer> ask_watcher(const StateFolder &folder, const Request &request,
                                  std::chrono::milliseconds patience) {
    std::string bytes;
    int error = send_and_receive(folder, request, patience, bytes);
    // A watcher that is stopping hangs up once it has written its last record.
    if (bytes.empty() && (error == 0 || error == ECONNRESET || error == EPIPE)) {
        error = send_and_receive(folder, request, patience, bytes);
    }
    if (error == ENOENT || error == ECONNREFUSED) {
        return std::nullopt;
    }
    if (error != 0) {
        fail("cannot ask the watcher at {}: {}", folder.quoted(socket_name),
             error == EAGAIN ? "it does not answer" : std::strerror(error));
    }
    return decode_answer(bytes);
}

} // namespace hetsched::ctl::usage
