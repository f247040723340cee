// SPDX-License-Identifier: MIT
// hetsched-ctl enable | disable. They are no plugin, since `disable` must work when files are
// missing.
#include "base/fd.hpp"
#include "base/spawn.hpp"
#include "control/format.hpp"
#include "hetsched-ctl/enable/loader.hpp"
#include "hetsched-ctl/enable/variables.hpp"
#include "hetsched-ctl/plugin.hpp"
#include "intercept/environment.hpp"

#include <fcntl.h>
#include <link.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <array>
#include <cstring>
#include <ranges>
#include <set>
#include <sstream>

namespace hetsched::ctl {
namespace {

constexpr Option root_option{"--root", "DIR", "Change the system in DIR, not this one"};

/// Names the folders that `enable` made outside its own, as the loader's drop-in does too.
constexpr const char *made_folders_note = HETSCHED_LOADER_FOLDER "/folders";
constexpr std::string_view made_folder = "# Made the folder ";
/// The folder from which the libraries were copied, for `make uninstall`.
constexpr const char *source_note = HETSCHED_LOADER_FOLDER "/source";

/// Lets one command at a time change a root. Any user could lock the machine's / for ever, so there
/// the lock is a private file, which exists only while it is held.
class RootLock {
  public:
    explicit RootLock(const Root &root) : is_file_(root.folder().empty()) {
        const std::string path = is_file_ ? lock_file : root.folder();
        for (struct stat status{}; status.st_nlink == 0;) {
            fd_ = Fd(open(path.c_str(), O_CLOEXEC | (is_file_ ? O_RDWR | O_CREAT : 0), 0600));
            if (!fd_ || fstat(fd_.get(), &status) != 0) {
                fail("cannot lock {}: {}", printable(path), std::strerror(errno));
            }
            flock(fd_.get(), LOCK_EX);
            fstat(fd_.get(), &status);
        }
    }
    RootLock(const RootLock &) = delete;
    RootLock &operator=(const RootLock &) = delete;
    ~RootLock() {
        if (is_file_) {
            unlink(lock_file);
        }
    }

