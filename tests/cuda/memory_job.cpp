// SPDX-License-Identifier: MIT
// A CUDA program for the driver's double that knows nothing of hetsched, and finds the driver's
// functions as CUDA's runtime does. It answers each line of its input with a line that has a
// CUresult, or -1 for wrong data, and then any values.
//
//   init                   cuInit alone, and gives the pid
//   use CARD               makes that card's primary context current
//   alloc ID BYTES TRIES   PyTorch tries twice. Fills the buffer, and waits for that
//   free ID
//   add                    launches a kernel for each buffer, which changes it
//   check [copy]           compares each buffer with what it should hold, by kernels or by copies
//   launch MICROSECONDS    a kernel of that length
//   sync
//   touch                  a call that starts no work
//   meminfo                gives what is free, the total, and the device's total
//   work STEPS MICROSECONDS [FILE]
//                          repeats add, launch and sync, and then checks. With no STEPS, goes on
//                          until there is input. Gives the steps made. Appends to FILE when each
//                          ended and how long it took, in nanoseconds
//   pairs COUNT BYTES      allocates and frees, and gives the nanoseconds for all
//   threads COUNT PAUSE    starts threads that allocate, add, check and free, and pause for that
//                          many microseconds
//   join                   ends them, and gives the fewest rounds that one made
//   capture, end_capture   around `add`, make a graph
//   replay                 launches it
//   fork                   a child answers with its pid and an allocation's result, and exits at
//                          SIGTERM
//   read ID                reads the buffer on the CPU, which only the double allows
//   managed BYTES
//   share ID               exports the buffer to other processes
//   nvml CARD              gives NVML's free bytes, and its figure for this process
//   checkpoint CALL PID [MILLISECONDS]
//                          calls cuCheckpointProcessCALL, and gives any value
//   exit                   returns from main() with no answer, as at the end of the input
#include "cuda/device_buffer.hpp"
#include "cuda/double/card/model.hpp"
#include "devices/nvml.hpp"

#include <dlfcn.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <functional>
#include <future>
#include <iostream>
#include <map>
#include <optional>
#include <sstream>
#include <utility>

namespace memory_job {
namespace {

using Arguments = std::istringstream;
using Values = std::vector<std::uint64_t>;
using Clock = std::chrono::steady_clock;

template <typename Value = std::uint64_t> Value next(Arguments &arguments) {
    Value value{};
    if (!(arguments >> value)) {
        throw std::runtime_error("too few arguments in: " + arguments.str());
    }
    return value;
}

Values ask_nvml(unsigned index) {
    static const auto &nvml = *new hetsched::detail::Nvml;
    nvmlDevice_t card = nullptr;
    nvmlMemory_t memory{};
    must(nvml.nvmlDeviceGetHandleByIndex_v2(index, &card));
    must(nvml.nvmlDeviceGetMemoryInfo(card, &memory));
    const auto processes = nvml.compute_processes(card);
    if (!processes) {
        throw std::runtime_error("NVML does not list its processes");
    }
    const auto own =
        std::ranges::find(*processes, static_cast<unsigned>(getpid()), &nvmlProcessInfo_v2_t::pid);
    return {memory.free, own != processes->end() ? own->usedGpuMemory : 0};
}

Values call_checkpoint(Arguments &arguments) {
    const std::string name = "cuCheckpointProcess" + next<std::string>(arguments);
    const auto pid = next<int>(arguments);
    std::array<unsigned, 16> words{}; // a call's arguments, or its result
    arguments >> words[0];
    must(lookup<int (*)(int, void *)>(name.c_str(), 12080)(pid, &words));
    return {words[0]};
}

/// The child answers.
void fork_child() {
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &term, nullptr);
    const pid_t child = fork();
    if (child == 0) {
        CUdeviceptr address = 0;
        const CUresult result = DRIVER(cuMemAlloc)(&address, 1);
        std::cout << 0 << ' ' << getpid() << ' ' << result << std::endl;
        sigwaitinfo(&term, nullptr);
        std::exit(0);
    }
    pthread_sigmask(SIG_UNBLOCK, &term, nullptr);
}

class Job {
  public:
    /// Nothing if there is to be no answer.
    std::optional<Values> carry_out(const std::string &command, Arguments &arguments) {
        if (command == "init") {
            must(DRIVER(cuInit)(0));
            return Values{static_cast<std::uint64_t>(getpid())};
        }
        if (command == "meminfo") {
            return memory_info();
        }
        if (command == "work") {
            return work(arguments);
        }
        if (command == "pairs") {
            return pairs(arguments);
        }
        if (command == "join") {
            return join();
        }
        if (command == "nvml") {
            return ask_nvml(next(arguments));
        }
        if (command == "checkpoint") {
            return call_checkpoint(arguments);
        }
        if (command == "fork") {
            fork_child();
            return std::nullopt;
        }
        act(command, arguments);
        return Values{};
    }

