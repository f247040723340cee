// SPDX-License-Identifier: MIT
// Modules, functions, and every way to launch one.
#include "cuda/double/driver.hpp"
#include "cuda/double/grid.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <filesystem>
#include <span>

using namespace cuda_double;

struct CUfunc_st {
    CUcontext context;
    Grid grid; ///< with the block that cuFuncSetBlockShape gave
    int most_shared = 48 * 1024;
    std::vector<char> parameters{}; ///< from cuParamSetv
};

struct CUmod_st {
    CUcontext context;
    void *library;              ///< null for simulated and built-in kernels
    const Kernel *every_kernel; ///< for those
    std::map<std::string, CUfunc_st> functions{};
};

namespace {

constexpr unsigned most_block_threads = 1024;
constexpr Kernel simulated_kernel{nullptr, 1, {sizeof(card::Kernel)}, {alignof(card::Kernel)}};
constexpr Kernel builtin_kernel{nullptr, 1, {sizeof(Builtin)}, {alignof(Builtin)}};
/// For the PTX of `hetsched-ctl doctor`.
constexpr Kernel empty_kernel{nullptr, 0, {}, {}};

std::size_t offset_of(const Kernel &kernel, std::size_t parameter) {
    std::size_t offset = 0;
    for (std::size_t i = 0;; offset += kernel.sizes[i++]) {
        offset = (offset + kernel.alignments[i] - 1) / kernel.alignments[i] * kernel.alignments[i];
        if (i == parameter) {
            return offset;
        }
    }
}

void launch(const Call &call, CUfunction function, Triple blocks, Triple threads, unsigned shared,
            CUstream handle, void **arguments) {
    require(function != nullptr, CUDA_ERROR_INVALID_HANDLE);
    CUstream stream = call.stream(handle);
    require(function->context->owner() == stream->context->owner() &&
                function->context->owner() == call.context()->owner(),
            CUDA_ERROR_INVALID_HANDLE);
    const auto block_size = 1ULL * threads.x * threads.y * threads.z;
    require(block_size > 0 && block_size <= most_block_threads && threads.z <= 64);
    require(blocks.x - 1 < 0x7fffffff && blocks.y - 1 < 65535 && blocks.z - 1 < 65535);
    require(shared <= static_cast<unsigned>(function->most_shared));

    if (function->grid.kernel == &simulated_kernel) {
        require(arguments != nullptr);
        const auto &kernel = *static_cast<const card::Kernel *>(arguments[0]);
        require(kernel.length >= card::Time{} &&
                (kernel.spin != card::Kernel::Spin::for_peers ||
                 (kernel.key < card::most_groups && kernel.peers != 0)));
        call.submit(stream, kernel);
        return;
    }
    if (function->grid.kernel == &empty_kernel) {
        call.submit(stream, Access{[] { return CUDA_SUCCESS; }});
        return;
    }
    if (function->grid.kernel == &builtin_kernel) {
        require(arguments != nullptr);
        call.submit(stream, Access{[builtin = *static_cast<const Builtin *>(arguments[0])] {
                        builtin.function(builtin);
                        return CUDA_SUCCESS;
                    }});
        return;
    }
    Grid grid = function->grid;
    grid.blocks = blocks;
    grid.threads = threads;
    grid.shared_size = shared;
    require(arguments != nullptr || grid.kernel->parameters == 0);
    std::vector<std::vector<char>> values;
    for (unsigned i = 0; i < grid.kernel->parameters; ++i) {
        const auto *value = static_cast<const char *>(arguments[i]);
        values.emplace_back(value, value + grid.kernel->sizes[i]);
    }
    call.submit(stream, [grid, values]() mutable {
        std::vector<void *> pointers;
        pointers.reserve(values.size());
        for (auto &value : values) {
            pointers.push_back(value.data());
        }
        return run(grid, pointers.data()) ? CUDA_SUCCESS : CUDA_ERROR_LAUNCH_FAILED;
    });
}

/// Each module has variables of its own, and dlopen() loads a file only once, so this loads a copy.
void *load_copy(const char *file) {
    std::string copy = std::filesystem::temp_directory_path() / "cuda-module-XXXXXX";
    close(mkstemp(copy.data()));
    std::filesystem::copy_file(file, copy, std::filesystem::copy_options::overwrite_existing);
    void *library = dlopen(copy.c_str(), RTLD_NOW | RTLD_LOCAL);
    unlink(copy.c_str());
    return library;
}

} // namespace

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned numOptions,
                            CUjit_option *options, void **optionValues) {
    const std::string_view text = static_cast<const char *>(image);
    void *library =
        text.starts_with(image_mark) ? load_copy(text.data() + std::strlen(image_mark)) : nullptr;
    return api(__func__, [&](Call &call) {
        std::map<CUjit_option, void *> given;
        for (unsigned i = 0; i < numOptions; ++i) {
            given[options[i]] = optionValues[i];
        }
        const bool is_empty = text.starts_with(".version") && text.ends_with("() { ret; }\n");
        const bool known =
            library != nullptr || is_empty || text == simulated_image || text == builtin_image;
        if (!known) {
            std::snprintf(static_cast<char *>(given[CU_JIT_ERROR_LOG_BUFFER]),
                          reinterpret_cast<std::size_t>(given[CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]),
                          "not an image from NVRTC's double");
        }
        require(known, CUDA_ERROR_INVALID_PTX);
        static auto *const modules = new std::deque<CUmod_st>;
        const Kernel *every_kernel = text == builtin_image ? &builtin_kernel : &simulated_kernel;
        *module = &modules->emplace_back(
            CUmod_st{call.context(), library, is_empty ? &empty_kernel : every_kernel});
    });
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    return cuModuleLoadDataEx(module, image, 0, nullptr, nullptr);
}

