// SPDX-License-Identifier: MIT
// Each way to allocate is counted exactly, limited, and given back.
#include "cuda/counting_fixture.hpp"

#include <dlfcn.h>

#include <thread>

namespace hetsched::test {
namespace {

CUdeviceptr must_allocate(std::size_t bytes) {
    CUdeviceptr address = 0;
    EXPECT_OK(cuMemAlloc(&address, bytes));
    return address;
}

CUcontext new_context(int card) {
    CUcontext context = nullptr;
    EXPECT_OK(call_exported("cuCtxCreate_v2", &context, 0U, card));
    return context;
}

TEST(Counting, PlainPitchedAndManagedMemory) {
    under_shim([] {
        EXPECT_TRUE(counts(0));
        const CUdeviceptr plain = must_allocate(60 * MiB + 1);
        EXPECT_TRUE(counts(60 * MiB + 1));
        CUdeviceptr address = 0;
        std::size_t pitch = 0;
        EXPECT_REFUSED(cuMemAlloc(&address, 40 * MiB));
        EXPECT_REFUSED(cuMemAlloc(&address, SIZE_MAX));
        EXPECT_REFUSED(cuMemAllocManaged(&address, 40 * MiB, CU_MEM_ATTACH_GLOBAL));
        EXPECT_REFUSED(cuMemAllocPitch(&address, &pitch, 4, 100'000, 4)); // 512 bytes a row
        EXPECT_EQ(cuMemAlloc(&address, 0), CUDA_ERROR_INVALID_VALUE);
        EXPECT_OK(cuMemFree(must_allocate(40 * MiB - 1)));
        EXPECT_OK(cuMemFree(plain));

        CUdeviceptr managed = 0;
        EXPECT_OK(cuMemAllocPitch(&address, &pitch, 1000, 3000, 4));
        EXPECT_OK(cuMemAllocManaged(&managed, 30 * MiB, CU_MEM_ATTACH_GLOBAL));
        EXPECT_TRUE(counts(pitch * 3000 + 30 * MiB));
        EXPECT_OK(cuMemFreeAsync(address, nullptr));
        EXPECT_OK(cuMemFree(managed));
        EXPECT_TRUE(counts(0));
    });
}

TEST(Counting, WithNoLimitManagedMemoryElsewhereLeavesTheCardFree) {
    under_shim(
        [] {
            std::size_t before = 0;
            std::size_t after = 0;
            CUdeviceptr address = 0;
            EXPECT_OK(cuMemGetInfo(&before, nullptr));
            EXPECT_OK(cuMemAllocManaged(&address, 10 * MiB, CU_MEM_ATTACH_GLOBAL));
            must_allocate(2 * MiB);
            EXPECT_OK(cuMemGetInfo(&after, nullptr));
            EXPECT_EQ(after, before - 2 * MiB);
        },
        {.limit = 0});
}

TEST(Counting, TheProgramIsToldOfItsLimit) {
    under_shim([] {
        std::size_t bytes = 0;
        EXPECT_OK(cuDeviceTotalMem(&bytes, 0));
        EXPECT_EQ(bytes, context_bytes + room);
        EXPECT_OK(cuMemGetInfo(&bytes, nullptr));
        EXPECT_EQ(bytes, room);
        EXPECT_EQ(cuDeviceTotalMem(&bytes, 7), CUDA_ERROR_INVALID_DEVICE);
        EXPECT_OK(cuCtxSetCurrent(nullptr));
        CUdeviceptr address = 0;
        EXPECT_EQ(cuMemAlloc(&address, GiB), CUDA_ERROR_INVALID_CONTEXT);
    });
}

TEST(Counting, TheFirstVersionsWithTheirShortSizes) {
    under_shim([] {
        std::array<unsigned, 4> out{0, 7, 0, 7};
        unsigned address = 0;
        EXPECT_REFUSED(call_exported("cuMemAlloc", &address, unsigned{room + 1}));
        EXPECT_OK(call_exported("cuMemAlloc", &address, unsigned{MiB}));
        EXPECT_OK(call_exported("cuMemGetInfo", out.data(), &out[2]));
        EXPECT_EQ(out, (std::array<unsigned, 4>{room - MiB, 7, context_bytes + room, 7}));
        EXPECT_OK(call_exported("cuMemFree", address));
        EXPECT_TRUE(counts(0));
    });
}

TEST(Counting, Arrays) {
    under_shim([] {
        CUarray flat = nullptr;
        CUarray solid = nullptr;
        CUmipmappedArray pyramid = nullptr;
        CUmipmappedArray layers = nullptr;
        const CUDA_ARRAY_DESCRIPTOR plane{1000, 500, CU_AD_FORMAT_HALF, 4};
        CUDA_ARRAY3D_DESCRIPTOR box{100, 50, 20, CU_AD_FORMAT_FLOAT, 2, 0};
        EXPECT_OK(cuArrayCreate(&flat, &plane));
        EXPECT_OK(cuArray3DCreate(&solid, &box));
        EXPECT_TRUE(counts(4'000'000 + 800'000));
        EXPECT_OK(cuArrayDestroy(flat));
        EXPECT_OK(cuArrayDestroy(solid));

        box = {4, 2, 8, CU_AD_FORMAT_UNSIGNED_INT8, 1, 0};
        EXPECT_OK(cuMipmappedArrayCreate(&pyramid, &box, 99));
        box.Flags = CUDA_ARRAY3D_LAYERED;
        EXPECT_OK(cuMipmappedArrayCreate(&layers, &box, 99));
        EXPECT_TRUE(counts((64 + 8 + 2 + 1) + (64 + 16 + 8)));
        EXPECT_OK(cuMipmappedArrayDestroy(pyramid));
        EXPECT_OK(cuMipmappedArrayDestroy(layers));

        box = {1024, 1024, 101, CU_AD_FORMAT_UNSIGNED_INT8, 1, 0};
        EXPECT_REFUSED(cuArray3DCreate(&solid, &box));
        EXPECT_REFUSED(cuMipmappedArrayCreate(&pyramid, &box, 1));
        box.Flags = CUDA_ARRAY3D_SPARSE;
        EXPECT_OK(cuArray3DCreate(&solid, &box));
        EXPECT_TRUE(counts(0));
    });
}

CUmemoryPool new_pool(CUmemLocation location, cuuint64_t threshold) {
    CUmemPoolProps properties{};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = location;
    CUmemoryPool pool = nullptr;
    EXPECT_OK(cuMemPoolCreate(&pool, &properties));
    EXPECT_OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold));
    return pool;
}

constexpr CUmemLocation first_card{CU_MEM_LOCATION_TYPE_DEVICE, 0};
constexpr CUmemLocation second_card{CU_MEM_LOCATION_TYPE_DEVICE, 1};
constexpr CUmemLocation host_memory{static_cast<CUmemLocationType>(3), 0}; // HOST_NUMA

TEST(Counting, WhatAPoolReserves) {
    under_shim([] {
        CUdeviceptr address = 0;
        EXPECT_OK(cuMemAllocAsync(&address, 89 * MiB, nullptr));
        EXPECT_OK(cuMemFreeAsync(address, nullptr));
        EXPECT_TRUE(counts(90 * MiB));
        EXPECT_OK(cuMemAllocAsync(&address, 80 * MiB, nullptr));
        EXPECT_TRUE(counts(90 * MiB));
        CUdeviceptr more = 0;
        EXPECT_REFUSED(cuMemAllocAsync(&more, 21 * MiB, nullptr));
        EXPECT_OK(cuMemAllocAsync(&more, 20 * MiB, nullptr));
        EXPECT_TRUE(counts(100 * MiB));

        // The pool shrinks in a call that the shim does not look at.
        EXPECT_OK(cuMemFree(address));
        EXPECT_OK(cuMemFreeAsync(more, nullptr));
        EXPECT_OK(cuStreamSynchronize(nullptr));
        EXPECT_TRUE(has_in_all(context_bytes));
    });
}

TEST(Counting, PoolsAreTrimmedAndDestroyed) {
    under_shim([] {
        CUmemoryPool pool = new_pool(first_card, UINT64_MAX);
        CUdeviceptr address = 0;
        EXPECT_OK(cuMemAllocFromPoolAsync(&address, 90 * MiB, pool, nullptr));
        EXPECT_OK(cuMemFreeAsync(address, nullptr));
        EXPECT_OK(cuCtxSynchronize());
        EXPECT_OK(cuMemPoolTrimTo(pool, 70 * MiB));
        EXPECT_TRUE(counts(70 * MiB));
        EXPECT_OK(cuMemFree(must_allocate(90 * MiB))); // the pool gives way
        EXPECT_TRUE(counts(0));

        EXPECT_OK(cuMemAllocFromPoolAsync(&address, 10 * MiB, pool, nullptr));
        EXPECT_OK(cuMemPoolDestroy(pool));
        EXPECT_TRUE(counts(10 * MiB));
        EXPECT_OK(cuMemFreeAsync(address, nullptr));

        EXPECT_OK(cuMemAllocFromPoolAsync(&address, 200 * MiB, new_pool(host_memory, 0), nullptr));
        EXPECT_OK(cuMemAllocFromPoolAsync(&address, 8 * MiB, new_pool(second_card, 0), nullptr));
        EXPECT_TRUE(counts(0));
        EXPECT_TRUE(has_in_all(8 * MiB, 1));
    });
}

TEST(Counting, APoolThatCannotReuseWhatItHasIsLimitedToo) {
    under_shim([] {
        CUmemoryPool pool = new_pool(first_card, 0);
        int no = 0;
        EXPECT_OK(
            cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, &no));
        CUdeviceptr address = 0;
        for (int round = 0; round < 2; ++round) {
            EXPECT_OK(cuMemAllocFromPoolAsync(&address, 40 * MiB, pool, nullptr));
            EXPECT_OK(cuMemFreeAsync(address, nullptr));
        }
        EXPECT_TRUE(counts(80 * MiB));
        EXPECT_OK(cuMemAllocFromPoolAsync(&address, 40 * MiB, pool, nullptr));
        EXPECT_TRUE(counts(40 * MiB)); // what it could not reuse has gone

        EXPECT_OK(cuMemAllocFromPoolAsync(&address, 40 * MiB, pool, nullptr));
        EXPECT_OK(cuMemFreeAsync(address, nullptr));
        EXPECT_OK(cuMemAllocFromPoolAsync(&address, 50 * MiB, pool, nullptr));
        EXPECT_TRUE(counts(90 * MiB));
        EXPECT_REFUSED(cuMemAllocFromPoolAsync(&address, 11 * MiB, pool, nullptr));
    });
}

CUresult create_physical(CUmemGenericAllocationHandle *handle, std::size_t bytes,
                         CUmemLocation location = first_card) {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    properties.location = location;
    return cuMemCreate(handle, bytes, &properties, 0);
}

TEST(Counting, PhysicalMemoryLastsUntilItsLastHandleAndMapping) {
    under_shim([] {
        constexpr std::size_t size = 40 * MiB;
        CUdeviceptr range = 0;
        CUmemGenericAllocationHandle handle = 0;
        EXPECT_OK(cuMemAddressReserve(&range, 2 * size, 0, 0, 0));
        for (const CUdeviceptr part : {range, range + size}) {
            EXPECT_OK(create_physical(&handle, size));
            EXPECT_OK(cuMemMap(part, size, 0, handle, 0));
            EXPECT_OK(cuMemRelease(handle));
        }
        EXPECT_REFUSED(create_physical(&handle, size));
        EXPECT_EQ(cuMemUnmap(range, size / 2), CUDA_ERROR_INVALID_VALUE);
        EXPECT_TRUE(counts(2 * size));

        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        EXPECT_OK(cuMemRetainAllocationHandle(&handle, reinterpret_cast<void *>(range + size + 9)));
        EXPECT_OK(cuMemUnmap(range, 2 * size));
        EXPECT_TRUE(counts(size));

        CUarrayMapInfo mapping{};
        const CUDA_ARRAY3D_DESCRIPTOR shape{
            64, 64, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_DEFERRED_MAPPING};
        EXPECT_OK(cuArray3DCreate(&mapping.resource.array, &shape));
        mapping.memOperationType = CU_MEM_OPERATION_TYPE_MAP;
        mapping.memHandle.memHandle = handle;
        EXPECT_OK(cuMemMapArrayAsync(&mapping, 1, nullptr));
        EXPECT_OK(cuMemRelease(handle));
        EXPECT_TRUE(counts(size));
        mapping.memOperationType = CU_MEM_OPERATION_TYPE_UNMAP;
        EXPECT_OK(cuMemMapArrayAsync(&mapping, 1, nullptr));

        EXPECT_OK(create_physical(&handle, 200 * MiB, host_memory));
        EXPECT_OK(create_physical(&handle, size, second_card));
        EXPECT_TRUE(counts(0));
        EXPECT_TRUE(has_in_all(size, 1));
    });
}

/// A graph that allocates that much three times in turn, and frees all but perhaps the last.
CUgraphExec capture_allocations(std::size_t bytes, CUdeviceptr *kept = nullptr) {
    CUstream stream = nullptr;
    EXPECT_OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    EXPECT_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (int round = 0; round < 3; ++round) {
        CUdeviceptr address = 0;
        EXPECT_OK(cuMemAllocAsync(&address, bytes, stream));
        if (round == 2 && kept != nullptr) {
            *kept = address;
        } else {
            EXPECT_OK(cuMemFreeAsync(address, stream));
        }
    }
    std::size_t free = 0;
    EXPECT_OK(cuMemGetInfo(&free, nullptr));
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    EXPECT_OK(cuStreamEndCapture(stream, &graph));
    EXPECT_OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    return executable;
}

TEST(Counting, GraphsTakeTheirMemoryWhenTheyAreLaunched) {
    under_shim([] {
        CUdeviceptr kept = 0;
        CUgraphExec huge = capture_allocations(102 * MiB);
        CUgraphExec frees = capture_allocations(60 * MiB);
        CUgraphExec keeps = capture_allocations(50 * MiB, &kept);
        EXPECT_TRUE(counts(0));
        EXPECT_REFUSED(cuGraphUpload(huge, nullptr));
        EXPECT_REFUSED(cuGraphLaunch(huge, nullptr));
        EXPECT_OK(cuGraphLaunch(frees, nullptr));
        EXPECT_OK(cuGraphLaunch(frees, nullptr));
        EXPECT_OK(cuGraphLaunch(keeps, nullptr));
        EXPECT_TRUE(counts(60 * MiB));

        EXPECT_REFUSED(cuGraphLaunch(frees, nullptr));
        EXPECT_OK(cuDeviceGraphMemTrim(0));
        EXPECT_TRUE(counts(50 * MiB));
        EXPECT_OK(cuMemFree(kept));
        EXPECT_OK(cuGraphUpload(frees, nullptr));
        EXPECT_TRUE(counts(60 * MiB));
        EXPECT_OK(cuDeviceGraphMemTrim(0));
        EXPECT_TRUE(counts(0));
    });
}

TEST(Counting, GraphsThatRunTogetherPassALimitOnlyOnce) {
    under_shim([] {
        const auto launch_in_new_stream = [] {
            CUstream stream = nullptr;
            EXPECT_OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
            return cuGraphLaunch(capture_allocations(40 * MiB), stream);
        };
        for (int round = 0; round < 3; ++round) {
            EXPECT_OK(launch_in_new_stream());
        }
        EXPECT_REFUSED(launch_in_new_stream());
        EXPECT_TRUE(has_in_all(context_bytes + 120 * MiB));
        EXPECT_OK(cuCtxSynchronize());
        EXPECT_OK(launch_in_new_stream());
        EXPECT_TRUE(counts(40 * MiB));
    });
}

#if CUDA_VERSION >= 12050
TEST(Counting, AGreenContextMakesAndEndsThePrimaryOne) {
    under_shim([] {
        CUgreenCtx green = nullptr;
        CUcontext context = nullptr;
        EXPECT_OK(cuGreenCtxCreate(&green, nullptr, 1, CU_GREEN_CTX_DEFAULT_STREAM));
        EXPECT_OK(cuCtxFromGreenCtx(&context, green));
        EXPECT_OK(cuCtxSetCurrent(context));
        must_allocate(MiB);
        EXPECT_TRUE(has_in_all(context_bytes + MiB, 1));
        EXPECT_OK(cuGreenCtxDestroy(green));
        EXPECT_TRUE(has_in_all(0, 1));
        EXPECT_TRUE(has_in_all(context_bytes));
    });
}
#endif

TEST(Counting, ACardsLastContextTakesMemoryWhoseContextWasUnknown) {
    under_shim([] {
        CUcontext only = new_context(1);
        reinterpret_cast<void (*)(const char *)>(dlsym(RTLD_DEFAULT, "cuDoubleInject"))(
            "cuCtxGetCurrent:1+:801");
        must_allocate(MiB);
        EXPECT_TRUE(has_in_all(context_bytes + MiB, 1));
        EXPECT_OK(cuCtxDestroy(only));
        EXPECT_TRUE(has_in_all(0, 1));
    });
}

TEST(Counting, MemoryEndsWithItsContext) {
    under_shim([] {
        must_allocate(10 * MiB);
        CUcontext second = new_context(0);
        must_allocate(70 * MiB);
        CUdeviceptr address = 0;
        EXPECT_REFUSED(cuMemAlloc(&address, 1));
        EXPECT_OK(cuCtxDestroy(new_context(0))); // no limit refuses a context
        EXPECT_OK(cuCtxDestroy(second));
        EXPECT_TRUE(counts(10 * MiB));

        // These two belong to no context.
        CUmemGenericAllocationHandle handle = 0;
        EXPECT_OK(create_physical(&handle, 2 * MiB));
        EXPECT_OK(cuMemAllocAsync(&address, 4 * MiB, nullptr));
        CUcontext primary = nullptr;
        EXPECT_OK(cuDevicePrimaryCtxRetain(&primary, 0));
        EXPECT_OK(cuDevicePrimaryCtxRelease(0));
        EXPECT_TRUE(counts(16 * MiB));
        EXPECT_OK(cuDevicePrimaryCtxReset(0));
        EXPECT_TRUE(has_in_all(6 * MiB));

        EXPECT_OK(cuDevicePrimaryCtxRetain(&primary, 0));
        must_allocate(MiB);
        EXPECT_OK(cuMemRelease(handle));
        EXPECT_OK(cuMemFree(address));
        EXPECT_OK(cuCtxSynchronize());
        EXPECT_TRUE(counts(MiB));
        EXPECT_OK(cuDevicePrimaryCtxRelease(0));
        EXPECT_OK(cuDevicePrimaryCtxRelease(0));
        EXPECT_TRUE(has_in_all(0));
    });
}

TEST(Counting, WithNoNvmlAContextIsTheFallInFreeMemory) {
    under_shim(
        [] {
            must_allocate(MiB);
            EXPECT_TRUE(has_in_all(MiB)); // nothing could tell what was free before the first
            CUcontext second = new_context(0);
            EXPECT_TRUE(has_in_all(MiB + context_bytes));
            EXPECT_OK(cuCtxDestroy(second));
            EXPECT_TRUE(has_in_all(MiB));
        },
        {.card = {.context = context_bytes, .has_nvml = false}, .ballast = 100 * MiB});
}

TEST(Counting, WhatTheShimMissesComesFromNvml) {
    under_shim([] {
        void *driver = dlopen("libhetsched-cuda-driver.so", RTLD_LAZY | RTLD_NOLOAD);
        const auto unseen = reinterpret_cast<decltype(&cuMemAlloc)>(dlsym(driver, "cuMemAlloc_v2"));
        CUdeviceptr address = 0;
        EXPECT_OK(unseen(&address, 7 * MiB));
        must_allocate(MiB);
        EXPECT_TRUE(has_in_all(context_bytes + 8 * MiB));
        EXPECT_OK(cuMemAllocManaged(&address, 30 * MiB, CU_MEM_ATTACH_GLOBAL));
        EXPECT_REFUSED(cuMemAlloc(&address, 63 * MiB)); // which measures again
        EXPECT_TRUE(has_in_all(context_bytes + 38 * MiB));
    });
}

TEST(Counting, InAPidNamespace) {
    const Words unshare{"unshare", "--pid", "--fork", "--kill-child", "--mount-proc"};
    if (getenv("COUNTING_TEST_BODY") == nullptr &&
        run({"unshare", "-pf", "--mount-proc", "true"}).status != 0) {
        GTEST_SKIP() << "this user cannot make a pid namespace";
    }
    under_shim(
        [] {
            must_allocate(MiB);
            EXPECT_TRUE(counts(MiB));
        },
        {.ballast = 100 * MiB, .wrapper = unshare});
}

TEST(Counting, ThreadsThatAreGivenEachOthersAddresses) {
    under_shim([] {
        CUcontext context = nullptr;
        EXPECT_OK(cuCtxGetCurrent(&context));
        const auto churn = [&] {
            EXPECT_OK(cuCtxSetCurrent(context));
            for (int round = 0; round < 5000; ++round) {
                CUdeviceptr address = 0;
                EXPECT_OK(cuMemFree(must_allocate(2 * MiB)));
                EXPECT_OK(cuMemAllocAsync(&address, 2 * MiB, CU_STREAM_PER_THREAD));
                EXPECT_OK(cuMemFreeAsync(address, CU_STREAM_PER_THREAD));
            }
        };
        for (auto &thread :
             std::array{std::thread(churn), std::thread(churn), std::thread(churn)}) {
            thread.join();
        }
        EXPECT_OK(cuCtxSynchronize());
        EXPECT_TRUE(has_in_all(context_bytes));
    });
}

} // namespace
} // namespace hetsched::test
