// SPDX-License-Identifier: MIT
#include "control/cgroup.hpp"

#include "control/errors.hpp"
#include "control/format.hpp"

#include <linux/hetsched.h>
#include <sched/glob.h>

#include <charconv>
#include <sstream>

namespace hetsched::ctl {
namespace {

struct Mount {
    std::string point;
    std::string root; ///< the cgroup that appears there
    bool v2 = true;
};

/// Without ".", "..", or doubled and trailing slashes; the root is empty.
std::string normalised(const std::string &path) {
    std::string result;
    std::istringstream parts(path);
    for (std::string part; std::getline(parts, part, '/');) {
        if (part == "..") {
            result.resize(result.empty() ? 0 : result.rfind('/'));
        } else if (!part.empty() && part != ".") {
            result += '/' + part;
        }
    }
    return result;
}

/// mountinfo writes spaces and the like as \ooo.
std::string unescaped(std::string field) {
    for (std::size_t at = field.find('\\'); at != field.npos && at + 4 <= field.size();
         at = field.find('\\', at + 1)) {
        unsigned code = 0;
        std::from_chars(&field[at + 1], &field[at + 4], code, 8);
        field.replace(at, 4, 1, static_cast<char>(code));
    }
    return field;
}

std::vector<Mount> cgroup_mounts(std::istream &mountinfo) {
    // The usual places count even where nothing is mounted, as in some containers.
    std::vector<Mount> mounts{{"/sys/fs/cgroup", ""}, {"/sys/fs/cgroup/unified", ""}};
    for (std::string line; std::getline(mountinfo, line);) {
        const bool v2 = line.find(" - cgroup2 ") != line.npos;
        if (!v2 && line.find(" - cgroup ") == line.npos) {
            continue;
        }
        std::string skipped;
        std::string root;
        std::string point;
        std::istringstream(line) >> skipped >> skipped >> skipped >> root >> point;
        if (point == "/sys/fs/cgroup") { // then "unified" below it is an ordinary cgroup
            std::erase_if(mounts, [](const Mount &m) { return m.point.ends_with("/unified"); });
        }
        mounts.push_back({normalised(unescaped(point)), normalised(unescaped(root)), v2});
    }
    return mounts;
}

} // namespace

std::string cgroup_path(const std::string &given, std::istream &mountinfo) {
    if (!given.starts_with('/')) {
        fail_usage(
            "the cgroup {} does not begin with '/'; give its path from the root of cgroup v2, "
            "as in /system.slice",
            quote(given));
    }
    std::string path = normalised(given);
    Mount innermost;
    for (const Mount &mount : cgroup_mounts(mountinfo)) {
        if ((path + '/').starts_with(mount.point + '/') &&
            mount.point.size() >= innermost.point.size()) {
            innermost = mount;
        }
    }
    if (!innermost.v2) {
        fail_usage("{} is in a cgroup v1 hierarchy; give the v2 path, which follows \"0::\" in "
                   "/proc/PID/cgroup",
                   quote(given));
    }
    path = innermost.root + path.substr(innermost.point.size());
    if (path.empty()) {
        fail_usage("the root cgroup has no siblings to share with; name a cgroup below it");
    }
    if (path.size() >= HETSCHED_PATH_LEN) {
        fail_usage("the cgroup's path has {} bytes; name one of at most {}", path.size(),
                   HETSCHED_PATH_LEN - 1);
    }
    return path;
}

std::vector<std::string> cgroups_along(std::string_view cgroup) {
    std::vector<std::string> cgroups;
    for (std::size_t length = 2; length <= cgroup.size() && length < HETSCHED_PATH_LEN; ++length) {
        if (length == cgroup.size() || cgroup[length] == '/') {
            cgroups.emplace_back(cgroup.substr(0, length));
        }
    }
    return cgroups;
}

bool names_cgroup(std::string_view path, std::string_view cgroup) {
    return hs_glob_matches(std::string(path).c_str(), cgroup.data(), cgroup.size());
}

} // namespace hetsched::ctl
