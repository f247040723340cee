// SPDX-License-Identifier: MIT
// How programs reach the hooks, the calls that are repeated for want of room, and the obstacles.
#include "cuda/counting_fixture.hpp"
#include "cuda/double/abi.hpp"
#include "intercept/cuda/counting/abi.hpp"

#include <dlfcn.h>

namespace hetsched::test {
namespace {

namespace shim = intercept::cuda;

static_assert(offsetof(shim::MemoryProperties, location) ==
              offsetof(CUmemAllocationProp, location));
static_assert(sizeof(shim::PoolProperties) == sizeof(CUmemPoolProps));
static_assert(sizeof(shim::AllocationNode) == sizeof(CUDA_MEM_ALLOC_NODE_PARAMS));
static_assert(sizeof(shim::Array3DShape<std::size_t>) == sizeof(CUDA_ARRAY3D_DESCRIPTOR));
static_assert(sizeof(shim::ArrayMapping) == sizeof(CUarrayMapInfo));
static_assert(offsetof(shim::ArrayMapping, handle) == offsetof(CUarrayMapInfo, memHandle));
static_assert(sizeof(shim::IpcHandle) == sizeof(CUipcMemHandle));

TEST(CountingHooks, AreWhatEveryLookUpGives) {
    under_shim([] {
        using LookUp = CUresult(const char *, void **, int, cuuint64_t);
        const auto look_up = reinterpret_cast<LookUp *>(dlsym(RTLD_DEFAULT, "cuGetProcAddress"));
        const std::pair<std::string, int> hooks[] = {
#define HETSCHED_EACH(name, since, parameters) {#name, since},
#include "intercept/cuda/counting/hooks.inc"
#undef HETSCHED_EACH
        };
        int compared = 0;
        for (const auto &[symbol, since] : hooks) {
            if (void *exported = dlsym(RTLD_DEFAULT, symbol.c_str())) {
                void *found = nullptr;
                EXPECT_OK(look_up(symbol.substr(0, symbol.find('_')).c_str(), &found,
                                  std::max(since, 2000), symbol.ends_with("_ptsz") ? 2 : 0));
                EXPECT_EQ(found, exported) << symbol;
                ++compared;
            }
        }
        EXPECT_GT(compared, 40);

        void *found = nullptr;
        CUdeviceptr address = 0;
        EXPECT_OK(look_up("cuMemAllocAsync", &found, 12000, 2));
        EXPECT_REFUSED(
            reinterpret_cast<decltype(&cuMemAllocAsync)>(found)(&address, room + 1, nullptr));
    });
}

TEST(CountingHooks, RepeatACallThatTheProgramWouldNot) {
    under_shim([] {
        const auto inject =
            reinterpret_cast<void (*)(const char *)>(dlsym(RTLD_DEFAULT, "cuDoubleInject"));
        CUmodule module = nullptr;
        CUfunction function = nullptr;
        CUcontext context = nullptr;
        inject("cuModuleLoadDataEx:1:2");
        EXPECT_OK(cuModuleLoadData(&module, cuda_double::simulated_image));
        inject("cuModuleGetFunction:1:2");
        EXPECT_OK(cuModuleGetFunction(&function, module, "any"));
        cuda_double::card::Kernel kernel{};
        void *argument = &kernel;
        inject("cuLaunchKernel:1:2");
        EXPECT_OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, &argument, nullptr));
        CUstream stream = nullptr;
        inject("cuStreamCreate:1:2");
        EXPECT_OK(cuStreamCreate(&stream, 0));
        inject("cuDevicePrimaryCtxRetain:1:2");
        EXPECT_OK(cuDevicePrimaryCtxRetain(&context, 1));
        EXPECT_TRUE(has_in_all(context_bytes, 1));
        inject("cuModuleLoadDataEx:1+:2");
        EXPECT_REFUSED(cuModuleLoadData(&module, cuda_double::simulated_image));
    });
}

/// Expects the obstacle from `begin` until `end`.
void expect_obstacle(const char *name, const std::function<CUresult()> &begin,
                     const std::function<CUresult()> &end) {
    EXPECT_OK(begin());
    EXPECT_TRUE(has_obstacle(name));
    EXPECT_OK(end());
    EXPECT_TRUE(has_obstacle("none"));
}

TEST(CountingObstacles, ManagedMemoryAndLegacyIpc) {
    under_shim([] {
        CUdeviceptr address = 0;
        CUipcMemHandle handle{};
        expect_obstacle(
            "managed", [&] { return cuMemAllocManaged(&address, 1, CU_MEM_ATTACH_GLOBAL); },
            [&] { return cuMemFree(address); });
        EXPECT_OK(cuMemAlloc(&address, MiB));
        expect_obstacle(
            "shared", [&] { return cuIpcGetMemHandle(&handle, address); },
            [&] { return cuMemFree(address); });
        expect_obstacle(
            "shared", [&] { return cuIpcOpenMemHandle(&address, handle, 0); },
            [&] {
                EXPECT_TRUE(counts(0));
                return cuIpcCloseMemHandle(address);
            });

        CUevent event = nullptr;
        CUipcEventHandle event_handle{};
        EXPECT_OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
        expect_obstacle(
            "shared", [&] { return cuIpcGetEventHandle(&event_handle, event); },
            [&] {
                CUcontext context = nullptr;
                EXPECT_OK(cuDevicePrimaryCtxReset(0));
                return cuDevicePrimaryCtxRetain(&context, 0);
            });
    });
}

