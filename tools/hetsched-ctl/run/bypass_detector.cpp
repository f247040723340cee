// SPDX-License-Identifier: MIT
#include "hetsched-ctl/run/bypass_detector.hpp"

#include "control/format.hpp"
#include "intercept/cuda/machine.h"
#include "intercept/environment.hpp"
#include "serve/process.hpp"

#include <fmt/core.h>

#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <utility>

namespace hetsched::ctl {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

/// What /proc shows once a driver is more than loaded.
enum class SignOfWork {
    pocl_kernel,    ///< a kernel is being built, or is mapped
    nvidia_context, ///< a context's memory is mapped
    amd_queue,      ///< the kernel's driver lists a compute queue
    engine_time,    ///< a DRM descriptor has been charged
    device_mapped,  ///< a buffer of a DRM device is mapped
    cpu_time,       ///< for drivers that run on the CPU and leave no trace
};

struct KnownDriver {
    const char *file; ///< how its name begins
    std::string_view api;
    SignOfWork sign;
};

constexpr KnownDriver known_drivers[] = {
    {"libpocl.so", "OpenCL", SignOfWork::pocl_kernel},
    {"libnvidia-opencl", "OpenCL", SignOfWork::nvidia_context},
    {"libamdocl", "OpenCL", SignOfWork::amd_queue},
    {"libigdrcl", "OpenCL", SignOfWork::engine_time},
    {"libRusticlOpenCL", "OpenCL", SignOfWork::engine_time},
    {"libMesaOpenCL", "OpenCL", SignOfWork::engine_time},
    {"libintelocl", "OpenCL", SignOfWork::cpu_time},
    {"liboclgrind-rt", "OpenCL", SignOfWork::cpu_time},
    {"libcuda.so", "CUDA", SignOfWork::nvidia_context},
    {"libamdhip64", "HIP", SignOfWork::amd_queue},
    {"libze_intel_gpu", "Level Zero", SignOfWork::engine_time},
    {"libvulkan_", "Vulkan", SignOfWork::engine_time},
    {"libxrt_core", "XRT", SignOfWork::device_mapped},
};

std::string read_proc_file(pid_t pid, const char *file) {
    return serve::read_file(fmt::format("/proc/{}/{}", pid, file));
}

/// A field of /proc/PID/stat, numbered as in proc(5); 0 if the process has gone.
long stat_field(pid_t pid, int number) {
    const std::string stat = read_proc_file(pid, "stat");
    std::istringstream fields(stat.substr(stat.rfind(')') + 1));
    std::string field = "0";
    for (int i = 3; i <= number; ++i) {
        fields >> field;
    }
    return std::atol(field.c_str());
}

milliseconds cpu_time_of(pid_t pid) {
    return 1000ms * stat_field(pid, 14) / sysconf(_SC_CLK_TCK);
}

/// Changes when the process loads a library or starts a program. Empty if it has ended.
std::string code_size_of(pid_t pid) {
    const std::string status = read_proc_file(pid, "status");
    const std::size_t start = status.find("VmExe:");
    return start == std::string::npos ? "" : status.substr(start, status.find("VmPTE:") - start);
}

std::vector<std::string> matching_files(const std::string &pattern) {
    glob_t found{};
    glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found);
    std::vector<std::string> files(found.gl_pathv, found.gl_pathv + found.gl_pathc);
    globfree(&found);
    return files;
}

/// The name of a mapped file that begins with `prefix`, or nothing.
std::string mapped_file(const std::string &maps, const std::string &prefix) {
    const std::size_t slash = maps.find('/' + prefix);
    return slash == std::string::npos ? ""
                                      : maps.substr(slash + 1, maps.find('\n', slash) - slash - 1);
}

/// PoCL keeps each as KERNEL/SIZES/KERNEL.so, where SIZES begins as 64-1-1 does.
bool maps_pocl_kernel(const std::string &maps) {
    for (std::size_t end = maps.find(".so"); end != std::string::npos;
         end = maps.find(".so", end + 1)) {
        const std::size_t file = maps.rfind('/', end);
        const std::size_t sizes = maps.rfind('/', file - 1);
        unsigned size = 0;
        if (file != std::string::npos && sizes < file &&
            std::string_view(maps).substr(0, sizes).ends_with(maps.substr(file, end - file)) &&
            std::sscanf(maps.substr(sizes, file - sizes).c_str(), "/%*u-%*u-%u", &size) == 1) {
            return true;
        }
    }
    return false;
}

bool has_engine_time(pid_t pid) {
    for (const std::string &path : matching_files(fmt::format("/proc/{}/fdinfo/*", pid))) {
        std::ifstream info(path);
        for (std::string key, value; info >> key && std::getline(info, value);) {
            if ((key.starts_with("drm-engine-") || key.starts_with("drm-cycles-")) &&
                !key.starts_with("drm-engine-capacity") && std::atoll(value.c_str()) > 0) {
                return true;
            }
        }
    }
    return false;
}

/// A program that sets its title writes over the whole environment that /proc shows.
bool has_dropped_layers(pid_t pid) {
    const std::string environment = read_proc_file(pid, "environ");
    return environment.find('=') != std::string::npos &&
           environment.find("OPENCL_LAYERS=") == std::string::npos;
}

