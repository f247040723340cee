// SPDX-License-Identifier: MIT
#include "hetsched-ctl/doctor/parking.hpp"

#include "base/abi.hpp"
#include "devices/mig.hpp"
#include "devices/nvml.hpp"
#include "hetsched-ctl/start_up/child_job.hpp"
#include "intercept/cuda/shim_setup.hpp"
#include "intercept/environment.hpp"
#include "intercept/park/checkpoint_calls.hpp"
#include "intercept/park/helper_client.hpp"

#include <fmt/format.h>

#include <dlfcn.h>

namespace hetsched::ctl {
namespace {

constexpr std::chrono::seconds nvml_patience{20};
constexpr std::string_view without_parking =
    "programs' memory is counted and limited, and they wait for room";

bool has_kind(const hetsched_unit &unit, unsigned kind) {
    return (unit.kinds & (1U << kind)) != 0;
}

/// The identities of the MIG instances, as one string; nothing if NVML does not start. A child
/// asks, as NVML may hang.
std::optional<std::string> ask_nvml_for_instances() {
    ChildJob child([]() -> std::string {
        const detail::Nvml nvml;
        return nvml ? fmt::format("instances: {}", fmt::join(detail::mig_identities(), " ")) : "";
    });
    const std::string answer = child.wait(nvml_patience) ? child.answer().value_or("") : "";
    return answer.empty() ? std::nullopt : std::optional(answer);
}

/// It is installed beside this plugin.
std::string helper_path() {
    Dl_info plugin{};
    dladdr(reinterpret_cast<void *>(&helper_path), &plugin);
    const std::string_view path = plugin.dli_fname;
    return std::string(path.substr(0, path.rfind('/') + 1)) + intercept::park_helper_file;
}

std::string explain(const intercept::park::Verdict &verdict, std::string_view card) {
    const std::string_view why = verdict.why.view();
    switch (verdict.obstacle) {
    case HETSCHED_OBSTACLE_NONE:
        return fmt::format("a throwaway process on {} was parked and restored", card);
    case HETSCHED_OBSTACLE_DRIVER:
        return why == intercept::park::old_driver_reason
                   ? fmt::format("{}, so {}; install NVIDIA's driver 570 or later", why,
                                 without_parking)
                   : fmt::format("the driver does not support it on this machine ({}), so {}", why,
                                 without_parking);
    case HETSCHED_OBSTACLE_PROBE_FAILED:
        return fmt::format("a throwaway process on {} did not survive it ({}), so nothing is "
                           "parked; try another version of NVIDIA's driver",
                           card, why);
    case HETSCHED_OBSTACLE_HELPER:
        return fmt::format("{}; install hetsched again, or build it with `make`", why);
    default:
        return fmt::format("it could not be tried on {} ({}), and until it has been, programs are "
                           "parked only by hand; run `hetsched-ctl doctor` again later",
                           card, why);
    }
}

/// The verdict is on the driver, so the first card that gives one speaks for all.
Finding probe_cards(const Units &cards) {
    const std::string driver = intercept::cuda::find_driver();
    Finding finding{false, "parking", ""};
    for (const hetsched_unit &card : cards) {
        const intercept::park::Verdict verdict = intercept::park::probe_afresh(
            helper_path(), driver, std::string(detail::text(card.identity)));
        const bool decided = verdict.obstacle != HETSCHED_OBSTACLE_UNPROVEN;
        if (decided || finding.what.empty()) {
            finding.ok = verdict.obstacle == HETSCHED_OBSTACLE_NONE;
            finding.what = explain(verdict, detail::text(card.name));
        }
        if (decided) {
            break;
        }
    }
    return finding;
}

void add_cuda_findings(const Units &devices, std::vector<Finding> &findings) {
    const std::optional<std::string> instances = ask_nvml_for_instances();
    if (!instances) {
        findings.push_back({false, "NVML",
                            "it does not start, so contexts' own memory is not counted, and a "
                            "parked program makes a context to see what is free; install "
                            "libnvidia-ml.so.1, or give the container the capability `utility`"});
    }
    Units whole;
    std::vector<std::string_view> divided;
    for (const hetsched_unit &device : devices) {
        if (!has_kind(device, HETSCHED_KIND_CUDA)) {
            continue;
        }
        if (instances && instances->find(detail::text(device.identity)) != std::string::npos) {
            divided.push_back(detail::text(device.name));
        } else {
            whole.push_back(device);
        }
    }
    if (!whole.empty()) {
        findings.push_back(probe_cards(whole));
    }
    if (!divided.empty()) {
        findings.push_back({false, fmt::format("parking on {}", fmt::join(divided, ", ")),
                            fmt::format("MIG instances have none, so {}", without_parking)});
    }
}

} // namespace

std::vector<Finding> parking_on_devices(const Units &devices) {
    const auto any_has = [&](unsigned kind) {
        return std::ranges::any_of(devices, [&](const auto &one) { return has_kind(one, kind); });
    };
    std::vector<Finding> findings;
    if (any_has(HETSCHED_KIND_CUDA)) {
        add_cuda_findings(devices, findings);
    }
    if (any_has(HETSCHED_KIND_OPENCL)) {
        findings.push_back(
            {false, "parking for OpenCL", fmt::format("the API has none, so {}", without_parking)});
    }
    return findings;
}

std::vector<Finding> parking_on_host(const hetsched_info &info, const Units &units) {
    if ((info.features & HETSCHED_FEATURE_FOOTPRINTS) == 0) {
        return {{false, "device memory",
                 "the host is too old to count, limit or park programs' memory; upgrade it, then "
                 "reload the module or restart `serve`"}};
    }
    std::vector<Finding> findings;
    for (const hetsched_unit &unit : units) {
        if (has_kind(unit, HETSCHED_KIND_CUDA) && (unit.flags & HETSCHED_UNIT_NO_PARKING) != 0) {
            const std::string_view name = detail::text(unit.name);
            findings.push_back({false, fmt::format("parking on {}", name),
                                fmt::format("it is switched off, except by hand; run "
                                            "`hetsched-ctl unit set {} --park-after 30s`",
                                            name)});
        }
    }
    return findings;
}

} // namespace hetsched::ctl
