// SPDX-License-Identifier: MIT
// The device hetsched.org/gate=all, in the JSON of the Container Device Interface.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace hetsched::ctl {

/// In lib/hetsched; see hook/main.cpp.
inline constexpr const char *cdi_hook_file = "hetsched-cdi-hook";

struct CdiDevice {
    /// The absolute path of lib/hetsched.
    std::string library_folder;
    /// From make_socket_folder(); empty for none.
    std::string socket_folder{};
    /// The container's HETSCHED_HOST; empty to leave it alone.
    std::string host{};
    /// Whether the container gets /dev/hetsched.
    bool has_module = false;
    /// Without it, no container starts while the module is unloaded. It holds for one boot only.
    std::optional<dev_t> module_number{};
};

std::string cdi_json(const CdiDevice &device);

/// The number of /dev/hetsched, if that exists.
std::optional<dev_t> find_module_number();

} // namespace hetsched::ctl