bool shows(SignOfWork sign, pid_t pid, const std::string &maps, milliseconds cpu_time_before) {
    switch (sign) {
    case SignOfWork::pocl_kernel:
        // A program may end a millisecond after it has mapped its kernel, but building takes
        // longer.
        return maps_pocl_kernel(maps) || maps.find("/pocl/include/") != std::string::npos;
    case SignOfWork::nvidia_context:
        // Without that device, as on Tegra and WSL, all that shows is that the driver has threads.
        return maps.find("/dev/nvidia-uvm") != std::string::npos ||
               (access("/dev/nvidia-uvm", F_OK) != 0 && stat_field(pid, 20) > 1 &&
                mapped_file(maps, "libnvidia-opencl").empty());
    case SignOfWork::amd_queue:
        return !matching_files(fmt::format("/sys/class/kfd/kfd/proc/{}/queues/*", pid)).empty();
    case SignOfWork::engine_time:
        return has_engine_time(pid);
    case SignOfWork::device_mapped:
        return maps.find("/dev/dri/") != std::string::npos;
    case SignOfWork::cpu_time:
        // A loader starts its drivers before its layers, which can take this long under emulation.
        return cpu_time_of(pid) - cpu_time_before > (has_dropped_layers(pid) ? 1s : 30s);
    }
    return false;
}

/// An OpenCL loader starts its drivers before its layers. Meanwhile, a sign that does not name the
/// driver may be of the program's CUDA, HIP or graphics.
bool layer_may_yet_come(const KnownDriver &driver, pid_t pid, milliseconds since_loaded) {
    return driver.api == "OpenCL" && driver.sign != SignOfWork::pocl_kernel && since_loaded < 5s &&
           !has_dropped_layers(pid);
}

bool is_intercepted(std::string_view api, const std::string &maps) {
    const bool attached = maps.find(intercept::attached_mark) != std::string::npos;
    // A process that has dropped the library path gets the shim that `enable` has installed.
    const bool shimmed = !mapped_file(maps, intercept::shim_file).empty() ||
                         !mapped_file(maps, HETSCHED_MACHINE_ALIAS).empty();
    // NVIDIA's OpenCL driver loads its CUDA driver, so a context may be either's.
    const bool uses_opencl = !mapped_file(maps, "libnvidia-opencl").empty();
    return api == "OpenCL" ? attached : api == "CUDA" && (shimmed || (attached && uses_opencl));
}

std::string why_not_intercepted(std::string_view api, pid_t pid) {
    if (api == "CUDA") {
        return "it did not find CUDA through LD_LIBRARY_PATH";
    }
    if (api != "OpenCL") {
        return fmt::format("{} is not intercepted", api);
    }
    if (has_dropped_layers(pid)) {
        return "OPENCL_LAYERS was taken out of its environment";
    }
    return "no OpenCL loader has taken the layer; use ocl-icd 2.2.14 or later, Khronos's or "
           "NVIDIA's, and keep OPENCL_LAYERS and OCL_ICD_FILENAMES";
}

} // namespace

milliseconds BypassDetector::interval() const {
    // A driver takes longer than this to start and do work.
    return 25ms * (1 + processes_.size() / 8);
}

void BypassDetector::check() {
    for (auto entry = processes_.begin(); entry != processes_.end();) {
        auto &[pid, watched] = *entry;
        const std::string code_size = code_size_of(pid);
        if (code_size.empty()) {
            entry = processes_.erase(entry);
            continue;
        }
        if (std::exchange(watched.code_size, code_size) != code_size ||
            Clock::now() >= watched.due) {
            inspect(pid, watched);
            watched.due = Clock::now() +
                          std::clamp<Clock::duration>((Clock::now() - watched.since) / 4, 20ms, 2s);
            for (const auto &list : matching_files(fmt::format("/proc/{}/task/*/children", pid))) {
                add_children(list);
            }
        } else {
            add_children(fmt::format("/proc/{0}/task/{0}/children", pid));
        }
        ++entry;
    }
}

void BypassDetector::add_children(const std::string &list) {
    std::ifstream children(list);
    for (pid_t child = 0; children >> child;) {
        processes_.try_emplace(child);
    }
}

void BypassDetector::inspect(pid_t pid, Watched &watched) {
    const std::string name = read_proc_file(pid, "comm");
    const std::string maps = read_proc_file(pid, "maps");
    if (name.empty() || maps.find("[stack]") == std::string::npos) {
        return; // the process ended while its maps were being read
    }
    // A program that adopts orphans has the shim's helper among its children.
    if (name.starts_with(intercept::park_helper_file)) {
        return; // it loads the real driver on purpose
    }
    for (const KnownDriver &known : known_drivers) {
        const auto &[file, api, sign] = known;
        const std::string driver = mapped_file(maps, file);
        if (driver.empty() || is_intercepted(api, maps) || reported_drivers_.contains(driver)) {
            watched.suspicions.erase(file);
            continue;
        }
        if (!watched.suspicions.contains(file)) {
            watched.since = Clock::now();
            watched.suspicions[file] = {watched.since, cpu_time_of(pid)};
        }
        const auto [since, cpu_time] = watched.suspicions[file];
        // The maps are not read in one instant, so the interceptor may have come meanwhile.
        if (!layer_may_yet_come(known, pid,
                                std::chrono::ceil<milliseconds>(Clock::now() - since)) &&
            shows(sign, pid, maps, cpu_time) && !is_intercepted(api, read_proc_file(pid, "maps"))) {
            reported_drivers_.insert(driver);
            print_message(
                fmt::format("{} (pid {}) uses {}, and its work there is not scheduled: {}",
                            printable(name.substr(0, name.size() - 1)), pid, printable(driver),
                            why_not_intercepted(api, pid)));
        }
    }
}

} // namespace hetsched::ctl
