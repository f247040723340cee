// SPDX-License-Identifier: MIT
// The CPU back end: steps run in the task's own thread, which is what a slot of the CPU stands for.
#include "runtime/task/backend.hpp"

namespace hetsched::detail {
namespace {

class CpuSession final : public Session {
  public:
    explicit CpuSession(bool in_place) : in_place_(in_place) {}

    void *device() override { return nullptr; }
    void synchronize() override {}
    [[nodiscard]] bool in_place() const override { return in_place_; }

  private:
    bool in_place_;
};

std::unique_ptr<Session> open_cpu(const Definition &task, const hetsched_unit &) {
    return std::make_unique<CpuSession>(task.cpu_in_place);
}

} // namespace

constinit const Backend cpu_backend{[]() -> const char * { return nullptr; }, [] { return true; },
                                    open_cpu};

} // namespace hetsched::detail
