// SPDX-License-Identifier: MIT
// Reading numbers from /proc inside hetsched_checkpoint(). Nothing here allocates, or calls libc's
// wrappers, in which the thread could be cancelled.
#pragma once

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace hetsched::detail {

/// As much of the file as fits in `buffer`; empty if it cannot be read.
inline std::string_view read_proc_text(const char *path, std::span<char> buffer) {
    const long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return {};
    }
    const long size = syscall(SYS_read, fd, buffer.data(), buffer.size());
    syscall(SYS_close, fd);
    return {buffer.data(), static_cast<std::size_t>(std::max(size, 0L))};
}

/// The number that follows the first `key`.
inline std::optional<std::int64_t> number_after(std::string_view key, std::string_view text) {
    const std::size_t found = text.find(key);
    std::int64_t number = 0;
    if (found == std::string_view::npos ||
        std::from_chars(text.data() + found + key.size(), text.data() + text.size(), number).ec !=
            std::errc()) {
        return std::nullopt;
    }
    return number;
}

} // namespace hetsched::detail
