// SPDX-License-Identifier: MIT
#include "serve/subject.hpp"

#include "serve/namespaces.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <sstream>

namespace hetsched::serve {
namespace {

std::vector<id_t> ids_after(std::string_view status, std::string_view key) {
    std::istringstream line{std::string(line_after(status, key))};
    return {std::istream_iterator<id_t>(line), std::istream_iterator<id_t>()};
}

/// Null if there is none.
std::shared_ptr<Process> find_process(const Process &caller, pid_t pid) {
    const PidNamespace::Place place = pid_namespace_of(caller).place;
    if (pid <= 0 || place == PidNamespace::Place::outside) {
        return nullptr;
    }
    if (place == PidNamespace::Place::ours) {
        return std::make_shared<Process>(pid);
    }
    // Before Linux 6.11, a pid can be translated only inwards.
    const NamespaceView view(caller);
    std::error_code error;
    for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end;
         entry.increment(error)) {
        const auto ours =
            static_cast<pid_t>(std::strtol(entry->path().filename().c_str(), nullptr, 10));
        if (auto process = ours > 0 ? std::make_shared<Process>(ours) : nullptr;
            process && view.pid(*process) == pid) {
            return process;
        }
    }
    return nullptr;
}

} // namespace

std::vector<gid_t> groups_of_peer(int socket, gid_t primary) {
    socklen_t size = 0;
    getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);
    std::vector<gid_t> groups(size / sizeof(gid_t));
    if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0) {
        groups.clear();
    }
    groups.push_back(primary);
    std::ranges::sort(groups);
    return groups;
}

std::optional<Subject> find_subject(const Process &caller, pid_t pid) {
    const std::shared_ptr<Process> process = find_process(caller, pid);
    if (!process) {
        return std::nullopt;
    }
    // The real id comes first, and then the effective one.
    const std::string status = read_file(process->path("status"));
    const std::vector<id_t> uids = ids_after(status, "Uid:");
    const std::vector<id_t> gids = ids_after(status, "Gid:");
    if (uids.size() < 2 || gids.size() < 2 ||
        ids_after(status, "Tgid:") != std::vector{static_cast<id_t>(process->pid())}) {
        return std::nullopt;
    }
    Subject subject{process, charged_uid(*process, uids[1]), ids_after(status, "Groups:")};
    subject.groups.push_back(gids[1]);
    std::ranges::sort(subject.groups);
    // A pid is not reused while its process lives, so everything read above was this one's.
    return process->exited() ? std::nullopt : std::optional(std::move(subject));
}

} // namespace hetsched::serve