CUresult cuModuleUnload(CUmodule hmod) {
    return api(__func__, [&](Call &call) {
        require(hmod != nullptr && hmod->context == call.context(), CUDA_ERROR_INVALID_HANDLE);
        hmod->context = nullptr;
        for (auto &[name, function] : hmod->functions) {
            function.context = nullptr;
        }
    });
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
    const auto symbol = [&](const std::string &which) {
        return hmod->library != nullptr ? dlsym(hmod->library, which.c_str()) : nullptr;
    };
    Grid grid{};
    grid.kernel = static_cast<const Kernel *>(symbol(std::string("double_kernel_") + name));
    grid.thread = static_cast<const Thread **>(symbol("double_thread"));
    grid.shared = static_cast<unsigned char *>(symbol("double_shared"));
    bool found = grid.kernel != nullptr && symbol(name) != nullptr; // not if it is mangled
    if (hmod->library == nullptr) {
        grid.kernel = hmod->every_kernel;
        found = true;
    }
    return api(__func__, [&](Call &call) {
        require(hmod->context == call.context(), CUDA_ERROR_INVALID_CONTEXT);
        require(found, CUDA_ERROR_NOT_FOUND);
        *hfunc = &hmod->functions.try_emplace(name, CUfunc_st{hmod->context, grid}).first->second;
    });
}

CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc) {
    return api(__func__, [&](Call &) {
        const std::map<CUfunction_attribute, int> known{
            {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, most_block_threads},
            {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 0},
            {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, hfunc->most_shared}};
        require(known.contains(attrib));
        *pi = known.at(attrib);
    });
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value) {
    return api(__func__, [&](Call &) {
        require(attrib == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
                static_cast<unsigned>(value) <= shared_bytes);
        hfunc->most_shared = value;
    });
}

DOUBLE_EXPORT CUresult cuFuncGetParamInfo(CUfunction func, std::size_t paramIndex,
                                          std::size_t *paramOffset, std::size_t *paramSize) {
    return api(__func__, [&](Call &) {
        require(paramIndex < func->grid.kernel->parameters);
        *paramOffset = offset_of(*func->grid.kernel, paramIndex);
        *paramSize = func->grid.kernel->sizes[paramIndex];
    });
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra) {
    if (does_nothing) {
        return CUDA_SUCCESS;
    }
    return api(__func__, [&](Call &call) {
        require(extra == nullptr, CUDA_ERROR_NOT_SUPPORTED);
        launch(call, f, {gridDimX, gridDimY, gridDimZ}, {blockDimX, blockDimY, blockDimZ},
               sharedMemBytes, hStream, kernelParams);
    });
}

