// SPDX-License-Identifier: MIT
// A CUDA program for simulated cards, which knows nothing of hetsched.
//
//   cuda-tenant [-r REQUESTS_A_SECOND] [-c CARD]... [-g GROUP] [-s] WORK
//
// It repeats one step of WORK until it is killed: flat out, or as Poisson requests. Each -c starts
// a rank on that card, and the ranks meet at the end of every step; jobs that run at the same time
// need groups of their own. For each step, the first rank prints when it ended and how long it
// took, in nanoseconds. The sizes are estimates for PyTorch on a large card, not measurements.
//
// A process that is stopped inside the double holds up the whole card, which no real one does. With
// -s it may be stopped: a child makes the calls in its name, and asks it before each step.
#include "cuda/double/abi.hpp"
#include "cuda/double/card/model.hpp"

#include <cuda.h>
#include <dlfcn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <iostream>
#include <map>
#include <random>
#include <vector>

namespace {

using namespace std::chrono_literals;
using cuda_double::card::Kernel;
using cuda_double::card::Time;

void must(CUresult result, unsigned line = __builtin_LINE()) {
    if (result != CUDA_SUCCESS) {
        throw std::runtime_error("line " + std::to_string(line) + ": CUDA error " +
                                 std::to_string(result));
    }
}

template <typename Function> Function *of_the_double(const char *name) {
    void *function = dlsym(RTLD_DEFAULT, name);
    if (function == nullptr) {
        throw std::runtime_error("libcuda.so.1 is not the CUDA double");
    }
    return reinterpret_cast<Function *>(function);
}

/// Spends time on the CPU, and returns the thread's clock.
Time compute(Time length) {
    static auto *const function = of_the_double<std::int64_t(std::int64_t)>("cuDoubleCompute");
    return Time(function(length.count()));
}

struct Launch {
    CUfunction function;
    Kernel kernel;

