// SPDX-License-Identifier: MIT
// The driver measures a card every 1/6 to 1 s. Given a timestamp, in microseconds of the wall
// clock, NVML returns each process's mean use since then, stamped with the last measurement in
// which it had any. A process that had none is left out, and with no process the call fails with
// NVML_ERROR_NOT_FOUND, as it does before the next measurement. Drivers have been seen to pad the
// list with zeros or garbage. A MIG instance has no such figures, and none for the whole either.
#include "control/status/nvml_sampler.hpp"

#include "control/status/standing.hpp"

#include <algorithm>
#include <set>

namespace hetsched::ctl::outsiders {
namespace {

using namespace std::chrono_literals;
using Utilizations = std::vector<nvmlProcessUtilizationSample_t>;

/// A time that is this long ago, and that no figure covers, was idle.
constexpr Time longest_driver_period = 1200ms;

/// How long a card's first process may have run before it is noticed.
constexpr Time longest_unnoticed = 2s;

unsigned long long newest_of(const Utilizations &all) {
    return std::ranges::max(all, {}, &nvmlProcessUtilizationSample_t::timeStamp).timeStamp;
}

/// The valid figures that are newer than `since`. Nothing if the card has none to give.
std::optional<Utilizations> read_utilizations(const detail::Nvml &nvml, nvmlDevice_t card,
                                              unsigned long long since) {
    nvmlReturn_t status = NVML_ERROR_INSUFFICIENT_SIZE;
    Utilizations all;
    unsigned count = 0;
    for (unsigned room = 256; status == NVML_ERROR_INSUFFICIENT_SIZE && room <= 65536; room *= 4) {
        all.assign(count = room, {});
        status = nvml.nvmlDeviceGetProcessUtilization(card, all.data(), &count, since);
    }
    if (status != NVML_SUCCESS) {
        return status == NVML_ERROR_NOT_FOUND ? std::optional(Utilizations{}) : std::nullopt;
    }
    all.resize(std::min<std::size_t>(count, all.size()));
    std::erase_if(all, [&](const auto &one) {
        return one.pid == 0 || one.smUtil > 100 || (since != 0 && one.timeStamp <= since);
    });
    return all;
}

/// Each process's part of the card. A list that names a process twice has each measurement apart.
std::map<pid_t, double> busy_by_process(const Utilizations &all) {
    std::map<pid_t, double> busy;
    std::set<unsigned long long> timestamps;
    double sum = 0;
    for (const auto &one : all) {
        busy[static_cast<pid_t>(one.pid)] += one.smUtil;
        timestamps.insert(one.timeStamp);
        sum += one.smUtil;
    }
    const double measurements =
        busy.size() < all.size() ? static_cast<double>(timestamps.size()) : 1;
    for (auto &[pid, part] : busy) {
        part /= std::max(sum, 100 * measurements);
    }
    return busy;
}

/// The driver gives the time of MPS clients to their server, which need not be listed.
void assign_busy(const std::map<pid_t, double> &busy, Sample &sample) {
    const bool has_clients = std::ranges::any_of(sample.users, &DeviceUser::is_mps_client);
    for (const auto &[pid, part] : busy) {
        const auto user = std::ranges::find(sample.users, pid, &DeviceUser::pid);
        if (has_clients && is_mps_server(pid)) {
            sample.shared_busy = sample.shared_busy.value_or(0) + part;
        } else if (user != sample.users.end()) {
            user->busy = part;
        }
    }
    for (DeviceUser &user : sample.users) {
        if (!user.busy && !user.is_mps_client) {
            user.busy = 0;
        }
    }
    sample.shared_busy = sample.shared_busy.value_or(0);
}

} // namespace

std::optional<std::vector<DeviceUser>> list_nvml_users(const detail::Nvml &nvml,
                                                       nvmlDevice_t card) {
    const auto processes = nvml.compute_processes(card);
    if (!processes) {
        return std::nullopt;
    }
    std::vector<DeviceUser> users;
    const auto add = [&](const nvmlProcessInfo_v2_t &process) -> DeviceUser & {
        const auto pid = static_cast<pid_t>(process.pid);
        const auto known = pid != 0 ? std::ranges::find(users, pid, &DeviceUser::pid) : users.end();
        return known != users.end()
                   ? *known
                   : users.emplace_back(DeviceUser{pid, detail::Nvml::bytes_of(process)});
    };
    std::ranges::for_each(*processes, add);
    for (const auto &client : nvml.mps_clients(card).value_or(detail::Nvml::Processes{})) {
        add(client).is_mps_client = true;
    }
    return users;
}

std::optional<Sample> NvmlSampler::sample(const std::string &identity) {
    const auto card = nvml_.find(identity);
    auto users = card ? list_nvml_users(nvml_, card->handle) : std::nullopt;
    if (!users || users->empty()) {
        cursors_.erase(identity);
        return users ? std::optional(Sample{}) : std::nullopt;
    }
    Sample sample{.users = std::move(*users)};
    Cursor &cursor = cursors_.try_emplace(identity, Cursor{Clock::now()}).first->second;
    if (!measure_processes(card->handle, cursor, sample)) {
        sample.window = Clock::now() - cursor.covered;
        cursor = {cursor.covered + sample.window};
        if (nvmlUtilization_t rates{};
            nvml_.nvmlDeviceGetUtilizationRates(card->handle, &rates) == NVML_SUCCESS) {
            sample.shared_busy = std::min(rates.gpu, 100U) / 100.0;
        }
    }
    return sample;
}

bool NvmlSampler::measure_processes(nvmlDevice_t card, Cursor &cursor, Sample &sample) const {
    const Clock::time_point now = Clock::now();
    const Time wall_clock = std::chrono::system_clock::now().time_since_epoch();
    const auto is_wall_clock = [&](const Utilizations &all) {
        return !all.empty() &&
               abs(std::chrono::duration<double, std::micro>(newest_of(all)) - wall_clock) < 1min;
    };
    // The card is new, or the clock has been set. The driver's history may have been charged
    // already, so it only serves to learn the driver's clock.
    if (const Time offset = wall_clock - now.time_since_epoch();
        abs(offset - cursor.wall_clock_offset) > longest_driver_period) {
        const std::optional<Utilizations> history = read_utilizations(nvml_, card, 0);
        if (!history) {
            return false;
        }
        if (history->empty()) { // ask again: a mean over all history would hide the first use
            assign_busy({}, sample);
            return true;
        }
        cursor = {now, newest_of(*history), offset};
        if (is_wall_clock(*history)) {
            cursor.covered = now - longest_unnoticed;
            cursor.timestamp = (wall_clock - longest_unnoticed) / 1us;
        }
    }
    const std::optional<Utilizations> all = read_utilizations(nvml_, card, cursor.timestamp);
    if (!all) {
        return false;
    }
    sample.window = now - cursor.covered;
    if (all->empty()) {
        sample.window = std::max(sample.window - longest_driver_period, Time{});
        cursor.timestamp += cursor.timestamp != 0 ? sample.window / 1us : 0;
    } else {
        cursor.timestamp = std::max<unsigned long long>(newest_of(*all),
                                                        is_wall_clock(*all) ? wall_clock / 1us : 0);
    }
    cursor.covered += sample.window;
    assign_busy(busy_by_process(*all), sample);
    return true;
}

} // namespace hetsched::ctl::outsiders
