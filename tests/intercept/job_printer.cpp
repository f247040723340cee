// SPDX-License-Identifier: MIT
// Prints the job that a gate would name. With an argument, Python's multiprocessing is imitated:
//
//   fork     two forked children print theirs too
//   daemon   likewise, but they leave the process group
//   spawn    likewise, but they execute this program as that module's workers do
//   vllm     likewise, with the title of vLLM's workers
//   command  likewise, but as ordinary commands
#include "intercept/job.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <iostream>

int main(int argc, char **argv) {
    const std::string how = argc == 2 && argv[1][0] != '-' ? argv[1] : "";
    for (int i = 0; i < 2 && !how.empty(); ++i) {
        if (fork() != 0) {
            wait(nullptr);
            continue;
        }
        if (how != "fork" && how != "command") {
            setsid();
        }
        if (how != "fork" && how != "daemon") {
            execl(argv[0], how == "vllm" ? "VLLM::Worker_TP0" : argv[0],
                  how == "spawn" ? "--multiprocessing-fork" : nullptr, nullptr);
        }
        break;
    }
    std::cout << std::to_string(hetsched::intercept::job_number()) + '\n';
}