TEST(CountingObstacles, ExportsAndImports) {
    under_shim([] {
        constexpr auto descriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
        CUmemAllocationProp properties{};
        properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
        properties.requestedHandleTypes = descriptor;
        properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
        CUmemGenericAllocationHandle handle = 0;
        EXPECT_OK(cuMemCreate(&handle, 2 * MiB, &properties, 0));
        EXPECT_TRUE(counts(2 * MiB));
        EXPECT_TRUE(has_obstacle("none"));

        void *shareable = nullptr;
        const auto release = [&] { return cuMemRelease(handle); };
        expect_obstacle(
            "shared",
            [&] { return cuMemExportToShareableHandle(&shareable, handle, descriptor, 0); },
            release);
        expect_obstacle(
            "shared",
            [&] { return cuMemImportFromShareableHandle(&handle, shareable, descriptor); },
            release);

        CUmemPoolProps pool_properties{};
        pool_properties.location = properties.location;
        CUmemoryPool pool = nullptr;
        EXPECT_OK(cuMemPoolCreate(&pool, &pool_properties));
        expect_obstacle(
            "shared",
            [&] { return cuMemPoolExportToShareableHandle(&shareable, pool, descriptor, 0); },
            [&] { return cuMemPoolDestroy(pool); });
    });
}

TEST(CountingObstacles, ManagedVariablesMulticastAndGraphics) {
    under_shim([] {
        CUmodule module = nullptr;
        CUdeviceptr address = 0;
        EXPECT_OK(cuModuleLoadData(&module, cuda_double::simulated_image));
        EXPECT_OK(cuModuleGetGlobal(&address, nullptr, module, "plain"));
        EXPECT_TRUE(has_obstacle("none"));
        expect_obstacle(
            "managed", [&] { return cuModuleGetGlobal(&address, nullptr, module, "managed"); },
            [&] { return cuModuleUnload(module); });

        CUmemGenericAllocationHandle handle = 0;
        expect_obstacle(
            "shared", [&] { return call_exported("cuMulticastCreate", &handle, nullptr); },
            [&] { return cuMemRelease(handle); });
        CUgraphicsResource resource = nullptr;
        expect_obstacle(
            "shared",
            [&] { return call_exported("cuGraphicsGLRegisterBuffer", &resource, 1U, 0U); },
            [&] { return cuGraphicsUnregisterResource(resource); });
    });
}

#if CUDA_VERSION >= 13000
TEST(CountingObstacles, AManagedPoolsAllocationsWhichCountOneByOne) {
    under_shim([] {
        CUmemPoolProps properties{};
        properties.allocType = CU_MEM_ALLOCATION_TYPE_MANAGED;
        CUmemoryPool pool = nullptr;
        CUdeviceptr address = 0;
        EXPECT_OK(cuMemPoolCreate(&pool, &properties));
        EXPECT_REFUSED(cuMemAllocFromPoolAsync(&address, room + 1, pool, nullptr));
        expect_obstacle(
            "managed", [&] { return cuMemAllocFromPoolAsync(&address, MiB + 1, pool, nullptr); },
            [&] {
                EXPECT_TRUE(counts(MiB + 1));
                return cuMemFreeAsync(address, nullptr);
            });
        EXPECT_TRUE(counts(0));
    });
}
#endif

TEST(CountingObstacles, AMigInstance) {
    under_shim([] { EXPECT_TRUE(has_obstacle("mig")); }, {.wrapper = {"env", "CUDA_DOUBLE_MIG=1"}});
}

#if CUDA_VERSION >= 12030
TEST(CountingObstacles, AnMpsClient) {
    under_shim(
        [] {
            EXPECT_TRUE(has_obstacle("shared"));
            EXPECT_TRUE(counts(0));
        },
        {.wrapper = {"env", "CUDA_DOUBLE_MPS=1"}});
}
#endif

TEST(CountingObstacles, CuptiOnlyOnceItHasAttached) {
    under_shim([] {
        void *cupti = dlopen(program("../tests/cupti-stand-in/libcupti.so.13").c_str(), RTLD_NOW);
        ASSERT_NE(cupti, nullptr) << dlerror();
        EXPECT_NE(dlsym(RTLD_DEFAULT, "cuGetExportTable"), nullptr); // as other libraries ask
        CUdeviceptr address = 0;
        EXPECT_OK(cuMemAlloc(&address, MiB));
        EXPECT_TRUE(counts(MiB));
        EXPECT_TRUE(has_obstacle("none"));
        EXPECT_TRUE(reinterpret_cast<bool (*)()>(dlsym(cupti, "standInSubscribe"))());
        EXPECT_TRUE(has_obstacle("profiler"));
    });
}

TEST(CountingObstacles, NcclOnlyWhileItHasMemory) {
    under_shim([] {
        void *nccl = dlopen(program("../tests/nccl-stand-in/libnccl.so.2").c_str(), RTLD_NOW);
        ASSERT_NE(nccl, nullptr) << dlerror();
        CUdeviceptr address = 0;
        EXPECT_OK(cuMemAlloc(&address, MiB));
        EXPECT_TRUE(counts(MiB));
        EXPECT_TRUE(has_obstacle("none"));
        address = reinterpret_cast<CUdeviceptr (*)()>(dlsym(nccl, "standInCommunicator"))();
        EXPECT_TRUE(has_obstacle("nccl"));
        EXPECT_OK(cuMemFree(address));
        EXPECT_TRUE(has_obstacle("none"));
    });
}

} // namespace
} // namespace hetsched::test
