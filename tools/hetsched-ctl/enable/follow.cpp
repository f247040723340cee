// SPDX-License-Identifier: MIT
#include "hetsched-ctl/enable/follow.hpp"

#include "base/spawn.hpp"
#include "base/text.hpp"
#include "control/errors.hpp"
#include "hetsched-ctl/common/sleep.hpp"
#include "hetsched-ctl/enable/loader.hpp"
#include "hetsched-ctl/watch/duties.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>

namespace hetsched::ctl {
namespace {

/// Every way to install or remove a driver ends with ldconfig.
std::string loader_state(const Root &root) {
    std::string state;
    for (const char *path : {HETSCHED_LOADER_CACHE, shim_link, driver_link, machine_layer}) {
        state += root.version(path) + '\n';
    }
    return state;
}

} // namespace

void refresh_on_change(const Root &root, const std::vector<std::string> &refresh,
                       std::chrono::milliseconds period, const std::stop_token &stop) {
    // The state is taken before the command, which may miss a change. So one that changes
    // something is followed by one that does not.
    std::string refreshed;
    for (; !stop.stop_requested(); sleep_unless_stopped(period, stop)) {
        if (!root.has(loader_drop_in)) {
            continue;
        }
        if (const std::string state = loader_state(root); state != refreshed) {
            refreshed = state;
            const detail::Captured command = detail::capture([&](int pipe) {
                return detail::spawn(refresh, {.output = pipe, .errors = pipe, .isolated = true});
            });
            if (WIFSIGNALED(command.status) && WTERMSIG(command.status) == SIGTERM) {
                refreshed.clear(); // systemd is stopping every process of the service
            } else if (command.status != 0) {
                fail("`hetsched-ctl enable --refresh` failed: {}",
                     command.error != 0 ? std::strerror(-command.error)
                                        : detail::trimmed(command.output));
            }
        }
    }
}

void follow_driver(const std::stop_token &stop) {
    // By its folder, since an upgrade replaces the program.
    std::vector<std::string> refresh{
        std::filesystem::read_symlink("/proc/self/exe").replace_filename("hetsched-ctl"), "enable",
        "--refresh"};
    // The service cannot write in /etc, and should not be able to for the sake of this.
    if (access("/etc", W_OK) != 0 && access("/run/systemd/system", F_OK) == 0) {
        refresh.insert(refresh.begin(), {"systemd-run", "--quiet", "--wait", "--collect",
                                         "--description=Follow the CUDA driver for hetsched",
                                         "--property=SyslogIdentifier=hetsched-ctl"});
    }
    refresh_on_change(Root("/"), refresh, std::chrono::seconds(2), stop);
}

} // namespace hetsched::ctl
