// SPDX-License-Identifier: MIT
#include "runtime/fpga/user_marks.hpp"

#include "base/fd.hpp"
#include "base/fork.hpp"
#include "base/warn.hpp"

#include <hetsched/error.hpp>

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <map>
#include <mutex>

namespace hetsched::detail {
namespace {

/// For each board, the other users' marks when this process last loaded it.
struct ClearedMarks {
    std::mutex mutex;
    std::map<std::string, std::set<std::string>> by_prefix;
};

bool is_sticky_for_all(const std::string &folder) {
    constexpr mode_t wanted = S_ISVTX | S_IRWXO;
    struct stat status {};
    return stat(folder.c_str(), &status) == 0 && (status.st_mode & wanted) == wanted;
}

/// Every user must come to the same answer, so it does not depend on who asks.
std::string marks_prefix(const BoardConfig &board) {
    if (is_sticky_for_all(std::filesystem::path(board.record).parent_path())) {
        return board.record + ".user-";
    }
    if (is_sticky_for_all("/run/lock")) {
        return "/run/lock/hetsched-" + board.name + ".image.user-";
    }
    static std::atomic_flag warned;
    if (!warned.test_and_set()) {
        warn("neither /run/lock nor the folder of " + board.record +
             " has mode 1777; until one has, every turn reloads the FPGA");
    }
    return {};
}

[[noreturn]] void fail_to_mark(const std::string &prefix, int error) {
    throw Error(Errc::device, "cannot keep the FPGA's users apart with the files " + prefix +
                                  "*: " + std::strerror(error) + "; check their file system");
}

/// In a user namespace, others' files can appear to be ours; but they cannot be removed.
bool remove_if_ours(const std::string &path) {
    struct stat status {};
    return lstat(path.c_str(), &status) == 0 && status.st_uid == geteuid() &&
           unlink(path.c_str()) == 0;
}

} // namespace

UserMarks::UserMarks(const BoardConfig &board) : prefix_(marks_prefix(board)) {
    if (prefix_.empty()) {
        return;
    }
    // With the time in it, no name is used twice.
    std::string own = prefix_ +
                      std::to_string(std::chrono::steady_clock::now().time_since_epoch().count()) +
                      "-XXXXXX";
    if (!Fd(mkostemp(own.data(), O_CLOEXEC))) {
        fail_to_mark(prefix_, errno);
    }
    const std::filesystem::path prefix = prefix_;
    const std::string start = prefix.filename();
    std::error_code error;
    for (std::filesystem::directory_iterator entry(prefix.parent_path(), error);
         !error && entry != end(entry); entry.increment(error)) {
        const std::string name = entry->path().filename();
        if (name.starts_with(start) && !own.ends_with('/' + name) &&
            !remove_if_ours(entry->path())) {
            others_.insert(name);
        }
    }
    if (error) {
        fail_to_mark(prefix_, error.value());
    }
}

bool UserMarks::another_user_came() const {
    auto &cleared = per_process<ClearedMarks>();
    const std::lock_guard lock(cleared.mutex);
    return prefix_.empty() || !std::ranges::includes(cleared.by_prefix[prefix_], others_);
}

void UserMarks::note_load() const {
    auto &cleared = per_process<ClearedMarks>();
    const std::lock_guard lock(cleared.mutex);
    cleared.by_prefix[prefix_] = others_;
}

} // namespace hetsched::detail
