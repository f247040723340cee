// SPDX-License-Identifier: MIT
#include "intercept/cuda/parker.hpp"

#include "base/fork.hpp"
#include "base/warn.hpp"
#include "client/connection.hpp"
#include "intercept/cuda/counting/nvml_card.hpp"
#include "intercept/cuda/driver.hpp"
#include "intercept/cuda/entry.hpp"
#include "intercept/cuda/exit_watch.hpp"
#include "intercept/cuda/symbols.h"
#include "intercept/cuda/tools.hpp"
#include "intercept/cuda/trampolines.hpp"
#include "intercept/cuda/undisturbed.hpp"
#include "intercept/environment.hpp"
#include "intercept/gate.hpp"
#include "intercept/naming.hpp"
#include "intercept/park/helper_client.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/prctl.h>

#include <climits>
#include <cstring>
#include <thread>

namespace hetsched::intercept::cuda {
namespace {

using namespace std::chrono_literals;

/// Calls that do not block end within this, even on a busy machine.
constexpr Time short_call = 200ms;
constexpr Time between_probe_checks = 5s;

/// It lies beside the gate, which may have been loaded through a link in another folder. In a
/// container, the shim itself lies where the driver was.
std::string helper_program() {
    Dl_info gate{};
    std::array<char, PATH_MAX> real{};
    if (dladdr(reinterpret_cast<void *>(&gate_for), &gate) == 0 ||
        realpath(gate.dli_fname, real.data()) == nullptr) {
        return {};
    }
    const std::string path = real.data();
    return path.substr(0, path.rfind('/') + 1) + park_helper_file;
}

std::string driver_file() {
    const link_map *driver = hetsched_driver_map();
    std::array<char, PATH_MAX> real{};
    return driver != nullptr && realpath(driver->l_name, real.data()) != nullptr ? real.data() : "";
}

/// Where parking is off, perhaps because the driver is not trusted with it, nothing is probed.
bool host_could_park(const Device &card) {
    const detail::Connected host = detail::connect_shared(250ms);
    auto info = detail::sized<hetsched_info>();
    std::vector<hetsched_unit> units;
    if (!host.connection || host.connection->call(HETSCHED_INFO, &info) != 0 ||
        (info.features & HETSCHED_FEATURE_FOOTPRINTS) == 0 ||
        (info.state & HETSCHED_HOST_OFF) != 0 ||
        host.connection->list(HETSCHED_LIST_UNITS, units) != 0) {
        return false;
    }
    const hetsched_unit *unit = unit_of(card, units);
    return unit != nullptr && (unit->flags & HETSCHED_UNIT_NO_PARKING) == 0;
}

/// Parking would take OpenCL's memory too, and nothing would bring it back.
bool may_use_opencl_unseen() {
    const auto is_opencl = [](dl_phdr_info *object, std::size_t, void *) {
        return int{std::strstr(object->dlpi_name, "libnvidia-opencl.so") != nullptr};
    };
    static std::atomic<bool> found = false;
    // glibc leaves the lock that this takes locked in a child, which would then hang in dlopen().
    if (const Undisturbed section; section && hetsched_has_own_gate()) {
        found = dl_iterate_phdr(is_opencl, nullptr) != 0;
    }
    return found;
}

/// Such a process becomes the helper's parent, and would hang if it waited for all its children.
/// So it has a helper only while it is parked.
bool adopts_orphans() {
    int is_subreaper = 0;
    return getpid() == 1 ||
           (prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper) == 0 && is_subreaper != 0);
}

/// Only the constructor takes the dynamic linker's lock. A thread may hold that lock while it waits
/// for a restore, in a library's constructor.
class CudaParker final : public Parker {
  public:
    CudaParker() : CudaParker(helper_program(), driver_file()) {}

    void add_card(const Device &device) {
        std::unique_lock lock(mutex_);
        const bool first = !card_;
        card_ = device;
        lock.unlock();
        if (first) {
            set_parker(*this);
        }
        if (eager_) {
            probe_if_due();
        }
    }

    void wait_for_probe() { probe_.wait(); }

    hetsched_obstacle obstacle() override {
        if (eager_) {
            probe_if_due();
        }
        const hetsched_obstacle of_driver = driver_obstacle();
        const hetsched_obstacle own = own_obstacle();
        return allows_park(of_driver) && own != HETSCHED_OBSTACLE_NONE ? own : of_driver;
    }

    /// A call reads no clock, so it counts as made when this first sees it.
    Clock::time_point last_use() override {
        const bool busy = has_calls();
        if (const std::uint64_t calls = entry::calls(); busy || was_busy_ || calls != calls_seen_) {
            calls_seen_ = calls;
            last_use_ = Clock::now();
        }
        was_busy_ = busy;
        return last_use_;
    }

    /// A container's cache ends with it.
    void prove(bool needed) override {
        if (needed || (NvmlCard::pids_are_ours() && probe_.can_keep_verdict())) {
            probe_if_due();
        }
    }

    void prepare() override {
        if (allows_park(obstacle()) && !adopts_orphans()) {
            helper_.start();
        }
    }

