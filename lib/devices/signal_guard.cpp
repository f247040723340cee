// SPDX-License-Identifier: MIT
#include "devices/signal_guard.hpp"

#include "base/fork.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

namespace hetsched::detail {
namespace {

constexpr std::array guarded_signals{SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGALRM,
                                     SIGUSR1, SIGUSR2, SIGPIPE, SIGXCPU, SIGXFSZ};

struct sigaction action_of(int signal) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    return action;
}

std::vector<int> signals_to_block(DriverSignalGuard::Block which) {
    if (which == DriverSignalGuard::Block::none) {
        return {};
    }
    std::vector<int> signals(guarded_signals.begin(), guarded_signals.end());
    if (which == DriverSignalGuard::Block::handled) {
        std::erase_if(signals, [](int signal) { return action_of(signal).sa_handler == SIG_DFL; });
    }
    return signals;
}

/// Whether the library itself, and not one that it needs, has a driver's entry point.
bool has_driver_entry(const link_map &object) {
    void *library =
        object.l_name[0] != '\0' ? dlopen(object.l_name, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    if (library == nullptr) {
        return false;
    }
    const auto defines = [&](const char *name) {
        Dl_info symbol{};
        link_map *home = nullptr;
        return dladdr1(dlsym(library, name), &symbol, reinterpret_cast<void **>(&home),
                       RTLD_DL_LINKMAP) != 0 &&
               home == &object;
    };
    const bool found = std::ranges::any_of(
        std::array{"clGetExtensionFunctionAddress", "clBuildProgram", "cuInit", "nvrtcVersion"},
        defines);
    dlclose(library);
    return found;
}

/// The program's own action for each signal. It may change one at any time, even under a guard, so
/// a handler is judged by the library that it is in. A driver's libraries are those that were
/// loaded under a guard, and those with its entry points, which the program may have loaded.
class ProgramActions {
  public:
    /// Removes drivers' handlers and notes the program's, as a guard begins (1) or ends (-1).
    void update(int change_in_guards) {
        const std::lock_guard lock(mutex_);
        note_libraries();
        guards_ += change_in_guards;
        for (const int signal : guarded_signals) {
            const struct sigaction now = action_of(signal);
            struct sigaction &own = actions_.try_emplace(signal, now).first->second;
            if (now.sa_handler != own.sa_handler && is_drivers(now.sa_handler)) {
                sigaction(signal, &own, nullptr);
            } else {
                own = now;
            }
        }
    }

  private:
    void note_libraries() {
        std::map<std::uintptr_t, bool> loaded;
        dl_iterate_phdr(
            [](dl_phdr_info *object, std::size_t, void *to) {
                static_cast<decltype(loaded) *>(to)->emplace(object->dlpi_addr, false);
                return 0;
            },
            &loaded);
        for (auto &[address, under_guard] : loaded) {
            const auto known = loaded_under_guard_.find(address);
            under_guard = known != loaded_under_guard_.end() ? known->second : guards_ != 0;
        }
        loaded_under_guard_ = std::move(loaded);
    }

    [[nodiscard]] bool is_drivers(sighandler_t handler) const {
        Dl_info symbol{};
        link_map *object = nullptr;
        if (dladdr1(reinterpret_cast<void *>(handler), &symbol, reinterpret_cast<void **>(&object),
                    RTLD_DL_LINKMAP) == 0) {
            return false;
        }
        // One that is not listed has been loaded just now, under another thread's guard.
        const auto known = loaded_under_guard_.find(object->l_addr);
        return known == loaded_under_guard_.end() || known->second || has_driver_entry(*object);
    }

    std::mutex mutex_;
    int guards_ = 0;
    std::map<std::uintptr_t, bool> loaded_under_guard_; ///< by load address
    std::map<int, struct sigaction> actions_;
};

} // namespace

DriverSignalGuard::DriverSignalGuard(Block which) : blocked_(signals_to_block(which)) {
    per_process<ProgramActions>().update(1);
}

DriverSignalGuard::~DriverSignalGuard() {
    per_process<ProgramActions>().update(-1);
}

} // namespace hetsched::detail
