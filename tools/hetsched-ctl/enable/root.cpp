// SPDX-License-Identifier: MIT
#include "hetsched-ctl/enable/root.hpp"

#include "base/fd.hpp"
#include "control/errors.hpp"
#include "control/format.hpp"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

namespace hetsched::ctl {
namespace {

constexpr int most_links = 40;

[[noreturn]] void fail_on_file(std::string_view action, const std::string &path,
                               int error = errno) {
    fail("cannot {} {}: {}{}", action, printable(path), std::strerror(error),
         error == EACCES || (error == EPERM && geteuid() != 0) ? "; run this as root" : "");
}

std::optional<std::string> read_link(const std::string &real) {
    std::error_code error;
    std::string target = std::filesystem::read_symlink(real, error);
    return error ? std::nullopt : std::optional(std::move(target));
}

/// It begins with a dot, so that ldconfig and systemd pass over it. It is always the same, so that
/// the next run removes what an interrupted one left.
std::string temporary_for(const std::string &real) {
    const std::size_t name = real.rfind('/') + 1;
    return real.substr(0, name) + '.' + real.substr(name) + ".hetsched-new";
}

/// Access lists and security labels are among them.
void copy_attributes(const std::string &from, int to) {
    std::string names(XATTR_LIST_MAX, '\0');
    std::string value(XATTR_SIZE_MAX, '\0');
    const ssize_t end = listxattr(from.c_str(), names.data(), names.size());
    for (const char *name = names.data(); name - names.data() < end; name += strlen(name) + 1) {
        if (const ssize_t size = getxattr(from.c_str(), name, value.data(), value.size());
            size >= 0) {
            fsetxattr(to, name, value.data(), size, 0);
        }
    }
}

bool write_whole(int file, std::string_view contents) {
    while (!contents.empty()) {
        const ssize_t size = TEMP_FAILURE_RETRY(write(file, contents.data(), contents.size()));
        if (size < 0) {
            return false;
        }
        contents.remove_prefix(size);
    }
    return true;
}

} // namespace

std::string parent_of(std::string_view path) {
    return std::string(path.substr(0, std::max<std::size_t>(path.rfind('/'), 1)));
}

Root::Root(const std::string &folder) {
    std::error_code error;
    folder_ = std::filesystem::canonical(folder, error);
    if (error || !std::filesystem::is_directory(folder_, error)) {
        fail_usage("--root is {}: {}; name a folder", quote(folder),
                   std::strerror(error ? error.value() : ENOTDIR));
    }
    if (folder_ == "/") {
        folder_.clear();
    }
}

std::string Root::resolve(std::string_view path, bool follow_last) const {
    std::string done;
    std::string rest(path);
    for (int links = 0; !rest.empty();) {
        const std::string part = rest.substr(0, rest.find('/'));
        rest.erase(0, part.size() + 1);
        if (part == "..") {
            done.erase(std::min(done.rfind('/'), done.size()));
        } else if (!part.empty() && part != ".") {
            const std::string next = fmt::format("{}/{}", done, part);
            const auto target =
                follow_last || !rest.empty() ? read_link(folder_ + next) : std::nullopt;
            if (!target) {
                done = next;
            } else if (++links > most_links) {
                fail_on_file("follow", folder_ + next, ELOOP);
            } else {
                rest.insert(0, rest.empty() ? *target : *target + '/');
                done.resize(target->starts_with('/') ? 0 : done.size());
            }
        }
    }
    return done.empty() ? "/" : done;
}

bool Root::has(std::string_view path) const {
    struct stat status {};
    return lstat(real(path).c_str(), &status) == 0 && !S_ISLNK(status.st_mode);
}

std::optional<std::string> Root::read(std::string_view path, std::size_t most) const {
    const std::string name = real(path);
    const Fd file(open(name.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
    struct stat status {};
    if (!file && (errno == ENOENT || errno == ENOTDIR)) {
        return std::nullopt;
    }
    if (!file || fstat(file.get(), &status) != 0) {
        fail_on_file("read", name);
    }
    if (!S_ISREG(status.st_mode)) {
        return std::nullopt;
    }
    std::string contents(std::min<std::size_t>(status.st_size, most), '\0');
    for (std::size_t done = 0; done < contents.size();) {
        const ssize_t size =
            TEMP_FAILURE_RETRY(::read(file.get(), &contents[done], contents.size() - done));
        if (size < 0) {
            fail_on_file("read", name);
        }
        contents.resize(size == 0 ? done : contents.size());
        done += size;
    }
    return contents;
}

std::optional<std::string> Root::link_target(std::string_view path) const {
    return read_link(real(path, false));
}

std::vector<std::string> Root::list(std::string_view path) const {
    std::vector<std::string> names;
    std::error_code error;
    for (const auto &entry : std::filesystem::directory_iterator(real(path), error)) {
        names.push_back(entry.path().filename());
    }
    std::ranges::sort(names);
    return names;
}

std::string Root::version(std::string_view path) const {
    struct stat status {};
    return lstat(real(path).c_str(), &status) != 0
               ? ""
               : fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                             status.st_mtim.tv_nsec);
}

bool Root::may_write_in(std::string_view path) const {
    std::string existing = resolve(path);
    while (existing != "/" && !has(existing)) {
        existing = parent_of(existing);
    }
    return eaccess((folder_ + existing + "/.").c_str(), W_OK | X_OK) == 0;
}

void Root::check_writable(std::string_view path) const {
    const std::string existing = resolve(path);
    if (struct stat status{}; lstat((folder_ + existing).c_str(), &status) == 0) {
        if (!S_ISREG(status.st_mode)) {
            fail("cannot change {}: it is not an ordinary file", printable(folder_ + existing));
        }
        if (geteuid() != 0 && status.st_uid != geteuid()) {
            fail_on_file("change", folder_ + existing, EACCES);
        }
    }
    if (!may_write_in(parent_of(existing))) {
        fail_on_file("write", folder_ + existing);
    }
}

void Root::note(std::string_view verb, const std::string &resolved) {
    std::string line = fmt::format("{} {}", verb, printable(folder_ + resolved));
    if (std::ranges::find(changes_, line) == changes_.end()) {
        changes_.push_back(std::move(line));
    }
}

void Root::put_in_place(const std::string &temporary, const std::string &resolved) {
    const std::string name = folder_ + resolved;
    struct stat status {};
    const bool existed = lstat(name.c_str(), &status) == 0;
    if (rename(temporary.c_str(), name.c_str()) != 0) {
        const int error = errno;
        unlink(temporary.c_str());
        fail_on_file("replace", name, error);
    }
    fsync(Fd(open(parent_of(name).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)).get());
    note(existed ? "changed" : "created", resolved);
}

void Root::write(std::string_view path, std::string_view contents, mode_t mode) {
    const std::string resolved = resolve(path);
    const std::string name = folder_ + resolved;
    const std::string temporary = temporary_for(name);
    unlink(temporary.c_str());
    if (read(resolved) == contents) {
        return;
    }
    check_writable(resolved);
    make_folders(parent_of(resolved));
    const Fd file(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    struct stat old {};
    const bool existed = stat(name.c_str(), &old) == 0;
    if (!file || !write_whole(file.get(), contents) ||
        (existed && fchown(file.get(), old.st_uid, old.st_gid) != 0) ||
        fchmod(file.get(), existed ? old.st_mode & ALLPERMS : mode) != 0 ||
        fsync(file.get()) != 0) {
        const int error = errno;
        unlink(temporary.c_str());
        fail_on_file("write", name, error);
    }
    copy_attributes(name, file.get());
    put_in_place(temporary, resolved);
}

void Root::link(std::string_view path, const std::string &target) {
    if (link_target(path) == target) {
        return;
    }
    const std::string resolved = resolve(path, false);
    const std::string temporary = temporary_for(folder_ + resolved);
    make_folders(parent_of(resolved));
    unlink(temporary.c_str());
    if (symlink(target.c_str(), temporary.c_str()) != 0) {
        fail_on_file("make the link", folder_ + resolved);
    }
    put_in_place(temporary, resolved);
}

void Root::make_folders(std::string_view path) {
    const std::string resolved = resolve(path);
    std::string made;
    for (const auto &part : std::filesystem::path(resolved).relative_path()) {
        made += '/' + part.string();
        if (has(made)) {
            continue;
        }
        const std::string name = folder_ + made;
        // Every user's programs read these, whatever root's umask.
        const mode_t mask = umask(022);
        const int result = mkdir(name.c_str(), 0755);
        umask(mask);
        if (result != 0) {
            fail_on_file("make", name);
        }
    }
}

void Root::remove(std::string_view path) {
    const std::string resolved = resolve(path, false);
    const std::string name = folder_ + resolved;
    remove_unfinished(path);
    if (struct stat status{}; lstat(name.c_str(), &status) != 0) {
        return;
    }
    std::error_code error;
    std::filesystem::remove_all(name, error);
    if (error) {
        fail_on_file("remove", name, error.value());
    }
    note("removed", resolved);
}

void Root::remove_unfinished(std::string_view path) const {
    unlink(temporary_for(real(path, false)).c_str());
}

void Root::remove_if_empty(std::string_view path) {
    const std::string resolved = resolve(path, false);
    if (rmdir((folder_ + resolved).c_str()) == 0) {
        note("removed", resolved);
    }
}

} // namespace hetsched::ctl
