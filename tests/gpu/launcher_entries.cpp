// SPDX-License-Identifier: MIT
// Each launch function, on each kind of stream, found in each way.
#ifdef HETSCHED_CUDA
#include "gpu/launcher.hpp"

#include <dlfcn.h>

#include <cstdio>

// The header declares these only for programs that use nothing else.
extern "C" {
decltype(cuLaunchKernel) cuLaunchKernel_ptsz;
decltype(cuLaunchKernelEx) cuLaunchKernelEx_ptsz;
decltype(cuLaunchCooperativeKernel) cuLaunchCooperativeKernel_ptsz;
decltype(cuGraphLaunch) cuGraphLaunch_ptsz;
}

namespace launcher {
namespace {

using Lookup = CUresult (*)(const char *, void **, int, cuuint64_t);
using Lookup2 = CUresult (*)(const char *, void **, int, cuuint64_t, int *);

/// Like CUDA's runtime, this asks cuGetProcAddress for cuGetProcAddress, and uses the result.
void *look_up(const std::string &name, bool second) {
    const auto end = name.find("_ptsz");
    const std::string base = name.substr(0, end);
    const cuuint64_t flags = end != std::string::npos ? 2 : 0;
    void *lookup = from_library(second ? "cuGetProcAddress_v2" : "cuGetProcAddress");
    void *function = nullptr;
    int status = 0;
    if (second) {
        must(reinterpret_cast<Lookup2>(lookup)("cuGetProcAddress", &lookup, 12000, 0, &status));
        must(reinterpret_cast<Lookup2>(lookup)(base.c_str(), &function, 12000, flags, &status));
    } else {
        must(reinterpret_cast<Lookup>(lookup)("cuGetProcAddress", &lookup, 11030, 0));
        must(reinterpret_cast<Lookup>(lookup)(base.c_str(), &function, 11080, flags));
    }
    return function;
}

class Entries {
  public:
    explicit Entries(std::string method) : method_(std::move(method)) {}

    /// A driver may have dropped an old function, which is then left out of the count.
    template <typename... Parameters>
    void call(const char *name, CUresult (*linked)(Parameters...),
              std::type_identity_t<Parameters>... arguments) {
        void *found = method_ == "dlsym" ? from_library(name) : look_up(name, method_ == "lookup2");
        const auto function =
            method_ == "link" ? linked : reinterpret_cast<decltype(linked)>(found);
        if (const CUresult result = function(arguments...); result == CUDA_SUCCESS) {
            ++launches;
        } else {
            std::printf("%s gives %d\n", name, result);
        }
    }

    unsigned launches = 0;

  private:
    std::string method_;
};

#define CALL(function, ...) entries.call(#function, function, __VA_ARGS__)

} // namespace

void *from_library(const std::string &name) {
    return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name.c_str());
}

void every_entry_point(const std::string &method) {
    open_card();
    Worker worker;
    CUfunction kernel = worker.function;
    void **arguments = worker.arguments.data();
    CUstream own = make_stream();
    CUgraph recorded = nullptr;
    CUgraphExec graph = nullptr;
    must(cuStreamBeginCapture(own, CU_STREAM_CAPTURE_MODE_GLOBAL));
    worker.launch(own);
    must(cuStreamEndCapture(own, &recorded));
    must(cuGraphInstantiateWithFlags(&graph, recorded, 0));

    Entries entries(method);
    for (CUstream stream : {CUstream{}, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD, own}) {
        const CUlaunchConfig config{1, 1, 1, 1, 1, 1, 0, stream, nullptr, 0};
        CALL(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr);
        CALL(cuLaunchKernel_ptsz, kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr);
        CALL(cuLaunchKernelEx, &config, kernel, arguments, nullptr);
        CALL(cuLaunchKernelEx_ptsz, &config, kernel, arguments, nullptr);
        CALL(cuLaunchCooperativeKernel, kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments);
        CALL(cuLaunchCooperativeKernel_ptsz, kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments);
        CALL(cuGraphLaunch, graph, stream);
        CALL(cuGraphLaunch_ptsz, graph, stream);
    }
    CUDA_LAUNCH_PARAMS on_one_card{kernel, 1, 1, 1, 1, 1, 1, 0, own, arguments};
    CALL(cuLaunchCooperativeKernelMultiDevice, &on_one_card, 1, 0);
    if (cuFuncSetBlockShape(kernel, 1, 1, 1) == CUDA_SUCCESS &&
        cuParamSetSize(kernel, sizeof worker.parameters) == CUDA_SUCCESS &&
        cuParamSetv(kernel, 0, &worker.parameters, sizeof worker.parameters) == CUDA_SUCCESS) {
        CALL(cuLaunch, kernel);
        CALL(cuLaunchGrid, kernel, 1, 1);
        CALL(cuLaunchGridAsync, kernel, 1, 1, own);
    }
    std::printf("%u kernels\n%u launches\n", worker.count(), entries.launches);
}

void symbols() {
    const auto show = [](const char *name, void *address) {
        Dl_info where{};
        const std::string file = dladdr(address, &where) != 0 ? where.dli_fname : "nowhere";
        const bool in_driver = file.find("cuda") != std::string::npos;
        std::printf("%s: %s\n", name, in_driver ? "CUDA" : file.c_str());
    };
    for (const char *name : {"dlsym", "dlopen", "puts", "cuInit", "cuNothing"}) {
        show(name, dlsym(RTLD_NEXT, name));
        show(name, dlsym(RTLD_DEFAULT, name));
    }
    // The last is the double's own, so no list of the driver's functions could have it.
    for (const char *name : {"cuMemAlloc_v2", "cuGetExportTable", "cuNothing", "cuDoubleCalls"}) {
        show(name, from_library(name));
    }
    void *function = &function;
    int status = 0;
    const auto lookup = reinterpret_cast<Lookup2>(from_library("cuGetProcAddress_v2"));
    const CUresult result = lookup("cuNothing", &function, 12000, 0, &status);
    std::printf("look-up: %d, %d, %p\n0 launches\n", result, status, function);
}

} // namespace launcher
#endif
