// SPDX-License-Identifier: MIT
// Links tiny_cuda.c, binds at once, and prints what it sees of the driver. It takes a word:
//
//   signatures   calls with arguments of every kind
//   unwind       throws through the driver, and ends a thread inside it
//   symbols      says which of the names that follow can be found
//   pool         looks up more functions than the shim has trampolines for
//   where        says in which files some functions lie
#include "tiny_cuda.h"

#include <dlfcn.h>
#include <pthread.h>

#include <cstdio>
#include <cstring>
#include <set>
#include <string_view>

extern "C" [[gnu::weak, gnu::visibility("default")]] int cuEventElapsedTime_v2();

namespace {

template <typename Function = void> Function *look_up(const char *name, int version = 13000) {
    void *function = nullptr;
    cuGetProcAddress(name, &function, version, 0);
    return reinterpret_cast<Function *>(function);
}

int call_with_stack(decltype(cuTensorMapEncodeTiled) *function) {
    tiny_handle handle{};
    for (long word = 0; word < TINY_HANDLE_WORDS; ++word) {
        handle.words[word] = word * word;
    }
    return function(handle, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20);
}

void signatures() {
    float sum = 0;
    cuTexRefSetMipmapLevelClamp(&sum, 0.5F, 2);
    std::printf("floats %g\n", sum);
    std::printf(
        "stack %d %d\n", call_with_stack(cuTensorMapEncodeTiled),
        call_with_stack(look_up<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled")));
    std::printf("future %g\n", look_up<double(int, ...)>("cuTinyFuture")(
                                   10, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0));
    std::printf("nested %d\n", cuOccupancyMaxPotentialBlockSize(
                                   [] { return call_with_stack(cuTensorMapEncodeTiled); }));
    // The driver lacks the function that has had this name since CUDA 13.0.
    int card = -1;
    const int result = look_up<int(int *, void *)>("cuCtxGetDevice")(&card, nullptr);
    std::printf("older %d %d\n", result, card);
}

struct Unwound {
    ~Unwound() { std::puts("unwound"); }
};

/// The values stay in callee-saved registers, which the unwinder must put back.
[[gnu::noinline]] void catch_from_driver(long a, long b, long c) {
    try {
        cuOccupancyMaxPotentialBlockSize([]() -> int { throw 7; });
    } catch (const int thrown) {
        std::printf("caught %d %ld %ld %ld\n", thrown, a, b, c);
    }
}

void unwind(long seed) {
    catch_from_driver(seed, seed + 1, seed + 2);
    const auto body = [](void *none) {
        const Unwound outside;
        cuOccupancyMaxPotentialBlockSize([]() -> int { pthread_exit(nullptr); });
        return none;
    };
    pthread_t thread{};
    pthread_create(&thread, nullptr, body, nullptr);
    pthread_join(thread, nullptr);
}

void symbols(char **names) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    for (; *names != nullptr; ++names) {
        const bool by_handle = dlsym(library, *names) != nullptr;
        const bool error = dlerror() != nullptr;
        const bool global = dlsym(RTLD_DEFAULT, *names) != nullptr;
        dlerror();
        std::printf("%d%d%d ", int{by_handle}, int{global}, int{!error});
    }
    std::printf("weak %d\n", int{cuEventElapsedTime_v2 != nullptr});
}

void pool() {
    void *early = look_up("cuTinyFuture");
    std::set<void *> distinct;
    for (int round = 0; round < 2; ++round) {
        for (int version = 1; version <= 3000; ++version) {
            distinct.insert(look_up("cuTinyAddress", version));
        }
    }
    std::printf("%zu %d\n", distinct.size(), int{early == look_up("cuTinyFuture")});
    signatures();
}

void where() {
    for (void *function : {dlsym(RTLD_NEXT, "cuTensorMapEncodeTiled"), look_up("cuTinyFuture"),
                           dlsym(RTLD_NEXT, "cuTinyLaunches")}) {
        Dl_info found{};
        dladdr(function, &found);
        std::puts(std::strrchr(found.dli_fname, '/') + 1);
    }
}

} // namespace

int main(int argc, char **argv) {
    const std::string_view word = argc > 1 ? argv[1] : "";
    if (word == "signatures") {
        signatures();
    } else if (word == "unwind") {
        unwind(argc);
    } else if (word == "symbols") {
        symbols(argv + 2);
    } else if (word == "pool") {
        pool();
    } else if (word == "where") {
        where();
    } else {
        return 2;
    }
    return 0;
}
