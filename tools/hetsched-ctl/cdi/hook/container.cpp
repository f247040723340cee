// SPDX-License-Identifier: MIT
#include "hetsched-ctl/cdi/hook/container.hpp"

#include <nlohmann/json.hpp>

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace hetsched::ctl::hook {
namespace {

/// openat2() gives up if anything on the machine is renamed or mounted while it follows "..".
constexpr int lookup_tries = 100;
constexpr std::size_t most_names = 1024;

/// The runtime masks parts of these only after its hooks have run, and a read can have effects.
bool is_kernel_file(const File &file) {
    struct statfs system {};
    return fstatfs(file.fd(), &system) != 0 || system.f_type == PROC_SUPER_MAGIC ||
           system.f_type == SYSFS_MAGIC || system.f_type == CGROUP_SUPER_MAGIC ||
           system.f_type == CGROUP2_SUPER_MAGIC;
}

} // namespace

File::File(int fd) : fd_(fd) {
    if (fd_ && fstat(fd, &status_) != 0) {
        fd_ = Fd();
    }
}

File File::on_host(const std::string &path) {
    return File(open(path.c_str(), O_PATH | O_CLOEXEC));
}

bool File::is(const File &other) const {
    return fd_ && other.fd_ && status_.st_dev == other.status_.st_dev &&
           status_.st_ino == other.status_.st_ino;
}

std::string File::handle() const {
    return "/proc/self/fd/" + std::to_string(fd());
}

std::string File::real_path() const {
    return std::filesystem::read_symlink(handle());
}

std::string File::mount_id() const {
    std::ifstream info("/proc/self/fdinfo/" + std::to_string(fd()));
    for (std::string word; info >> word;) {
        if (word == "mnt_id:" && info >> word) {
            return word;
        }
    }
    throw std::runtime_error("/proc does not say on which mount a file is");
}

std::string File::read(std::uint64_t offset, std::uint64_t size) const {
    const auto whole = static_cast<std::uint64_t>(status_.st_size);
    if (!is_regular() || offset >= whole) {
        return {};
    }
    const Fd file(open(handle().c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    std::string bytes(std::min(size, whole - offset), '\0');
    const ssize_t got = pread(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    bytes.resize(std::max<ssize_t>(got, 0));
    return bytes;
}

std::vector<std::string> File::list(const char *pattern) const {
    std::vector<std::string> names;
    std::error_code ignored;
    for (const auto &entry : std::filesystem::directory_iterator(handle(), ignored)) {
        if (std::string name = entry.path().filename(); fnmatch(pattern, name.c_str(), 0) == 0) {
            names.push_back(std::move(name));
        }
        if (names.size() == most_names) {
            break;
        }
    }
    std::ranges::sort(names);
    return names;
}

Container::Container(std::istream &state) {
    using nlohmann::json;
    const json given = json::parse(state);
    const std::filesystem::path bundle = given.at("bundle").get<std::string>();
    // In a user namespace the bundle may be out of reach. crun names the root, and runc is in it.
    std::filesystem::path root = given.value("root", ".");
    if (std::ifstream file(bundle / "config.json"); file) {
        const json config = json::parse(file);
        root = bundle / config.at("root").at("path").get<std::string>();
        working_folder_ = config.value("/process/cwd"_json_pointer, "/");
        mount_label_ = config.value("/linux/mountLabel"_json_pointer, "");
        for (const std::string item : config.value("/process/env"_json_pointer, json::array())) {
            if (const std::size_t equals = item.find('='); equals != std::string::npos) {
                environment_[item.substr(0, equals)] = item.substr(equals + 1);
            }
        }
        for (const json &mount : config.value("mounts", json::array())) {
            mount_points_.push_back(mount.at("destination"));
        }
    }
    root_ = File::on_host(root);
    require(root_.is_folder(), "open " + root.string());
    if (root_.real_path() == "/") {
        throw std::runtime_error("the container's root is the machine's");
    }
    require(static_cast<bool>(find("/")), "use openat2, which came with Linux 5.6");
}

File Container::find(const std::string &path) const {
    const open_how how{
        .flags = O_PATH | O_CLOEXEC, .mode = 0, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    long fd = -1;
    for (int tries = 0; tries == 0 || (fd < 0 && errno == EAGAIN && tries < lookup_tries);
         ++tries) {
        fd = syscall(SYS_openat2, root_.fd(), path.c_str(), &how, sizeof how);
    }
    File file(static_cast<int>(fd));
    return is_kernel_file(file) ? File() : std::move(file);
}

File Container::make_folder(const std::string &parent, const std::string &name) const {
    const File above = find(parent);
    if (!above || !owns(above)) {
        return {};
    }
    mkdirat(above.fd(), name.c_str(), 0755);
    return File(openat(above.fd(), name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

std::string Container::path_of(const File &file) const {
    return file.real_path().substr(root_.real_path().size());
}

std::string Container::variable(const std::string &name) const {
    const auto found = environment_.find(name);
    return found != environment_.end() ? found->second : "";
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
    std::vector<std::string> pieces;
    for (std::size_t at = 0; (at = text.find_first_not_of(separators, at)) != text.npos;) {
        const std::size_t end = text.find_first_of(separators, at);
        pieces.emplace_back(text.substr(at, end - at));
        at = end;
    }
    return pieces;
}

void require(bool succeeded, const std::string &action) {
    if (!succeeded) {
        throw std::system_error(errno, std::generic_category(), "cannot " + action);
    }
}

} // namespace hetsched::ctl::hook
