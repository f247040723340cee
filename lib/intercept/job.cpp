// SPDX-License-Identifier: MIT
// Sessions and process groups say little, since launchers give each rank its own, and a script
// gives the same to all of its commands. So this goes by the variables that launchers set. Their
// values seldom name the job: torchrun's id is "none" by default, and Hydra has none. But the
// nearest ancestor that lacks such a variable is the launcher, whatever wrappers lie between.
#include "intercept/job.hpp"

#include "base/fork.hpp"
#include "intercept/clock.hpp"
#include "intercept/environment.hpp"
#include "intercept/proc_files.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <optional>

namespace hetsched::intercept {
namespace {

using namespace std::string_literals;

/// Bounds the walks, in which a pid may be reused.
constexpr int most_ancestors = 64;

/// Some text that only the processes of one job have, or nothing if the rule does not apply.
using JobKey = std::optional<std::string>;

std::string value_of(const char *variable) {
    const char *value = secure_getenv(variable);
    return value != nullptr ? value : "";
}

std::uint64_t number_in(const char *variable) {
    return std::strtoull(value_of(variable).c_str(), nullptr, 10);
}

std::string proc_file(pid_t pid, const char *name) {
    return read_text("/proc/" + std::to_string(pid) + '/' + name);
}

ProcessStat parent_of(const ProcessStat &process) {
    return ProcessStat::parse(process.parent != 0 ? proc_file(process.parent, "stat") : "");
}

std::string namespace_at(const std::string &path) {
    struct stat status {};
    return std::to_string(stat(path.c_str(), &status) == 0 ? status.st_ino : 0);
}

/// A pid alone is not enough, since containers repeat them.
std::string key_of(const ProcessStat &process) {
    const std::string pid = std::to_string(process.pid);
    return pid + ' ' + std::to_string(process.start_time) + ' ' +
           namespace_at("/proc/" + pid + "/ns/pid");
}

/// Not true of another user's process, or of one that has written its title over its environment.
bool is_known_to_lack(const ProcessStat &process, const char *variable) {
    const std::string environment = '\0' + proc_file(process.pid, "environ");
    return environment.find('=') != std::string::npos &&
           environment.find("\0"s + variable + '=') == std::string::npos;
}

/// The launcher that set the variable, or else the last ancestor that can be seen.
JobKey by_launcher(const ProcessStat &self, const char *variable) {
    if (secure_getenv(variable) == nullptr) {
        return std::nullopt;
    }
    if (self.pid == 0) {
        return std::to_string(getppid());
    }
    ProcessStat launcher = self;
    for (int i = 0; i < most_ancestors; ++i) {
        const ProcessStat parent = parent_of(launcher);
        launcher = parent.pid != 0 ? parent : launcher;
        if (parent.pid == 0 || is_known_to_lack(parent, variable)) {
            break;
        }
    }
    return key_of(launcher);
}

/// Also `accelerate launch` and `python -m torch.distributed.launch`, which are built on it.
JobKey by_torchrun(const ProcessStat &self) {
    const JobKey agent = by_launcher(self, "TORCHELASTIC_RUN_ID");
    return agent ? *agent + ' ' + value_of("TORCHELASTIC_RUN_ID") : agent;
}

/// Hydra is the launcher of MPICH, MVAPICH and Intel MPI.
JobKey by_mpirun(const ProcessStat &self) {
    // With the address of its server, PMIx's name for a job is unique, even if each rank has a
    // container of its own. MPI_Init() sets both in a program that no launcher has started.
    const std::string server = value_of("PMIX_SERVER_URI2");
    if (!server.empty() && secure_getenv("OMPI_COMM_WORLD_RANK") != nullptr) {
        return value_of("PMIX_NAMESPACE") + ' ' + server;
    }
    for (const char *variable : {"MPI_LOCALRANKID", "PMI_RANK", "OMPI_COMM_WORLD_RANK"}) {
        if (JobKey key = by_launcher(self, variable)) {
            return key;
        }
    }
    return std::nullopt;
}

/// The address at which PyTorch's ranks meet, which two jobs cannot share. DeepSpeed's launcher and
/// Lightning set it, as do scripts that start ranks themselves. Shells often export it too.
JobKey by_rendezvous() {
    if (value_of("MASTER_PORT").empty() || number_in("WORLD_SIZE") < 2) {
        return std::nullopt;
    }
    return value_of("MASTER_ADDR") + ':' + value_of("MASTER_PORT") + ' ' +
           namespace_at("/proc/self/ns/net");
}

/// Whether the process runs a part of its parent's program, as those of Python's multiprocessing
/// do. vLLM's write a title over their arguments. A daemon, too, is a fork, but leaves the group.
bool is_worker(const ProcessStat &process, const ProcessStat &parent) {
    if (process.only_forked && process.group == parent.group) {
        return true;
    }
    const std::string arguments = proc_file(process.pid, "cmdline");
    return arguments.starts_with("VLLM::") || arguments.ends_with("\0--multiprocessing-fork\0"s) ||
           arguments.find("from multiprocessing.forkserver import main;") != std::string::npos;
}

std::string by_program(const ProcessStat &self) {
    if (self.pid == 0) {
        return std::to_string(getpid()) + ' ' +
               std::to_string(Clock::now().time_since_epoch().count());
    }
    ProcessStat main = self;
    for (int i = 0; i < most_ancestors; ++i) {
        const ProcessStat parent = parent_of(main);
        if (parent.pid == 0 || !is_worker(main, parent)) {
            break;
        }
        main = parent;
    }
    return key_of(main);
}

/// The kernel of the notebook that this process belongs to. Jupyter tells kernels its own pid.
/// Tasks that a notebook starts with srun inherit that, but are not its descendants.
JobKey by_notebook(const ProcessStat &self) {
    const std::uint64_t server = number_in("JPY_PARENT_PID");
    ProcessStat kernel = self;
    for (int i = 0; server != 0 && kernel.pid != 0 && i < most_ancestors; ++i) {
        if (static_cast<std::uint64_t>(kernel.parent) == server) {
            return key_of(kernel);
        }
        kernel = parent_of(kernel);
    }
    return std::nullopt;
}

/// FNV-1a. Ranks may have different builds of this library, so std::hash would not do.
std::uint64_t number_for(const std::string &key) {
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const unsigned char byte : key) {
        hash = (hash ^ byte) * 0x100000001b3;
    }
    return hash | std::uint64_t{1} << 63; // above Slurm's numbers, and not zero
}

std::uint64_t find_job() {
    const ProcessStat self = ProcessStat::parse(read_text("/proc/self/stat"));
    if (const std::uint64_t slurm_job = number_in("SLURM_JOB_ID")) {
        const JobKey notebook = by_notebook(self);
        return notebook ? number_for(*notebook) : slurm_job;
    }
    if (const std::uint64_t run = number_in(job_variable)) {
        return run;
    }
    JobKey key = by_torchrun(self);
    key = key ? key : by_mpirun(self);
    key = key ? key : by_rendezvous();
    return number_for(key ? *key : by_program(self));
}

struct OwnJob {
    std::uint64_t number = find_job();
};

} // namespace

std::uint64_t job_number() {
    return detail::per_process<OwnJob>().number;
}

} // namespace hetsched::intercept
