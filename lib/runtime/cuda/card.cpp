// SPDX-License-Identifier: MIT
#include "runtime/cuda/card.hpp"

#include "runtime/cuda/visible.hpp"

namespace hetsched::detail {
namespace {

std::string name_of(CUdevice device) {
    std::array<char, 256> name{};
    check_cuda(cuda_driver()->cuDeviceGetName(name.data(), name.size() - 1, device), "name a card");
    return name.data();
}

} // namespace

const char *Card::why_unavailable() {
    const char *problem = why_no_card();
    return problem != nullptr || cuda_driver() != nullptr
               ? problem
               : "NVIDIA's driver is too old; install a newer one";
}

Card &Card::find(std::string_view identity) {
    if (const char *problem = why_unavailable()) {
        throw Error(Errc::no_unit, problem);
    }
    CUdevice device = 0;
    check_cuda(cuda_driver()->cuDeviceGet(&device, find_card_ordinal(identity)), "find ", identity);

    // Never destroyed: at exit the driver may have shut down already.
    static auto *const mutex = new std::mutex;
    static auto *const cards = new std::map<CUdevice, Card *>;
    const std::lock_guard lock(*mutex);
    Card *&card = (*cards)[device];
    if (card == nullptr) {
        card = new Card(device);
    }
    return *card;
}

Card::Card(CUdevice device) : id(device), name(name_of(device)) {}

void Card::open() {
    const std::lock_guard lock(opening_);
    if (!staging_) {
        check_cuda(cuda_driver()->cuDevicePrimaryCtxRetain(&context_, id), "open ", name);
        staging_ = std::make_unique<Staging>(context_);
    }
}

int Card::attribute(CUdevice_attribute which) const {
    int value = 0;
    check_cuda(cuda_driver()->cuDeviceGetAttribute(&value, which, id), "describe ", name);
    return value;
}

const std::string &Card::image(const cuda::Source &source) {
    return *images_.get({source.options, source.text}, [&] {
        return new std::string(source.is_compiled ? source.text : compile(source));
    });
}

std::string Card::compile(const cuda::Source &source) const {
    CudaTarget target{10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                          attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
                      0, name};
    check_cuda(cuda_driver()->cuDriverGetVersion(&target.driver_version), "tell its version");
    return compile_cuda(source, target);
}

CUmodule Card::load(const std::string &image) const {
    std::vector<char> log(16384);
    std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes numbers in this form
    std::array<void *, 2> values{log.data(), reinterpret_cast<void *>(log.size() - 1)};
    CUmodule module = nullptr;
    const CurrentContext current(context_);
    const CUresult status = cuda_driver()->cuModuleLoadDataEx(
        &module, image.c_str(), options.size(), options.data(), values.data());
    if (status == CUDA_ERROR_INVALID_PTX || status == CUDA_ERROR_INVALID_IMAGE) {
        throw Error(Errc::build, "the task's CUDA code does not load on " + name + ": " +
                                     explain_cuda(status) + (log[0] != '\0' ? ":\n" : "") +
                                     log.data());
    }
    check_cuda(status, "load the task's code on ", name);
    return module;
}

} // namespace hetsched::detail
