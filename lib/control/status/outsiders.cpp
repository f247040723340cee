// SPDX-License-Identifier: MIT
// Asks NVML, which comes with NVIDIA's driver, which processes use each GPU.
#include "base/abi.hpp"
#include "control/proc.hpp"
#include "control/status/nvml_sampler.hpp"
#include "control/status/standing.hpp"
#include "control/status/status.hpp"

namespace hetsched::ctl {
namespace {

/// Nothing if there is none for certain, but may be some.
std::optional<std::vector<Outsider>>
outsiders_among(const std::vector<outsiders::DeviceUser> &users,
                const std::vector<unsigned> &task_pids) {
    using outsiders::Standing;
    const std::vector<Standing> standings = outsiders::classify({.users = users}, task_pids);
    std::vector<Outsider> found;
    for (std::size_t i = 0; i < users.size(); ++i) {
        if (standings[i] == Standing::outsider || standings[i] == Standing::foreign) {
            Outsider &outsider =
                found.emplace_back(Outsider{.pid = static_cast<unsigned>(users[i].pid)});
            outsider.name = standings[i] == Standing::outsider ? process_name(users[i].pid) : "";
            outsider.memory = users[i].bytes;
        }
    }
    const bool in_doubt = found.empty() && std::ranges::count(standings, Standing::unknown) != 0;
    return in_doubt ? std::nullopt : std::optional(std::move(found));
}

} // namespace

void find_outsiders(Snapshot &snapshot) {
    std::optional<detail::Nvml> nvml; // slow to start on an idle card
    for (UnitView &view : snapshot.units) {
        const auto identity = detail::text(view.unit.identity);
        if (!identity.starts_with("uuid:") && !identity.starts_with("pci:")) {
            continue;
        }
        const auto device = (nvml ? *nvml : nvml.emplace()).find(identity);
        if (const auto processes =
                device ? outsiders::list_nvml_users(*nvml, device->handle) : std::nullopt) {
            view.outsiders = outsiders_among(*processes, snapshot.pids);
        }
    }
}

} // namespace hetsched::ctl
