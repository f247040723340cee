// SPDX-License-Identifier: MIT
// An open file, with its status.
#pragma once

#include "base/fd.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <optional>
#include <string>

namespace hetsched::detail {

struct File {
    /// Converts to false, with errno set, if the file cannot be opened. It does not block on a
    /// FIFO.
    explicit File(const std::string &path, int flags = O_RDONLY)
        : fd(open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0600)) {
        if (fd && fstat(fd.get(), &status) != 0) {
            fd = {};
        }
    }

    explicit operator bool() const { return static_cast<bool>(fd); }
    [[nodiscard]] bool anyone_can_write() const { return (status.st_mode & S_IWOTH) != 0; }

    /// All of a regular file; or nothing, with errno set.
    [[nodiscard]] std::optional<std::string> read(std::size_t most) const {
        if (!fd) {
            return std::nullopt;
        }
        if (!S_ISREG(status.st_mode)) {
            errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
            return std::nullopt;
        }
        std::string contents;
        for (char chunk[16384]; contents.size() <= most;) {
            const auto got =
                pread(fd.get(), chunk, sizeof chunk, static_cast<off_t>(contents.size()));
            if (got <= 0) {
                return got == 0 ? std::optional(std::move(contents)) : std::nullopt;
            }
            contents.append(chunk, got);
        }
        errno = EFBIG;
        return std::nullopt;
    }

    Fd fd;
    struct stat status {};
};

} // namespace hetsched::detail
