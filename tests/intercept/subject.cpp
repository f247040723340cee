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
#include <utility>

extern "C" [[gnu::visibility("default")]] const char *__asan_default_options() {
    return "detect_leaks=0";
}

namespace plain {
namespace {

using namespace std::chrono_literals;

constexpr auto out_of_order = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;

Queue make_queue(const Context &cl, cl_command_queue_properties properties = 0,
                 std::size_t device = 0) {
    Queue made(cl, properties, device);
    if (const char *rounds = getenv("ROUNDS")) {
        made.rounds = std::atoi(rounds);
    }
    return made;
}

void launch_many(const Queue &on, cl_uint count) {
    for (cl_uint i = 0; i < count; ++i) {
        on.launch(i);
    }
}

/// Prints `word`, and makes no OpenCL call until the test has made a file of that name.
void pause_at(const char *word) {
    std::puts(word);
    const std::string path = std::string(getenv("STEPS")) + '/' + word;
    while (access(path.c_str(), F_OK) != 0) {
        std::this_thread::sleep_for(1ms);
    }
}

void deep_queue(Context &cl) {
    const Queue queue = make_queue(cl);
    launch_many(queue, 300);
    queue.set_arguments(1);
    must(clEnqueueTask(queue.handle, queue.kernel, 0, nullptr, nullptr));
    queue.print();
}

/// Launches wait for a user event in three ways: through their wait list, through earlier commands
/// of their queue, and through a copy on another queue.
void user_events(Context &cl) {
    const Queue first = make_queue(cl);
    const Queue second = make_queue(cl);
    const Queue free = make_queue(cl);
    cl_event early = cl.user_event();
    cl_event late = cl.user_event();
    cl_event launch_with_event = first.launch_with_event(1, {early});
    launch_many(first, 150);
    cl_event copied = nullptr;
    must(clEnqueueCopyBuffer(first.handle, first.values, second.values, 0, 0, sizeof(cl_uint), 1,
                             &launch_with_event, &copied));
    second.launch(2, {copied, late});
    launch_many(second, 150);
    must(clSetUserEventStatus(early, CL_COMPLETE));
    first.print();
    launch_many(free, 20);
    free.print();
    must(clSetUserEventStatus(late, CL_COMPLETE));
    second.print();
    std::printf("%d\n", clSetUserEventStatus(late, CL_COMPLETE));
}

void unordered(Context &cl) {
    const Queue queue = make_queue(cl, out_of_order);
    cl_event last = queue.launch_with_event(0);
    for (cl_uint i = 1; i < 50; ++i) {
        last = queue.launch_with_event(i, {last});
    }
    cl_event go = cl.user_event();
    queue.launch(50, {last, go});
    must(clEnqueueMarkerWithWaitList(queue.handle, 0, nullptr, &last));
    queue.launch(51, {last});
    for (cl_uint i = 0; i < 150; ++i) {
        must(clEnqueueBarrierWithWaitList(queue.handle, 0, nullptr, nullptr));
        queue.launch(i);
    }
    must(clSetUserEventStatus(go, CL_COMPLETE));
    queue.print();
}

/// Each callback launches the next few kernels, and takes a lock that main holds as it launches.
void callbacks(Context &cl) {
    struct Chain {
        Queue queue;
        std::mutex mutex{};
        std::atomic<int> left = 40;

        static void extend(cl_event /*done*/, cl_int status, void *data) {
            auto &chain = *static_cast<Chain *>(data);
            must(status);
            std::unique_lock lock(chain.mutex);
            if (chain.left > 1) {
                launch_many(chain.queue, 3);
                cl_event last = chain.queue.launch_with_event(7);
                --chain.left;
                lock.unlock();
                must(clSetEventCallback(last, CL_COMPLETE, extend, data));
            } else {
                lock.unlock();
                chain.left = 0;
            }
        }
    };
    Chain &chain = *new Chain{make_queue(cl)};
    const Queue beside = make_queue(cl);
    must(clSetEventCallback(chain.queue.launch_with_event(0), CL_COMPLETE, Chain::extend, &chain));
    if (getenv("SERIAL") != nullptr) {
        while (chain.left != 0) {
            chain.queue.finish();
        }
    }
    {
        const std::lock_guard lock(chain.mutex);
        launch_many(beside, 200);
    }
    while (chain.left != 0) {
        must(clFlush(chain.queue.handle));
        std::this_thread::sleep_for(1ms);
    }
    chain.queue.print();
    beside.print();
}

void maps(Context &cl) {
    const Queue queue = make_queue(cl);
    for (cl_uint i = 0; i < 40; ++i) {
        queue.launch(i);
        cl_int status = 0;
        cl_event mapped = nullptr;
        auto *value = static_cast<cl_uint *>(
            clEnqueueMapBuffer(queue.handle, queue.values, i % 2, CL_MAP_READ | CL_MAP_WRITE, 0,
                               sizeof(cl_uint), 0, nullptr, &mapped, &status));
        must(status);
        must(clWaitForEvents(1, &mapped));
        std::printf("%08x\n", (*value)++);
        must(clEnqueueUnmapMemObject(queue.handle, queue.values, value, 0, nullptr, nullptr));
    }
    queue.print();
}

/// Eight threads launch at once, from the process's very first launch.
void threads(Context &cl) {
    std::vector<Queue> queues;
    std::vector<std::jthread> all(8);
    std::mutex serial;
    while (queues.size() < all.size()) {
        queues.push_back(make_queue(cl));
    }
    for (cl_uint i = 0; i < all.size(); ++i) {
        all[i] = std::jthread([&, i] {
            for (cl_uint round = 0; round < 10; ++round) {
                const auto lock = getenv("SERIAL") != nullptr ? std::unique_lock(serial)
                                                              : std::unique_lock<std::mutex>();
                launch_many(queues[i], i + 1);
                queues[i].finish();
            }
        });
    }
    all.clear();
    for (const Queue &one : queues) {
        one.print();
    }
}

/// Each launch waits for one on the other device, and a user event starts work on both.
void two_devices(Context &cl) {
    const std::array queues{make_queue(cl, 0, 0), make_queue(cl, 0, 1)};
    cl_event go = cl.user_event();
    cl_event last = go;
    for (cl_uint i = 0; i < 200; ++i) {
        last = queues[i % 2].launch_with_event(i, {last});
        if (i == 10) {
            must(clSetUserEventStatus(go, CL_COMPLETE));
        }
    }
    queues[0].print();
    queues[1].print();
}

void sub_device(Context &cl) {
    const std::array<cl_device_partition_property, 4> one_core{
        CL_DEVICE_PARTITION_BY_COUNTS, 1, CL_DEVICE_PARTITION_BY_COUNTS_LIST_END, 0};
    cl_device_id part = nullptr;
    must(clCreateSubDevices(cl.devices[0], one_core.data(), 1, &part, nullptr));
    cl.devices = {part};
    cl.build();
    deep_queue(cl);
}

void errors(Context &cl) {
    const Queue queue = make_queue(cl);
    const std::size_t one = 1;
    cl_event untouched = cl.user_event();
    cl_event event = untouched;
    const auto attempt = [&](cl_uint dimensions, std::size_t group) {
        std::printf("%d\n", clEnqueueNDRangeKernel(queue.handle, queue.kernel, dimensions, nullptr,
                                                   &one, &group, 0, nullptr, &event));
    };
    attempt(1, 1); // arguments are missing
    queue.set_arguments(1);
    attempt(0, 1);
    attempt(9, 1);
    attempt(1, 1 << 20);
    std::printf("%d %d %d %d %d\n", event == untouched, clFinish(nullptr),
                clEnqueueTask(nullptr, queue.kernel, 0, nullptr, nullptr),
                clSetUserEventStatus(untouched, CL_RUNNING), clWaitForEvents(0, nullptr));
    queue.launch(1);
    queue.print();
}

void command_buffer(Context &cl) {
    Queue queue = make_queue(cl);
    const auto find = [&](const char *name) {
        return clGetExtensionFunctionAddressForPlatform(cl.platform, name);
    };
#define EXTENSION(name) reinterpret_cast<name##_fn>(find(#name))
    cl_int status = 0;
    auto *buffer = EXTENSION(clCreateCommandBufferKHR)(1, &queue.handle, nullptr, &status);
    must(status);
    queue.set_arguments(5);
    must(EXTENSION(clCommandNDRangeKernelKHR)(buffer, nullptr, nullptr, queue.kernel, 1, nullptr,
                                              &queue.width, &queue.width, 0, nullptr, nullptr,
                                              nullptr));
    must(EXTENSION(clFinalizeCommandBufferKHR)(buffer));
    for (int i = 0; i < 30;) {
        // The driver may count the last run as pending for a moment after its end.
        status = EXTENSION(clEnqueueCommandBufferKHR)(0, nullptr, buffer, 0, nullptr, nullptr);
        must(status == CL_INVALID_OPERATION ? CL_SUCCESS : status);
        i += status == CL_SUCCESS ? 1 : 0;
        queue.finish();
    }
    queue.print();
}

void idle(Context &cl) {
    const Queue queue = make_queue(cl);
    launch_many(queue, 3);
    pause_at("launched");
    queue.launch(1);
    queue.print();
}

void held(Context &cl) {
    const Queue queue = make_queue(cl);
    cl_event go = cl.user_event();
    queue.launch(1, {go});
    launch_many(queue, 300);
    pause_at("enqueued");
    must(clSetUserEventStatus(go, CL_COMPLETE));
    queue.print();
}

/// Releases queues that have work in flight, once with a reference left and then for good. The
/// driver may reuse their addresses.
void released_queues(Context &cl) {
    for (cl_uint round = 0; round < 10; ++round) {
        const Queue queue = make_queue(cl, round % 2 == 0 ? 0 : out_of_order);
        must(clRetainCommandQueue(queue.handle));
        cl_event last = queue.launch_with_event(round);
        must(clReleaseCommandQueue(queue.handle));
        for (cl_uint i = 0; i < 20; ++i) {
            cl_event before = std::exchange(last, queue.launch_with_event(i, {last}));
            must(clReleaseEvent(before));
        }
        must(clReleaseCommandQueue(queue.handle));
        must(clWaitForEvents(1, &last));
        must(clReleaseEvent(last));
        Queue reader = make_queue(cl);
        reader.values = queue.values;
        reader.print();
    }
}

/// A launch runs, and the next ones in its queue wait for a user event.
void partly_held(Context &cl) {
    const Queue queue = make_queue(cl);
    cl_event go = cl.user_event();
    queue.launch(1);
    must(clEnqueueBarrierWithWaitList(queue.handle, 1, &go, nullptr));
    launch_many(queue, 3);
    pause_at("enqueued");
    must(clSetUserEventStatus(go, CL_COMPLETE));
    queue.print();
}

/// Uses a tenth of the device. Prints the nanoseconds for which it had a launch in flight.
void light(Context &cl) {
    using Clock = std::chrono::steady_clock;
    const Queue queue = make_queue(cl);
    std::chrono::nanoseconds busy{};
    for (const auto end = Clock::now() + 1s; Clock::now() < end;) {
        const auto start = Clock::now();
        queue.launch(1);
        queue.finish();
        const auto taken = Clock::now() - start;
        busy += taken;
        std::this_thread::sleep_for(9 * taken);
    }
    std::printf("%ld\n", static_cast<long>(busy.count()));
}

void endless(Context &cl) {
    for (const Queue queue = make_queue(cl);; queue.finish()) {
        launch_many(queue, 1000);
    }
}

void *open_library() {
    return dlopen(getenv("LIBHETSCHED"), RTLD_NOW | RTLD_LOCAL);
}

/// Launches before and during a grant of the program's own, from another thread too.
void own_grant(Context &cl) {
    void *library = open_library();
    const auto acquire =
        reinterpret_cast<int (*)(const char *, void **)>(dlsym(library, "hetsched_acquire"));
    const Queue queue = make_queue(cl);
    queue.launch(1);
    void *grant = nullptr;
    must(acquire("opencl", &grant));
    std::jthread([&] { launch_many(queue, 20); }).join();
    queue.launch(1);
    queue.print();
    reinterpret_cast<void (*)(void *)>(dlsym(library, "hetsched_release"))(grant);
}

/// Launches while a request of the program's own is queued, so that the gate queues behind it.
void own_request(Context &cl) {
    void *library = open_library();
    const auto enqueue =
        reinterpret_cast<int (*)(const char *, void **)>(dlsym(library, "hetsched_enqueue"));
    const Queue queue = make_queue(cl);
    void *grant = nullptr;
    must(enqueue("opencl", &grant));
    launch_many(queue, 20);
    queue.print();
    reinterpret_cast<void (*)(void *)>(dlsym(library, "hetsched_release"))(grant);
}

} // namespace
} // namespace plain

int main(int argc, char **argv) {
    using namespace plain;
    const std::map<std::string, void (*)(Context &)> features{{"deep_queue", deep_queue},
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
                                                              {"partly_held", partly_held},
                                                              {"released_queues", released_queues},
                                                              {"light", light},
                                                              {"endless", endless},
                                                              {"own_grant", own_grant},
                                                              {"own_request", own_request}};
    if (argc != 2 || !features.contains(argv[1])) {
        std::fputs("usage: subject FEATURE\n", stderr);
        return 2;
    }
    setvbuf(stdout, nullptr, _IOLBF, 0);
    if (getenv("LOAD_FIRST") != nullptr) {
        open_library(); // the first OpenCL call loads the layer
    }
    Context cl;
    features.at(argv[1])(cl);
}
