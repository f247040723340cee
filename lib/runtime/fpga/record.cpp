// SPDX-License-Identifier: MIT
#include "runtime/fpga/record.hpp"

#include "base/warn.hpp"

#include <hetsched/error.hpp>

#include <sys/file.h>

#include <atomic>
#include <cstring>
#include <thread>

namespace hetsched::detail {
namespace {

using namespace std::chrono_literals;

/// The folder may be one that everyone can write to: there O_CREAT is refused on another user's
/// file, and a link may lead to a file that must not be overwritten.
File open_record(const std::string &path) {
    File file(path, O_RDWR | O_CREAT | O_EXCL);
    if (file) {
        fchmod(file.fd.get(), 0666);
        file.status.st_mode |= 0666;
    } else if (errno == EEXIST) {
        file = File(path, O_RDWR | O_NOFOLLOW);
    }
    if (file && (!S_ISREG(file.status.st_mode) || file.status.st_nlink != 1)) {
        file.fd = {};
        errno = EINVAL;
    }

    static std::atomic_flag warned;
    if (!file && !warned.test_and_set()) {
        warn("cannot write " + path + ": " + std::strerror(errno) +
             "; until it is a plain file that you can write, every turn reloads the FPGA");
    }
    return file;
}

} // namespace

ImageRecord::ImageRecord(const std::string &path, std::chrono::nanoseconds timeout)
    : file_(open_record(path)) {
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    while (file_ && flock(lock(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        if (std::chrono::steady_clock::now() >= deadline) {
            throw Error(Errc::device, "another process is still loading the FPGA, and has locked " +
                                          path + "; find it with `fuser`, and end it");
        }
        std::this_thread::sleep_for(1ms);
    }
}

std::string ImageRecord::describe(const std::string &image, const std::string &file) {
    struct stat status {};
    if (stat(file.c_str(), &status) != 0) {
        throw Error(Errc::device, "the FPGA image " + file + " has gone: " + std::strerror(errno) +
                                      "; install it again");
    }
    return image + ' ' + std::to_string(status.st_ino) + ' ' + std::to_string(status.st_size) +
           ' ' + std::to_string(status.st_mtim.tv_sec) + ' ' +
           std::to_string(status.st_mtim.tv_nsec) + '\n';
}

bool ImageRecord::matches(const std::string &description) const {
    return file_.read(description.size()) == description;
}

void ImageRecord::clear() {
    if (file_ && ftruncate(lock(), 0) != 0) {
        throw Error(Errc::device, std::string("cannot empty the record of the FPGA's image: ") +
                                      std::strerror(errno) + "; check its file system");
    }
}

void ImageRecord::write(const std::string &description) {
    // A partial write matches no image, and only costs the next task a load.
    [[maybe_unused]] const auto written = pwrite(lock(), description.data(), description.size(), 0);
}

void ImageRecord::unlock() const {
    flock(lock(), LOCK_UN);
}

} // namespace hetsched::detail
