// SPDX-License-Identifier: MIT
#include "hetsched-ctl/usage/state_folder.hpp"

#include "control/format.hpp"
#include "hetsched-ctl/watch/state_dir.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <system_error>

namespace hetsched::ctl::usage {

StateFolder::StateFolder(std::string path)
    : path_(std::move(path)), fd_(open(path_.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)) {
    if (const int error = errno; !fd_) {
        throw std::system_error(error, std::generic_category(), "cannot open " + quote(path_));
    }
}

StateFolder StateFolder::make(const std::string &path) {
    if (const int error = make_state_dir(path); error != 0) {
        throw std::system_error(error, std::generic_category(), "cannot write to " + quote(path));
    }
    return StateFolder(path);
}

std::string StateFolder::file(std::string_view name) const {
    return fmt::format("/proc/self/fd/{}/{}", fd_.get(), name);
}

std::string StateFolder::quoted(std::string_view name) const {
    return quote(fmt::format("{}/{}", path_, name));
}

} // namespace hetsched::ctl::usage
