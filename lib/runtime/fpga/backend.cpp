// SPDX-License-Identifier: MIT
// The FPGA back end: from a unit to the simulator, a configured board or an OpenCL accelerator.
#include "base/abi.hpp"
#include "base/text.hpp"
#include "devices/fpga.hpp"
#include "devices/hardware.hpp"
#include "runtime/fpga/session.hpp"

namespace hetsched::detail {
namespace {

constexpr std::size_t longest_image_name = 64;

bool is_accelerator(const Hardware &device) {
    return device.type == DeviceType::accelerator;
}

bool is_only_simulated() {
    try {
        if (!read_fpga_config().boards.empty()) {
            return false;
        }
    } catch (const Error &) {
        // open_fpga() reports it, if the task comes to need it.
    }
    return std::ranges::none_of(local_hardware(), is_accelerator);
}

/// The name goes into a path and a privileged loader's arguments, and may come from anywhere.
void check_image_name(const fpga::Image &image) {
    if ((!image.name.empty() || image.binaries.empty()) &&
        !is_plain_name(image.name, longest_image_name)) {
        throw Error(Errc::usage, "an FPGA image cannot be named " + safely_quoted(image.name) +
                                     "; use 1 to 64 letters, digits and \"_-.\", beginning with a "
                                     "letter or digit");
    }
}

std::unique_ptr<Session> open_board(std::string_view unit, std::string_view board,
                                    const fpga::Image &image) {
    FpgaConfig config;
    try {
        config = read_fpga_config();
    } catch (const Error &error) {
        throw Error(Errc::no_unit, error.what());
    }
    const auto found = std::ranges::find(config.boards, board, &BoardConfig::name);
    if (found == config.boards.end()) {
        throw Error(Errc::no_unit, config.path + " has no board " + safely_quoted(board) +
                                       "; describe it there, or add the simulated FPGA with "
                                       "`hetsched-ctl unit scan`");
    }
    return open_window_session(unit, *found, image);
}

std::unique_ptr<Session> open_accelerator(std::string_view unit, std::string_view identity,
                                          const fpga::Image &image) {
    if (drivers_are_inherited()) {
        throw Error(Errc::no_unit, opencl_backend.why_unavailable());
    }
    for (const Hardware &device : local_hardware()) {
        if (is_accelerator(device) && (identity == device.identity() || identity == device.pci)) {
            return open_accelerator_session(unit, device.opencl, image);
        }
    }
    throw Error(Errc::no_unit, "this process finds no OpenCL accelerator " + std::string(identity) +
                                   "; check its driver and its permissions");
}

/// Only a unit that is shown as simulated runs on the simulator. One with no identity is the board
/// of the same name.
std::unique_ptr<Session> open_fpga(const Definition &task, const hetsched_unit &unit) {
    const fpga::Image image = task.fpga_image.value_or(fpga::Image{});
    check_image_name(image);
    const auto name = text(unit.name);
    const auto identity = text(unit.identity);
    if ((unit.flags & HETSCHED_UNIT_SIMULATED) != 0) {
        return open_window_session(name, read_fpga_config().simulator, image);
    }
    if (identity.empty() || identity.starts_with(board_identity_prefix)) {
        return open_board(
            name, identity.empty() ? name : identity.substr(board_identity_prefix.size()), image);
    }
    return open_accelerator(name, identity, image);
}

/// The simulator is always there.
const char *why_no_fpga() {
    return nullptr;
}

} // namespace

constinit const Backend fpga_backend{why_no_fpga, is_only_simulated, open_fpga};

} // namespace hetsched::detail
