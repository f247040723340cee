// SPDX-License-Identifier: MIT
#include "hetsched-ctl/run/bypass_detector.hpp"

#include "hetsched-ctl/common/format.hpp"
#include "intercept/environment.hpp"
#include "serve/process.hpp"

#include <fmt/core.h>

#include <glob.h>

#include <algorithm>
#include <fstream>
#include <span>

namespace hetsched::ctl {
namespace {

using namespace std::chrono_literals;

constexpr std::array opencl_drivers{"libpocl.so",    "libnvidia-opencl", "libamdocl",
                                    "libigdrcl",     "libintelocl",      "libRusticlOpenCL",
                                    "libMesaOpenCL", "liboclgrind-rt"};

struct OtherApi {
    const char *driver;
    const char *name;
};
constexpr std::array<OtherApi, 4> other_apis{{{"libamdhip64", "HIP"},
                                              {"libze_intel_gpu", "Level Zero"},
                                              {"libvulkan_", "Vulkan"},
                                              {"libxrt_core", "XRT"}}};

/// A loader starts its drivers before its layers, which can take this long under emulation.
constexpr auto loading_time = 30s;

std::string read_proc_file(pid_t pid, const char *file) {
    return serve::read_file(fmt::format("/proc/{}/{}", pid, file));
}

/// The path of a mapped file whose name begins with `prefix`, or nothing.
std::string mapped_file(const std::string &maps, const std::string &prefix) {
    const std::size_t name = maps.find('/' + prefix);
    if (name == std::string::npos) {
        return {};
    }
    const std::size_t start = maps.find('/', maps.rfind('\n', name) + 1);
    return maps.substr(start, maps.find('\n', name) - start);
}

void add_children(pid_t pid, std::vector<pid_t> &processes) {
    glob_t lists{};
    glob(fmt::format("/proc/{}/task/*/children", pid).c_str(), GLOB_NOSORT, nullptr, &lists);
    for (const char *list : std::span(lists.gl_pathv, lists.gl_pathc)) {
        std::ifstream children(list);
        for (pid_t child = 0; children >> child;) {
            processes.push_back(child);
        }
    }
    globfree(&lists);
}

} // namespace

std::chrono::milliseconds BypassDetector::interval() const {
    using std::chrono::milliseconds;
    return std::clamp<milliseconds>(duration_cast<milliseconds>(Clock::now() - began_) / 2, 20ms,
                                    2s);
}

void BypassDetector::check() {
    std::vector<pid_t> processes{program_};
    for (std::size_t i = 0; i < processes.size(); ++i) {
        inspect(processes[i]);
        add_children(processes[i], processes);
    }
    std::erase_if(without_layer_since_, [&](const auto &entry) {
        return std::ranges::count(processes, entry.first) == 0;
    });
}

void BypassDetector::inspect(pid_t pid) {
    const std::string maps = read_proc_file(pid, "maps");
    if (maps.find("[stack]") == std::string::npos) {
        return; // the process ended while its maps were being read
    }
    for (const OtherApi &api : other_apis) {
        if (const std::string driver = mapped_file(maps, api.driver); !driver.empty()) {
            warn(pid, driver, fmt::format("{} is not intercepted", api.name));
        }
    }
    if (const std::string driver = mapped_file(maps, "libcuda.so");
        !driver.empty() && mapped_file(maps, intercept::shim_file).empty()) {
        warn(pid, driver, "it did not find CUDA through LD_LIBRARY_PATH");
    }
    if (!mapped_file(maps, intercept::layer_file).empty()) {
        without_layer_since_.erase(pid);
        return;
    }
    for (const char *name : opencl_drivers) {
        if (const std::string driver = mapped_file(maps, name); !driver.empty()) {
            const std::string reason = why_no_layer(pid, mapped_file(maps, "libOpenCL"));
            if (!reason.empty()) {
                warn(pid, driver, reason);
            }
            return;
        }
    }
}

/// Why the process has no OpenCL layer of ours. Empty while the loader may still load it, or if the
/// process has just ended.
std::string BypassDetector::why_no_layer(pid_t pid, const std::string &loader) {
    if (loader.empty()) {
        return "it does not use the OpenCL ICD loader";
    }
    const auto [entry, is_new] = without_layer_since_.try_emplace(pid, Clock::now());
    if (!is_new) {
        return Clock::now() - entry->second > loading_time ? "its OpenCL loader left out the layer"
                                                           : "";
    }
    const auto lacks = [](const std::string &text, const char *part) {
        return !text.empty() && text.find(part) == std::string::npos;
    };
    if (lacks(serve::read_file(loader), "OPENCL_LAYERS")) {
        return printable(loader) + " has no layers; use ocl-icd 2.3 or later";
    }
    // A program that sets its title writes over the whole environment that /proc shows.
    const std::string environment = read_proc_file(pid, "environ");
    if (lacks(environment, intercept::layer_file) && !lacks(environment, "=")) {
        return "OPENCL_LAYERS was taken out of its environment";
    }
    return {};
}

void BypassDetector::warn(pid_t pid, const std::string &driver, const std::string &reason) {
    const std::string name = read_proc_file(pid, "comm");
    if (!name.empty() && reported_drivers_.insert(driver).second) {
        print_message(
            fmt::format("{} (pid {}) has loaded {}, and its work there is not scheduled: {}",
                        printable(name.substr(0, name.size() - 1)), pid,
                        printable(driver.substr(driver.rfind('/') + 1)), reason));
    }
}

} // namespace hetsched::ctl
