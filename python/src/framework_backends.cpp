// SPDX-License-Identifier: MIT
#include "framework_backends.hpp"

#include "base/abi.hpp"
#include "runtime/cuda/visible.hpp"
#include "runtime/opencl/session.hpp"

namespace hetsched::python {
namespace {

using namespace detail;

/// The task's Python code waits for the device, since only it knows the queues.
class FrameworkSession final : public Session {
  public:
    FrameworkSession(const hetsched_unit &unit, std::uintptr_t handle, bool in_place)
        : device_{std::string(text(unit.name)), handle}, in_place_(in_place) {}

    void *device() override { return &device_; }
    void synchronize() override {}
    [[nodiscard]] bool in_place() const override { return in_place_; }

  private:
    FrameworkDevice device_;
    bool in_place_;
};

std::unique_ptr<Session> open_cpu(const Definition &, const hetsched_unit &unit) {
    return std::make_unique<FrameworkSession>(unit, 0, true);
}

std::unique_ptr<Session> open_opencl(const Definition &, const hetsched_unit &unit) {
    cl_device_id device = find_opencl_device(text(unit.identity));
    return std::make_unique<FrameworkSession>(unit, reinterpret_cast<std::uintptr_t>(device),
                                              false);
}

std::unique_ptr<Session> open_cuda(const Definition &, const hetsched_unit &unit) {
    return std::make_unique<FrameworkSession>(unit, find_card_ordinal(text(unit.identity)), false);
}

} // namespace

const Backend *framework_backend(unsigned kind) {
    static const std::array all{
        Backend{cpu_backend.why_unavailable, cpu_backend.is_only_a_cpu, open_cpu},
        Backend{opencl_backend.why_unavailable, opencl_backend.is_only_a_cpu, open_opencl},
        Backend{why_no_card, cuda_backend.is_only_a_cpu, open_cuda},
    };
    static_assert(HETSCHED_KIND_CPU == 0 && HETSCHED_KIND_OPENCL == 1 && HETSCHED_KIND_CUDA == 2);
    return kind < all.size() ? &all[kind] : nullptr;
}

} // namespace hetsched::python
