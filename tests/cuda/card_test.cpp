// SPDX-License-Identifier: MIT
// The driver's double on simulated cards, in real time and with several processes.
#include "cuda/double/abi.hpp"
#include "support/simulated_card.hpp"

#include <cuda.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <unistd.h>

#include <csignal>

namespace hetsched::test {
namespace {

using namespace support;
using namespace std::chrono_literals;
using card::Kernel;

#define EXPECT_OK(call) EXPECT_EQ(call, CUDA_SUCCESS)

CUresult launch(Kernel kernel, CUstream stream = nullptr) {
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    EXPECT_OK(cuModuleLoadData(&module, cuda_double::simulated_image));
    EXPECT_OK(cuModuleGetFunction(&function, module, "any"));
    void *argument = &kernel;
    return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, &argument, nullptr);
}

CUevent recorded(CUstream stream = nullptr, unsigned flags = CU_EVENT_DEFAULT) {
    CUevent event = nullptr;
    EXPECT_OK(cuEventCreate(&event, flags));
    EXPECT_OK(cuEventRecord(event, stream));
    return event;
}

CUstream new_stream(unsigned flags) {
    CUstream stream = nullptr;
    EXPECT_OK(cuStreamCreate(&stream, flags));
    return stream;
}

float ms_between(CUevent start, CUevent end) {
    float ms = 0;
    EXPECT_OK(cuEventSynchronize(end));
    EXPECT_OK(cuEventElapsedTime(&ms, start, end));
    return ms;
}

struct Card : testing::Test {
    /// The driver reads its settings once, so each body gets a process. Its tag is 0.
    [[nodiscard]] Process start(const std::function<void()> &body, bool simulated = true) const {
        return Process::fork(
            [&] {
                CUcontext context = nullptr;
                EXPECT_OK(cuInit(0));
                EXPECT_OK(cuDevicePrimaryCtxRetain(&context, 0));
                EXPECT_OK(cuCtxSetCurrent(context));
                body();
                return HasFailure() ? 1 : 0;
            },
            {.env = {{"CUDA_VISIBLE_DEVICES", "0"},
                     {"CUDA_DOUBLE_CARD", simulated ? std::optional(card.path()) : std::nullopt}}});
    }

    void in_child(const std::function<void()> &body, bool simulated = true) const {
        const Result result = start(body, simulated).finish();
        EXPECT_EQ(result.status, 0) << result.out << result.err;
    }

