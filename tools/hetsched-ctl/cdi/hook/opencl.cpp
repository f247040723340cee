// SPDX-License-Identifier: MIT
// Lists the layer as a driver wherever a container's OpenCL loaders look for drivers. It has no
// platforms, and makes itself a layer once it is loaded; see lib/intercept/opencl/icd.cpp.
#include "hetsched-ctl/cdi/hook/steps.hpp"
#include "intercept/environment.hpp"

#include <fcntl.h>

#include <climits>
#include <filesystem>
#include <set>
#include <tuple>

namespace hetsched::ctl::hook {
namespace {

constexpr const char *system_vendors = "/etc/OpenCL/vendors";
constexpr const char *layer_listing = "hetsched.icd";
constexpr std::size_t most_vendor_folders = 16;
constexpr std::size_t most_vendor_files = 256;

std::string listing_text() {
    return OwnFolder::path(intercept::layer_file) + '\n';
}

/// So that a driver that is installed later, or that a Python package brings, is scheduled too.
void make_system_vendors(const Container &container) {
    std::filesystem::path path = "/";
    for (const std::string &name : split(system_vendors, "/")) {
        std::ignore = container.make_folder(path, name);
        path /= name;
    }
}

/// A loader of conda's looks in its own prefix.
std::vector<std::string> vendor_folders(const Container &container) {
    std::vector<std::string> paths{system_vendors, container.variable("OCL_ICD_VENDORS"),
                                   container.variable("OPENCL_VENDOR_PATH")};
    for (const std::string &programs : split(container.variable("PATH"), ":")) {
        paths.push_back(programs + "/.." + system_vendors);
    }
    std::erase(paths, "");
    return paths;
}

/// The file stays, as a runtime's mount points do. Loaders pass over a library that is missing.
bool write_listing(const File &folder) {
    const std::string text = listing_text();
    const Fd file(
        openat(folder.fd(), layer_listing, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
    if (file && write(file.get(), text.data(), text.size()) == std::ssize(text)) {
        return true;
    }
    if (file) {
        unlinkat(folder.fd(), layer_listing, 0);
    }
    return false;
}

/// For a folder that must not or cannot be changed: mounts over it one that shows the same files.
/// Links stay links, and the root is refused, or /proc could appear without the runtime's masks.
void cover_vendors(const Setup &setup, const File &folder, const std::string &name) {
    const std::vector<std::string> entries = folder.list("*");
    if (entries.size() > most_vendor_files || folder.is(setup.container.find("/"))) {
        throw std::runtime_error("it has too many other files");
    }
    setup.own.add_folder(name);
    for (const std::string &entry : entries) {
        if (entry == layer_listing) {
            continue;
        }
        const File file(openat(folder.fd(), entry.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
        if (S_ISLNK(file.status().st_mode)) {
            setup.own.add_link(join(name, entry),
                               std::filesystem::read_symlink(join(folder.handle(), entry)));
        } else {
            setup.own.add_mount(join(name, entry), file);
        }
    }
    setup.own.add_file(name + '/' + layer_listing, listing_text(), 0644);
    setup.own.cover(folder, name);
}

} // namespace

void list_opencl_layer(Setup &setup) {
    const Container &container = setup.container;
    make_system_vendors(container);
    std::set<std::string> seen;
    for (const std::string &given : vendor_folders(container)) {
        const std::string path = std::filesystem::path(container.working_folder()) / given;
        const File folder = container.find(path);
        if (!folder.is_folder() || seen.size() == most_vendor_folders ||
            !seen.insert(folder.real_path()).second) {
            continue;
        }
        const std::string name = container.path_of(folder);
        try {
            if (container.find(path + '/' + layer_listing).read(0, PATH_MAX) != listing_text() &&
                !(container.owns(folder) && write_listing(folder))) {
                cover_vendors(setup, folder, "vendors-" + std::to_string(seen.size()));
            }
            setup.report += "OpenCL is scheduled through " + name + '\n';
        } catch (const std::runtime_error &error) {
            setup.report += "OpenCL is not scheduled through " + name + ": " + error.what() + '\n';
        }
    }
    const std::string chosen = container.variable("OCL_ICD_VENDORS");
    const bool reads_no_folder =
        !chosen.empty() &&
        !container.find(std::filesystem::path(container.working_folder()) / chosen).is_folder();
    if (seen.empty() || reads_no_folder) {
        setup.report += "OpenCL is not scheduled unless you set OPENCL_LAYERS=" + listing_text();
    }
}

} // namespace hetsched::ctl::hook
