// SPDX-License-Identifier: MIT
// The CUDA back end: from a unit to its card.
#include "runtime/cuda/session.hpp"

#include "base/abi.hpp"

namespace hetsched::detail {
namespace {

std::unique_ptr<Session> open_cuda(const Definition &task, const hetsched_unit &unit) {
    return std::make_unique<CudaSession>(Card::find(text(unit.identity)),
                                         task.cuda_source.value_or(""));
}

std::optional<std::vector<std::size_t>> parameter_sizes(CUfunction function) {
    const auto query = cuda_driver()->cuFuncGetParamInfo;
    if (query == nullptr) {
        return std::nullopt;
    }
    for (std::vector<std::size_t> sizes;;) {
        std::size_t offset = 0;
        std::size_t size = 0;
        const CUresult status = query(function, sizes.size(), &offset, &size);
        if (status != CUDA_SUCCESS) {
            return status == CUDA_ERROR_INVALID_VALUE ? std::optional(sizes) : std::nullopt;
        }
        sizes.push_back(size);
    }
}

} // namespace

constinit const Backend cuda_backend{Card::why_unavailable, [] { return false; }, open_cuda};

CudaStream::CudaStream(Card &on) : card(on) {
    const CurrentContext current(card.context());
    check_cuda(cuda_driver()->cuStreamCreate(&handle, CU_STREAM_NON_BLOCKING), "make a stream on ",
               card.name);
}

CudaStream::~CudaStream() {
    const CurrentContext current(card.context());
    cuda_driver()->cuStreamSynchronize(handle);
    cuda_driver()->cuStreamDestroy(handle);
}

CUresult CudaStream::finish() const {
    const CurrentContext current(card.context());
    return cuda_driver()->cuStreamSynchronize(handle);
}

CudaSession::CudaSession(Card &on, const cuda::Source &source)
    : card(on), compute_units(card.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)),
      image_(card.image(source)) {}

CudaSession::~CudaSession() {
    if (module != nullptr) {
        const CurrentContext current(card.context());
        cu.cuStreamSynchronize(stream->handle);
        cu.cuModuleUnload(module);
    }
}

void CudaSession::prepare() {
    if (module == nullptr) {
        card.open();
        stream = std::make_shared<CudaStream>(card);
        module = card.load(image_);
    }
}

void CudaSession::synchronize() {
    if (stream) {
        check_cuda(stream->finish(), "finish the work on ", card.name);
    }
}

CudaSession::Kernel &CudaSession::kernel(std::string_view kernel_name) {
    if (const auto known = kernels_.find(kernel_name); known != kernels_.end()) {
        return known->second;
    }
    const std::string key(kernel_name);
    return kernels_.emplace(key, describe(key)).first->second;
}

CudaSession::Kernel CudaSession::describe(const std::string &kernel_name) const {
    Kernel made;
    const CUresult status = cu.cuModuleGetFunction(&made.handle, module, kernel_name.c_str());
    if (status == CUDA_ERROR_NOT_FOUND) {
        throw Error(Errc::usage, "the task's CUDA code has no kernel " + kernel_name +
                                     "; declare it extern \"C\" __global__");
    }
    check_cuda(status, "load kernel ", kernel_name);

    const auto attribute = [&](CUfunction_attribute which) {
        int value = 0;
        check_cuda(cu.cuFuncGetAttribute(&value, which, made.handle), "describe kernel ",
                   kernel_name);
        return value;
    };
    made.most_threads = attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    made.parameters = parameter_sizes(made.handle);
    made.static_shared = attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    made.most_shared = attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    return made;
}

void CudaSession::allow_all_shared(Kernel &kernel) const {
    const int room = card.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) -
                     kernel.static_shared;
    if (room > 0 &&
        cu.cuFuncSetAttribute(kernel.handle, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                              room) == CUDA_SUCCESS) {
        kernel.most_shared = room;
    }
}

} // namespace hetsched::detail
