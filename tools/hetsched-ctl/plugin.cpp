// SPDX-License-Identifier: MIT
#include "hetsched-ctl/plugin.hpp"

#include "control/format.hpp"
#include "intercept/environment.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <cstring>
#include <memory>

namespace hetsched::ctl {
namespace {

/// The plugin is never unloaded, because the exceptions that it throws refer to its code.
void *plugin_function(std::string_view name, const char *symbol) {
    void *plugin = dlopen(private_file(name).c_str(), RTLD_NOW | RTLD_LOCAL);
    void *function = plugin != nullptr ? dlsym(plugin, symbol) : nullptr;
    if (function == nullptr) {
        fail("cannot load {}: {}; install the libraries that it needs, or build it again", name,
             printable(dlerror()));
    }
    return function;
}

} // namespace

std::string private_file(std::string_view name) {
    const std::unique_ptr<char, void (*)(void *)> self(realpath("/proc/self/exe", nullptr), free);
    const std::string_view program = self ? self.get() : "";
    const std::string path = fmt::format("{}/{}/{}", program.substr(0, program.rfind('/')),
                                         intercept::library_folder, name);
    const std::unique_ptr<char, void (*)(void *)> real(realpath(path.c_str(), nullptr), free);
    if (!real || access(real.get(), R_OK) != 0) {
        fail("cannot read {}: {}; build it with `make`, and keep bin and lib side by side",
             printable(path), std::strerror(errno));
    }
    return real.get();
}

void run_plugin(std::string_view name, const Arguments &arguments) {
    reinterpret_cast<decltype(&hetsched_ctl_run)>(plugin_function(name, "hetsched_ctl_run"))(
        arguments);
}

RecordingWriter load_svg_writer() {
    return reinterpret_cast<RecordingWriter>(
        plugin_function("ctl-svg.so", "hetsched_ctl_write_svg"));
}

} // namespace hetsched::ctl
