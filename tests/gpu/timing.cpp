// SPDX-License-Identifier: MIT
// What scheduling costs on a card, each against a baseline from the same run, and how it shares.
// Against the double, whose times mean nothing, it does the same briefly and judges nothing.
#ifdef HETSCHED_CUDA
#include "support/files.hpp"
#include "support/process.hpp"

#include <hetsched/hetsched.hpp>

#include <cuda.h>

#include <csignal>
#include <cstdio>
#include <limits>

namespace {

using namespace std::chrono_literals;
using hetsched::Options;
using hetsched::cuda::Device;
using hetsched::support::Process;
using hetsched::support::Words;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

const bool on_double = std::getenv("HETSCHED_GPU_DOUBLE") != nullptr;
const int repeats = on_double ? 1 : 5;
const std::uint64_t job_steps = on_double ? 20 : 500;
const Seconds share_time = on_double ? 0.2s : 5s;
constexpr Seconds step_time = 2ms;
bool all_met = true;

constexpr const char *source = R"(
extern "C" __global__ void churn(unsigned *values, unsigned rounds) {
    unsigned &slot = values[blockIdx.x * blockDim.x + threadIdx.x], value = slot;
    for (unsigned i = 0; i < rounds; ++i)
        value = (value ^ value >> 15) * 69069 + i;
    slot = value;
})";

double now() {
    return Seconds(Clock::now().time_since_epoch()).count();
}

template <typename Body> double time_of(Body body) {
    const double start = now();
    body();
    return now() - start;
}

void judge(const char *what, double figure, double least, double most) {
    const bool met = on_double || (figure >= least && figure <= most);
    std::printf("%-44s %.3f  (%g to %g)%s\n", what, figure, least, most,
                on_double ? "  not judged"
                : met     ? ""
                          : "  MISSED");
    all_met = all_met && met;
}

/// Each step fills the card.
template <typename Step> void run_on_card(const Options &options, Step step) {
    hetsched::Task<std::uint64_t> task("timing");
    task.on_cuda(
        source,
        [](Device &device, std::uint64_t) {
            return device.allocate<unsigned>(std::size_t{2048} * device.compute_units());
        },
        step, [](auto &...) {});
    std::uint64_t steps = 0;
    task.run(steps, Options(options).on("gpu0"));
}

std::uint64_t job(const Options &options, unsigned rounds, std::uint64_t steps,
                  double until = std::numeric_limits<double>::infinity()) {
    std::uint64_t taken = 0;
    run_on_card(options, [&](Device &device, std::uint64_t &done, auto &values) {
        device.launch("churn", {values.size(), 256}, values, rounds);
        taken = ++done;
        return hetsched::Progress{done, now() < until ? steps : done};
    });
    return taken;
}

/// Finds how many rounds of the kernel take `step_time`.
unsigned calibrate() {
    double rounds = 100;
    job({}, 1, 1);
    for (int i = 0; i < (on_double ? 0 : 8); ++i) {
        const double taken = time_of([&] { job({}, static_cast<unsigned>(rounds), 50); }) / 50;
        rounds *= std::min(step_time.count() / taken, 16.0);
    }
    return static_cast<unsigned>(rounds) + 1;
}

double median(std::vector<double> figures) {
    std::ranges::sort(figures);
    return figures[figures.size() / 2];
}

template <typename Measure> double repeated(Measure measure) {
    std::vector<double> figures(repeats);
    std::ranges::generate(figures, measure);
    return median(figures);
}

/// Opens the card, waits for SIGUSR1, and prints its steps and when it ended.
void work(unsigned rounds, std::uint64_t steps, double seconds) {
    sigset_t go;
    sigemptyset(&go);
    sigaddset(&go, SIGUSR1);
    sigprocmask(SIG_BLOCK, &go, nullptr);
    job({}, rounds, 1);
    std::printf("ready\n");
    sigwaitinfo(&go, nullptr);
    const auto taken = job({}, rounds, steps, now() + seconds);
    std::printf("%lu %f\n", taken, now());
}

