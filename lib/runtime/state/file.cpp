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

/// NFS locks only files that are open for writing.
bool open_to_lock(LockableFile &file, int folder, const std::string &name) {
    constexpr int flags = O_NONBLOCK | O_NOFOLLOW;
    return file.open(folder, name.c_str(), O_RDWR | flags) ||
           file.open(folder, name.c_str(), O_RDONLY | flags);
}

std::string numbered_pending_name(std::uint64_t number) {
    return ".hetsched-" + std::to_string(number) + ".tmp";
}

/// It follows from the file's name, so that the next run finds what a killed one has left.
std::string usual_pending_name(const std::string &name) {
    Checksum hash;
    hash.add(name.data(), name.size());
    return numbered_pending_name(hash.value());
}

void remove_abandoned_version(int folder, const std::string &name) {
    const std::string pending = usual_pending_name(name);
    if (LockableFile file;
        open_to_lock(file, folder, pending) && file.try_lock() && file.is_at(folder, pending)) {
        unlinkat(folder, pending.c_str(), 0);
    }
}

/// The next version of a file. Where the file system allows, it has no name until it is complete.
class PendingFile {
  public:
    PendingFile(int folder, const std::string &target)
        : folder_(folder), name_(usual_pending_name(target)) {}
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
            if (!take_name([&] {
                    return file_->open(folder_, name_.c_str(), O_CREAT | O_EXCL | O_WRONLY, mode);
                })) {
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
            check_errno(take_name([&] {
                return linkat(AT_FDCWD, link().c_str(), folder_, name_.c_str(),
                              AT_SYMLINK_FOLLOW) == 0;
            }));
        }
        // Where locks do not reach, another run may have taken this version for an abandoned one.
        named_ = file_->is_at(folder_, name_);
        if (!named_) {
            throw Error(Errc::state, "another program has removed its new version");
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
    /// The usual name may be another user's leftover, or in use on another machine.
    template <typename Make> bool take_name(Make make) {
        named_ = make();
        if (!named_ && errno == EEXIST) {
            name_ = numbered_pending_name(std::random_device()());
            named_ = make();
        }
        return named_;
    }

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
    remove_abandoned_version(folder_.get(), name_);
    rehearse_save();
    // A finished file needs no save, so whoever can read it can have its result.
    if (!obstacle_.empty() && !(current_ && claims_finished(current_->fd()))) {
        require_replaceable();
    }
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
    auto file = std::make_unique<LockableFile>();
    if (!open_to_lock(*file, folder_.get(), name_)) {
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

void StateFile::rehearse_save() {
    try {
        check_replaceable(folder_.get(), name_);
        // A full disk may have room by the time of the first save.
        PendingFile pending(folder_.get(), name_);
        check_errno(pending.create(current_.get()) || errno == ENOSPC || errno == EDQUOT);
    } catch (const Error &error) {
        obstacle_ = error.what();
    }
}

void StateFile::require_replaceable() const {
    if (!obstacle_.empty()) {
        refuse("cannot be replaced by a save: " + obstacle_ +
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
        PendingFile pending(folder_.get(), name_);
        check_errno(pending.create(current_.get()));
        encode_state(pending.fd(), identity_.tag(), state_, progress);
        current_ = pending.publish(name_, current_.get());
        saved_result_ = progress.done >= progress.total;
    } catch (const Error &error) {
        throw Error(Errc::state, "cannot save state file " + path_ + ": " + error.what() +
                                     "; the last good one, if any, is still there");
    }
}

// No run takes a finished file further, so its own bytes will always match the state.
void StateFile::note_end() const {
    if (!saved_result_) {
        identity_.note_end();
    }
}

} // namespace hetsched::detail
