// SPDX-License-Identifier: MIT
// An OpenCL program that uses one feature, which its argument names, and prints what it finds.
// ROUNDS sets the length of its kernels. SERIAL is for a driver that is not thread-safe.
#include "support/plain_opencl.hpp"

#include <CL/cl_ext.h>

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <string>
#include <thread>

extern "C" [[gnu::visibility("default")]] const char *__asan_default_options() {
    return "detect_leaks=0";
}

namespace plain {
namespace {

using namespace std::chrono_literals;

constexpr auto out_of_order = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;

Lane lane(const Machine &machine, cl_command_queue_properties properties = 0,
          std::size_t device = 0) {
    Lane made(machine, properties, device);
    if (const char *rounds = getenv("ROUNDS")) {
        made.rounds = std::atoi(rounds);
    }
    return made;
}

void stir_often(const Lane &on, cl_uint count) {
    for (cl_uint i = 0; i < count; ++i) {
        on.stir(i);
    }
}

/// Says `word`, and makes no call until the test has made a file of that name.
void pause_at(const char *word) {
    std::puts(word);
    const std::string path = std::string(getenv("STEPS")) + '/' + word;
    while (access(path.c_str(), F_OK) != 0) {
        std::this_thread::sleep_for(1ms);
    }
}

void deep_queue(Machine &machine) {
    const Lane only = lane(machine);
    stir_often(only, 300);
    only.set(1);
    must(clEnqueueTask(only.queue, only.kernel, 0, nullptr, nullptr));
    only.print();
}

/// Launches are held by a wait list, by their queue, and through another queue's transfer.
void user_events(Machine &machine) {
    const Lane first = lane(machine);
    const Lane second = lane(machine);
    const Lane free = lane(machine);
    cl_event early = machine.user_event();
    cl_event late = machine.user_event();
    cl_event stirred = first.stirred(1, {early});
    stir_often(first, 150);
    cl_event copied = nullptr;
    must(clEnqueueCopyBuffer(first.queue, first.values, second.values, 0, 0, sizeof(cl_uint), 1,
                             &stirred, &copied));
    second.stir(2, {copied, late});
    stir_often(second, 150);
    must(clSetUserEventStatus(early, CL_COMPLETE));
    first.print();
    stir_often(free, 20);
    free.print();
    must(clSetUserEventStatus(late, CL_COMPLETE));
    second.print();
    std::printf("%d\n", clSetUserEventStatus(late, CL_COMPLETE));
}

void unordered(Machine &machine) {
    const Lane only = lane(machine, out_of_order);
    cl_event last = only.stirred(0);
    for (cl_uint i = 1; i < 50; ++i) {
        last = only.stirred(i, {last});
    }
    cl_event go = machine.user_event();
    only.stir(50, {last, go});
    must(clEnqueueMarkerWithWaitList(only.queue, 0, nullptr, &last));
    only.stir(51, {last});
    for (cl_uint i = 0; i < 150; ++i) {
        must(clEnqueueBarrierWithWaitList(only.queue, 0, nullptr, nullptr));
        only.stir(i);
    }
    must(clSetUserEventStatus(go, CL_COMPLETE));
    only.print();
}

/// Each callback launches the next few kernels, and takes a lock that main holds as it launches.
void callbacks(Machine &machine) {
    struct Chain {
        Lane lane;
        std::mutex mutex{};
        std::atomic<int> left = 40;

        static void extend(cl_event /*done*/, cl_int status, void *data) {
            auto &chain = *static_cast<Chain *>(data);
            must(status);
            std::unique_lock lock(chain.mutex);
            if (chain.left > 1) {
                stir_often(chain.lane, 3);
                cl_event last = chain.lane.stirred(7);
                --chain.left;
                lock.unlock();
                must(clSetEventCallback(last, CL_COMPLETE, extend, data));
            } else {
                lock.unlock();
                chain.left = 0;
            }
        }
    };
    Chain &chain = *new Chain{lane(machine)};
    const Lane beside = lane(machine);
    must(clSetEventCallback(chain.lane.stirred(0), CL_COMPLETE, Chain::extend, &chain));
    if (getenv("SERIAL") != nullptr) {
        while (chain.left != 0) {
            chain.lane.finish();
        }
    }
    {
        const std::lock_guard lock(chain.mutex);
        stir_often(beside, 200);
    }
    while (chain.left != 0) {
        must(clFlush(chain.lane.queue));
        std::this_thread::sleep_for(1ms);
    }
    chain.lane.print();
    beside.print();
}

void maps(Machine &machine) {
    const Lane only = lane(machine);
    for (cl_uint i = 0; i < 40; ++i) {
        only.stir(i);
        cl_int status = 0;
        cl_event mapped = nullptr;
        auto *value = static_cast<cl_uint *>(
            clEnqueueMapBuffer(only.queue, only.values, i % 2, CL_MAP_READ | CL_MAP_WRITE, 0,
                               sizeof(cl_uint), 0, nullptr, &mapped, &status));
        must(status);
        must(clWaitForEvents(1, &mapped));
        std::printf("%08x\n", (*value)++);
        must(clEnqueueUnmapMemObject(only.queue, only.values, value, 0, nullptr, nullptr));
    }
    only.print();
}

/// Even the first launches are simultaneous.
void threads(Machine &machine) {
    std::vector<Lane> lanes;
    std::vector<std::jthread> all(8);
    std::mutex serial;
    while (lanes.size() < all.size()) {
        lanes.push_back(lane(machine));
    }
    for (cl_uint i = 0; i < all.size(); ++i) {
        all[i] = std::jthread([&, i] {
            for (cl_uint round = 0; round < 10; ++round) {
                const auto lock = getenv("SERIAL") != nullptr ? std::unique_lock(serial)
                                                              : std::unique_lock<std::mutex>();
                stir_often(lanes[i], i + 1);
                lanes[i].finish();
            }
        });
    }
    all.clear();
    for (const Lane &one : lanes) {
        one.print();
    }
}

/// Each launch waits for one on the other device, and a user event starts work on both.
void two_devices(Machine &machine) {
    const std::array lanes{lane(machine, 0, 0), lane(machine, 0, 1)};
    cl_event go = machine.user_event();
    cl_event last = go;
    for (cl_uint i = 0; i < 200; ++i) {
        last = lanes[i % 2].stirred(i, {last});
        if (i == 10) {
            must(clSetUserEventStatus(go, CL_COMPLETE));
        }
    }
    lanes[0].print();
    lanes[1].print();
}

void sub_device(Machine &machine) {
    const std::array<cl_device_partition_property, 4> one_core{
        CL_DEVICE_PARTITION_BY_COUNTS, 1, CL_DEVICE_PARTITION_BY_COUNTS_LIST_END, 0};
    cl_device_id part = nullptr;
    must(clCreateSubDevices(machine.devices[0], one_core.data(), 1, &part, nullptr));
    machine.devices = {part};
    machine.build();
    deep_queue(machine);
}

void errors(Machine &machine) {
    const Lane only = lane(machine);
    const std::size_t one = 1;
    cl_event untouched = machine.user_event();
    cl_event event = untouched;
    const auto attempt = [&](cl_uint dimensions, std::size_t group) {
        std::printf("%d\n", clEnqueueNDRangeKernel(only.queue, only.kernel, dimensions, nullptr,
                                                   &one, &group, 0, nullptr, &event));
    };
    attempt(1, 1); // arguments are missing
    only.set(1);
    attempt(0, 1);
    attempt(9, 1);
    attempt(1, 1 << 20);
    std::printf("%d %d %d %d %d\n", event == untouched, clFinish(nullptr),
                clEnqueueTask(nullptr, only.kernel, 0, nullptr, nullptr),
                clSetUserEventStatus(untouched, CL_RUNNING), clWaitForEvents(0, nullptr));
    only.stir(1);
    only.print();
}

void command_buffer(Machine &machine) {
    Lane only = lane(machine);
    const auto find = [&](const char *name) {
        return clGetExtensionFunctionAddressForPlatform(machine.platform, name);
    };
#define EXTENSION(name) reinterpret_cast<name##_fn>(find(#name))
    cl_int status = 0;
    auto *buffer = EXTENSION(clCreateCommandBufferKHR)(1, &only.queue, nullptr, &status);
    must(status);
    only.set(5);
    must(EXTENSION(clCommandNDRangeKernelKHR)(buffer, nullptr, nullptr, only.kernel, 1, nullptr,
                                              &only.width, &only.width, 0, nullptr, nullptr,
                                              nullptr));
    must(EXTENSION(clFinalizeCommandBufferKHR)(buffer));
    for (int i = 0; i < 30;) {
        // The driver may count the last run as pending for a moment after its end.
        status = EXTENSION(clEnqueueCommandBufferKHR)(0, nullptr, buffer, 0, nullptr, nullptr);
        must(status == CL_INVALID_OPERATION ? CL_SUCCESS : status);
        i += status == CL_SUCCESS ? 1 : 0;
        only.finish();
    }
    only.print();
}

void idle(Machine &machine) {
    const Lane only = lane(machine);
    stir_often(only, 3);
    pause_at("launched");
    only.stir(1);
    only.print();
}

void held(Machine &machine) {
    const Lane only = lane(machine);
    cl_event go = machine.user_event();
    only.stir(1, {go});
    stir_often(only, 300);
    pause_at("enqueued");
    must(clSetUserEventStatus(go, CL_COMPLETE));
    only.print();
}

void endless(Machine &machine) {
    for (const Lane only = lane(machine);; only.finish()) {
        stir_often(only, 1000);
    }
}

/// Launches before and during a grant of the program's own, from another thread too.
void own_grant(Machine &machine) {
    void *library = dlopen(getenv("LIBHETSCHED"), RTLD_NOW);
    const auto acquire =
        reinterpret_cast<int (*)(const char *, void **)>(dlsym(library, "hetsched_acquire"));
    const Lane only = lane(machine);
    only.stir(1);
    void *grant = nullptr;
    must(acquire("opencl", &grant));
    std::jthread([&] { stir_often(only, 20); }).join();
    only.stir(1);
    only.print();
    reinterpret_cast<void (*)(void *)>(dlsym(library, "hetsched_release"))(grant);
}

} // namespace
} // namespace plain

int main(int argc, char **argv) {
    using namespace plain;
    const std::map<std::string, void (*)(Machine &)> features{{"deep_queue", deep_queue},
                                                              {"user_events", user_events},
                                                              {"unordered", unordered},
                                                              {"callbacks", callbacks},
                                                              {"maps", maps},
                                                              {"threads", threads},
                                                              {"errors", errors},
                                                              {"two_devices", two_devices},
                                                              {"sub_device", sub_device},
                                                              {"command_buffer", command_buffer},
                                                              {"idle", idle},
                                                              {"held", held},
                                                              {"endless", endless},
                                                              {"own_grant", own_grant}};
    if (argc != 2 || !features.contains(argv[1])) {
        std::fputs("usage: subject FEATURE\n", stderr);
        return 2;
    }
    setvbuf(stdout, nullptr, _IOLBF, 0);
    Machine machine;
    features.at(argv[1])(machine);
}
