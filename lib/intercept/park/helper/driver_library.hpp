// SPDX-License-Identifier: MIT
// The real CUDA driver, as the helper calls it.
#pragma once

#include <dlfcn.h>

#include <string>

namespace hetsched::intercept::park {

/// A CUresult, with the function that gave it. It converts to true for success.
struct CallResult {
    static constexpr int out_of_memory = 2;
    static constexpr int device_unavailable = 46;
    static constexpr int no_device = 100;
    static constexpr int invalid_device = 101;
    static constexpr int illegal_state = 401;
    static constexpr int not_found = 500;
    static constexpr int not_ready = 600;
    static constexpr int not_supported = 801;

    explicit operator bool() const { return code == 0; }

    const char *function;
    int code;
};

/// It is never unloaded, since a started driver has threads.
class DriverLibrary {
  public:
    explicit DriverLibrary(const std::string &path)
        : path_(path), handle_(dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
        if (handle_ == nullptr) {
            load_error_ = std::string("cannot load the driver: ") + dlerror();
        } else if (dlopen("libhetsched-gate.so", RTLD_LAZY | RTLD_NOLOAD) != nullptr) {
            load_error_ = path + " is the shim, not the driver";
        }
    }

    /// Empty if it can be used.
    [[nodiscard]] const std::string &load_error() const { return load_error_; }
    [[nodiscard]] const std::string &path() const { return path_; }
    [[nodiscard]] void *handle() const { return handle_; }

    /// The arguments must have exactly the function's types.
    template <typename... Args> CallResult call(const char *name, Args... args) const {
        const auto function = reinterpret_cast<int (*)(Args...)>(dlsym(handle_, name));
        return {name, function != nullptr ? function(args...) : CallResult::not_found};
    }

    [[nodiscard]] std::string describe(CallResult result) const {
        const char *name = nullptr;
        const bool named = call("cuGetErrorName", result.code, &name) && name != nullptr;
        return std::string(result.function) + " gave " + (named ? name : "an error") + " (" +
               std::to_string(result.code) + ')';
    }

  private:
    std::string path_;
    void *handle_;
    std::string load_error_;
};

} // namespace hetsched::intercept::park