struct Outcome {
    double seconds = 0;
    std::vector<double> steps;
};

/// One process for each nice level, all started at once.
Outcome together(const std::vector<int> &levels, unsigned rounds, std::uint64_t steps,
                 Seconds limit = 1h) {
    std::vector<Process> workers;
    for (const int nice : levels) {
        workers.push_back(Process::spawn({"/proc/self/exe", std::to_string(rounds),
                                          std::to_string(steps), std::to_string(limit.count())},
                                         {.nice = nice}));
        if (!workers.back().prints("ready")) {
            throw std::runtime_error("a worker did not start: " + workers.back().err());
        }
    }
    const double start = now();
    for (const Process &worker : workers) {
        worker.signal(SIGUSR1);
    }
    Outcome outcome;
    for (const Process &worker : workers) {
        const auto result = worker.finish();
        double end = 0;
        if (std::sscanf(result.out.c_str(), "ready %lf %lf", &outcome.steps.emplace_back(), &end) !=
            2) {
            throw std::runtime_error("a worker failed: " + result.err);
        }
        outcome.seconds = std::max(outcome.seconds, end - start);
    }
    return outcome;
}

/// Times copies from and to an ordinary vector, which is where a task keeps its state.
void time_copies(Device &device) {
    const std::size_t bytes = (on_double ? 16UL : 512UL) << 20;
    std::vector<unsigned char> state(bytes, 7);
    auto buffer = device.upload(state);
    void *pinned = nullptr;
    if (cuCtxPushCurrent(device.context()) != CUDA_SUCCESS ||
        cuMemHostAlloc(&pinned, bytes, 0) != CUDA_SUCCESS) {
        throw std::runtime_error("cannot pin the baseline's memory");
    }
    const auto rate = [&](auto ours, auto plain) {
        return repeated([&] {
            return time_of([&] {
                       plain();
                       device.finish();
                   }) /
                   time_of(ours);
        });
    };
    const double out =
        rate([&] { buffer.read(state); },
             [&] { cuMemcpyDtoHAsync(pinned, buffer.handle(), bytes, device.stream()); });
    const double in =
        rate([&] { buffer.write(state); },
             [&] { cuMemcpyHtoDAsync(buffer.handle(), pinned, bytes, device.stream()); });
    judge("state to the card / a pinned copy's rate", in, 0.9,
          std::numeric_limits<double>::infinity());
    judge("state from the card / a pinned copy's rate", out, 0.9,
          std::numeric_limits<double>::infinity());
    CUcontext popped = nullptr;
    cuMemFreeHost(pinned);
    cuCtxPopCurrent(&popped);
}

void measure() {
    const unsigned rounds = calibrate();
    const auto alone = [&](bool unscheduled) {
        return time_of([&] { job(Options().unscheduled(unscheduled), rounds, job_steps); });
    };
    judge("a job alone / unscheduled", repeated([&] { return alone(false) / alone(true); }), 0,
          1.01);

    const auto sharing = [&] {
        return together({0, 0}, rounds, job_steps).seconds /
               (2 * together({0}, rounds, job_steps).seconds);
    };
    judge("two jobs sharing / in turn", repeated(sharing), 0, 1.03);

    // Nice 0 and 5 weigh 1024 and 335.
    const auto steps = together({0, 5}, rounds, UINT64_MAX, share_time).steps;
    judge("share at three times the weight", steps[0] / (steps[0] + steps[1]), 0.72, 0.78);

    run_on_card({}, [](Device &device, auto &...) {
        time_copies(device);
        return hetsched::Progress{1, 1};
    });
}

} // namespace

int main(int argc, char **argv) {
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    try {
        if (argc == 4) {
            work(std::stoul(argv[1]), std::stoull(argv[2]), std::stod(argv[3]));
        } else {
            measure();
        }
        return all_met ? 0 : 1;
    } catch (const std::exception &error) {
        std::fprintf(stderr, "%s\n", error.what());
        return 1;
    }
}
#endif
