// SPDX-License-Identifier: MIT
// cuda-compile OPTIONS <SOURCE: compiles as the back end does, with the toolkit's NVRTC.
#include "runtime/cuda/compiler.hpp"

#include <cuda.h>
#include <unistd.h>

#include <iostream>
#include <iterator>

// NVRTC keeps memory to the end.
extern "C" __attribute__((visibility("default"))) const char *__asan_default_options() {
    return "detect_leaks=0";
}

int main(int argc, char **argv) {
    // The doubles are first in the path, if a test has put them there.
    const std::string path = getenv("LD_LIBRARY_PATH") != nullptr ? getenv("LD_LIBRARY_PATH") : "";
    if (path.find("/cuda-double") != std::string::npos) {
        const auto rest = path.find(':');
        setenv("LD_LIBRARY_PATH", rest != std::string::npos ? path.c_str() + rest + 1 : "", 1);
        return execv("/proc/self/exe", argv);
    }
    try {
        const hetsched::cuda::Source source({std::istreambuf_iterator(std::cin), {}},
                                            argc > 1 ? argv[1] : "");
        const auto image = hetsched::detail::compile_cuda(source, {80, CUDA_VERSION, "sm_80"});
        return image.starts_with("\177ELF") ? 0 : 1;
    } catch (const hetsched::Error &error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
