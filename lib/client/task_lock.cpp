// SPDX-License-Identifier: MIT
// How a TaskClient takes and passes on its unit's file lock.
#include "base/warn.hpp"
#include "client/coarse_clock.hpp"
#include "client/task_client.hpp"

#include <cerrno>
#include <thread>

namespace hetsched::detail {
namespace {

constexpr auto lock_warning_delay = std::chrono::seconds(10);

} // namespace

/// On a unit where holders must not overlap, the task goes on only with the unit's file lock.
bool TaskClient::try_unit_lock() {
    const bool known = grant_.unit.id != 0;
    const std::string_view name = known ? text(grant_.unit.name) : std::string_view(target());
    if (lock_.held() || !(known ? exclusive_ : UnitLock::exists(name)) ||
        lock_.try_take(name, grant_.unit.slots > 1, request_.quiet)) {
        set_phase(Phase::running);
        return true;
    }
    set_phase(Phase::locking);
    if (!warn_of_lock_at_) {
        warn_of_lock_at_ = coarse_now() + lock_warning_delay;
    } else if (coarse_now() > *warn_of_lock_at_) {
        warn_of_lock_at_ = std::chrono::nanoseconds::max();
        warn("waiting for another process to let go of " + UnitLock::path(name) +
             "; `lslocks` shows which");
    }
    return false;
}

/// The last step of every call that blocks. While the task waits for the lock, it still answers its
/// host, or looks for one.
int TaskClient::take_unit_lock(bool saved) {
    while (!cancelled_ && !try_unit_lock() && !is_cancelled()) {
        std::this_thread::sleep_for(lock_interval);
        if (grant_.answer == HETSCHED_ANSWER_RUN && attention()) {
            const int error = respond(HETSCHED_CHECKPOINT, saved ? HETSCHED_WAIT_SAVED : 0, saved);
            if (error == -EBADFD || denies_device(error)) {
                return error;
            }
        }
    }
    return cancelled_ ? -ECANCELED : 0;
}

/// With no host, dropping the lock for a moment is what makes jobs take turns.
void TaskClient::pass_unit_lock() {
    if (lock_.held()) {
        lock_.drop();
        std::this_thread::sleep_for(2 * lock_interval);
    }
}

int TaskClient::occupy(const hetsched_unit &unit) {
    lock_.drop();
    grant_.unit = unit;
    exclusive_ = (unit.kinds & 1U << HETSCHED_KIND_FPGA) != 0 ||
                 UnitLock::exists(std::string(text(unit.name)));
    return take_unit_lock(true);
}

} // namespace hetsched::detail