DOUBLE_EXPORT CUresult cuLaunchKernel_ptsz(CUfunction f, unsigned gx, unsigned gy, unsigned gz,
                                           unsigned bx, unsigned by, unsigned bz, unsigned shared,
                                           CUstream stream, void **arguments, void **extra) {
    return cuLaunchKernel(f, gx, gy, gz, bx, by, bz, shared, per_thread(stream), arguments, extra);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams,
                          void **extra) {
    return config == nullptr
               ? CUDA_ERROR_INVALID_VALUE
               : cuLaunchKernel(f, config->gridDimX, config->gridDimY, config->gridDimZ,
                                config->blockDimX, config->blockDimY, config->blockDimZ,
                                config->sharedMemBytes, config->hStream, kernelParams, extra);
}

DOUBLE_EXPORT CUresult cuLaunchKernelEx_ptsz(const CUlaunchConfig *config, CUfunction f,
                                             void **arguments, void **extra) {
    CUlaunchConfig own = *config;
    own.hStream = per_thread(own.hStream);
    return cuLaunchKernelEx(&own, f, arguments, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY,
                                   unsigned gridDimZ, unsigned blockDimX, unsigned blockDimY,
                                   unsigned blockDimZ, unsigned sharedMemBytes, CUstream hStream,
                                   void **kernelParams) {
    return cuLaunchKernel(f, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ,
                          sharedMemBytes, hStream, kernelParams, nullptr);
}

DOUBLE_EXPORT CUresult cuLaunchCooperativeKernel_ptsz(CUfunction f, unsigned gx, unsigned gy,
                                                      unsigned gz, unsigned bx, unsigned by,
                                                      unsigned bz, unsigned shared, CUstream stream,
                                                      void **arguments) {
    return cuLaunchKernel_ptsz(f, gx, gy, gz, bx, by, bz, shared, stream, arguments, nullptr);
}

CUresult cuLaunchCooperativeKernelMultiDevice(CUDA_LAUNCH_PARAMS *launchParamsList,
                                              unsigned numDevices, unsigned) {
    CUresult status = CUDA_SUCCESS;
    for (const auto &one : std::span(launchParamsList, numDevices)) {
        cuCtxPushCurrent(one.function->context);
        status = std::max(status, cuLaunchKernel(one.function, one.gridDimX, one.gridDimY,
                                                 one.gridDimZ, one.blockDimX, one.blockDimY,
                                                 one.blockDimZ, one.sharedMemBytes, one.hStream,
                                                 one.kernelParams, nullptr));
        cuCtxPopCurrent(nullptr);
    }
    return status;
}

CUresult cuFuncSetBlockShape(CUfunction hfunc, int x, int y, int z) {
    return api(__func__, [&](Call &) {
        hfunc->grid.threads = {static_cast<unsigned>(x), static_cast<unsigned>(y),
                               static_cast<unsigned>(z)};
    });
}

CUresult cuParamSetSize(CUfunction hfunc, unsigned numbytes) {
    return api(__func__, [&](Call &) { hfunc->parameters.resize(numbytes); });
}

CUresult cuParamSetv(CUfunction hfunc, int offset, void *ptr, unsigned numbytes) {
    return api(__func__, [&](Call &) {
        require(offset + numbytes <= hfunc->parameters.size());
        std::memcpy(hfunc->parameters.data() + offset, ptr, numbytes);
    });
}

CUresult cuLaunchGridAsync(CUfunction f, int grid_width, int grid_height, CUstream hStream) {
    return api(__func__, [&](Call &call) {
        std::vector<void *> arguments(f->grid.kernel->parameters);
        for (std::size_t i = 0; i < arguments.size(); ++i) {
            arguments[i] = &f->parameters.at(offset_of(*f->grid.kernel, i));
        }
        launch(call, f, {static_cast<unsigned>(grid_width), static_cast<unsigned>(grid_height), 1},
               f->grid.threads, 0, hStream, arguments.data());
    });
}

CUresult cuLaunchGrid(CUfunction f, int grid_width, int grid_height) {
    return cuLaunchGridAsync(f, grid_width, grid_height, nullptr);
}

CUresult cuLaunch(CUfunction f) {
    return cuLaunchGrid(f, 1, 1);
}
