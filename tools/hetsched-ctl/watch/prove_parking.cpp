// SPDX-License-Identifier: MIT
// Tries parking once for the whole machine, so that no user's program and no container has to.
#include "hetsched-ctl/watch/duties.hpp"
#include "intercept/cuda/shim_setup.hpp"
#include "intercept/environment.hpp"
#include "intercept/park/helper_client.hpp"

#include <dlfcn.h>

#include <condition_variable>

namespace hetsched::ctl {
namespace {

using intercept::park::VerdictFile;

/// It is installed beside this plugin.
std::string park_helper_path() {
    Dl_info plugin{};
    dladdr(reinterpret_cast<void *>(&park_helper_path), &plugin);
    const std::string_view path = plugin.dli_fname;
    return std::string(path.substr(0, path.rfind('/') + 1)) + intercept::park_helper_file;
}

/// The identities of the CUDA cards on which programs may be parked.
std::vector<std::string> cards_with_parking(const Connect &connect) {
    std::vector<std::string> cards;
    if (std::optional<Host> host = connect();
        host && (host->info().state & HETSCHED_HOST_OFF) == 0) {
        for (const hetsched_unit &unit : host->units()) {
            if ((unit.kinds & 1U << HETSCHED_KIND_CUDA) != 0 &&
                (unit.flags & HETSCHED_UNIT_NO_PARKING) == 0) {
                cards.emplace_back(detail::text(unit.identity));
            }
        }
    }
    return cards;
}

/// The first card that gives a verdict speaks for the driver. Only a pass is shared, since the
/// service's own sandbox could cause a failure.
hetsched_obstacle try_driver(const std::string &driver, const std::vector<std::string> &cards,
                             const std::stop_token &stop) {
    hetsched_obstacle found = HETSCHED_OBSTACLE_UNPROVEN;
    for (auto card = cards.begin();
         card != cards.end() && found == HETSCHED_OBSTACLE_UNPROVEN && !driver.empty(); ++card) {
        found = intercept::park::probe_afresh(park_helper_path(), driver, *card, stop).obstacle;
    }
    const bool unshared = found == HETSCHED_OBSTACLE_NONE && !VerdictFile(driver).pass_for_all();
    return unshared ? HETSCHED_OBSTACLE_HELPER : found;
}

} // namespace

void prove_parking(const Connect &connect, const std::stop_token &stop) {
    using namespace std::chrono_literals;
    using Clock = std::chrono::steady_clock;
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any never;

    std::string driver;
    Clock::time_point next_try;
    // A host that has just started gets its units soon.
    for (auto pause = 1s; !stop.stop_requested(); pause = std::min(2 * pause, 60s)) {
        const bool due = Clock::now() >= next_try && !VerdictFile(driver).passed_for_all();
        if (const auto cards = due ? cards_with_parking(connect) : std::vector<std::string>();
            !cards.empty()) {
            driver = intercept::cuda::find_driver();
            if (!VerdictFile(driver).passed_for_all()) {
                const hetsched_obstacle found = try_driver(driver, cards, stop);
                next_try = Clock::now() + (found == HETSCHED_OBSTACLE_NONE       ? 0min
                                           : found == HETSCHED_OBSTACLE_UNPROVEN ? 10min
                                                                                 : 24h);
            }
        }
        never.wait_for(lock, stop, pause, [] { return false; });
    }
}

} // namespace hetsched::ctl
