// SPDX-License-Identifier: MIT
// The way into a loader that has no layers, such as NVIDIA's. OCL_ICD_FILENAMES makes it ask this
// library, as its first driver, for platforms. The library then loads the drivers that the loader
// is about to load, and puts the layer into them.
//
// In a container, where no variable is set, an .icd file leads every loader here.
#include "intercept/environment.hpp"
#include "intercept/opencl/device_order.hpp"
#include "intercept/opencl/dispatch.hpp"
#include "intercept/opencl/segments.hpp"

#include <dirent.h>
#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstring>
#include <sstream>

namespace hetsched::intercept::opencl {
namespace {

constexpr std::string_view list_function = "clIcdGetPlatformIDsKHR";

std::string variable(const char *name, const char *otherwise = "") {
    const char *value = secure_getenv(name);
    return value != nullptr ? value : otherwise;
}

/// NVIDIA's and Khronos's loaders cut up the variable in place as they go, so by now it seems to
/// end with this library. The sentinel shows that the rest lies behind that. This sets a whole
/// copy, for later loaders and the program's children too.
void repair_driver_list() {
    const char *list = secure_getenv(drivers_variable);
    if (list == nullptr || !std::string_view(list).ends_with(layer_file)) {
        return;
    }
    const char *rest = list + std::strlen(list) + 1;
    const std::string sentinel = std::string(list) + sentinel_suffix;
    if (std::strncmp(rest, sentinel.c_str(), sentinel.size()) == 0) {
        setenv(drivers_variable, (std::string(list) + ':' + rest).c_str(), 1);
    }
}

/// In the loader's order.
std::vector<std::string> driver_files() {
    std::vector<std::string> files;
    std::istringstream list(variable(drivers_variable));
    for (std::string file; std::getline(list, file, ':');) {
        if (!file.empty() && !file.ends_with(layer_file)) {
            files.push_back(file);
        }
    }
    const std::string path = variable("OCL_ICD_VENDORS", "/etc/OpenCL/vendors") + '/';
    const std::unique_ptr<DIR, int (*)(DIR *)> folder(opendir(path.c_str()), closedir);
    while (const dirent *entry = folder ? readdir(folder.get()) : nullptr) {
        if (std::string_view(entry->d_name).ends_with(".icd")) {
            const std::unique_ptr<FILE, int (*)(FILE *)> file(
                std::fopen((path + entry->d_name).c_str(), "re"), std::fclose);
            if (std::array<char, PATH_MAX> line{};
                file && std::fgets(line.data(), line.size(), file.get()) != nullptr) {
                const std::string_view name(line.data(), std::strcspn(line.data(), "\n"));
                if (!name.ends_with(layer_file)) {
                    files.emplace_back(name);
                }
            }
        }
    }
    return files;
}

/// No driver is ever closed. The loader would start it a second time, which those that are built on
/// LLVM may not survive.
std::vector<cl_platform_id> load_driver(const std::string &file) {
    void *library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) {
        return {};
    }
    const auto find =
        reinterpret_cast<void *(*)(const char *)>(dlsym(library, "clGetExtensionFunctionAddress"));
    const auto list = reinterpret_cast<decltype(&clGetPlatformIDs)>(
        find != nullptr ? find(list_function.data()) : nullptr);
    return list != nullptr ? detail::query_list<cl_platform_id>(list)
                           : std::vector<cl_platform_id>();
}

// For `run --on`, the chosen platform must come first, so this library gives it as its own. The
// loader would list it again when it comes to the real driver, but passes over a platform that has
// no suffix. So the platform tells its suffix, and then refuses to each time that the loader comes
// to the driver.
std::atomic<cl_platform_id> promoted;
std::atomic<decltype(&clGetPlatformInfo)> usual_platform_info;
thread_local bool suffix_told = false;
thread_local int refusals_left = 0;

cl_int get_promoted_info(cl_platform_id platform, cl_platform_info what, std::size_t room,
                         void *out, std::size_t *size) {
    if (what == CL_PLATFORM_ICD_SUFFIX_KHR && platform == promoted) {
        if (suffix_told && refusals_left != 0) {
            --refusals_left;
            return CL_INVALID_VALUE;
        }
        suffix_told = suffix_told || out != nullptr;
    }
    return usual_platform_info.load()(platform, what, room, out, size);
}

/// The platform to give as our own, or null. `drivers` has the platforms of each driver file.
cl_platform_id promote(const std::vector<std::vector<cl_platform_id>> &drivers) {
    if (drivers.empty() || (drivers.size() == 1 && drivers[0].size() == 1)) {
        return nullptr;
    }
    cl_platform_id chosen = chosen_platform();
    const auto own = std::ranges::find_if(
        drivers, [&](const auto &platforms) { return std::ranges::count(platforms, chosen) != 0; });
    if (own == drivers.end() || chosen == drivers[0][0]) {
        return nullptr;
    }
    auto &entry = table_of(chosen).clGetPlatformInfo;
    if (entry != get_promoted_info) {
        usual_platform_info = entry;
    }
    if (!replace_entry(static_cast<void *>(&entry), reinterpret_cast<void *>(get_promoted_info))) {
        return nullptr;
    }
    promoted = chosen;
    suffix_told = false;
    // Several files may name one driver. The loader skips it once it has taken a platform from it.
    refusals_left = own->size() > 1 ? 1 : static_cast<int>(std::ranges::count(drivers, *own));
    return chosen;
}

cl_int list_own_platforms(cl_uint room, cl_platform_id *own, cl_uint *count) {
    repair_driver_list();
    cl_platform_id chosen = nullptr;
    if (variable("OPENCL_LAYERS").find(layer_file) == std::string::npos ||
        !reads_variable(__builtin_return_address(0), "OPENCL_LAYERS")) {
        std::vector<std::vector<cl_platform_id>> drivers;
        for (const std::string &file : driver_files()) {
            std::vector<cl_platform_id> platforms = load_driver(file);
            std::erase(platforms, nullptr);
            if (!platforms.empty()) {
                attach_to_drivers(platforms);
                drivers.push_back(std::move(platforms));
            }
        }
        chosen = promote(drivers);
    }
    if (count != nullptr) {
        *count = chosen != nullptr ? 1 : 0;
    }
    if (chosen != nullptr && own != nullptr && room != 0) {
        own[0] = chosen;
    }
    return chosen != nullptr ? CL_SUCCESS : CL_PLATFORM_NOT_FOUND_KHR;
}

/// This library's path, if it is a container's copy.
std::string container_copy() {
    Dl_info self{};
    dladdr(reinterpret_cast<void *>(&container_copy), &self);
    std::string path = std::string(container_folder) + '/' + layer_file;
    return self.dli_fname != nullptr && self.dli_fname == path ? path : "";
}

/// Loaders read their layers after their drivers, so this is in time for the one that calls.
/// Returns false if another copy is the layer, as under `run`.
bool become_layer(const std::string &own) {
    const std::string before = variable("OPENCL_LAYERS");
    std::istringstream list(before);
    for (std::string file; std::getline(list, file, ':');) {
        if (file.ends_with(layer_file) && access(file.c_str(), R_OK) == 0) {
            return file == own;
        }
    }
    setenv("OPENCL_LAYERS", (before.empty() ? own : own + ':' + before).c_str(), 1);
    return true;
}

/// ocl-icd asks no driver for platforms that lacks this, and its older releases have no layers.
cl_int forward_platform_info(cl_platform_id platform, cl_platform_info what, std::size_t room,
                             void *out, std::size_t *size) {
    return platform != nullptr
               ? table_of(platform).clGetPlatformInfo(platform, what, room, out, size)
               : CL_INVALID_PLATFORM;
}

} // namespace

/// The loader also sends here the names that end in the suffix of a platform that we gave.
extern "C" HETSCHED_GATE_API void *
find_function(const char *name) asm("clGetExtensionFunctionAddress");

void *find_function(const char *name) {
    const std::string copy = container_copy();
    if (name == list_function) {
        return copy.empty() || become_layer(copy) ? reinterpret_cast<void *>(list_own_platforms)
                                                  : nullptr;
    }
    if (!copy.empty() && std::strcmp(name, "clGetPlatformInfo") == 0) {
        return reinterpret_cast<void *>(forward_platform_info);
    }
    cl_platform_id platform = promoted;
    const auto find =
        platform != nullptr ? table_of(platform).clGetExtensionFunctionAddress : nullptr;
    return find != nullptr ? find(name) : nullptr;
}

} // namespace hetsched::intercept::opencl
