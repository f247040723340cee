// SPDX-License-Identifier: MIT
// Puts the shim in the place of each CUDA driver in a container.
//
// Which driver a program gets is decided later: by NVIDIA's hooks, which may follow this one, by
// the image's entry point, and by LD_LIBRARY_PATH and RPATH. So every driver file is covered, by a
// copy of the shim whose RPATH leads to that very driver:
//
//     /usr/lib64/libcuda.so.570.86                the copy, mounted over the driver
//     /.hetsched/0/ALIAS -> driver/libcuda.so.570.86    the driver, mounted a second time
//
// A sandbox inside the container gets the copy with /usr. So /.hetsched is mounted in /usr/lib too,
// where that is possible, and the RPATH leads there.
#include "hetsched-ctl/cdi/hook/elf.hpp"
#include "hetsched-ctl/cdi/hook/steps.hpp"
#include "intercept/cuda/machine.h"
#include "intercept/cuda/shim_setup.hpp"
#include "intercept/environment.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

namespace hetsched::ctl::hook {
namespace {

using intercept::cuda::driver_alias;

/// Each costs the memory of a copy.
constexpr std::size_t most_drivers = 8;
constexpr const char *second_parent = "/usr/lib";

struct Driver {
    File place; ///< what programs load
    File file;  ///< the driver: the same file, unless that is a shim already
};

bool is_shim(const Library &library) {
    return std::ranges::any_of(library.needed(), [](const std::string &name) {
        return name == driver_alias || name == HETSCHED_MACHINE_ALIAS;
    });
}

/// A volume may bring the shim of `run` or of `enable`. The driver behind it is about to be
/// covered, and one shim cannot stand behind another. So that shim is covered too.
File driver_behind_shim(const Setup &setup, const std::string &folder) {
    std::vector<std::string> paths{folder + '/' + driver_alias};
    for (const char *name : {HETSCHED_MACHINE_ALIAS, "libcuda.so.1"}) {
        for (const std::string &other : setup.folders) {
            paths.push_back(join(other, name));
        }
    }
    for (const std::string &path : paths) {
        File file = setup.container.find(path);
        if (const auto library = Library::from(file); library && !is_shim(*library)) {
            return file;
        }
    }
    return {};
}

std::vector<Driver> find_drivers(const Setup &setup) {
    std::vector<Driver> drivers;
    std::set<std::string> seen;
    for (const std::string &folder : setup.folders) {
        std::vector<std::string> names = setup.container.find(folder).list("libcuda.so.*");
        names.resize(std::min(names.size(), 2 * most_drivers));
        names.emplace_back("libcuda.so");
        for (const std::string &name : names) {
            File place = setup.container.find(join(folder, name));
            const auto library =
                drivers.size() < most_drivers ? Library::from(place) : std::nullopt;
            // The toolkit's stub is only for linking.
            if (!library || setup.container.path_of(place).find("/stubs/") != std::string::npos) {
                continue;
            }
            File file =
                is_shim(*library) ? driver_behind_shim(setup, folder) : File(dup(place.fd()));
            if (file && seen.insert(place.real_path()).second) {
                drivers.push_back({std::move(place), std::move(file)});
            }
        }
    }
    return drivers;
}

/// These give their containers the driver's file alone, so those would get a shim with no driver.
void check_for_nested_runtime(const Container &container) {
    const std::string path = container.variable("PATH") + ":/usr/bin:/usr/local/bin";
    for (const std::string &folder : split(path, ":")) {
        for (const char *name :
             {"nvidia-container-cli", "nvidia-ctk", "apptainer", "singularity"}) {
            if (const File file = container.find(join(folder, name));
                file && container.owns(file)) {
                throw std::runtime_error("the containers that " + join(folder, name) +
                                         " makes would lose their driver");
            }
        }
    }
}

/// The driver's $ORIGIN becomes `folder`.
void link_libraries_beside(const Setup &setup, const std::string &folder, const File &driver,
                           const Library &library) {
    const std::string origin = std::filesystem::path(setup.container.path_of(driver)).parent_path();
    for (const std::string &name : library.needed()) {
        if (name.find('/') == std::string::npos &&
            std::ranges::count(setup.dependencies, name) == 0 &&
            setup.container.find(join(origin, name))) {
            setup.own.add_link(join(folder, name), join(origin, name));
        }
    }
}

/// Makes the folder for one driver. Programs reach the own folder as `base`. Returns the name of
/// the shim's copy.
std::string add_driver(const Setup &setup, const std::string &base, const std::string &folder,
                       const File &driver) {
    const File shim_file = File::on_host(setup.library_folder + '/' + intercept::shim_file);
    const auto shim = Library::from(shim_file);
    const auto original = Library::from(driver);
    if (!shim || !original) {
        throw std::runtime_error("cannot read the shim; install or build hetsched again");
    }
    const std::string moved =
        folder + "/driver/" + std::filesystem::path(driver.real_path()).filename().string();
    setup.own.add_folder(folder);
    setup.own.add_folder(folder + "/driver");
    setup.own.add_mount(moved, driver);
    setup.own.add_link(folder + '/' + driver_alias, join(base, moved));
    for (const std::string &name : setup.dependencies) {
        setup.own.add_link(join(folder, name), join(base, name));
    }
    if (original->uses_origin()) {
        link_libraries_beside(setup, folder, driver, *original);
    }
    const std::string copy = folder + '/' + intercept::shim_file;
    setup.own.add_file(copy, shim->copy(join(base, folder), *original));
    return copy;
}

} // namespace

void cover_cuda_drivers(Setup &setup) {
    const std::vector<Driver> drivers = find_drivers(setup);
    if (drivers.empty()) {
        setup.report += "The container has no CUDA driver\n";
        return;
    }
    check_for_nested_runtime(setup.container);
    const std::string name = std::filesystem::path(intercept::container_folder).filename();
    const File second = setup.container.make_folder(second_parent, name);
    const std::string base = second ? join(second_parent, name) : intercept::container_folder;
    // All are mounted elsewhere before any is covered, since one may be behind another.
    std::vector<std::string> copies;
    copies.reserve(drivers.size());
    for (const Driver &driver : drivers) {
        copies.push_back(add_driver(setup, base, std::to_string(copies.size()), driver.file));
    }
    if (second) {
        setup.own.cover(second, ".");
    }
    for (std::size_t i = 0; i < drivers.size(); ++i) {
        const std::string path = setup.container.path_of(drivers[i].place);
        try {
            setup.own.cover(drivers[i].place, copies[i]);
            setup.report += "CUDA is scheduled through " + path + '\n';
        } catch (const std::runtime_error &error) {
            setup.report += "CUDA is not scheduled through " + path + ": " + error.what() + '\n';
        }
    }
}

} // namespace hetsched::ctl::hook
