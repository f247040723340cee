// SPDX-License-Identifier: MIT
// NVML, the management library that comes with NVIDIA's driver.
#pragma once

#include <dlfcn.h>

namespace hetsched::detail {

/// NVML, loaded at run time and started for as long as this object exists. It converts to false if
/// the library is absent or does not start.
class Nvml {
  public:
    /// Values of nvmlReturn_t.
    static constexpr int success = 0;
    static constexpr int insufficient_size = 7;

    Nvml() : started_(call("nvmlInit_v2") == success) {}
    Nvml(const Nvml &) = delete;
    Nvml &operator=(const Nvml &) = delete;
    ~Nvml() {
        if (started_) {
            call("nvmlShutdown");
        }
    }

    explicit operator bool() const { return started_; }

    /// Returns the function's nvmlReturn_t, or -1 if there is no such function.
    template <typename... Args> int call(const char *name, Args... args) const {
        void *function = library_ != nullptr ? dlsym(library_, name) : nullptr;
        return function != nullptr ? reinterpret_cast<int (*)(Args...)>(function)(args...) : -1;
    }

    /// Sets `function`, to null if there is none. A call through it takes no lock of the linker's.
    template <typename Function> bool find(const char *name, Function *&function) const {
        function =
            reinterpret_cast<Function *>(library_ != nullptr ? dlsym(library_, name) : nullptr);
        return function != nullptr;
    }

  private:
    void *library_ = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    bool started_;
};

} // namespace hetsched::detail
