// SPDX-License-Identifier: MIT
#include "hetsched-ctl/cdi/spec.hpp"

#include "client/connection.hpp"
#include "control/errors.hpp"
#include "intercept/environment.hpp"

#include <nlohmann/json.hpp>

#include <sys/stat.h>
#include <sys/sysmacros.h>

namespace hetsched::ctl {
namespace {

/// The oldest that Docker and podman both take.
constexpr const char *cdi_version = "0.3.0";

nlohmann::ordered_json read_only_mount(const std::string &host, std::string_view container) {
    return {{"hostPath", host},
            {"containerPath", container},
            {"options", {"bind", "ro", "nosuid", "nodev", "private"}}};
}

} // namespace

// CDI can only replace a variable, and `exec` in a running container does not get it. So the
// loaders' variables are left alone, and the hook puts the interceptors in place.
std::string cdi_json(const CdiDevice &device) {
    using Json = nlohmann::ordered_json;
    Json edits = Json::object();
    if (!device.host.empty()) {
        edits["env"].push_back("HETSCHED_HOST=" + device.host);
    }
    if (device.has_module) {
        Json node{{"path", detail::device_path}, {"permissions", "rw"}};
        if (device.module_number) {
            node["type"] = "c";
            node["major"] = major(*device.module_number);
            node["minor"] = minor(*device.module_number);
        }
        edits["deviceNodes"].push_back(node);
    }
    edits["mounts"].push_back(read_only_mount(device.library_folder, intercept::container_folder));
    if (!device.socket_folder.empty()) {
        const std::string_view link = detail::system_socket_link;
        edits["mounts"].push_back(
            read_only_mount(device.socket_folder, link.substr(0, link.rfind('/'))));
    }
    const std::string hook = device.library_folder + '/' + cdi_hook_file;
    // runc gives a hook that has no variables those of the image, LD_PRELOAD included.
    edits["hooks"].push_back({{"hookName", "createContainer"},
                              {"path", hook},
                              {"args", Json::array({hook})},
                              {"env", Json::array({"LC_ALL=C"})}});

    const Json spec{{"cdiVersion", cdi_version},
                    {"kind", "hetsched.org/gate"},
                    {"devices", Json::array({{{"name", "all"}, {"containerEdits", edits}}})}};
    try {
        return spec.dump(2) + '\n';
    } catch (const Json::type_error &) {
        fail("a path of the socket or of hetsched is not UTF-8, which JSON needs; rename it");
    }
}

std::optional<dev_t> find_module_number() {
    struct stat status {};
    if (stat(detail::device_path, &status) != 0 || !S_ISCHR(status.st_mode)) {
        return std::nullopt;
    }
    return status.st_rdev;
}

} // namespace hetsched::ctl
