// SPDX-License-Identifier: MIT
#include "hetsched-ctl/cdi/hook/own_folder.hpp"

#include "intercept/environment.hpp"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/statvfs.h>

#include <fstream>

namespace hetsched::ctl::hook {
namespace {

constexpr unsigned long own_folder_flags = MS_NOSUID | MS_NODEV;

/// A mount on a shared mount would appear outside the container too, perhaps over the machine's own
/// driver. Where the file is a mount of its own, that can be prevented.
void keep_mounts_inside(const File &file) {
    mount(nullptr, file.handle().c_str(), nullptr, MS_SLAVE, nullptr);
    const std::string id = file.mount_id() + ' ';
    std::ifstream mounts("/proc/self/mountinfo");
    for (std::string line; std::getline(mounts, line);) {
        if (line.starts_with(id) &&
            line.substr(0, line.find(" - ")).find(" shared:") == std::string::npos) {
            return;
        }
    }
    throw std::runtime_error("it is in a volume that shares its mounts with the machine");
}

} // namespace

OwnFolder::OwnFolder(const Container &container, const File &library_folder)
    : container_(&container) {
    const File given = container.find(intercept::container_folder);
    if (!given.is(library_folder) || container.owns(given)) {
        throw std::runtime_error(path("") + " is not the mount that `hetsched-ctl cdi` asks for");
    }
    // Linux would take away a mount on top of it when the machine's folder is removed.
    require(umount2(given.handle().c_str(), MNT_DETACH) == 0, "unmount " + path(""));
    const File point = container.find(intercept::container_folder);
    keep_mounts_inside(point);
    std::string options = "mode=755";
    if (!container.mount_label().empty()) {
        options += ",context=\"" + container.mount_label() + '"';
    }
    require(mount("hetsched", point.handle().c_str(), "tmpfs", own_folder_flags, options.c_str()) ==
                0,
            "mount " + path(""));
    folder_ = container.find(intercept::container_folder);
    // Whoever else can write to the root folder may have changed the path meanwhile.
    if (!folder_.is_folder() || folder_.real_path() != point.real_path() || folder_.is(point)) {
        throw std::runtime_error(path("") + " has moved");
    }
}

std::string OwnFolder::path(const std::string &name) {
    return intercept::container_folder + ('/' + name);
}

void OwnFolder::add_folder(const std::string &name) const {
    require(mkdir(handle(name).c_str(), 0755) == 0, "make " + path(name));
}

void OwnFolder::add_file(const std::string &name, std::string_view contents, mode_t mode) const {
    const Fd file(open(handle(name).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    require(static_cast<bool>(file), "make " + path(name));
    while (!contents.empty()) {
        const ssize_t written = write(file.get(), contents.data(), contents.size());
        require(written > 0, "write " + path(name));
        contents.remove_prefix(written);
    }
}

void OwnFolder::add_copy(const std::string &name, const File &file) const {
    const std::string contents = file.read(0, file.status().st_size);
    if (contents.empty() || std::ssize(contents) != file.status().st_size) {
        throw std::runtime_error("cannot read " + name + "; install or build hetsched again");
    }
    add_file(name, contents);
}

void OwnFolder::add_link(const std::string &name, const std::string &target) const {
    require(symlink(target.c_str(), handle(name).c_str()) == 0, "make " + path(name));
}

void OwnFolder::add_mount(const std::string &name, const File &file) const {
    if (file.is_folder()) {
        add_folder(name);
    } else {
        add_file(name, "");
    }
    const std::string point = handle(name);
    require(mount(file.handle().c_str(), point.c_str(), nullptr, MS_BIND | MS_REC, nullptr) == 0 &&
                mount(nullptr, point.c_str(), nullptr, MS_PRIVATE | MS_REC, nullptr) == 0,
            "mount " + path(name));
    if (struct statvfs system{}; container_->owns(file) && fstatvfs(file.fd(), &system) == 0) {
        // A user namespace cannot clear these. Their ST_ names have the same values.
        const unsigned long kept = system.f_flag & (MS_NOSUID | MS_NODEV | MS_NOEXEC);
        require(mount(nullptr, point.c_str(), nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | kept,
                      nullptr) == 0,
                "make " + path(name) + " read-only");
    }
}

void OwnFolder::cover(const File &target, const std::string &name) const {
    keep_mounts_inside(target);
    require(mount(handle(name).c_str(), target.handle().c_str(), nullptr, MS_BIND | MS_REC,
                  nullptr) == 0,
            "mount " + path(name) + " over it");
}

void OwnFolder::seal() const {
    require(mount(nullptr, folder_.handle().c_str(), nullptr,
                  MS_REMOUNT | MS_RDONLY | own_folder_flags, nullptr) == 0,
            "make " + path("") + " read-only");
}

std::string OwnFolder::handle(const std::string &name) const {
    return folder_.handle() + '/' + name;
}

} // namespace hetsched::ctl::hook
