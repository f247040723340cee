// SPDX-License-Identifier: MIT
#include "hetsched-ctl/enable/loader.hpp"

#include "base/text.hpp"
#include "control/errors.hpp"
#include "hetsched-ctl/enable/block.hpp"
#include "hetsched-ctl/enable/cache.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

namespace hetsched::ctl {
namespace {

constexpr const char *cuda_name = "libcuda.so.1";
constexpr const char *development_link = HETSCHED_LOADER_FOLDER "/cuda/libcuda.so";
constexpr const char *spare_link = HETSCHED_LOADER_FOLDER "/spare/" HETSCHED_MACHINE_ALIAS;
constexpr const char *alias_entry = HETSCHED_LOADER_FOLDER "/driver/" HETSCHED_MACHINE_ALIAS " ";
/// ldconfig would make it from the alias.
constexpr const char *driver_soname_link = HETSCHED_LOADER_FOLDER "/driver/libcuda.so.1";

/// The cache as it was before `enable`, empty if there was none; and the version that replaced it.
constexpr const char *old_cache = HETSCHED_LOADER_FOLDER "/ld.so.cache.old";
constexpr const char *own_cache_version = HETSCHED_LOADER_FOLDER "/ld.so.cache.version";

/// Ends the target of our link in a default folder, and of no driver's.
constexpr std::string_view own_link_ending = "/./libcuda.so.1";

hetsched_file_view view_of(const std::string &contents) {
    return {contents.data(), contents.size()};
}

std::vector<std::string> default_folders() {
    std::vector<std::string> folders;
    for (const char *const *folder = hetsched_default_folders; *folder != nullptr; ++folder) {
        folders.emplace_back(*folder);
    }
    return folders;
}

/// The dynamic linker tries only one entry of its cache. So a driver outside the default folders
/// needs this link, or it would be lost if the shim were deleted.
std::string last_resort_link() {
    return default_folders().back() + '/' + cuda_name;
}

bool is_own_link(const Root &root, const std::string &path) {
    return root.link_target(path).value_or("").ends_with(own_link_ending);
}

/// The files of this architecture that `cache` has for `name`, in its order.
std::vector<std::string> cached_files(const Root &root, const std::string &cache,
                                      const char *name) {
    std::vector<std::string> paths;
    std::uint32_t next = 0;
    while (const char *path = hetsched_next_cached(view_of(cache), name, &next)) {
        if (hetsched_is_native(view_of(root.read(path, HETSCHED_NAMES_SIZE).value_or("")))) {
            paths.emplace_back(path);
        }
    }
    return paths;
}

std::string first_driver(const Root &root, const std::string &cache, const char *name) {
    for (const std::string &path : cached_files(root, cache, name)) {
        if (!path.starts_with(HETSCHED_LOADER_FOLDER "/") && !is_own_link(root, path) &&
            !hetsched_is_shim(view_of(root.read(path, HETSCHED_NAMES_SIZE).value_or("")))) {
            return path;
        }
    }
    return {};
}

/// It is relative, so that it also leads there from outside --root.
std::string relative_target(const Root &root, const std::string &link, const std::string &target) {
    return std::filesystem::path(target).lexically_relative(root.resolve(parent_of(link)));
}

void link_driver(Root &root, const std::string &driver) {
    const std::vector<std::string> defaults = default_folders();
    const auto existing =
        std::ranges::find_if(defaults, [&](const std::string &folder) { return root.has(folder); });
    const std::string system = existing != defaults.end() ? *existing : defaults.front();
    root.link(driver_link, relative_target(root, driver_link, driver));
    root.link(driver_soname_link, HETSCHED_MACHINE_ALIAS);
    root.link(spare_link, relative_target(root, spare_link, system + '/' + cuda_name));

    const std::string last = last_resort_link();
    const bool is_by_default = std::ranges::any_of(defaults, [&](const std::string &folder) {
        const std::string path = folder + '/' + cuda_name;
        return !is_own_link(root, path) && root.has(path);
    });
    if (!root.may_write_in(parent_of(last))) {
        return; // /usr may be read-only
    }
    if (!is_by_default) {
        root.link(last, relative_target(root, last, parent_of(driver)).append(own_link_ending));
    } else if (is_own_link(root, last)) {
        root.remove(last);
    }
}

void remove_links(Root &root) {
    for (const char *link :
         {development_link, shim_link, driver_soname_link, driver_link, spare_link}) {
        root.remove(link);
    }
    if (is_own_link(root, last_resort_link())) {
        root.remove(last_resort_link());
    }
}

void save_cache(Root &root, const std::string &cache) {
    const bool is_first = !root.has(old_cache);
    if (is_first) {
        root.write(old_cache, root.read(HETSCHED_LOADER_CACHE).value_or(""));
    }
    root.write(HETSCHED_LOADER_CACHE, cache);
    if (is_first) {
        root.write(own_cache_version, root.version(HETSCHED_LOADER_CACHE));
    }
}

/// An installer may run ldconfig while we do, and its newer cache must not be replaced by ours.
std::string build_current_cache(const Root &root) {
    constexpr int attempts = 10;
    for (int attempt = 0; attempt < attempts; ++attempt) {
        const std::string version = root.version(HETSCHED_LOADER_CACHE);
        std::string cache = build_cache(root);
        if (root.version(HETSCHED_LOADER_CACHE) == version) {
            return cache;
        }
    }
    fail("something keeps changing {}; try again when it has finished", HETSCHED_LOADER_CACHE);
}

/// Whether the machine's cache names a driver that has gone, so that an ldconfig is yet to come.
bool is_driver_being_replaced(const Root &root) {
    const std::string cache = root.read(HETSCHED_LOADER_CACHE).value_or("");
    std::uint32_t next = 0;
    while (const char *path = hetsched_next_cached(view_of(cache), cuda_name, &next)) {
        if (!std::string_view(path).starts_with(HETSCHED_LOADER_FOLDER "/") &&
            !is_own_link(root, path) && !root.has(path)) {
            return true;
        }
    }
    return false;
}

/// Whether ld.so.conf reads our drop-in before it names any folder.
bool reads_drop_ins_first(const Root &root) {
    const std::string text = read_without_block(root, loader_configuration).value_or("");
    for (std::string_view rest = text; !rest.empty();) {
        // Only a newline ends a line: to ldconfig, a carriage return is part of the pattern.
        const std::string_view line = rest.substr(0, rest.find('\n'));
        rest.remove_prefix(std::min(line.size() + 1, rest.size()));
        if (!detail::trimmed(line.substr(0, line.find('#'))).empty()) {
            const std::vector<std::string> names = root.list(parent_of(loader_drop_in));
            const auto first = std::ranges::find_if(
                names, [](const std::string &name) { return name.ends_with(".conf"); });
            return (line == "include /etc/ld.so.conf.d/*.conf" ||
                    line == "include ld.so.conf.d/*.conf") &&
                   first != names.end() && std::string_view(loader_drop_in).ends_with(*first);
        }
    }
    return false;
}

} // namespace

void configure_loader(Root &root, const std::string &comments) {
    root.write(loader_drop_in, fmt::format("{}{}{}\n{}\n", own_file_heading, comments,
                                           parent_of(shim_link), parent_of(driver_link)));
    if (reads_drop_ins_first(root)) {
        remove_block(root, loader_configuration);
    } else {
        set_block(root, loader_configuration, fmt::format("include {}\n", loader_drop_in),
                  BlockPlace::start);
    }
}

std::string link_shim(Root &root) {
    const std::string cache = build_current_cache(root);
    const std::size_t changes = root.changes().size();
    const std::string driver = first_driver(root, cache, cuda_name);
    // That ldconfig might list the shim just before its link went, and hide the new driver.
    if (driver.empty() && root.has(shim_link) && is_driver_being_replaced(root)) {
        return driver;
    }
    if (driver.empty() || !root.has(machine_shim)) {
        remove_links(root);
    } else {
        link_driver(root, driver);
        root.link(shim_link, "../lib/" HETSCHED_MACHINE_ALIAS);
        if (first_driver(root, cache, "libcuda.so").empty()) {
            root.remove(development_link);
        } else {
            root.link(development_link, cuda_name);
        }
    }
    if (driver.empty()) {
        root.remove(alias_entry);
    } else if (const auto entry = root.read(alias_entry_copy)) {
        root.write(alias_entry, *entry);
    }
    save_cache(root, root.changes().size() == changes ? cache : build_current_cache(root));
    return driver;
}

void unlink_shim(Root &root) {
    const std::optional<std::string> old = root.read(old_cache);
    const bool is_untouched =
        old && root.read(own_cache_version) == root.version(HETSCHED_LOADER_CACHE);
    const bool is_cached =
        root.read(HETSCHED_LOADER_CACHE).value_or("").find(HETSCHED_LOADER_FOLDER) !=
        std::string::npos;
    remove_scratch_cache(root);
    root.remove_unfinished(root.resolve(HETSCHED_LOADER_CACHE));
    root.remove_unfinished(last_resort_link());
    root.remove(loader_drop_in);
    remove_block(root, loader_configuration);
    // The cache goes first, so that it never names a link that is gone.
    const auto rebuild = [&] { root.write(HETSCHED_LOADER_CACHE, build_cache(root)); };
    if (is_untouched && old->empty()) {
        root.remove(HETSCHED_LOADER_CACHE);
    } else if (is_untouched && old->find(HETSCHED_LOADER_FOLDER) == std::string::npos) {
        root.write(HETSCHED_LOADER_CACHE, *old);
    } else if (is_cached) {
        rebuild();
    }
    if (is_own_link(root, last_resort_link())) {
        root.remove(last_resort_link());
        if (!is_untouched && root.has(HETSCHED_LOADER_CACHE)) {
            rebuild();
        }
    }
}

std::string first_cached_cuda(const Root &root) {
    const std::vector<std::string> paths =
        cached_files(root, root.read(HETSCHED_LOADER_CACHE).value_or(""), cuda_name);
    return paths.empty() ? "" : paths.front();
}

} // namespace hetsched::ctl
