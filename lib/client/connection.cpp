// SPDX-License-Identifier: MIT
// Finding a shared host.
#include "client/connection.hpp"

#include <cerrno>
#include <cstdlib>

namespace hetsched::detail {

std::string_view host_setting() {
    const char *setting = secure_getenv("HETSCHED_HOST");
    return setting != nullptr ? setting : "";
}

std::string host_folder() {
    const std::string_view setting = host_setting();
    const bool is_private = setting.starts_with('/') && setting != system_socket;
    const std::string_view socket = is_private ? setting : system_socket_link;
    return std::string(socket.substr(0, socket.rfind('/') + 1));
}

Connected connect_system_socket(std::chrono::milliseconds patience) {
    for (const char *path : {system_socket, system_socket_link}) {
        Connected socket = connect_socket(path, patience);
        if (socket.error != -ENOENT && socket.error != -ECONNREFUSED) {
            return socket;
        }
    }
    return {nullptr, -ENOENT, {}};
}

Connected connect_shared(std::chrono::milliseconds patience) {
    const std::string_view setting = host_setting();
    if (setting == "kernel") {
        return connect_kernel();
    }
    if (setting == "embedded") {
        return {nullptr, -ENOENT,
                "HETSCHED_HOST=embedded gives each program a host of its own, which no other can "
                "reach; unset it, or name a socket"};
    }
    if (!setting.empty()) {
        return connect_socket(std::string(setting), patience);
    }

    Connected kernel = connect_kernel();
    if (kernel.connection || is_out_of_files(kernel.error)) {
        return kernel;
    }
    Connected socket = connect_system_socket(patience);
    if (socket.error != -ENOENT) {
        return socket;
    }
    if (kernel.error != -ENOENT) {
        return kernel;
    }
    return {nullptr, -ENOENT,
            std::string("no host is running: there is no ") + device_path +
                ", and nothing answers at " + system_socket +
                "; start `hetsched-ctl serve`, or load the module"};
}

} // namespace hetsched::detail
