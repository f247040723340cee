// SPDX-License-Identifier: MIT
#include "stack.hpp"

#include "options.hpp"

#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <future>
#include <vector>

namespace hetsched::clc {
namespace {

constexpr std::size_t stack_bytes = 128UL << 20;
constexpr std::size_t guard_bytes = 1UL << 20;

std::uintptr_t stack_top;
std::string_view overflow_complaint;

void on_fault(int, siginfo_t *fault, void *) {
    const std::uintptr_t depth = stack_top - reinterpret_cast<std::uintptr_t>(fault->si_addr);
    if (depth > stack_bytes - guard_bytes && depth < stack_bytes + 2 * guard_bytes) {
        _exit(write(STDERR_FILENO, overflow_complaint.data(), overflow_complaint.size()) < 0 ? 1
                                                                                             : 2);
    }
    // Any other fault happens again, with the default action.
}

void *run_task(void *task) {
    std::vector<char> spare(1UL << 16);
    stack_t alternate{.ss_sp = spare.data(), .ss_flags = 0, .ss_size = spare.size()};
    stack_t before{};
    sigaltstack(&alternate, &before);
    stack_top = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    (*static_cast<std::packaged_task<void()> *>(task))();
    sigaltstack(&before, nullptr);
    return nullptr;
}

} // namespace

void run_on_large_stack(const std::function<void()> &work, const std::string &complaint) {
    // libclang would parse on a small stack of its own, and take the signal.
    setenv("LIBCLANG_NOTHREADS", "1", 1);
    setenv("LIBCLANG_DISABLE_CRASH_RECOVERY", "1", 1);
    overflow_complaint = complaint;
    struct sigaction action {};
    action.sa_sigaction = on_fault;
    action.sa_flags = static_cast<int>(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND);
    sigaction(SIGSEGV, &action, nullptr);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    pthread_attr_setguardsize(&attributes, guard_bytes);
    std::packaged_task<void()> task(work);
    pthread_t thread{};
    const int error = pthread_create(&thread, &attributes, run_task, &task);
    pthread_attr_destroy(&attributes);
    if (error != 0) {
        throw Exit{1, std::string("cannot start a thread: ") + std::strerror(error)};
    }
    pthread_join(thread, nullptr);
    task.get_future().get();
}

} // namespace hetsched::clc
