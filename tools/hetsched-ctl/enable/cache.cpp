// SPDX-License-Identifier: MIT
#include "hetsched-ctl/enable/cache.hpp"

#include "base/fd.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"
#include "control/errors.hpp"
#include "hetsched-ctl/enable/loader.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <set>

namespace hetsched::ctl {
namespace {

constexpr const char *scratch_cache = "/etc/.ld.so.cache.hetsched";
constexpr const char *auxiliary_cache = "/var/cache/ldconfig/aux-cache";

/// ldconfig always saves notes on the libraries that it has read. It checks them before use.
class AuxiliaryCacheGuard {
  public:
    explicit AuxiliaryCacheGuard(const Root &root)
        : path_(root.real(auxiliary_cache, false)),
          saved_(root.has(auxiliary_cache) ? root.read(auxiliary_cache) : std::nullopt),
          had_folder_(root.has(parent_of(auxiliary_cache))) {}
    AuxiliaryCacheGuard(const AuxiliaryCacheGuard &) = delete;
    AuxiliaryCacheGuard &operator=(const AuxiliaryCacheGuard &) = delete;
    ~AuxiliaryCacheGuard() {
        if (saved_) {
            const Fd file(open(path_.c_str(), O_WRONLY | O_TRUNC | O_NOFOLLOW | O_CLOEXEC));
            std::ignore = write(file.get(), saved_->data(), saved_->size());
        } else {
            unlink(path_.c_str());
        }
        if (!had_folder_) {
            rmdir(parent_of(path_).c_str());
        }
    }

  private:
    std::string path_;
    std::optional<std::string> saved_;
    bool had_folder_;
};

/// The cache for `first` and then the configured folders. This changes neither the machine's cache
/// nor anybody's links.
std::string run_ldconfig(const Root &root, const std::vector<std::string> &first) {
    std::vector<std::string> command{"ldconfig", "-X", "-C", scratch_cache};
    if (!root.folder().empty()) {
        command.insert(command.end(), {"-r", root.folder()});
    }
    command.insert(command.end(), first.begin(), first.end());
    for (const char *path : {"/usr/sbin/ldconfig", "/sbin/ldconfig"}) {
        command[0] = access(path, X_OK) == 0 ? path : command[0];
    }
    const AuxiliaryCacheGuard guard(root);
    const detail::Captured ldconfig = detail::capture([&](int pipe) {
        return detail::spawn(command, {.output = pipe, .errors = pipe, .isolated = true});
    });
    const std::optional<std::string> cache = root.read(scratch_cache);
    remove_scratch_cache(root);
    if (ldconfig.status != 0 || !cache) {
        fail("ldconfig failed: {}", ldconfig.error != 0 ? std::strerror(-ldconfig.error)
                                                        : detail::trimmed(ldconfig.output));
    }
    return *cache;
}

/// Those outside our folder, in the cache's order.
std::vector<std::string> cached_paths(const std::string &cache) {
    std::vector<std::string> paths;
    std::uint32_t next = 0;
    while (const char *path = hetsched_next_cached({cache.data(), cache.size()}, nullptr, &next)) {
        if (path[0] == '/' && !std::string_view(path).starts_with(HETSCHED_LOADER_FOLDER "/")) {
            paths.emplace_back(path);
        }
    }
    return paths;
}

/// The folder in which ldconfig must be told to look.
std::string searched_folder(const std::string &path) {
    const std::string folder = parent_of(path);
    return folder.substr(0, folder.find("/glibc-hwcaps/"));
}

bool others_may_change(const Root &root, const std::string &path) {
    for (std::string part = path; part != "/"; part = parent_of(part)) {
        struct stat status {};
        if (stat(root.real(part).c_str(), &status) != 0 || status.st_uid != geteuid() ||
            (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
            return true;
        }
    }
    return false;
}

} // namespace

std::string build_cache(const Root &root) {
    std::string cache = run_ldconfig(root, {});
    std::set<std::string> seen;
    for (const std::string &path : cached_paths(cache)) {
        seen.insert(searched_folder(path));
    }
    const std::vector<std::string> old =
        cached_paths(root.read(HETSCHED_LOADER_CACHE).value_or(""));
    std::vector<std::string> kept;
    for (const std::string &path : old) {
        if (const std::string folder = searched_folder(path);
            seen.insert(folder).second && root.has(folder)) {
            kept.push_back(folder);
        }
    }
    // The owner of such a folder must not be able to add a library to root's programs later.
    while (!kept.empty()) {
        const std::size_t tried = kept.size();
        std::vector<std::string> first = kept;
        if (root.has(loader_drop_in)) {
            first.insert(first.begin(), parent_of(shim_link));
        }
        std::string wider = run_ldconfig(root, first);
        for (const std::string &path : cached_paths(wider)) {
            if (std::ranges::count(old, path) == 0 && others_may_change(root, parent_of(path))) {
                std::erase(kept, searched_folder(path));
            }
        }
        if (kept.size() == tried) {
            return wider;
        }
    }
    return cache;
}

void remove_scratch_cache(const Root &root) {
    unlink(root.real(scratch_cache, false).c_str());
    unlink((root.real(scratch_cache, false) + '~').c_str());
}

} // namespace hetsched::ctl
