// SPDX-License-Identifier: MIT
// hetsched-ctl cdi
#include "client/connection.hpp"
#include "control/format.hpp"
#include "hetsched-ctl/cdi/socket_folder.hpp"
#include "hetsched-ctl/cdi/spec.hpp"
#include "hetsched-ctl/plugin.hpp"

#include <filesystem>

namespace hetsched::ctl {
namespace {

void print_cdi(const Arguments & /*arguments*/) {
    const std::string host(detail::host_setting());
    CdiDevice device{std::filesystem::path(private_file(cdi_hook_file)).parent_path()};
    if (host == "embedded") {
        fail_usage("HETSCHED_HOST=embedded gives each program a host of its own, which no "
                   "container can reach; unset it, or name a socket");
    }
    if (host == "kernel") {
        device.has_module = true;
        device.host = host;
    } else if (host.empty()) {
        device.has_module = find_module_number().has_value();
        try {
            device.socket_folder = make_socket_folder(detail::system_socket);
        } catch (const std::runtime_error &error) {
            if (!device.has_module) {
                print_message(fmt::format("containers will find no host: {}", error.what()));
            }
        }
    } else {
        const std::string socket = std::filesystem::weakly_canonical(std::filesystem::absolute(
            host == detail::system_socket_link ? detail::system_socket : host));
        device.socket_folder = make_socket_folder(socket);
        device.host = detail::system_socket_link;
    }
    fmt::print("{}", cdi_json(device));
}

} // namespace

Command cdi_command() {
    return {"cdi", "Print the CDI file that schedules containers", {}, print_cdi};
}

} // namespace hetsched::ctl
