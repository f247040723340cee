// SPDX-License-Identifier: MIT
// Runs the tests against a user-space host, in a process of its own.
#include "host.h"

#include "client/connection.hpp"
#include "serve/server.hpp"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

namespace {

struct File {
    std::unique_ptr<hetsched::detail::Connection> connection;
    bool mapped = false;
};

char folder[] = "/tmp/hetsched-abi.XXXXXX";
pid_t server_pid;
std::mutex files_mutex;
std::map<int, File> files;

std::string socket_path() {
    return std::string(folder) + "/socket";
}

File &file(int fd) {
    const std::lock_guard lock(files_mutex);
    return files.at(fd);
}

hetsched::detail::Connection &mapped(int fd) {
    File &task = file(fd);
    if (!task.mapped && task.connection->map() != 0) {
        std::fputs("# cannot map the task's page\n", stderr);
        std::abort();
    }
    task.mapped = true;
    return *task.connection;
}

[[noreturn]] void serve(int ready) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    hetsched::serve::Server server;
    server.listen(socket_path());
    close(ready);
    server.run();
    _exit(EXIT_FAILURE);
}

} // namespace

const char *host_start() {
    int ready[2];
    if (mkdtemp(folder) == nullptr || chmod(folder, 0755) != 0 || pipe(ready) != 0 ||
        (server_pid = fork()) < 0) {
        std::perror("cannot start the host");
        std::exit(EXIT_FAILURE);
    }
    if (server_pid == 0) {
        serve(ready[1]);
    }
    close(ready[1]);
    char byte = 0;
    TEMP_FAILURE_RETRY(read(ready[0], &byte, 1));
    close(ready[0]);
    return nullptr;
}

void host_stop() {
    kill(server_pid, SIGKILL);
    waitpid(server_pid, nullptr, 0);
    unlink(socket_path().c_str());
    unlink((socket_path() + ".lock").c_str());
    rmdir(folder);
}

int host_open() {
    auto connected = hetsched::detail::connect_socket(socket_path());
    if (!connected.connection) {
        return connected.error;
    }
    const int fd = connected.connection->fd();
    const std::lock_guard lock(files_mutex);
    files[fd] = {std::move(connected.connection)};
    return fd;
}

void host_close(int fd) {
    const std::lock_guard lock(files_mutex);
    files.erase(fd);
}

int host_call(int fd, unsigned command, void *arg) {
    return file(fd).connection->call(command, arg);
}

bool host_attention(int fd) {
    return mapped(fd).attention();
}

unsigned host_sharing(int fd) {
    return mapped(fd).sharing();
}
