// SPDX-License-Identifier: MIT
// Which processes are one job.
#include "fixture.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <sstream>

namespace hetsched::test {
namespace {

using Sizes = std::vector<int>;

/// The sizes of the jobs that the script's `$job` commands are in, smallest first. In the script,
/// `launch VARIABLES...` starts three ranks: one plain, one in a session of its own, and one behind
/// two wrappers.
Sizes jobs_of(const std::string &script) {
    const std::string launcher = R"(
        env "$@" "$job" &
        env "$@" setsid -w "$job" &
        env "$@" sh -c 'sh -c "setsid -w $job; true"; true' &
        wait)";
    const Result result =
        support::run({"sh", "-ec", R"(launch() { sh -c "$launcher" sh "$@"; }; )" + script},
                     {.env = {{"job", built("tests/job-printer")},
                              {"launcher", launcher},
                              {"SLURM_JOB_ID", std::nullopt},
                              {"HETSCHED_RUN_JOB", std::nullopt}}},
                     2min);
    EXPECT_EQ(result.status, 0) << result.err;
    std::map<std::uint64_t, int> members;
    std::istringstream numbers(result.out);
    for (std::uint64_t job = 0; numbers >> job;) {
        ++members[job];
    }
    EXPECT_FALSE(members.contains(0));
    Sizes sizes;
    sizes.reserve(members.size());
    for (const auto &[job, count] : members) {
        sizes.push_back(count);
    }
    std::ranges::sort(sizes);
    return sizes;
}

bool succeeds(const std::string &command) {
    return support::run({"sh", "-c", command}).status == 0;
}

TEST(Jobs, CommandsOfOneShellAreApart) {
    EXPECT_EQ(jobs_of("$job & $job & wait; $job | cat"), (Sizes{1, 1, 1}));
    EXPECT_EQ(jobs_of("launch MASTER_ADDR=localhost MASTER_PORT=29500"), (Sizes{1, 1, 1}));
    EXPECT_EQ(jobs_of("launch MASTER_PORT=9994 RANK=0 WORLD_SIZE=1"), (Sizes{1, 1, 1}));
}

TEST(Jobs, EachTorchrunIsOneThoughTheirVariablesAreEqual) {
    const std::string torchrun =
        "launch TORCHELASTIC_RUN_ID=none MASTER_ADDR=127.0.0.1 MASTER_PORT=29500 WORLD_SIZE=3";
    EXPECT_EQ(jobs_of(torchrun + " & " + torchrun + "; wait"), (Sizes{3, 3}));
}

TEST(Jobs, RanksThatMeetAtOneAddressAreOne) {
    const std::string ranks = "launch MASTER_ADDR=127.0.0.1 WORLD_SIZE=3 MASTER_PORT=";
    EXPECT_EQ(jobs_of(ranks + "29500; " + ranks + "29501"), (Sizes{3, 3}));
}

TEST(Jobs, EachOfOpenMpisIsOne) {
    if (!succeeds("command -v mpirun.openmpi")) {
        GTEST_SKIP() << "Open MPI is not installed";
    }
    const std::string mpirun = "mpirun.openmpi --allow-run-as-root --oversubscribe -n 2 $job : "
                               "-n 1 sh -c 'setsid -w $job; true'; ";
    EXPECT_EQ(jobs_of(mpirun + mpirun), (Sizes{3, 3}));
}

TEST(Jobs, EachOfHydrasIsOne) {
    if (!succeeds("command -v mpiexec.hydra")) {
        GTEST_SKIP() << "MPICH is not installed";
    }
    const std::string ranks = " -n 2 $job : -n 1 sh -c 'setsid -w $job; true'; ";
    EXPECT_EQ(jobs_of("mpiexec.hydra" + ranks + "mpiexec.hydra" + ranks +
                      "mpiexec.hydra -pmi-port" + ranks),
              (Sizes{3, 3, 3}));
}

TEST(Jobs, WorkersBelongToTheirProgram) {
    EXPECT_EQ(jobs_of("$job fork; $job spawn; $job spawn; $job vllm"), (Sizes{3, 3, 3, 3}));
    EXPECT_EQ(jobs_of("$job daemon; $job command"), Sizes(6, 1));
}

TEST(Jobs, WorkersFromPythonsForkServerBelongToTheirProgram) {
    EXPECT_EQ(jobs_of("$job server; $job server"), (Sizes{3, 3}));
}

TEST(Jobs, AllOfASlurmJobOrARunIsOne) {
    EXPECT_EQ(jobs_of("export SLURM_JOB_ID=7; $job; launch PMI_RANK=0; SLURM_JOB_ID=8 $job"),
              (Sizes{1, 4}));
    EXPECT_EQ(jobs_of("export HETSCHED_RUN_JOB=7; $job; launch TORCHELASTIC_RUN_ID=none"),
              Sizes{4});
}

TEST(Jobs, NotebooksAreApartEvenInASlurmJob) {
    const std::string server = "export JPY_PARENT_PID=$$; setsid -w $job; launch A=1; true";
    EXPECT_EQ(jobs_of(server), (Sizes{1, 1, 1, 1}));
    EXPECT_EQ(jobs_of("export SLURM_JOB_ID=7; " + server), (Sizes{1, 3}));
    // Tasks from a notebook's srun are not the server's descendants.
    EXPECT_EQ(jobs_of("export SLURM_JOB_ID=7 JPY_PARENT_PID=99999999; $job; $job"), Sizes{2});
}

TEST(Jobs, EqualPidsInTwoContainersAreApart) {
    const std::string container = "unshare --pid --net --fork --mount-proc ";
    if (!succeeds(container + "true")) {
        GTEST_SKIP() << "this user cannot make namespaces";
    }
    for (const std::string variables :
         {"A=1", "TORCHELASTIC_RUN_ID=none", "MASTER_PORT=29500 WORLD_SIZE=2"}) {
        const std::string one = std::string(container).append("env ").append(variables).append(
            " sh -c 'sleep 0.2; $job; sleep 0.2' & ");
        EXPECT_EQ(jobs_of(one + one + "wait"), (Sizes{1, 1})) << variables;
    }
}

TEST(Jobs, WithNoProcALaunchersChildrenAreStillOne) {
    if (!succeeds("unshare --mount mount -t tmpfs none /proc")) {
        GTEST_SKIP() << "this user cannot make namespaces";
    }
    EXPECT_EQ(jobs_of("unshare --mount sh -ec 'mount -t tmpfs none /proc; $job; $job; "
                      "export PMI_RANK=0; $job; $job; true'"),
              (Sizes{1, 1, 2}));
}

} // namespace
} // namespace hetsched::test
