// SPDX-License-Identifier: MIT
// Keeps /run/cdi/hetsched.json current. The file says nothing of drivers, which the hook finds as
// each container starts, and it stays when the service stops.
#include "base/fd.hpp"
#include "client/connection.hpp"
#include "control/errors.hpp"
#include "hetsched-ctl/cdi/socket_folder.hpp"
#include "hetsched-ctl/cdi/spec.hpp"
#include "hetsched-ctl/watch/duties.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include <cstring>
#include <filesystem>
#include <fstream>

namespace hetsched::ctl {
namespace {

constexpr const char *cdi_folder = "/run/cdi";
constexpr const char *cdi_file = "/run/cdi/hetsched.json";
/// Runtimes read every file there whose name ends in .json or .yaml.
constexpr const char *cdi_draft = "/run/cdi/.hetsched.new";

/// This plugin lies in lib/hetsched. /proc/self/exe would lead nowhere after an upgrade.
std::string plugin_folder() {
    Dl_info self{};
    if (dladdr(cdi_file, &self) == 0) {
        fail("cannot find the folder of the watcher's own library");
    }
    return std::filesystem::path(self.dli_fname).parent_path();
}

void replace_cdi_file(const std::string &text) {
    std::ifstream old(cdi_file);
    if (std::string(std::istreambuf_iterator<char>(old), {}) == text) {
        return;
    }
    unlink(cdi_draft);
    const Fd draft(open(cdi_draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    errno = draft ? ENOSPC : errno; // a short write sets none
    if (!draft || write(draft.get(), text.data(), text.size()) != std::ssize(text) ||
        fchmod(draft.get(), 0644) != 0 || rename(cdi_draft, cdi_file) != 0) {
        const int error = errno;
        unlink(cdi_draft);
        fail("cannot write {}: {}", cdi_file, std::strerror(error));
    }
}

void update_cdi_file(const std::string &library_folder) {
    const std::optional<dev_t> number = find_module_number();
    // Even beside the module, so that running containers find a `serve` that takes its place.
    replace_cdi_file(cdi_json({.library_folder = library_folder,
                               .socket_folder = make_socket_folder(detail::system_socket),
                               .has_module = number.has_value(),
                               .module_number = number}));
}

/// Reads the events that are waiting. Returns whether any may concern the file.
bool has_cdi_event(const Fd &notifications) {
    alignas(inotify_event) std::array<char, 4096> buffer{};
    bool found = false;
    for (ssize_t size = 0; (size = read(notifications.get(), buffer.data(), buffer.size())) > 0;) {
        for (const char *at = buffer.data(); at < buffer.data() + size;) {
            const auto &event = *reinterpret_cast<const inotify_event *>(at);
            const std::string_view name = event.len != 0 ? event.name : "";
            // An overflow of the queue has no name.
            found = found || name.empty() || name == "cdi" || name.starts_with("hetsched");
            at += sizeof event + event.len;
        }
    }
    return found;
}

} // namespace

void keep_cdi_file(const std::stop_token &stop) {
    const std::string library_folder = plugin_folder();
    const Fd stopped(eventfd(0, EFD_CLOEXEC));
    const Fd notifications(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    int error = stopped && notifications ? 0 : errno;
    const std::stop_callback on_stop(stop, [&] { eventfd_write(stopped.get(), 1); });

    while (!stop.stop_requested()) {
        if (mkdir(cdi_folder, 0700) == 0) {
            chmod(cdi_folder, 0755);
        }
        // Before the update, so that no change falls between the two.
        constexpr std::uint32_t names = IN_CREATE | IN_DELETE | IN_MOVE;
        for (const auto &[folder, events] : {std::pair("/dev", names), std::pair("/run", names),
                                             std::pair(cdi_folder, names | IN_CLOSE_WRITE)}) {
            if (error == 0 && inotify_add_watch(notifications.get(), folder, events) < 0) {
                error = errno;
            }
        }
        update_cdi_file(library_folder);
        if (error != 0) {
            fail("cannot watch for changes to {}: {}", cdi_file, std::strerror(error));
        }
        std::array<pollfd, 2> waiting{
            {{notifications.get(), POLLIN, 0}, {stopped.get(), POLLIN, 0}}};
        while (!stop.stop_requested() && !has_cdi_event(notifications)) {
            poll(waiting.data(), waiting.size(), -1);
        }
    }
}

} // namespace hetsched::ctl
