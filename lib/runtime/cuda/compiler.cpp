// SPDX-License-Identifier: MIT
#include "runtime/cuda/compiler.hpp"

#include "runtime/build_log.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <sstream>
#include <vector>

namespace hetsched::detail {
namespace {

constexpr int oldest_major = 11;
constexpr int invalid_option = 5;     // NVRTC_ERROR_INVALID_OPTION
constexpr int compilation_failed = 6; // NVRTC_ERROR_COMPILATION
constexpr int builtins_missing = 7;   // NVRTC_ERROR_BUILTIN_OPERATION_FAILURE

/// One release of the library, which is never closed. Its functions return 0 for success.
class Nvrtc {
  public:
    explicit Nvrtc(int major) {
        // No other thread may use the library before open_in() has loaded libnvrtc-builtins.
        static std::mutex opening;
        const std::lock_guard lock(opening);
        const std::string file = "libnvrtc.so." + (major == 11 ? "11.2" : std::to_string(major));
        library_ = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
        for (const char *home :
             {static_cast<const char *>(secure_getenv("CUDA_HOME")), "/usr/local/cuda"}) {
            if (library_ == nullptr && home != nullptr) {
                open_in(std::string(home) + "/lib64/", file);
            }
        }
    }

    template <typename... Args> int call(const char *name, Args... args) const {
        const auto function = library_ != nullptr
                                  ? reinterpret_cast<int (*)(Args...)>(dlsym(library_, name))
                                  : nullptr;
        return function != nullptr ? function(args...) : -1;
    }

    /// The newest architecture that it knows, up to the card's; 0 if there is none.
    [[nodiscard]] int nearest(int architecture) const {
        int count = 0;
        call("nvrtcGetNumSupportedArchs", &count);
        std::vector<int> known(count + 1);
        call("nvrtcGetSupportedArchs", known.data());
        std::erase_if(known, [&](int other) { return other > architecture; });
        return std::ranges::max(known);
    }

    /// `what` is ProgramLog, CUBIN or PTX.
    [[nodiscard]] std::string output(void *program, const std::string &what) const {
        std::size_t size = 0;
        call(("nvrtcGet" + what + "Size").c_str(), program, &size);
        std::string bytes(size, '\0');
        return size != 0 && call(("nvrtcGet" + what).c_str(), program, bytes.data()) == 0 ? bytes
                                                                                          : "";
    }

  private:
    /// NVRTC opens libnvrtc-builtins by name alone. Outside the library path, that works only if it
    /// is loaded already.
    void open_in(const std::string &folder, const std::string &file) {
        library_ = dlopen((folder + file).c_str(), RTLD_NOW | RTLD_LOCAL);
        int major = 0;
        int minor = 0;
        if (call("nvrtcVersion", &major, &minor) == 0) {
            const auto version = std::to_string(major) + '.' + std::to_string(minor);
            dlopen((folder + "libnvrtc-builtins.so." + version).c_str(), RTLD_NOW | RTLD_LOCAL);
        }
    }

    void *library_ = nullptr;
};

std::string compile_with(const Nvrtc &nvrtc, int architecture, const cuda::Source &source,
                         const CudaTarget &target) {
    // A driver takes a cubin from a newer toolkit of its own major version, but not PTX.
    const bool native = architecture == target.architecture;
    std::vector<std::string> words{(native ? "-arch=sm_" : "-arch=compute_") +
                                   std::to_string(architecture)};
    std::istringstream given(source.options);
    for (std::string word; given >> word;) {
        if (word.starts_with("-arch") || word.starts_with("--gpu-architecture")) {
            words.front() = word;
        } else {
            words.push_back(word);
        }
    }
    std::vector<const char *> options(words.size());
    std::ranges::transform(words, options.begin(), &std::string::c_str);

    void *made = nullptr;
    constexpr const char *const *no_headers = nullptr;
    if (nvrtc.call("nvrtcCreateProgram", &made, source.text.c_str(), "task.cu", 0, no_headers,
                   no_headers) != 0) {
        throw Error(Errc::no_unit, "NVRTC cannot take the task's source; free some memory");
    }
    const auto destroy = [&](void *program) { nvrtc.call("nvrtcDestroyProgram", &program); };
    const std::unique_ptr<void, decltype(destroy)> program(made, destroy);

    const int status =
        nvrtc.call("nvrtcCompileProgram", made, static_cast<int>(options.size()), options.data());
    if (status != 0) {
        auto log = nvrtc.output(made, "ProgramLog");
        log.erase(log.find_last_not_of(std::string_view("\n\0", 2)) + 1);
        if (status == builtins_missing) {
            throw Error(Errc::no_unit, "NVRTC is incomplete; install it again:\n" + log);
        }
        if ((status != invalid_option && status != compilation_failed) || blames_resources(log)) {
            throw Error(Errc::device,
                        "NVRTC cannot build the task's source for " + target.name + " (error " +
                            std::to_string(status) +
                            "); check the card's limits, and free memory and disk space:\n" + log);
        }
        throw Error(Errc::build, "the task's CUDA source does not compile for " + target.name +
                                     "; correct it, or its options:\n" + log);
    }
    for (const char *form : {"CUBIN", "PTX"}) {
        if (auto image = nvrtc.output(made, form); !image.empty()) {
            return image;
        }
    }
    throw Error(Errc::device, "NVRTC gave no code for " + target.name + "; free some memory");
}

} // namespace

std::string compile_cuda(const cuda::Source &source, const CudaTarget &target) {
    // The driver refuses code from a newer NVRTC than itself. Older releases are tried too, because
    // they support older cards.
    const int newest = target.driver_version / 1000;
    for (int major = newest; major >= oldest_major; --major) {
        const Nvrtc nvrtc(major);
        if (const int architecture = nvrtc.nearest(target.architecture)) {
            return compile_with(nvrtc, architecture, source, target);
        }
    }
    throw Error(Errc::no_unit, "this process finds no NVRTC that compiles for " + target.name +
                                   "; install libnvrtc from CUDA " + std::to_string(newest) +
                                   " or earlier, and set CUDA_HOME or LD_LIBRARY_PATH");
}

} // namespace hetsched::detail