    Values join() {
        stopping_ = true;
        std::uint64_t fewest = ~0ULL;
        for (auto &thread : std::exchange(threads_, {})) {
            fewest = std::min(fewest, thread.get());
        }
        return {fewest};
    }

  private:
    void act(const std::string &command, Arguments &arguments) {
        if (command == "use") {
            use(next<int>(arguments));
        } else if (command == "alloc") {
            const auto id = next(arguments);
            const auto bytes = next(arguments);
            buffers_.try_emplace(id, card(), bytes, next(arguments), ++seed_);
        } else if (command == "free") {
            buffers_.at(next(arguments)).free();
            std::erase_if(buffers_, [](const auto &entry) { return entry.second.address() == 0; });
        } else if (command == "add") {
            add();
        } else if (command == "check") {
            check(arguments.str().ends_with("copy"));
        } else if (command == "launch") {
            card().launch(std::chrono::microseconds(next(arguments)));
        } else if (command == "sync") {
            card().synchronize();
        } else if (command == "touch") {
            CUdevice device = 0;
            must(DRIVER(cuCtxGetDevice)(&device));
        } else if (command == "threads") {
            start_threads(arguments);
        } else if (command == "capture") {
            must(DRIVER(cuStreamBeginCapture)(card().stream(), CU_STREAM_CAPTURE_MODE_GLOBAL));
            capturing_ = true;
            captured_adds_ = 0;
        } else if (command == "end_capture") {
            CUgraph graph = nullptr;
            capturing_ = false;
            must(DRIVER(cuStreamEndCapture)(card().stream(), &graph));
            must(DRIVER(cuGraphInstantiateWithFlags)(&graph_, graph, 0));
        } else if (command == "replay") {
            must(DRIVER(cuGraphLaunch)(graph_, card().stream()));
            for (auto &[id, buffer] : buffers_) {
                buffer.expect_adds(captured_adds_);
            }
        } else if (command == "read") {
            const CUdeviceptr address = buffers_.at(next(arguments)).address();
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            [[maybe_unused]] const char byte = *reinterpret_cast<volatile char *>(address);
        } else if (command == "managed") {
            CUdeviceptr address = 0;
            must(DRIVER(cuMemAllocManaged)(&address, next(arguments), CU_MEM_ATTACH_GLOBAL));
        } else if (command == "share") {
            CUipcMemHandle handle{};
            must(DRIVER(cuIpcGetMemHandle)(&handle, buffers_.at(next(arguments)).address()));
        } else {
            throw std::runtime_error("no such command: " + command);
        }
    }

    void use(int ordinal) {
        must(DRIVER(cuInit)(0));
        cards_.try_emplace(ordinal, ordinal).first->second.make_current();
        ordinal_ = ordinal;
    }

    [[nodiscard]] const Card &card() const { return cards_.at(ordinal_); }

    void add() {
        for (auto &[id, buffer] : buffers_) {
            buffer.launch_add();
            buffer.expect_adds(capturing_ ? 0 : 1);
        }
        captured_adds_ += capturing_ ? 1 : 0;
        card().make_current();
    }