    void operator()(CUstream stream = nullptr) const {
        void *argument = const_cast<Kernel *>(&kernel);
        must(cuLaunchKernel(function, 128, 1, 1, 256, 1, 1, 0, stream, &argument, nullptr));
    }
};

Launch make_launch(const Kernel &kernel) {
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    must(cuModuleLoadData(&module, cuda_double::simulated_image));
    must(cuModuleGetFunction(&function, module, "kernel"));
    return {function, kernel};
}

using Step = std::function<void()>;

/// Launches `rounds` times a kernel of each length, with `between` on the CPU before each launch.
Step layers(int rounds, const std::vector<Time> &lengths, Time between = {},
            CUstream stream = nullptr) {
    std::vector<Launch> launches;
    launches.reserve(lengths.size());
    for (const Time length : lengths) {
        launches.push_back(make_launch({length}));
    }
    return [=] {
        for (int round = 0; round < rounds; ++round) {
            for (const Launch &launch : launches) {
                if (between != Time{}) {
                    compute(between);
                }
                launch(stream);
            }
        }
    };
}

Step token(Time between, CUstream stream = nullptr) {
    return layers(25, {3us, 9us, 5us, 4us, 12us, 3us}, between, stream);
}

Step token_as_graph() {
    CUstream side = nullptr;
    CUgraph graph = nullptr;
    CUgraphExec instance = nullptr;
    must(cuStreamCreate(&side, CU_STREAM_NON_BLOCKING));
    const Step launches = token({}, side);
    must(cuStreamBeginCapture(side, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launches();
    must(cuStreamEndCapture(side, &graph));
    must(cuGraphInstantiateWithFlags(&instance, graph, 0));
    return [=] { must(cuGraphLaunch(instance, nullptr)); };
}

Step training() {
    const Step blocks =
        layers(48, {4us, 20us, 150us, 8us, 60us, 12us, 200us, 5us, 30us, 90us, 6us, 15us}, 10us);
    return [blocks, logits = make_launch({1ms})] {
        blocks();
        logits();
    };
}

/// As XLA's autotuner, which parks the stream so that its timing leaves out the cost of launching.
Step autotuning() {
    auto *const set_flag = of_the_double<CUresult(unsigned)>("cuDoubleSetFlag");
    std::array<CUevent, 2> events{};
    for (CUevent &event : events) {
        must(cuEventCreate(&event, CU_EVENT_DEFAULT));
    }
    return [=, candidate = layers(200, {20us}),
            park = make_launch({.spin = Kernel::Spin::for_host, .timeout = 100ms})]() mutable {
        ++park.kernel.key;
        park();
        must(cuEventRecord(events[0], nullptr));
        candidate();
        must(cuEventRecord(events[1], nullptr));
        must(set_flag(park.kernel.key));
    };
}

/// Bursts at the same moments in every process, as of ranks that meet on the CPU.
Step lockstep() {
    return [burst = layers(4, {1ms})] {
        constexpr Time period = 47ms;
        compute(period - compute({}) % period);
        burst();
    };
}

struct Work {
    Step (*make)();
    Time pause; ///< on the CPU between steps, on average
};

const std::map<std::string, Work> works{
    {"train", {training, 200us}}, // 30 ms; fills the card
    {"small",
     {[] {
          return layers(20, {2us, 4us, 3us}, 20us);
      },
      200us}},                                     // needs a tenth
    {"eager", {[] { return token(12us); }, 30us}}, // needs a third
    {"graph", {token_as_graph, 30us}},             // 0.9 ms in one launch
    {"tiny", {[] { return layers(1000, {3us}); }, 0us}},
    {"matmul", {[] { return layers(20, {1400us}); }, 20us}},
    {"1ms", {[] { return layers(20, {1ms}); }, 0us}},
    {"autotune", {autotuning, 1ms}},
    {"rank", {[] { return layers(40, {500us}, 10us); }, 100us}},
    {"bursts", {[] { return layers(4, {1ms}); }, 3ms}},
    {"lockstep", {lockstep, 0us}},
    {"long", {[] { return layers(1, {200ms}); }, 20us}},
};

struct Job {
    Work work{};
    double rate = 0;
    std::vector<int> cards;
    unsigned group = 0;
    bool stoppable = false;
    int parent = -1; ///< a socket to ask before each step
};

[[noreturn]] void run_rank(const Job &job, unsigned rank) {
    CUcontext context = nullptr;
    must(cuInit(0));
    must(cuDevicePrimaryCtxRetain(&context, job.cards.at(rank)));
    must(cuCtxSetCurrent(context));
    const Step step = job.work.make();
    const auto ranks = static_cast<unsigned>(job.cards.size());
    const Launch meet = make_launch({100us, Kernel::Spin::for_peers, job.group, ranks});

    // Pauses vary, so that tenants do not fall into step with the card's slices.
    std::mt19937 chance(job.group * 100 + rank);
    std::uniform_real_distribution<double> about_one(0.9, 1.1);
    std::exponential_distribution<double> arrivals;
    for (Time due = compute({});;) {
        Time pause = duration_cast<Time>(job.work.pause * about_one(chance));
        if (job.rate != 0) {
            due += duration_cast<Time>(1s * arrivals(chance) / job.rate);
            pause = std::max(pause, due - compute({}));
        }
        if (char byte = 0; job.parent >= 0 &&
                           (write(job.parent, &byte, 1) != 1 || read(job.parent, &byte, 1) != 1)) {
            throw std::runtime_error("the parent has ended");
        }
        const Time began = compute(pause);
        step();
        if (ranks > 1) {
            meet();
        }
        must(cuStreamSynchronize(nullptr));
        if (const Time ended = compute({}); rank == 0) {
            std::cout << ended.count() << ' ' << (ended - began).count() << std::endl;
        }
    }
}

[[noreturn]] void run_stoppable(Job job) {
    std::array<int, 2> ends{};
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
    setenv("CUDA_DOUBLE_OWNER", std::to_string(getpid()).c_str(), 1);
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        job.parent = ends[1];
        run_rank(job, 0);
    }
    close(ends[1]);
    for (char byte = 0; read(ends[0], &byte, 1) == 1 && write(ends[0], &byte, 1) == 1;) {
        // As if it had made the launches itself.
        for (const std::clock_t until = std::clock() + CLOCKS_PER_SEC / 2000;
             std::clock() < until;) {
        }
    }
    throw std::runtime_error("the child has ended");
}

Job parse(int argc, char **argv) {
    Job job;
    for (int option = 0; (option = getopt(argc, argv, "r:c:g:s")) != -1;) {
        if (option == 'r') {
            job.rate = std::stod(optarg);
        } else if (option == 'c') {
            job.cards.push_back(std::stoi(optarg));
        } else if (option == 'g') {
            job.group = std::stoul(optarg);
        } else if (option == 's') {
            job.stoppable = true;
        } else {
            throw std::runtime_error("the options are -r, -c, -g and -s");
        }
    }
    if (optind + 1 != argc || !works.contains(argv[optind])) {
        std::string names;
        for (const auto &[name, work] : works) {
            names += ' ' + name;
        }
        throw std::runtime_error("name one of:" + names);
    }
    job.work = works.at(argv[optind]);
    job.cards.resize(std::max<std::size_t>(job.cards.size(), 1));
    return job;
}

} // namespace

int main(int argc, char **argv) try {
    const Job job = parse(argc, argv);
    if (job.stoppable) {
        run_stoppable(job);
    }
    if (job.cards.size() == 1) {
        run_rank(job, 0);
    }
    for (unsigned rank = 0; rank < job.cards.size(); ++rank) {
        if (fork() == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            run_rank(job, rank);
        }
    }
    wait(nullptr);
    throw std::runtime_error("a rank has ended");
} catch (const std::exception &error) {
    std::cerr << "cuda-tenant: " << error.what() << '\n';
    return 1;
}
