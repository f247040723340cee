// SPDX-License-Identifier: MIT
// A CUDA program for the driver's double. It fills a buffer, prints "ready PID", and then takes
// each of its arguments as a step. It waits for SIGUSR1 before a step, and prints its name and its
// result after it. After the last it returns 7 from main().
#include <cuda.h>

#include <dlfcn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>

extern "C" CUresult first_lookup(const char *name, void **function, int version,
                                 cuuint64_t flags) asm("cuGetProcAddress");

namespace {

constexpr int secret = 12345;
constexpr int exit_status = 7;

CUcontext context;
CUstream stream;
CUevent event;
CUdeviceptr buffer;
CUdeviceptr spare;
std::atomic<int> callback_result = -1;

void must(CUresult result) {
    if (result != CUDA_SUCCESS) {
        std::fprintf(stderr, "entry-job: error %d\n", result);
        _exit(1);
    }
}

int wait_for_signal(int number) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    return sigwaitinfo(&one, nullptr) == number ? 0 : wait_for_signal(number);
}

int query_with(void *function) {
    return reinterpret_cast<decltype(&cuStreamQuery)>(function)(stream);
}

void *look_up(const char *name, int version, cuuint64_t flags = 0) {
    void *function = nullptr;
    must(first_lookup(name, &function, version, flags));
    return function;
}

int read_buffer() {
    int value = 0;
    const CUresult result = cuMemcpyDtoH(&value, buffer, sizeof value);
    return result == CUDA_SUCCESS ? value : result;
}

int harmless() {
    const char *name = nullptr;
    int version = 0;
    must(reinterpret_cast<decltype(&cuDriverGetVersion)>(look_up("cuDriverGetVersion", 12000))(
        &version));
    return cuGetErrorName(CUDA_ERROR_OUT_OF_MEMORY, &name);
}

int fork_and_call() {
    if (fork() == 0) {
        _exit(cuStreamQuery(stream));
    }
    int status = 0;
    wait(&status);
    return WEXITSTATUS(status);
}

int wait_for_children() {
    while (wait(nullptr) > 0) {
    }
    return 0;
}

/// The callback makes its call once it gets SIGUSR2.
int wait_for_callback() {
    const auto callback = [](void * /*unused*/) {
        std::puts("in callback");
        wait_for_signal(SIGUSR2);
        const void *table = nullptr;
        callback_result = cuGetExportTable(&table, nullptr); // the double allows no other
    };
    must(cuLaunchHostFunc(stream, callback, nullptr));
    must(cuStreamSynchronize(stream));
    return callback_result;
}

/// As frameworks do, with a guard that switches to the context and back.
void tear_down() {
    CUcontext current = nullptr;
    CUdevice card = -1;
    CUstreamCaptureStatus capturing = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    must(cuCtxGetCurrent(&current));
    must(cuCtxGetDevice(&card));
    must(cuCtxSetCurrent(nullptr));
    must(cuCtxPushCurrent(current));
    must(cuStreamIsCapturing(stream, &capturing));
    must(reinterpret_cast<decltype(&cuEventDestroy)>(look_up("cuEventDestroy", 12000))(event));
    must(cuCtxSynchronize());
    must(cuMemFree(spare));
    must(cuStreamDestroy(stream));
    must(cuCtxPopCurrent(&current));
    must(cuCtxSetCurrent(current));
    std::printf("torn down %d %d %d\n", int{current == context}, card, capturing);
}

void release() {
    must(cuMemFree(buffer));
    must(cuDevicePrimaryCtxRelease(0));
}

void read_results() {
    const int value = read_buffer();
    CUmemorytype type{};
    const CUresult found = cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, spare);
    std::printf("read %d, %s\n", value, found == CUDA_SUCCESS ? "not freed" : "freed");
}

/// Stands for the driver's own handlers and for its private functions, which the shim cannot wrap.
void call_behind_shim() {
    void *driver = dlopen("libhetsched-cuda-driver.so", RTLD_NOW | RTLD_NOLOAD);
    std::printf("behind the shim %d\n", query_with(dlsym(driver, "cuStreamQuery")));
}

bool call_after_destructors = false;

[[gnu::destructor]] void last_of_the_program() {
    if (call_after_destructors) {
        on_exit([](int, void *) { std::puts("last words"); }, nullptr);
        on_exit([](int, void *) { call_behind_shim(); }, nullptr);
    }
}

struct AtThreadExit {
    ~AtThreadExit() { tear_down(); }
};

int at_exit(std::initializer_list<void (*)()> last_first) {
    for (const auto handler : last_first) {
        std::atexit(handler);
    }
    return 0;
}

const std::map<std::string, std::function<int()>> steps{
    {"link", [] { return cuStreamQuery(stream); }},
    {"dlsym", [] { return query_with(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuStreamQuery")); }},
    {"lookup", [] { return query_with(look_up("cuStreamQuery", 12000)); }},
    {"per-thread", [] { return query_with(look_up("cuStreamQuery", 12000, 2)); }},
    {"future", [] { return query_with(look_up("cuStreamQuery", 99000)); }},
    {"context", [] { return cuCtxSetCurrent(context); }},
    {"host-function",
     [] {
         return cuLaunchHostFunc(
             stream, [](void *) {}, nullptr);
     }},
    {"launch", [] { return int{cuGraphLaunch(nullptr, stream) == CUDA_SUCCESS}; }},
    {"end-capture", [] { return int{cuStreamEndCapture(stream, nullptr) == CUDA_SUCCESS}; }},
    {"free", [] { return cuMemFree(spare); }},
    {"read", read_buffer},
    {"harmless", harmless},
    {"fork", fork_and_call},
    {"callback", wait_for_callback},
    {"tear-down-at-exit",
     [] {
         return at_exit({release, tear_down});
     }},
    {"read-at-exit",
     [] {
         return at_exit({read_results, tear_down});
     }},
    {"block-at-exit", [] { return at_exit({call_behind_shim}); }},
    {"block-after-destructors", [] { return int{!(call_after_destructors = true)}; }},
    {"tear-down-with-thread",
     [] {
         thread_local const AtThreadExit handler;
         return 0;
     }},
    {"adopt-orphans", [] { return prctl(PR_SET_CHILD_SUBREAPER, 1); }},
    {"wait-for-children", wait_for_children},
    {"unregister-at-exit", [] { return at_exit({[] { cuMemHostUnregister(&event); }}); }},
    {"nothing", [] { return 0; }},
};

} // namespace

int main(int argc, char **argv) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigaddset(&signals, SIGUSR2);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    std::setvbuf(stdout, nullptr, _IOLBF, 0);

    CUdevice card = 0;
    must(cuInit(0));
    must(cuDevicePrimaryCtxRetain(&context, 0));
    must(cuCtxSetCurrent(context));
    must(cuCtxGetDevice(&card));
    must(cuStreamCreate(&stream, 0));
    must(cuEventCreate(&event, 0));
    must(cuMemAlloc(&buffer, 1 << 20));
    must(cuMemAlloc(&spare, 1 << 20));
    must(cuMemcpyHtoD(buffer, &secret, sizeof secret));
    std::printf("ready %d\n", getpid());
    for (int i = 1; i < argc; ++i) {
        wait_for_signal(SIGUSR1);
        const int result = steps.at(argv[i])();
        std::printf("%s %d\n", argv[i], result);
    }
    return exit_status;
}
