// SPDX-License-Identifier: MIT
#include "hetsched-ctl/cdi/hook/search.hpp"

#include "base/text.hpp"
#include "intercept/environment.hpp"

#include <sys/utsname.h>

#include <climits>
#include <filesystem>
#include <set>

namespace hetsched::ctl::hook {
namespace {

constexpr std::size_t most_paths = 2048;
constexpr std::size_t most_configuration_files = 256;
constexpr std::uint64_t largest_configuration = std::uint64_t{64} << 10;
constexpr std::uint64_t largest_cache = std::uint64_t{16} << 20;

std::string folder_of(const std::string &path) {
    return std::filesystem::path(path).parent_path();
}

/// What /etc/ld.so.conf names. NVIDIA's hook makes the cache anew from it.
std::vector<std::string> configured_folders(const Container &container) {
    std::vector<std::string> folders;
    std::vector<std::filesystem::path> files{"/etc/ld.so.conf"};
    std::size_t includes = 0;
    for (std::size_t i = 0; i < files.size() && folders.size() < most_paths; ++i) {
        const std::string text = container.find(files[i]).read(0, largest_configuration);
        for (const std::string &whole : split(text, "\n")) {
            const std::string line(detail::trimmed(whole.substr(0, whole.find('#'))));
            const std::vector<std::string> words = split(line, " \t");
            if (line.starts_with('/')) {
                folders.push_back(line);
            }
            for (std::size_t word = 1; word < words.size() && words[0] == "include" &&
                                       ++includes < most_configuration_files;
                 ++word) {
                const std::filesystem::path pattern = files[i].parent_path() / words[word];
                for (const std::string &name :
                     container.find(pattern.parent_path()).list(pattern.filename().c_str())) {
                    if (files.size() < most_configuration_files) {
                        files.push_back(pattern.parent_path() / name);
                    }
                }
            }
        }
    }
    return folders;
}

/// Each format of the cache ends with the libraries' paths, as C strings.
std::vector<std::string> cached_folders(const Container &container) {
    std::vector<std::string> folders;
    const std::string cache = container.find("/etc/ld.so.cache").read(0, largest_cache);
    for (std::size_t at = 0; at < cache.size() && folders.size() < most_paths;) {
        const std::string text = cache.c_str() + at;
        at += text.size() + 1;
        if (text.starts_with('/') && text.size() < PATH_MAX &&
            (text.ends_with("/libcuda.so.1") || text.ends_with("/libc.so.6"))) {
            folders.push_back(folder_of(text));
        }
    }
    return folders;
}

std::vector<std::string> usual_folders() {
    utsname system{};
    uname(&system);
    const std::string triplet = std::string(system.machine) + "-linux-gnu";
    return {"/lib/" + triplet,
            "/usr/lib/" + triplet,
            "/lib64",
            "/usr/lib64",
            "/lib",
            "/usr/lib",
            "/usr/local/nvidia/lib64",
            "/usr/local/nvidia/lib",
            "/usr/local/cuda/compat",
            "/usr/local/cuda/compat/lib.real"};
}

/// A mounted file counts for its folder, and a mounted folder for its lib and lib64 too.
std::vector<std::string> mounted_folders(const Container &container) {
    std::vector<std::string> folders;
    for (const std::string &point : container.mount_points()) {
        if (container.find(point).is_regular()) {
            folders.push_back(folder_of(point));
        } else if (point != intercept::container_folder) {
            folders.insert(folders.end(), {point, point + "/lib", point + "/lib64"});
        }
    }
    return folders;
}

} // namespace

std::vector<std::string> library_folders(const Container &container) {
    std::vector<std::string> folders;
    std::set<std::string> seen;
    for (auto paths :
         {split(container.variable("LD_LIBRARY_PATH"), ":;"), cached_folders(container),
          configured_folders(container), usual_folders(), mounted_folders(container)}) {
        paths.resize(std::min(paths.size(), most_paths));
        for (const std::string &given : paths) {
            const std::string path = std::filesystem::path(container.working_folder()) / given;
            const File folder = container.find(path);
            if (folder.is_folder() && seen.insert(folder.real_path()).second) {
                folders.push_back(path);
            }
        }
    }
    return folders;
}

} // namespace hetsched::ctl::hook