    SimulatedCard card;
};

TEST_F(Card, EventsIncludeOtherContextsSlices) {
    const Process other = start([] {
        EXPECT_OK(launch({1h}));
        pause();
    });
    ASSERT_TRUE(eventually([&] { return card.usage(0).computing > 0ms; }));
    in_child([] {
        CUevent start = recorded();
        EXPECT_OK(launch({20ms}));
        EXPECT_GT(ms_between(start, recorded()), 40);
    });
}

TEST_F(Card, StreamsKeepTheirOrderAndAGraphIsItsKernels) {
    in_child([&] {
        CUstream side = new_stream(CU_STREAM_NON_BLOCKING);
        CUgraph graph = nullptr;
        CUgraphExec instance = nullptr;
        EXPECT_OK(cuStreamBeginCapture(side, CU_STREAM_CAPTURE_MODE_GLOBAL));
        EXPECT_OK(launch({2ms}, side));
        EXPECT_OK(launch({3ms}, side));
        EXPECT_OK(cuStreamEndCapture(side, &graph));
        EXPECT_OK(cuGraphInstantiateWithFlags(&instance, graph, 0));
        EXPECT_OK(cuGraphLaunch(instance, side));
        EXPECT_OK(cuCtxSynchronize());
        EXPECT_EQ(card.usage(0).computing, 5ms);

        EXPECT_OK(launch({.spin = Kernel::Spin::for_host, .key = 1}, CU_STREAM_PER_THREAD));
        EXPECT_OK(launch({1ms}, side));
        EXPECT_OK(cuStreamSynchronize(side));
        EXPECT_EQ(cuStreamQuery(CU_STREAM_LEGACY), CUDA_ERROR_NOT_READY);
        EXPECT_OK(cuStreamWaitEvent(side, recorded(CU_STREAM_LEGACY), 0));
        EXPECT_OK(launch({1ms}, side));
        std::this_thread::sleep_for(20ms);
        EXPECT_EQ(cuStreamQuery(side), CUDA_ERROR_NOT_READY);
        EXPECT_EQ(card.usage(0).computing, 6ms);
    });
}

TEST_F(Card, ALaunchBlocksWhileTheQueueIsFull) {
    in_child([&] {
        EXPECT_OK(launch({.spin = Kernel::Spin::for_host, .key = 1, .timeout = 1s}));
        for (unsigned i = 0; i < card::queue_size; ++i) {
            EXPECT_OK(launch({1us}));
        }
        EXPECT_EQ(card.usage(0).timeouts, 1);
        EXPECT_OK(cuCtxSynchronize());
        EXPECT_EQ(card.usage(0).kernels, card::queue_size + 1);
    });
}

TEST_F(Card, AProcessKilledWithTheLockAndAnEndlessKernelLeavesTheCard) {
    const Process victim = start([&] {
        EXPECT_OK(launch({.spin = Kernel::Spin::for_host, .key = 1}));
        const card::SharedModel shared(card.path());
        const auto locked = shared.lock();
        raise(SIGKILL);
    });
    ASSERT_EQ(victim.wait(), 128 + SIGKILL);
    std::this_thread::sleep_for(20ms);
    const card::Time spun = card.usage(0).spinning;
    in_child([] {
        EXPECT_OK(launch({10ms}));
        EXPECT_OK(cuCtxSynchronize());
    });
    EXPECT_EQ(card.usage(0).spinning, spun);
}

TEST_F(Card, OnlyTimedEventsThatHaveBeenReachedGiveATime) {
    for (const bool simulated : {false, true}) {
        in_child(
            [] {
                CUevent start = recorded();
                EXPECT_OK(cuEventSynchronize(start));
                std::this_thread::sleep_for(20ms);
                EXPECT_GT(ms_between(start, recorded()), 19);
                float ms = 0;
                EXPECT_EQ(
                    cuEventElapsedTime(&ms, start, recorded(nullptr, CU_EVENT_DISABLE_TIMING)),
                    CUDA_ERROR_INVALID_HANDLE);
            },
            simulated);
    }
    in_child([] {
        CUevent start = recorded();
        EXPECT_OK(launch({1h}));
        float ms = 0;
        EXPECT_EQ(cuEventElapsedTime(&ms, start, recorded()), CUDA_ERROR_NOT_READY);
    });
}

TEST_F(Card, AQueryInvalidatesACaptureThatItTouches) {
    const auto body = [] {
        CUstream stream = new_stream(CU_STREAM_DEFAULT);
        CUstream unrelated = new_stream(CU_STREAM_NON_BLOCKING);
        const auto capture = [&](CUstreamCaptureMode mode, CUstream asked, CUresult answer) {
            CUgraph graph = nullptr;
            EXPECT_OK(cuStreamBeginCapture(stream, mode));
            EXPECT_EQ(cuStreamQuery(asked), answer);
            EXPECT_EQ(cuStreamEndCapture(stream, &graph),
                      answer == CUDA_SUCCESS ? answer : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        };
        capture(CU_STREAM_CAPTURE_MODE_RELAXED, stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        capture(CU_STREAM_CAPTURE_MODE_RELAXED, nullptr, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
        capture(CU_STREAM_CAPTURE_MODE_RELAXED, unrelated, CUDA_SUCCESS);
        capture(CU_STREAM_CAPTURE_MODE_GLOBAL, unrelated, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    };
    in_child(body, false);
    in_child(body, true);
}

TEST_F(Card, ADriverThatDoesNothingRunsNothing) {
    const Host host;
    const CardPrograms programs(host);
    const Tenant tenant(
        programs, card,
        {.work = "long", .scheduled = false, .env = {{"CUDA_DOUBLE_NOTHING", "1"}}});
    tenant.wait_for_steps(10);
    EXPECT_EQ(tenant.usage().kernels, 0);
}

TEST_F(Card, AFileThatIsNoCardIsNamed) {
    const Result result = run({program("../tests/cuda-tenant"), "tiny"},
                              {.env = {{"CUDA_DOUBLE_CARD", "/dev/null"},
                                       {"CUDA_VISIBLE_DEVICES", "0"},
                                       {"LD_LIBRARY_PATH", program("../tests/cuda-double")}}});
    EXPECT_EQ(result.status, 128 + SIGABRT);
    EXPECT_NE(result.err.find("/dev/null is no simulated card"), std::string::npos) << result.err;
}

TEST_F(Card, EveryKindOfTenantMakesStepsBesideTheOthers) {
    const Host host;
    const CardPrograms programs(host, 2);
    std::vector<Tenant> tenants;
    for (const char *work : {"train", "small", "eager", "graph", "tiny", "matmul", "autotune"}) {
        tenants.emplace_back(programs, card, TenantPlan{.work = work, .scheduled = false});
    }
    tenants.emplace_back(programs, card,
                         TenantPlan{.work = "rank", .scheduled = false, .ranks = {0, 1}});
    for (const Tenant &tenant : tenants) {
        tenant.wait_for_steps(2);
        EXPECT_GT(tenant.usage().switches, 0);
    }
    EXPECT_GT(tenants.back().usage().spinning, 0ms);
}

TEST_F(Card, TenantsOfTwoUsersShareItUnderRun) {
    if (geteuid() != 0) {
        GTEST_SKIP() << "acting as several users needs root";
    }
    const Host host;
    const CardPrograms programs(host);
    const Tenant first(programs, card, {"train", 61000});
    const Tenant second(programs, card, {.work = "graph", .uid = 61001, .rate = 50});
    first.wait_for_steps(3);
    second.wait_for_steps(3);
    EXPECT_GE(first.usage().computing, 3 * 29800us);
    EXPECT_GT(host.unit("gpu0").at("grants"), 1);
}

} // namespace
} // namespace hetsched::test
