// SPDX-License-Identifier: MIT
// hetsched-park, which the CUDA shim starts to have its process parked and restored.
#include "intercept/park/helper/commands.hpp"

#include <dirent.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <vector>

namespace {

using namespace hetsched::intercept::park;

/// A pipe, a lock or a device of the program's must close when the program closes it.
void close_inherited_files() {
    DIR *folder = opendir("/proc/self/fd");
    if (folder == nullptr) {
        return;
    }
    while (const dirent *entry = readdir(folder)) {
        if (const int fd = std::atoi(entry->d_name); fd > helper_socket && fd != dirfd(folder)) {
            close(fd);
        }
    }
    closedir(folder);
}

void leave_program_behind() {
    close_inherited_files();
    std::signal(SIGCHLD, SIG_DFL);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, nullptr);
    // A driver that crashes the throwaway process must leave no file in the program's folder.
    const rlimit none{};
    setrlimit(RLIMIT_CORE, &none);
}

} // namespace

int main(int argc, char **argv) {
    const std::vector<std::string> words(argv, argv + argc);
    struct stat status {};
    if (words.size() != 5 || (words[1] != serve_command && words[1] != probe_command) ||
        fstat(helper_socket, &status) != 0 || !S_ISSOCK(status.st_mode)) {
        constexpr std::string_view usage = "hetsched-park: only the CUDA shim of the same release "
                                           "starts this program; use `hetsched-ctl park PID`\n";
        return write(STDERR_FILENO, usage.data(), usage.size()) > 0 ? 2 : 1;
    }
    leave_program_behind();
    if (words[1] == serve_command) {
        serve(words[2], {std::atoi(argv[3]), std::strtoull(argv[4], nullptr, 10)});
    } else {
        probe({words[0], words[2], words[3]}, words[4] == "again");
    }
    // The driver's exit handlers have nothing to save, and may wait for the process.
    _exit(0);
}
