// SPDX-License-Identifier: MIT
// Measures how a card's driver shares it, for the simulated card's parameters. A kernel reads the
// card's clock in a loop, and notes each jump: there, another process had the card.
// This has not yet run on a real card.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::uint64_t least_jump_ns = 10'000, watch_ns = 300'000'000;
constexpr int most_jumps = 1024;

#define MUST(call)                                                                                 \
    if (const cudaError_t error = (call); error != cudaSuccess) {                                  \
        std::printf("%s: %s\n", #call, cudaGetErrorName(error));                                   \
        std::exit(1);                                                                              \
    }

struct Jumps {
    int count;
    std::uint64_t from[most_jumps], to[most_jumps];
};

__device__ Jumps jumps;

__device__ std::uint64_t card_time() {
    std::uint64_t now = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

__global__ void watch(std::uint64_t length) {
    int count = 0;
    for (std::uint64_t last = card_time(), end = last + length; last < end;) {
        const std::uint64_t now = card_time();
        if (now - last > least_jump_ns && count < most_jumps) {
            jumps.from[count] = last;
            jumps.to[count++] = now;
        }
        last = now;
    }
    jumps.count = count;
}

__global__ void nothing() {}

double microseconds(Clock::duration time) {
    return std::chrono::duration<double, std::micro>(time).count();
}

double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return values.empty() ? 0 : values[values.size() / 2];
}

/// Another process on the card. CUDA does not survive a fork, so make it before the first call.
class Neighbour {
  public:
    template <typename Step> explicit Neighbour(Step step) {
        if ((pid_ = fork()) < 0) {
            std::perror("cannot start a neighbour");
            std::exit(1);
        }
        if (pid_ == 0) {
            step();
            raise(SIGSTOP);
            for (const auto end = Clock::now() + 3 * std::chrono::nanoseconds(watch_ns);
                 Clock::now() < end;) {
                step();
            }
            std::exit(0);
        }
        waitpid(pid_, nullptr, WUNTRACED);
    }

    struct Turns {
        double own, away; ///< medians, in microseconds
    };

    /// Lets it run beside the watching kernel, once.
    Turns watch_beside() const {
        kill(pid_, SIGCONT);
        watch<<<1, 1>>>(watch_ns);
        static Jumps seen;
        MUST(cudaMemcpyFromSymbol(&seen, jumps, sizeof seen));
        waitpid(pid_, nullptr, 0);
        std::vector<double> own, away;
        for (int i = 1; i < seen.count; ++i) {
            own.push_back((seen.from[i] - seen.to[i - 1]) / 1e3);
            away.push_back((seen.to[i] - seen.from[i]) / 1e3);
        }
        return {median(own), median(away)};
    }

  private:
    pid_t pid_ = 0;
};

/// The time of a call that launches, while the queue has room.
double launch_cost() {
    std::vector<double> costs;
    for (int round = 0; round < 21; ++round) {
        const auto start = Clock::now();
        for (int i = 0; i < 200; ++i) {
            nothing<<<1, 1>>>();
        }
        costs.push_back(microseconds(Clock::now() - start) / 200);
        MUST(cudaDeviceSynchronize());
    }
    return median(costs);
}

/// How many launches fit behind a running kernel before one blocks.
int queue_size() {
    watch<<<1, 1>>>(watch_ns);
    const auto end = Clock::now() + std::chrono::nanoseconds(watch_ns / 2);
    int count = 0;
    for (; Clock::now() < end; ++count) {
        nothing<<<1, 1>>>();
    }
    MUST(cudaDeviceSynchronize());
    return count;
}

} // namespace

int main() {
    if (std::getenv("HETSCHED_GPU_DOUBLE") != nullptr) {
        std::puts("only a real card has parameters to measure");
        return 77;
    }
    const Neighbour busy([] {
        watch<<<1, 1>>>(watch_ns / 4);
        MUST(cudaDeviceSynchronize());
    });
    const Neighbour idle([] {
        nothing<<<1, 1>>>();
        MUST(cudaDeviceSynchronize());
        std::this_thread::sleep_for(5ms);
    });
    const double launch = launch_cost();
    const int queue = queue_size();
    const auto [slice, slice_and_switches] = busy.watch_beside();
    const double switches_and_idle = idle.watch_beside().away;

    const auto print = [](const char *what, double figure) {
        std::printf("%-44s %.1f\n", what, figure);
    };
    print("time slice, us", slice);
    print("context switch, us", (slice_and_switches - slice) / 2);
    print("the visit of a context with no work, us", switches_and_idle);
    print("an idle context is kept, us", switches_and_idle - (slice_and_switches - slice));
    print("launch, us", launch);
    print("launches in a queue", queue);
    return slice > 0 ? 0 : 1;
}