    void check(bool by_copies) {
        for (const auto &[id, buffer] : buffers_) {
            buffer.check(by_copies);
        }
        card().make_current();
    }

    [[nodiscard]] Values memory_info() const {
        std::size_t free = 0;
        std::size_t total = 0;
        std::size_t device_total = 0;
        must(DRIVER(cuMemGetInfo)(&free, &total));
        must(DRIVER(cuDeviceTotalMem)(&device_total, ordinal_));
        return {free, total, device_total};
    }

    Values work(Arguments &arguments) {
        const auto steps = next(arguments);
        const std::chrono::microseconds length(next(arguments));
        std::string path;
        arguments >> path;
        std::ofstream log(path, std::ios::app);
        std::uint64_t made = 0;
        for (pollfd input{STDIN_FILENO, POLLIN, 0};
             steps != 0 ? made < steps : poll(&input, 1, 0) <= 0; ++made) {
            const auto began = Clock::now();
            add();
            card().launch(length);
            card().synchronize();
            const auto ended = Clock::now();
            log << ended.time_since_epoch().count() << ' ' << (ended - began).count() << std::endl;
        }
        check(false);
        return {made};
    }

    static Values pairs(Arguments &arguments) {
        const auto count = next(arguments);
        const auto bytes = next(arguments);
        const auto began = Clock::now();
        for (std::uint64_t i = 0; i < count; ++i) {
            CUdeviceptr address = 0;
            must(DRIVER(cuMemAlloc)(&address, bytes));
            must(DRIVER(cuMemFree)(address));
        }
        return {static_cast<std::uint64_t>((Clock::now() - began).count())};
    }

    void start_threads(Arguments &arguments) {
        const auto count = next(arguments);
        const std::chrono::microseconds pause(next(arguments));
        stopping_ = false;
        for (std::uint64_t i = 0; i < count; ++i) {
            threads_.push_back(std::async(std::launch::async, [this, pause, ordinal = ordinal_] {
                const Card own(ordinal);
                std::uint64_t rounds = 0;
                for (; !stopping_ || rounds == 0; ++rounds) {
                    DeviceBuffer buffer(own, 4096, 2, rounds);
                    buffer.launch_add();
                    buffer.expect_adds(1);
                    buffer.check(rounds % 2 == 0);
                    buffer.free();
                    std::this_thread::sleep_for(pause);
                }
                return rounds;
            }));
        }
    }

    std::map<int, Card> cards_;
    int ordinal_ = 0;
    std::map<std::uint64_t, DeviceBuffer> buffers_;
    std::uint64_t seed_ = getpid();
    bool capturing_ = false;
    unsigned captured_adds_ = 0;
    CUgraphExec graph_ = nullptr;
    std::atomic<bool> stopping_ = false;
    std::vector<std::future<std::uint64_t>> threads_;
};

/// Reads no further than the line's end, so that poll() sees what follows.
bool read_line(std::string &line) {
    line.clear();
    for (char byte = 0; read(STDIN_FILENO, &byte, 1) == 1; line += byte) {
        if (byte == '\n') {
            return true;
        }
    }
    return false;
}

} // namespace
} // namespace memory_job

int main() try {
    using namespace memory_job;
    static auto *const job = new Job; // whose threads may outlive main()
    for (std::string line; read_line(line) && line != "exit";) {
        Arguments arguments(line);
        try {
            if (const auto values = job->carry_out(next<std::string>(arguments), arguments)) {
                std::cout << 0;
                for (const std::uint64_t value : *values) {
                    std::cout << ' ' << value;
                }
                std::cout << std::endl;
            }
        } catch (const Failure failure) {
            std::cout << failure.code << std::endl;
        }
    }
} catch (const std::exception &error) {
    std::cerr << "cuda-memory-job: " << error.what() << '\n';
    return 1;
}
