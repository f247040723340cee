// SPDX-License-Identifier: MIT
#include "base/abi.hpp"

#include <cerrno>

namespace hetsched::detail {

std::string explain(int error) {
    switch (-error) {
    case ENOTTY:
    case E2BIG:
    case EOPNOTSUPP:
        return "the host is older than this program and does not know the request; upgrade it";
    case EINVAL:
        return "the host found a value out of range; see linux/hetsched.h for the limits";
    case ENOMEM:
        return "the host is out of memory; free some and try again";
    case EBADFD:
        return "the task belongs to the process that made it; acquire again after a fork";
    case EPERM:
        return "permission denied: only an administrator may do this; run it as root, or as the "
               "user who started `hetsched-ctl serve`, outside any user namespace";
    case EACCES:
        return "the unit is limited to a group that this user is not in; join the group shown by "
               "`hetsched-ctl unit list`, or use another unit";
    case ENODEV:
        return "the host has no such unit; `hetsched-ctl status` lists its units";
    case EFBIG:
        return "the task needs more memory than any of its units has, or than its memory limit "
               "there; make it smaller, or allow another kind of unit";
    case EIDRM:
        return "the unit was removed; add it again with `hetsched-ctl unit add`";
    case ESRCH:
        return "there is no such task; `hetsched-ctl status` lists the tasks";
    case EEXIST:
        return "a unit has that name or identity already; change it with `hetsched-ctl unit set`";
    case ENOSPC:
        return "the host's table of units, of rules, of Unix groups with rules or of a unit's "
               "processes is full; remove some";
    case EDQUOT:
        return "this user is at the host's limit of tasks or groups, or has their whole share of "
               "its open files; let some tasks finish";
    case ELOOP:
        return "the process's cgroups nest more than 32 deep, or it is in more than 16 parties "
               "with priority or a limit; move it nearer the root, or forget some rules";
    case EDEADLK:
        return "this thread holds a grant already, and waiting for another could deadlock; "
               "release it first";
    case ENOMSG:
        return "the task no longer holds a grant or an offer; look at `hetsched-ctl status` again";
    case EXDEV:
        return "the task cannot move to that unit; choose one of a kind that it runs on";
    case ESHUTDOWN:
        return "scheduling is switched off; `hetsched-ctl on` resumes it";
    case ENOTRECOVERABLE:
        return "the host has found a bug in itself and stopped scheduling; `hetsched-ctl doctor` "
               "says how to restart it";
    case ECONNRESET:
        return "the host has gone away; start `hetsched-ctl serve` again";
    case ETIME:
        return "the host does not answer, so `hetsched-ctl serve` is stopped or stalled; continue "
               "or restart it";
    case EMFILE:
        return "this process has too many open files to reach the host, and each grant needs one; "
               "close some, or raise `ulimit -n`";
    case ENFILE:
        return "the host or the machine has too many open files; let some tasks finish, or raise "
               "the limit of `hetsched-ctl serve`";
    default:
        return std::strerror(-error);
    }
}

} // namespace hetsched::detail
