// SPDX-License-Identifier: MIT
// The driver's own exit handlers and destructors, and the private functions that CUDA's runtime
// calls in its own, do not pass the entry. If one blocks, the process is restored, since later
// handlers and destructors may have results to write. Only a process that cannot be restored is
// ended instead.
#include "intercept/cuda/exit_watch.hpp"

#include "base/fd.hpp"
#include "base/signals.hpp"
#include "intercept/cuda/driver.hpp"
#include "intercept/cuda/entry.hpp"
#include "intercept/cuda/symbols.h"
#include "intercept/memory/memory.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

namespace hetsched::intercept::cuda {
namespace {

constexpr std::chrono::milliseconds exit_poll{100};
constexpr int polls_in_driver = 3;
/// For a wait that cannot be seen: for another thread that is in the driver, or with no /proc.
constexpr int polls_in_all = 100;

struct Exit {
    std::atomic<pid_t> process = 0; ///< that called exit(); a forked child inherits the rest
    std::atomic<pid_t> thread = 0;
    std::atomic<int> status = 0;
    std::atomic<std::uintptr_t> frame = 0; ///< below this on the stack are the handlers' frames
    std::atomic<bool> stalled = false;

    std::atomic<void *> c_exit = nullptr;
    std::atomic<void *> python_finalize = nullptr;
    std::atomic<int (*)()> python_is_finalizing = nullptr;
};

constinit Exit the_exit;

/// The stack pointer of the exiting thread if it waits on a futex, or else zero.
std::uintptr_t sleeping_stack() {
    std::array<char, 256> text{};
    std::snprintf(text.data(), text.size(), "/proc/self/task/%d/syscall", the_exit.thread.load());
    const Fd file(open(text.data(), O_RDONLY | O_CLOEXEC));
    text.fill('\0');
    if (read(file.get(), text.data(), text.size() - 1) <= 0 ||
        std::strtol(text.data(), nullptr, 10) != SYS_futex) {
        return 0;
    }
    // The line ends with the stack pointer and the program counter.
    const std::string_view line(text.data());
    const std::size_t before = line.substr(0, line.rfind(' ')).rfind(' ');
    return before != std::string_view::npos ? std::strtoull(&text[before], nullptr, 16) : 0;
}

/// Looks for a return address in the driver. A stale one can give a false alarm.
bool exit_sleeps_in_driver() {
    const link_map *driver = hetsched_driver_map();
    const std::uintptr_t stack = sleeping_stack();
    std::array<std::uintptr_t, 2048> words{};
    if (driver == nullptr || stack == 0 || stack > the_exit.frame) {
        return false;
    }
    const Fd memory(open("/proc/self/mem", O_RDONLY | O_CLOEXEC));
    return pread(memory.get(), words.data(), std::min(sizeof words, the_exit.frame - stack),
                 static_cast<off_t>(stack)) > 0 &&
           std::ranges::any_of(words, [&](std::uintptr_t word) {
               return word > driver->l_addr &&
                      word < reinterpret_cast<std::uintptr_t>(driver->l_ld);
           });
}

bool restore_has_failed() {
    return Real::failure() == device_unavailable;
}

bool driver_may_be_locked() {
    return entry::state() != entry::State::open || restore_has_failed();
}

void *watch_exit(void * /*unused*/) {
    for (int polls = 0, in_driver = 0; driver_may_be_locked(); ++polls) {
        std::this_thread::sleep_for(exit_poll);
        in_driver = exit_sleeps_in_driver() ? in_driver + 1 : 0;
        if (in_driver >= polls_in_driver && restore_has_failed()) {
            fcloseall(); // as exit() does; fflush() would wait for a thread that reads a stream
            _exit(the_exit.status);
        }
        if ((in_driver >= polls_in_driver || polls >= polls_in_all) &&
            !the_exit.stalled.exchange(true)) {
            wake_memory();
        }
    }
    return nullptr;
}

void note_exit(int status, void * /*unused*/) {
    if (the_exit.process.exchange(getpid()) == getpid()) {
        return;
    }
    the_exit.thread = gettid();
    the_exit.status = status;
    the_exit.frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    const detail::SignalsBlocked blocked;
    if (pthread_t thread{};
        driver_may_be_locked() && pthread_create(&thread, nullptr, watch_exit, nullptr) == 0) {
        pthread_detach(thread);
    }
}

/// exit() destroys thread_local objects before it runs any handler, and Python runs its own exit
/// handlers before it admits to finalizing.
bool called_from_exit() {
    bool found = false;
    _Unwind_Backtrace(
        [](_Unwind_Context *frame, void *result) {
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            const void *function = reinterpret_cast<void *>(_Unwind_GetRegionStart(frame));
            if (function == nullptr ||
                (function != the_exit.c_exit && function != the_exit.python_finalize)) {
                return _URC_NO_REASON;
            }
            *static_cast<bool *>(result) = true;
            return _URC_END_OF_STACK;
        },
        &found);
    return found;
}

} // namespace

void exit_watch::find_functions() {
    the_exit.c_exit = dlsym(RTLD_NEXT, "exit");
    the_exit.python_finalize = dlsym(RTLD_DEFAULT, "Py_FinalizeEx");
    for (const char *name : {"_Py_IsFinalizing", "Py_IsFinalizing"}) {
        if (void *function = dlsym(RTLD_DEFAULT, name)) {
            the_exit.python_is_finalizing = reinterpret_cast<int (*)()>(function);
        }
    }
    dlerror();
}

/// Handlers run latest first, so this one comes before all that the program has by now.
void exit_watch::arm() {
    on_exit(note_exit, nullptr);
}

bool exit_watch::in_exit() {
    return the_exit.process == getpid();
}

bool exit_watch::thread_is_leaving() {
    const auto is_finalizing = the_exit.python_is_finalizing.load();
    return in_exit() || (is_finalizing != nullptr && is_finalizing() != 0) || called_from_exit();
}

bool exit_watch::needs_restore() {
    return the_exit.stalled && in_exit();
}

} // namespace hetsched::intercept::cuda
