// SPDX-License-Identifier: MIT
#include "plan/batch/parallel_for.hpp"

#include "base/cores.hpp"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#ifdef HETSCHED_TSAN
#include <sanitizer/tsan_interface.h>
#endif

namespace hetsched::plan::batch {
namespace {

// ThreadSanitizer cannot see the synchronisation inside libtbb. So this file is compiled without
// it, and these two guards declare that each item runs after the loop's start and before its end.
#ifdef HETSCHED_TSAN
struct LoopScope {
    LoopScope() { __tsan_release(&start); }
    ~LoopScope() { __tsan_acquire(&end); }
    char start = 0;
    char end = 0;
};

struct ItemScope {
    explicit ItemScope(LoopScope &scope) : loop(scope) { __tsan_acquire(&loop.start); }
    ~ItemScope() { __tsan_release(&loop.end); }
    LoopScope &loop;
};
#else
struct LoopScope {};
struct ItemScope {
    explicit ItemScope(LoopScope &) {}
};
#endif

} // namespace

void parallel_for(std::size_t count, const std::function<void(std::size_t)> &body) {
    constexpr unsigned most_threads = 8; // beyond this, the planners wait for memory, not for cores
    static tbb::task_arena arena(static_cast<int>(std::min(detail::usable_cores(), most_threads)));
    LoopScope loop;
    arena.execute([&] {
        tbb::parallel_for(std::size_t{0}, count, [&](std::size_t item) {
            const ItemScope scope(loop);
            body(item);
        });
    });
}

} // namespace hetsched::plan::batch
