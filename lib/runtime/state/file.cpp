// SPDX-License-Identifier: MIT
#include "runtime/state/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>
#include <random>

namespace hetsched::detail {
namespace {

void check_errno(bool succeeded) {
    if (!succeeded) {
        throw Error(Errc::state, std::strerror(errno));
    }
}

std::string folder_of(const std::string &path) {
    return path.substr(0, path.rfind('/') + 1);
}

/// A rename would replace a link, rather than the file that it names, or will name.
std::string follow_links(std::string path) {
    for (int depth = 0; depth < 40; ++depth) {
        std::string target(PATH_MAX, '\0');
        const ssize_t length = readlink(path.c_str(), target.data(), target.size());
        if (length <= 0) {
            break;
        }
        target.resize(length);
        path = target.starts_with('/') ? target : folder_of(path).append(target);
    }
    return path;
}

/// The next version of a file. Where the file system allows, it has no name until it is complete,
/// so that a kill leaves nothing behind.
class PendingFile {
  public:
    explicit PendingFile(int folder)
        : folder_(folder), name_(".hetsched-" + std::to_string(std::random_device()()) + ".tmp"),
          fd_(openat(folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666)) {
        if (!fd_ || access(link().c_str(), F_OK) != 0) {
            fd_ = Fd(openat(folder, name_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
            check_errno(static_cast<bool>(fd_));
            named_ = true;
        }
    }
    PendingFile(const PendingFile &) = delete;
    PendingFile &operator=(const PendingFile &) = delete;
    ~PendingFile() {
        if (named_) {
            unlinkat(folder_, name_.c_str(), 0);
        }
    }

    [[nodiscard]] int fd() const { return fd_.get(); }

    void publish(const std::string &name) {
        check_errno(fsync(fd()) == 0);
        if (!named_) {
            check_errno(
                linkat(AT_FDCWD, link().c_str(), folder_, name_.c_str(), AT_SYMLINK_FOLLOW) == 0);
            named_ = true;
        }
        check_errno(renameat(folder_, name_.c_str(), folder_, name.c_str()) == 0);
        named_ = false;
        // If a folder cannot be synced, a crash leaves the version before, which is whole too.
        if (const Fd folder(openat(folder_, ".", O_RDONLY | O_CLOEXEC)); folder) {
            fsync(folder.get());
        }
    }

  private:
    [[nodiscard]] std::string link() const { return "/proc/self/fd/" + std::to_string(fd()); }

    int folder_;
    std::string name_;
    Fd fd_;
    bool named_ = false;
};

} // namespace

StateFile::StateFile(std::string path, const StateTag &tag) : path_(std::move(path)), tag_(tag) {
    const std::string real = follow_links(path_);
    const std::string folder = folder_of(real);
    name_ = real.substr(folder.size());
    if (name_.empty()) {
        refuse("names a folder; name a file in it");
    }
    folder_ = Fd(open(folder.empty() ? "." : folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!folder_ || faccessat(folder_.get(), ".", W_OK, AT_EACCESS) != 0) {
        refuse(std::string("cannot be saved: ") + std::strerror(errno) +
               "; choose a folder that you can write to");
    }
}

void StateFile::refuse(const std::string &why) const {
    throw Error(Errc::state_file, "state file " + path_ + " " + why);
}

std::optional<Progress> StateFile::load(const untyped::State &state) const {
    struct stat status {};
    if (fstatat(folder_.get(), name_.c_str(), &status, 0) == 0 && !S_ISREG(status.st_mode)) {
        refuse("is not a regular file; name one, or a new one");
    }
    const Fd fd(openat(folder_.get(), name_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (!fd && errno == ENOENT) {
        return std::nullopt;
    }
    try {
        check_errno(static_cast<bool>(fd));
        return decode_state(fd.get(), tag_, state);
    } catch (const Error &error) {
        refuse((error.code() == Errc::state ? "cannot be read: " : "") + std::string(error.what()) +
               "; it is untouched: name another file, or remove it to start afresh");
    }
}

void StateFile::save(const untyped::State &state, Progress progress) const {
    try {
        PendingFile pending(folder_.get());
        if (struct stat old{}; fstatat(folder_.get(), name_.c_str(), &old, 0) == 0) {
            fchmod(pending.fd(), old.st_mode & 0777); // some file systems have no modes
        }
        encode_state(pending.fd(), tag_, state, progress);
        pending.publish(name_);
    } catch (const Error &error) {
        throw Error(Errc::state, "cannot save state file " + path_ + ": " + error.what() +
                                     "; the last good one, if any, is still there");
    }
}

} // namespace hetsched::detail
