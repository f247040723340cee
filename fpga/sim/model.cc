// SPDX-License-Identifier: MIT
// An AXI4-Lite master for a Verilated core. It is compiled once for each core, as class Vcore.
#include "Vcore.h"
#include "runtime/fpga/model_abi.hpp"

#include <mutex>

namespace {

constexpr unsigned bus_timeout = 64; // clocks

/// Verilator's contexts share some variables.
std::mutex lifetime_mutex;

/// By default a context starts a thread for each processor.
struct Context : VerilatedContext {
    Context() { threads(1); }
};

class Master {
  public:
    Master() {
        core_.s_axi_wstrb = 0xf;
        core_.s_axi_bready = 1;
        core_.s_axi_rready = 1;
        core_.aresetn = 0;
        run(2);
        core_.aresetn = 1;
    }

    void run(std::uint32_t clocks) {
        for (; clocks > 0; --clocks) {
            core_.aclk = 0;
            core_.eval_step();
            core_.aclk = 1;
            core_.eval_step();
        }
    }

    bool read(std::uint32_t offset, std::uint32_t &value) {
        core_.s_axi_araddr = offset;
        core_.s_axi_arvalid = 1;
        for (unsigned clock = 0; clock < bus_timeout; ++clock) {
            const bool taken = core_.s_axi_arready;
            const bool answered = core_.s_axi_rvalid;
            const bool okay = core_.s_axi_rresp == 0;
            value = core_.s_axi_rdata;
            run(1);
            core_.s_axi_arvalid &= !taken;
            if (answered) {
                return okay;
            }
        }
        return false;
    }

    bool write(std::uint32_t offset, std::uint32_t value) {
        core_.s_axi_awaddr = offset;
        core_.s_axi_wdata = value;
        core_.s_axi_awvalid = 1;
        core_.s_axi_wvalid = 1;
        for (unsigned clock = 0; clock < bus_timeout; ++clock) {
            const bool address_taken = core_.s_axi_awready;
            const bool data_taken = core_.s_axi_wready;
            const bool answered = core_.s_axi_bvalid;
            const bool okay = core_.s_axi_bresp == 0;
            run(1);
            core_.s_axi_awvalid &= !address_taken;
            core_.s_axi_wvalid &= !data_taken;
            if (answered) {
                return okay;
            }
        }
        return false;
    }

  private:
    Context context_;
    Vcore core_{&context_};
};

Master &master(void *core) {
    return *static_cast<Master *>(core);
}

} // namespace

[[gnu::visibility("default")]] extern const hetsched::detail::Model hetsched_fpga_model_1{
    4096,
    []() -> void * {
        const std::lock_guard lock(lifetime_mutex);
        return new Master;
    },
    [](void *core) {
        const std::lock_guard lock(lifetime_mutex);
        delete &master(core);
    },
    [](void *core, std::uint32_t offset, std::uint32_t *value) {
        return master(core).read(offset, *value);
    },
    [](void *core, std::uint32_t offset, std::uint32_t value) {
        return master(core).write(offset, value);
    },
    [](void *core, std::uint32_t clocks) { master(core).run(clocks); }};
