// SPDX-License-Identifier: MIT
// hetsched-cdi-hook, which an OCI runtime runs as a createContainer hook: as root, in the
// container's mount namespace, once its mounts are made and before its root changes.
//
// It runs none of the image's programs, and follows its links only within its root. Whatever goes
// wrong, the container starts; /.hetsched/report or the system's log then says why it is not
// scheduled, since runtimes discard the output of a hook that succeeds.
#include "base/text.hpp"
#include "client/connection.hpp"
#include "hetsched-ctl/cdi/hook/search.hpp"
#include "hetsched-ctl/cdi/hook/steps.hpp"

#include <sys/wait.h>
#include <syslog.h>

#include <cstring>
#include <filesystem>
#include <iostream>

namespace hetsched::ctl::hook {
namespace {

constexpr unsigned most_seconds = 30;

/// The service's CDI file has the module's number, which another driver may get once it is
/// unloaded.
void remove_stale_node(const Container &container) {
    const File node = container.find(detail::device_path);
    const File devices = container.find("/dev");
    if (S_ISCHR(node.status().st_mode) && !container.owns(devices) &&
        node.status().st_rdev != File::on_host(detail::device_path).status().st_rdev) {
        unlinkat(devices.fd(), std::filesystem::path(detail::device_path).filename().c_str(), 0);
    }
}

/// Returns whether it succeeded.
bool attempt(Setup &setup, void (*step)(Setup &), const std::string &otherwise) {
    try {
        step(setup);
        return true;
    } catch (const std::exception &error) {
        setup.report += otherwise + ": " + error.what() + '\n';
        return false;
    }
}

void set_up_container() {
    const Container container(std::cin);
    const std::string library_folder =
        std::filesystem::read_symlink("/proc/self/exe").parent_path();
    const OwnFolder own(container, File::on_host(library_folder));
    remove_stale_node(container);

    Setup setup{container, own, library_folder, library_folders(container)};
    if (attempt(setup, add_interceptors, "Nothing is scheduled")) {
        attempt(setup, cover_cuda_drivers, "CUDA is not scheduled");
        attempt(setup, list_opencl_layer, "OpenCL is not scheduled");
    }
    own.add_file("report", setup.report, 0644);
    own.seal();
}

/// A child does the work, since the container's limits or a stalled volume may end it. The drivers
/// are covered only once all that the shim needs is in place.
void set_up_in_child() {
    const pid_t child = fork();
    require(child >= 0, "start a process");
    if (child == 0) {
        alarm(most_seconds);
        set_up_container();
    } else if (int status = 0; waitpid(child, &status, 0) == child && WIFSIGNALED(status)) {
        throw std::runtime_error(strsignal(WTERMSIG(status)));
    }
}

} // namespace
} // namespace hetsched::ctl::hook

int main(int argc, char ** /*argv*/) {
    if (argc != 1 || isatty(STDIN_FILENO) != 0) {
        std::cerr << "hetsched-cdi-hook: only a container runtime runs this; see hetsched-ctl(1)\n";
        return 2;
    }
    umask(022);
    try {
        hetsched::ctl::hook::set_up_in_child();
    } catch (const std::exception &error) {
        openlog("hetsched-cdi-hook", LOG_PERROR, LOG_DAEMON);
        syslog(LOG_WARNING, "a container may not be scheduled: %s",
               hetsched::detail::escape_controls(error.what()).c_str());
    }
    return 0;
}