  private:
    static constexpr const char *lock_file = "/etc/.hetsched.lock";
    bool is_file_;
    Fd fd_;
};

Root given_root(const Arguments &arguments) {
    Root root(arguments.has(root_option.name) ? arguments.at(root_option.name) : "/");
    if (root.folder().empty() && geteuid() != 0) {
        fail("only root can change how this machine starts programs; use sudo");
    }
    return root;
}

/// Of those in our own folder, it has only one.
std::vector<std::string> files_to_write(const Root &root) {
    std::vector<std::string> paths = files_for_variables(root);
    paths.insert(paths.end(),
                 {loader_drop_in, loader_configuration, HETSCHED_LOADER_CACHE, made_folders_note});
    return paths;
}

/// A library that can be opened but not mapped would end the dynamic linker's search.
void check_executable(const Root &root) {
    std::string folder = root.resolve(machine_shim);
    while (!root.has(folder)) {
        folder = parent_of(folder);
    }
    struct statvfs mount {};
    if (root.folder().empty() && statvfs(folder.c_str(), &mount) == 0 &&
        (mount.f_flag & ST_NOEXEC) != 0) {
        fail("libraries in {} cannot be loaded, since it is mounted noexec; mount a folder that "
             "is not at {}",
             printable(folder), HETSCHED_LOADER_FOLDER);
    }
}

struct Copy {
    const char *source; ///< in lib/hetsched
    const char *path;
    mode_t mode;
    std::string contents{};
};

/// The linker writes the table of sections last.
bool is_whole_binary(const std::string &contents) {
    ElfW(Ehdr) header{};
    contents.copy(reinterpret_cast<char *>(&header), sizeof header);
    return hetsched_is_native({contents.data(), contents.size()}) &&
           contents.size() >= header.e_shoff + (std::size_t{header.e_shnum} * header.e_shentsize);
}

/// Each works with any release of the others. With `optional`, those that are missing are left out.
std::vector<Copy> read_libraries(bool optional) {
    const Root machine("/");
    std::vector<Copy> copies;
    for (Copy copy :
         {Copy{"libhetsched-machine-cuda.so", machine_shim, 0644},
          Copy{"libhetsched-machine-entry.so", alias_entry_copy, 0644},
          Copy{"libhetsched-machine-opencl.so", machine_layer, 0644},
          Copy{intercept::park_helper_file, HETSCHED_LOADER_FOLDER "/lib/hetsched-park", 0755}}) {
        try {
            const std::string source = private_file(copy.source);
            copy.contents = machine.read(source).value_or("");
            if (!is_whole_binary(copy.contents)) {
                fail("{} is damaged; install hetsched again", printable(source));
            }
            if (copies.empty()) {
                copies.push_back({"", source_note, 0644, parent_of(source) + '\n'});
            }
            copies.push_back(std::move(copy));
        } catch (const std::runtime_error &) {
            if (!optional) {
                throw;
            }
        }
    }
    return copies;
}

std::set<std::string> made_folders(const Root &root) {
    std::set<std::string> folders;
    for (const char *note : {made_folders_note, loader_drop_in}) {
        std::istringstream lines(root.read(note).value_or(""));
        for (std::string line; std::getline(lines, line);) {
            if (line.starts_with(made_folder)) {
                folders.insert(line.substr(made_folder.size()));
            }
        }
    }
    return folders;
}

/// For the folders that have been made, and those that are about to be.
std::string made_folders_lines(const Root &root) {
    std::set<std::string> folders = made_folders(root);
    for (const std::string &path : files_to_write(root)) {
        for (std::string folder = parent_of(root.resolve(path)); !root.has(folder);
             folder = parent_of(folder)) {
            folders.insert(folder);
        }
    }
    folders.erase(root.resolve(HETSCHED_LOADER_FOLDER));
    std::string lines;
    for (const std::string &folder : folders) {
        lines += fmt::format("{}{}\n", made_folder, folder);
    }
    return lines;
}

void reload_systemd(const Root &root) {
    if (!root.folder().empty() || !root.has("/run/systemd/system")) {
        return;
    }
    const auto succeeds = [](const std::vector<std::string> &command) {
        return detail::wait_for_exit(detail::spawn(command, {.isolated = true})) == 0;
    };
    if (!succeeds({"systemctl", "daemon-reload"})) {
        print_message(
            "systemd has not read its configuration again; run `systemctl daemon-reload`");
    }
    // A user's manager may outlive every login. SIGHUP makes it reload.
    if (!succeeds({"systemctl", "kill", "--kill-who=main", "--signal=HUP", "user@*.service"})) {
        print_message("users' services get the change after `systemctl --user daemon-reload`");
    }
}

/// Runs `change`, and says what it changed even if it fails. Our own folder counts as one thing.
bool change_and_report(Root &root, const std::function<void()> &change) {
    const std::string own = printable(root.real(HETSCHED_LOADER_FOLDER));
    const bool had_own = root.has(HETSCHED_LOADER_FOLDER);
    const std::string for_systemd = root.version(systemd_drop_in);
    const auto report = [&] {
        bool changed_own = false;
        for (const std::string &line : root.changes()) {
            if (line.find(own) == std::string::npos) {
                fmt::print("{}\n", line);
            } else if (!std::exchange(changed_own, true)) {
                const char *verb = had_own ? "changed" : "created";
                fmt::print("{} {}\n", root.has(HETSCHED_LOADER_FOLDER) ? verb : "removed", own);
            }
        }
    };
    try {
        change();
    } catch (const std::runtime_error &) {
        report();
        throw;
    }
    report();
    if (root.version(systemd_drop_in) != for_systemd) {
        reload_systemd(root);
    }
    return !root.changes().empty();
}

void enable_machine(const Arguments &arguments) {
    Root root = given_root(arguments);
    const bool refresh = arguments.has("--refresh");
    const RootLock lock(root);
    const bool was_enabled = root.has(loader_drop_in);
    if (refresh && !was_enabled) {
        return;
    }
    const std::vector<Copy> libraries = read_libraries(refresh);
    if (!refresh) { // which follows the driver even if it then fails on another file
        for (const std::string &path : files_to_write(root)) {
            root.check_writable(path);
        }
    }
    check_executable(root);

    std::string driver;
    const bool changed = change_and_report(root, [&] {
        const std::string folders = made_folders_lines(root);
        root.write(made_folders_note, folders);
        for (const Copy &copy : libraries) {
            root.write(copy.path, copy.contents, copy.mode);
        }
        configure_loader(root, folders);
        driver = link_shim(root);
        set_variables(root);
    });
    if (const std::string first = first_cached_cuda(root); !driver.empty() && first != shim_link) {
        print_message(fmt::format("CUDA programs are not scheduled, since the loader finds {} "
                                  "before the shim; `hetsched-ctl doctor` says more",
                                  printable(first)));
    }
    if (refresh) {
        return;
    }
    if (!changed) {
        fmt::print("Enabled already; nothing changed.\n");
        return;
    }
    fmt::print("Enabled. Programs that are running now stay as they are.\n");
    if (driver.empty()) {
        fmt::print("CUDA: there is no driver. The service notices when one is installed.\n");
    } else {
        fmt::print("CUDA: programs are scheduled from now on, with {}.\n", printable(driver));
    }
    fmt::print("OpenCL: users must log in again, and services such as Jupyter be restarted.\n");
}

void disable_machine(const Arguments &arguments) {
    Root root = given_root(arguments);
    const RootLock lock(root);
    if (root.has(loader_drop_in)) {
        root.check_writable(loader_drop_in);
        root.check_writable(HETSCHED_LOADER_CACHE);
    }
    const bool changed = change_and_report(root, [&] {
        const std::set<std::string> folders = made_folders(root);
        unlink_shim(root);
        remove_variables(root);
        // The note is in our folder, so that goes as late as it can.
        for (const std::string &folder : std::views::reverse(folders)) {
            root.remove_if_empty(folder);
        }
        for (const std::string &name : root.list(HETSCHED_LOADER_FOLDER)) {
            root.remove(HETSCHED_LOADER_FOLDER "/" + name);
        }
        root.remove_if_empty(HETSCHED_LOADER_FOLDER); // unless it is a mount point
        for (const std::string &folder : std::views::reverse(folders)) {
            root.remove_if_empty(folder);
        }
    });
    fmt::print("{}\n", changed ? "Disabled. Programs that are running now stay scheduled."
                               : "Disabled already; nothing changed.");
}

} // namespace

Command enable_command() {
    return {"enable",
            "Schedule every CUDA and OpenCL program by default",
            {root_option,
             {"--refresh", nullptr, "Only if it is enabled: follow an upgrade or a new driver"}},
            enable_machine};
}

Command disable_command() {
    return {"disable",
            "Undo enable, and restore the files that it changed",
            {root_option},
            disable_machine};
}

} // namespace hetsched::ctl
