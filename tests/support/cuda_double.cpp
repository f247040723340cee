// SPDX-License-Identifier: MIT
#include "support/cuda_double.hpp"

#include "base/spawn.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace hetsched::test::cuda {
namespace {

/// Programs are one folder below the build's.
std::string tests_folder() {
    std::array<char, PATH_MAX> path{};
    const std::string self(path.data(),
                           std::max(0L, readlink("/proc/self/exe", path.data(), PATH_MAX)));
    return self.substr(0, self.rfind('/', self.rfind('/') - 1)) + "/tests";
}

std::string double_folder() {
    return tests_folder() + "/cuda-double";
}

/// Once a double is loaded by path, dlopen() of its bare name finds it too.
void *load(const std::string &name) {
    void *library = dlopen((double_folder() + '/' + name).c_str(), RTLD_NOW);
    if (library == nullptr) {
        throw std::runtime_error(dlerror() + std::string("; build the target cuda-double"));
    }
    return library;
}

template <typename Function> Function *control(const char *name) {
    return reinterpret_cast<Function *>(dlsym(load("libcuda.so.1"), name));
}

} // namespace

std::string missing() {
#ifdef HETSCHED_CUDA
    return {};
#else
    return "the CUDA toolkit is not installed";
#endif
}

std::vector<std::string> double_environment(int cards) {
    const char *path = std::getenv("LD_LIBRARY_PATH");
    return {"CUDA_VISIBLE_DEVICES=" + std::string("0,1,2,3", std::max(0, 2 * cards - 1)),
            "LD_LIBRARY_PATH=" + double_folder() +
                (path != nullptr && *path != '\0' ? ':' + std::string(path) : "")};
}

void use_double(int cards) {
    if (!missing().empty()) {
        return;
    }
    for (const auto &item : double_environment(cards)) {
        const auto equals = item.find('=');
        setenv(item.substr(0, equals).c_str(), item.c_str() + equals + 1, 1);
    }
    load("libcuda.so.1");
    load("libnvrtc.so.13");
}

std::string compile_for_real(const hetsched::cuda::Source &source) {
    const std::unique_ptr<FILE, int (*)(FILE *)> file(std::tmpfile(), std::fclose);
    if (!file || std::fputs(source.text.c_str(), file.get()) < 0 || std::fflush(file.get()) != 0) {
        return "cannot write a temporary file";
    }
    std::rewind(file.get());
    const auto result = detail::capture([&](int pipe) {
        return detail::spawn({tests_folder() + "/cuda-compile", source.options},
                             {.input = fileno(file.get()), .output = pipe, .errors = pipe});
    });
    if (result.error != 0) {
        return std::string("cuda-compile did not start: ") + std::strerror(-result.error);
    }
    return result.status == 0 ? "" : "cuda-compile failed: " + result.output;
}

void inject(const std::string &fault) {
    control<void(const char *)>("cuDoubleInject")(fault.c_str());
}

long calls(const std::string &function) {
    return control<long(const char *)>("cuDoubleCalls")(function.c_str());
}

std::size_t bytes_in_use(int card) {
    return control<std::size_t(int)>("cuDoubleBytesInUse")(card);
}

} // namespace hetsched::test::cuda
