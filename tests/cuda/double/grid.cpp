// SPDX-License-Identifier: MIT
#include "cuda/double/grid.hpp"

#include <boost/context/detail/fcontext.hpp>

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

namespace cuda_double {
namespace {

using boost::context::detail::fcontext_t;
using boost::context::detail::jump_fcontext;
using boost::context::detail::make_fcontext;
using boost::context::detail::transfer_t;

constexpr unsigned most_threads = 1024;
constexpr std::size_t stack_bytes = (std::size_t{256} << 10) + 192; // 192 staggers the cache sets
constexpr unsigned char poison = 0xcd;

enum class FiberState { ready, at_barrier, at_exchange, ended };

struct Fiber {
    fcontext_t context;
    Triple index;
    FiberState state;
    unsigned mask;
    unsigned long long value;
};

struct Block {
    const Kernel *kernel;
    void **arguments;
    Thread thread;
    Fiber fibers[most_threads];
    unsigned size;
    Fiber *running;
    fcontext_t scheduler;
    unsigned votes;
    unsigned long long exchanged[most_threads];
    bool trapped;
} block;

void yield_fiber(FiberState state) {
    block.running->state = state;
    const fcontext_t scheduler = jump_fcontext(block.scheduler, nullptr).fctx;
    block.scheduler = scheduler;
}

void start(transfer_t from) {
    block.scheduler = from.fctx;
    block.kernel->call(block.arguments);
    yield_fiber(FiberState::ended);
}

unsigned barrier(bool vote) {
    block.running->value = vote ? 1 : 0;
    yield_fiber(FiberState::at_barrier);
    return block.votes;
}

const unsigned long long *exchange(unsigned *mask, unsigned long long value) {
    block.running->mask = *mask;
    block.running->value = value;
    yield_fiber(FiberState::at_exchange);
    *mask = block.running->mask;
    return block.exchanged + (block.running - block.fibers) / warp_size * warp_size;
}

void trap() {
    block.trapped = true;
    yield_fiber(FiberState::ended);
}

/// Releases the lanes that this thread waits for, if all of them are there or have ended.
bool meet_in_warp(unsigned thread) {
    const unsigned first = thread / warp_size * warp_size;
    const unsigned lanes = std::min(warp_size, block.size - first);
    unsigned present = 0;
    for (unsigned lane = 0; lane < lanes; ++lane) {
        const FiberState state = block.fibers[first + lane].state;
        if ((block.fibers[thread].mask >> lane & 1) != 0 && state != FiberState::ended) {
            if (state != FiberState::at_exchange) {
                return false;
            }
            present |= 1U << lane;
        }
    }
    for (unsigned lane = 0; lane < lanes; ++lane) {
        if (Fiber &fiber = block.fibers[first + lane]; (present >> lane & 1) != 0) {
            block.exchanged[first + lane] = fiber.value;
            fiber.mask = present;
            fiber.state = FiberState::ready;
        }
    }
    return present != 0;
}

/// Returns whether any thread can go on.
bool release() {
    bool released = false;
    bool in_warps = false;
    for (unsigned i = 0; i < block.size; ++i) {
        if (block.fibers[i].state == FiberState::at_exchange) {
            in_warps = true;
            released = meet_in_warp(i) || released;
        }
    }
    if (in_warps) {
        block.trapped = block.trapped || !released;
        return released;
    }
    block.votes = 0;
    for (unsigned i = 0; i < block.size; ++i) {
        if (Fiber &fiber = block.fibers[i]; fiber.state == FiberState::at_barrier) {
            block.votes += fiber.value;
            fiber.state = FiberState::ready;
            released = true;
        }
    }
    return released;
}

void run_block(bool backwards) {
    static auto *const stacks =
        static_cast<char *>(mmap(nullptr, most_threads * stack_bytes, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    for (unsigned i = 0; i < block.size; ++i) {
        block.fibers[i].context = nullptr;
        block.fibers[i].state = FiberState::ready;
    }
    unsigned stacks_taken = 0;
    do {
        for (unsigned i = 0; i < block.size; ++i) {
            Fiber &fiber = block.fibers[backwards ? block.size - 1 - i : i];
            if (fiber.state != FiberState::ready) {
                continue;
            }
            const bool fresh = fiber.context == nullptr;
            if (fresh) {
                fiber.context =
                    make_fcontext(stacks + (stacks_taken + 1) * stack_bytes, stack_bytes, start);
            }
            block.running = &fiber;
            block.thread.index = fiber.index;
            fiber.context = jump_fcontext(fiber.context, nullptr).fctx;
            stacks_taken += fresh && fiber.state != FiberState::ended ? 1 : 0;
        }
    } while (!block.trapped && release());
}

Triple unflatten(unsigned long long index, Triple size) {
    return {static_cast<unsigned>(index % size.x), static_cast<unsigned>(index / size.x % size.y),
            static_cast<unsigned>(index / size.x / size.y)};
}

} // namespace

bool run(const Grid &grid, void **arguments) {
    block.kernel = grid.kernel;
    block.arguments = arguments;
    block.thread = {{}, {}, grid.threads, grid.blocks, barrier, exchange, trap};
    block.size = grid.threads.x * grid.threads.y * grid.threads.z;
    block.trapped = false;
    for (unsigned i = 0; i < block.size; ++i) {
        block.fibers[i].index = unflatten(i, grid.threads);
    }
    *grid.thread = &block.thread;

    unsigned char *const margin = grid.shared + std::min(grid.shared_size + 64, shared_bytes);
    for (auto i = 1ULL * grid.blocks.x * grid.blocks.y * grid.blocks.z; i-- > 0;) {
        std::memset(grid.shared, poison, margin - grid.shared);
        block.thread.block = unflatten(i, grid.blocks);
        run_block(i % 2 == 0);
        if (block.trapped || std::any_of(grid.shared + grid.shared_size, margin,
                                         [](unsigned char byte) { return byte != poison; })) {
            return false;
        }
    }
    return true;
}

} // namespace cuda_double
