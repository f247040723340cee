// SPDX-License-Identifier: MIT
#include "serve/namespaces.hpp"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <iterator>
#include <sstream>
#include <vector>

namespace hetsched::serve {
namespace {

constexpr std::uint32_t overflow_id = 65534;
constexpr std::uint32_t no_id = ~0U;

Fd open_namespace(const std::string &path) {
    return Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

Fd parent_of(const Fd &space) {
    return Fd(ioctl(space.get(), NS_GET_PARENT));
}

/// Zero if unknown.
ino_t inode_of(const Fd &space) {
    struct stat status {};
    return fstat(space.get(), &status) == 0 ? status.st_ino : 0;
}

/// Zero if unknown. In Debian's Linux 5.10, a link that we may not follow leads to its own folder.
ino_t inode_at(const std::string &path) {
    struct stat status {};
    return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) ? status.st_ino : 0;
}

/// The process's pid in the host's namespace, and then in each one further in.
std::vector<pid_t> pids_of(const Process &process) {
    std::string status = read_file(process.path("status"));
    if (status.empty()) {
        // With hidepid, only the pidfd tells.
        status = read_file("/proc/self/fdinfo/" + std::to_string(process.pidfd()));
    }
    std::istringstream line{std::string(line_after(status, "NSpid:"))};
    return {std::istream_iterator<pid_t>(line), std::istream_iterator<pid_t>()};
}

} // namespace

uid_t charged_uid(const Process &process, uid_t uid) {
    // The kernel gives no parent beyond the caller's own namespace.
    Fd space = open_namespace(process.path("ns/user"));
    Fd outermost;
    while (Fd parent = parent_of(space)) {
        outermost = std::exchange(space, std::move(parent));
    }
    uid_t owner = 0;
    return outermost && ioctl(outermost.get(), NS_GET_OWNER_UID, &owner) == 0 && owner != 0 ? owner
                                                                                            : uid;
}

bool in_our_user_namespace(const Process &process) {
    if (const ino_t theirs = inode_at(process.path("ns/user"))) {
        return theirs == inode_at("/proc/self/ns/user");
    }
    // Anyone may read uid_map, so compare that instead. A process with pid 0 is outside our pid
    // namespace, and so not in a container below us.
    return process.pid() == 0 ||
           read_file(process.path("uid_map")) == read_file("/proc/self/uid_map");
}

bool in_our_mount_namespace(const Process &process) {
    // Anyone may read mountinfo, unlike ns/mnt. It begins with a mount's id, which no other
    // namespace has.
    const auto first_mount = [](const std::string &path) {
        const std::string mounts = read_file(path);
        return mounts.substr(0, mounts.find(' '));
    };
    return first_mount(process.path("mountinfo")) == first_mount("/proc/self/mountinfo");
}

PidNamespace pid_namespace_of(const Process &process) {
    using enum PidNamespace::Place;
    if (process.pid() == 0 || process.pid() == getpid()) {
        return {process.pid() == 0 ? outside : ours, 0};
    }
    const ino_t inode = inode_at(process.path("ns/pid"));
    const bool same =
        inode != 0 ? inode == inode_at("/proc/self/ns/pid") : pids_of(process).size() == 1;
    return {same ? ours : inside, inode};
}

NamespaceView::NamespaceView(const Process &viewer)
    : viewer_(viewer.pid()), pid_namespace_(pid_namespace_of(viewer)),
      pid_depth_(pid_namespace_.place == PidNamespace::Place::inside ? pids_of(viewer).size() : 0),
      same_users_(in_our_user_namespace(viewer)) {
    if (!same_users_) {
        uid_map_ = read_file(viewer.path("uid_map"));
        gid_map_ = read_file(viewer.path("gid_map"));
    }
}

pid_t NamespaceView::pid(const Process &process) const {
    if (pid_namespace_.place == PidNamespace::Place::ours) {
        return process.pid();
    }
    if (pid_depth_ == 0) {
        return process.pid() == viewer_ ? viewer_ : 0;
    }
    const auto [known, is_new] = pids_.try_emplace(process.pid());
    if (is_new) {
        known->second = look_up(process);
    }
    return known->second;
}

pid_t NamespaceView::look_up(const Process &process) const {
    const std::vector<pid_t> pids = pids_of(process);
    if (pids.size() < pid_depth_) {
        return 0;
    }
    Fd space = open_namespace(process.path("ns/pid"));
    for (std::size_t depth = pids.size(); depth > pid_depth_; --depth) {
        space = parent_of(space);
    }
    const bool visible = process.pid() == viewer_ ||
                         (pid_namespace_.inode != 0 && inode_of(space) == pid_namespace_.inode);
    return visible ? pids[pid_depth_ - 1] : 0;
}

std::uint32_t NamespaceView::translate(const std::string &map, std::uint32_t ours) const {
    if (same_users_) {
        return ours != no_id ? ours : overflow_id;
    }
    std::istringstream ranges(map);
    for (std::uint32_t inside = 0, outside = 0, count = 0; ranges >> inside >> outside >> count;) {
        if (ours - outside < count) {
            return inside + (ours - outside);
        }
    }
    return overflow_id;
}

} // namespace hetsched::serve
