// SPDX-License-Identifier: MIT
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <string>
#include <system_error>

namespace cuda_double::card {

/// Opens and maps a file that holds exactly one Contents. The caller unmaps it and closes `file`.
/// `what` names the contents in the error for a file of another size.
template <typename Contents>
Contents *map_file(const std::string &path, const char *what, int &file) {
    file = open(path.c_str(), O_RDWR | O_CLOEXEC);
    if (file < 0) {
        throw std::system_error(errno, std::generic_category(), path);
    }
    const bool fits = lseek(file, 0, SEEK_END) == sizeof(Contents);
    void *memory =
        fits ? mmap(nullptr, sizeof(Contents), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
             : MAP_FAILED;
    if (memory == MAP_FAILED) {
        const int error = fits ? errno : EINVAL;
        close(file);
        throw std::system_error(error, std::generic_category(), path + " is no " + what);
    }
    return static_cast<Contents *>(memory);
}

} // namespace cuda_double::card
