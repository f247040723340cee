// SPDX-License-Identifier: MIT
#include "hetsched-ctl/watch/state_dir.hpp"

#include "control/format.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>

namespace hetsched::ctl {

int make_state_dir(const std::string &path) {
    const std::filesystem::path folder = path;
    std::filesystem::path made;
    for (const auto &part : folder) {
        if (mkdir((made /= part).c_str(), 0755) == 0) {
            chmod(made.c_str(), 0755);
        } else if (const int error = errno; access(made.c_str(), F_OK) != 0) {
            return error;
        }
    }
    return access((folder / ".").c_str(), W_OK | X_OK) == 0 ? 0 : errno;
}

std::optional<std::string> given_state_dir(const Arguments &arguments) {
    if (!arguments.has(state_dir_option.name)) {
        return std::nullopt;
    }
    const std::string &given = arguments.at(state_dir_option.name);
    if (given.empty()) {
        fail_usage("--state-dir is empty; name a folder");
    }
    const std::filesystem::path folder = std::filesystem::absolute(given);
    // A file system that has had errors becomes read-only.
    if (const int error = make_state_dir(folder);
        error != 0 && error != ENOSPC && error != EDQUOT && error != EIO && error != EROFS) {
        fail_usage("cannot keep usage in {}: {}; give --state-dir a folder that you can write to",
                   quote(given), std::strerror(error));
    }
    return folder.string();
}

} // namespace hetsched::ctl
