// SPDX-License-Identifier: MIT
#include "runtime/state/file.hpp"

#include "runtime/state/permissions.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>
#include <random>
#include <thread>

namespace hetsched::detail {
namespace {

/// A run that has just been killed keeps its locks until the kernel has freed its memory.
constexpr auto lock_patience = std::chrono::milliseconds(250);
constexpr unsigned longest_lock_pause_us = 10'000;

constexpr const char *untouched =
    "; it is untouched: name another file, or remove it to start afresh";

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
        : folder_(folder), name_(".hetsched-" + std::to_string(std::random_device()()) + ".tmp") {}
    PendingFile(const PendingFile &) = delete;
    PendingFile &operator=(const PendingFile &) = delete;
    ~PendingFile() {
        file_.reset(); // NFS keeps a name for a file that is removed while it is open
        if (named_) {
            unlinkat(folder_, name_.c_str(), 0);
        }
    }

    /// Makes the file, with the permissions of `old` unless that is null. Returns false, with errno
    /// set, if the folder takes no new file.
    bool create(const LockableFile *old) {
        const unsigned mode = old != nullptr ? 0600 : 0666;
        if (!file_->open(folder_, ".", O_TMPFILE | O_WRONLY, mode) ||
            access(link().c_str(), F_OK) != 0) {
            named_ = file_->open(folder_, name_.c_str(), O_CREAT | O_EXCL | O_WRONLY, mode);
            if (!named_) {
                return false;
            }
        }
        file_->try_lock();
        if (old != nullptr) {
            copy_permissions(old->fd(), fd());
        }
        return true;
    }

    [[nodiscard]] int fd() const { return file_->fd(); }

    /// Takes the place of `old`, and returns the file, still locked.
    std::unique_ptr<LockableFile> publish(const std::string &name, const LockableFile *old) {
        check_errno(fsync(fd()) == 0);
        if (!named_) {
            check_errno(
                linkat(AT_FDCWD, link().c_str(), folder_, name_.c_str(), AT_SYMLINK_FOLLOW) == 0);
            named_ = true;
        }
        if ((old == nullptr || !old->is_at(folder_, name)) &&
            faccessat(folder_, name.c_str(), F_OK, AT_EACCESS) == 0) {
            throw Error(Errc::state, "another program has put a file in its place");
        }
        check_errno(renameat(folder_, name_.c_str(), folder_, name.c_str()) == 0);
        named_ = false;
        // If a folder cannot be synced, a crash leaves the version before, which is whole too.
        if (const Fd folder(openat(folder_, ".", O_RDONLY | O_CLOEXEC)); folder) {
            fsync(folder.get());
        }
        return std::move(file_);
    }

  private:
    [[nodiscard]] std::string link() const { return "/proc/self/fd/" + std::to_string(fd()); }

    int folder_;
    std::string name_;
    std::unique_ptr<LockableFile> file_ = std::make_unique<LockableFile>();
    bool named_ = false;
};

} // namespace

StateFile::StateFile(std::string path, const StateTag &tag, const untyped::State &state)
    : path_(std::move(path)), state_(state), identity_(tag, state, path_) {
    open_folder();
    lock();
    rehearse_save();
}

void StateFile::refuse(const std::string &why) const {
    throw Error(Errc::state_file, "state file " + path_ + " " + why);
}

void StateFile::open_folder() {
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
    // In a folder that cannot be read, the name has no lock. Then only the first of two runs that
    // start with no file can save, because publish() replaces no file but the run's own.
    name_lock_.open(folder_.get(), ".", O_RDONLY | O_DIRECTORY);
}

bool StateFile::try_lock() {
    if (!name_lock_.try_lock_name(name_)) {
        return false;
    }
    struct stat status {};
    if (fstatat(folder_.get(), name_.c_str(), &status, 0) == 0 && !S_ISREG(status.st_mode)) {
        refuse("is not a regular file; name one, or a new one");
    }
    // NFS locks only files that are open for writing.
    auto file = std::make_unique<LockableFile>();
    if (!file->open(folder_.get(), name_.c_str(), O_RDWR | O_NONBLOCK) &&
        !file->open(folder_.get(), name_.c_str(), O_RDONLY | O_NONBLOCK)) {
        if (errno != ENOENT) {
            refuse(std::string("cannot be read: ") + std::strerror(errno) + untouched);
        }
        return true;
    }
    // The lock may be free only because its holder has just replaced this version.
    if (!file->try_lock() || !file->is_at(folder_.get(), name_)) {
        return false;
    }
    current_ = std::move(file);
    return true;
}

void StateFile::lock() {
    const auto deadline = std::chrono::steady_clock::now() + lock_patience;
    while (!try_lock()) {
        if (std::chrono::steady_clock::now() > deadline) {
            refuse("is in use by another run; wait for that to end, or name another file");
        }
        std::this_thread::sleep_for(
            std::chrono::microseconds(std::random_device()() % longest_lock_pause_us));
    }
}

void StateFile::rehearse_save() const {
    try {
        check_replaceable(folder_.get(), name_);
        // A full disk may have room by the time of the first save.
        PendingFile pending(folder_.get());
        check_errno(pending.create(current_.get()) || errno == ENOSPC || errno == EDQUOT);
    } catch (const Error &error) {
        refuse(std::string("cannot be replaced by a save: ") + error.what() +
               "; it is untouched: name another file, or a copy of it");
    }
}

std::optional<Progress> StateFile::load() {
    if (!current_) {
        return std::nullopt;
    }
    try {
        return identity_.decode(current_->fd());
    } catch (const Error &error) {
        refuse((error.code() == Errc::state ? "cannot be read: " : "") + std::string(error.what()) +
               untouched);
    }
}

void StateFile::save(Progress progress) {
    try {
        PendingFile pending(folder_.get());
        check_errno(pending.create(current_.get()));
        encode_state(pending.fd(), identity_.tag(), state_, progress);
        current_ = pending.publish(name_, current_.get());
    } catch (const Error &error) {
        throw Error(Errc::state, "cannot save state file " + path_ + ": " + error.what() +
                                     "; the last good one, if any, is still there");
    }
}

} // namespace hetsched::detail
