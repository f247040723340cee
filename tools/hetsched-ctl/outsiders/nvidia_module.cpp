// SPDX-License-Identifier: MIT
#include "hetsched-ctl/outsiders/nvidia_module.hpp"

#include <unistd.h>

#include <fstream>

namespace hetsched::ctl::outsiders {

NvidiaModule::Use NvidiaModule::check(Clock::time_point now) {
    const auto exists = [&](const char *path) { return access((root_ + path).c_str(), F_OK) == 0; };
    const auto count = [&](const char *module) {
        std::string users;
        std::ifstream(root_ + "/sys/module/" + module + "/refcnt") >> users;
        return users;
    };
    if (!exists("/sys/module/nvidia/refcnt")) {
        // With no module at all, as under WSL, only NVML can tell.
        const bool unloaded =
            (was_loaded_ || exists("/dev/nvidiactl")) && !exists("/proc/driver/nvidia");
        return unloaded ? Use::none : Use::possible;
    }
    was_loaded_ = true;
    const std::string computing = count("nvidia_uvm");
    if (computing.empty() || computing == "0") {
        counts_.clear();
        return Use::none;
    }
    // A process that has started CUDA opens more files when it makes a context.
    const std::string counts = computing + ' ' + count("nvidia");
    if (counts == counts_ && now < counts_expire_) {
        return Use::unchanged;
    }
    counts_ = counts;
    counts_expire_ = now + std::chrono::seconds(30);
    return Use::possible;
}

} // namespace hetsched::ctl::outsiders
