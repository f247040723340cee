// SPDX-License-Identifier: MIT
#include "serve/privilege.hpp"

#include "serve/namespaces.hpp"

#include <linux/capability.h>

#include <cstdlib>

namespace hetsched::serve {
namespace {

bool has_sys_admin(const std::string &status_path) {
    const std::string effective(line_after(read_file(status_path), "CapEff:"));
    return (std::strtoull(effective.c_str(), nullptr, 16) >> CAP_SYS_ADMIN & 1) != 0;
}

} // namespace

bool is_administrator(const Process &process, uid_t uid) {
    // The capability alone is not enough. It is read after the request was sent, and by then any
    // user may have gained it by running a set-uid program.
    if ((uid != 0 && uid != geteuid()) || !in_our_user_namespace(process)) {
        return false;
    }
    const bool is_neighbour = pid_namespace_of(process).place == PidNamespace::Place::ours;
    const bool trusted = uid != 0 ? is_neighbour
                                  : has_sys_admin(process.path("status")) ||
                                        (is_neighbour && !has_sys_admin("/proc/self/status") &&
                                         in_our_mount_namespace(process));
    // A pid is not reused while its process lives, so everything read above was this one's.
    return trusted && !process.exited();
}

} // namespace hetsched::serve
