// SPDX-License-Identifier: MIT
// Prints the job that a gate would name. With an argument, Python's multiprocessing is imitated:
//
//   fork     two forked children print theirs too
//   daemon   likewise, but they leave the process group
//   spawn    likewise, but they execute this program as that module's workers do
//   vllm     likewise, with the title of vLLM's workers
//   server   likewise, but as that module's fork server
//   command  likewise, but as ordinary commands
//
// With "--helper", it prints only the result of starting a helper.
#include "intercept/job.hpp"
#include "intercept/park/helper_process.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <iostream>

int main(int argc, char **argv) {
    if (argc == 2 && std::string_view(argv[1]) == "--helper") {
        std::cout << hetsched::intercept::park::HelperProcess().start({"/bin/true"}, {}) << '\n';
        return 0;
    }
    const std::string how = argc == 2 && argv[1][0] != '-' ? argv[1] : "";
    for (int i = 0; i < 2 && !how.empty(); ++i) {
        if (fork() != 0) {
            wait(nullptr);
            continue;
        }
        if (how != "fork" && how != "command") {
            setsid();
        }
        if (how == "server") {
            execl(argv[0], argv[0], "-c", "from multiprocessing.forkserver import main; main(3)",
                  nullptr);
        } else if (how != "fork" && how != "daemon") {
            execl(argv[0], how == "vllm" ? "VLLM::Worker_TP0" : argv[0],
                  how == "spawn" ? "--multiprocessing-fork" : nullptr, nullptr);
        }
        break;
    }
    std::cout << std::to_string(hetsched::intercept::job_number()) + '\n';
}