    hetsched_obstacle park(std::uint64_t bytes, Time patience,
                           Clock::time_point unused_since) override {
        if (const hetsched_obstacle found = obstacle(); !allows_park(found)) {
            return found;
        }
        // This can take seconds, so it comes before any call is held back.
        if (const hetsched_obstacle found = helper_.wait_for_start()) {
            return found;
        }
        const auto deadline = Clock::now() + std::max(patience, short_call);
        hetsched_obstacle found = close_entry(deadline, unused_since);
        if (found == HETSCHED_OBSTACLE_NONE) {
            exit_watch::arm();
            found = helper_.park(bytes, std::max<Time>(deadline - Clock::now(), short_call));
        }
        if (helper_.lost()) {
            give_up();
        } else if (found != HETSCHED_OBSTACLE_NONE) {
            reopen();
        } else {
            entry::set_state(entry::State::parked);
        }
        return found;
    }

    /// A thread inside is a callback's, which was let in as the driver was being locked.
    bool wanted() override { return has_calls() || exit_watch::needs_restore(); }

    std::optional<std::uint64_t> free_bytes(const Device &device) override {
        return helper_.free_bytes(device);
    }

    Restored restore(std::span<const Need> needs) override {
        const Restored restored = helper_.restore(needs);
        if (restored == Restored::lost) {
            give_up();
        } else if (restored == Restored::done) {
            proven_ = true;
            reopen();
        }
        return restored;
    }

  private:
    CudaParker(const std::string &program, const std::string &driver)
        : helper_(program, driver), probe_(program, driver) {
        exit_watch::find_functions();
        note_injected_tool();
    }

    static bool allows_park(hetsched_obstacle obstacle) {
        return obstacle == HETSCHED_OBSTACLE_NONE || obstacle == HETSCHED_OBSTACLE_UNPROVEN;
    }

    static hetsched_obstacle own_obstacle() {
        if (may_use_opencl_unseen()) {
            return HETSCHED_OBSTACLE_DRIVER;
        }
        return has_tool_attached() ? HETSCHED_OBSTACLE_PROFILER : entry::counted_obstacle();
    }

    static bool has_calls() {
        return entry::any_waiting() || entry::any_inside(Caller::Inside::program_call);
    }

    hetsched_obstacle driver_obstacle() {
        if (HETSCHED_HAS_TRAMPOLINES == 0 || Real::failure() != success) {
            return HETSCHED_OBSTACLE_DRIVER;
        }
        return proven_ ? HETSCHED_OBSTACLE_NONE : probe_.result();
    }

    /// A probe may have found the card full, and a host may have started since.
    void probe_if_due() {
        const hetsched_obstacle known = driver_obstacle();
        if (known != HETSCHED_OBSTACLE_UNPROVEN && known != HETSCHED_OBSTACLE_HELPER) {
            return;
        }
        std::unique_lock lock(mutex_);
        if (!card_ || Clock::now() < next_probe_check_) {
            return;
        }
        next_probe_check_ = Clock::now() + between_probe_checks;
        const Device card = *card_;
        lock.unlock();
        if (host_could_park(card)) {
            probe_.start(card);
        }
    }

    /// Leaves the entry sealed with no thread inside, unless it returns an obstacle.
    hetsched_obstacle close_entry(Clock::time_point deadline, Clock::time_point unused_since) {
        const auto wait_while = [&](Clock::time_point limit, auto busy) {
            while (last_use() <= unused_since && Clock::now() < limit && busy()) {
                std::this_thread::sleep_for(200us);
            }
            return last_use() <= unused_since && Clock::now() < limit;
        };
        // Calls that the last restore let go come first, so that every turn makes progress.
        if (!wait_while(deadline, entry::any_waiting)) {
            return HETSCHED_OBSTACLE_BUSY;
        }
        // An exit that this does not see will see the state, and be watched.
        entry::set_state(entry::State::draining);
        if (exit_watch::in_exit() ||
            !wait_while(deadline, [] { return entry::any_inside(Caller::Inside::program_call); })) {
            return HETSCHED_OBSTACLE_BUSY;
        }
        entry::set_state(entry::State::sealed);
        if (!wait_while(deadline + short_call, [] {
                return entry::any_inside(Caller::Inside::own_call) ||
                       entry::any_inside(Caller::Inside::program_call);
            })) {
            return HETSCHED_OBSTACLE_BUSY;
        }
        return own_obstacle();
    }

    /// The driver would block the program's calls for ever.
    void give_up() {
        if (Real::failure() == success) {
            detail::warn(std::string(program_invocation_short_name) +
                         "'s CUDA calls will now fail: " + helper_.why());
        }
        Real::fail_all(device_unavailable);
        reopen();
    }

    void reopen() {
        entry::set_state(entry::State::open);
        if (adopts_orphans()) {
            helper_.end();
        }
    }

    park::HelperClient helper_;
    park::Probe probe_;
    /// A probe takes seconds, for which a program may have to wait. So only `run` asks for it at
    /// the start, when the card is sure to have room.
    const bool eager_ = is_under_run();
    std::atomic<bool> proven_ = false;

    std::uint64_t calls_seen_ = 0;
    bool was_busy_ = false;
    Clock::time_point last_use_ = Clock::now();

    std::mutex mutex_; ///< for the two below
    std::optional<Device> card_;
    Clock::time_point next_probe_check_;
};

} // namespace

void context_created(const Device &device) {
    detail::per_process<CudaParker>().add_card(device);
}

void wait_for_probe() {
    detail::per_process<CudaParker>().wait_for_probe();
}

} // namespace hetsched::intercept::cuda
