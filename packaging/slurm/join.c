/* SPDX-License-Identifier: MIT */
/*
 * A SPANK plugin for nodes where Slurm uses cgroup v1, or no cgroups. It puts each task into the v2
 * cgroup that the prolog has made, which takes root. A plugin fits one release of Slurm, so build
 * it against yours:
 *
 *   cc -shared -fPIC -o hetsched-join.so join.c
 */
#include <slurm/spank.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

SPANK_PLUGIN(hetsched_join, 1)

/* Runs in the task's own process. A job that cannot join runs all the same. */
int slurm_spank_task_init_privileged(spank_t spank, int argc, char **argv) {
    (void)argc;
    (void)argv;
    uint32_t job = 0;
    if (spank_get_item(spank, S_JOB_ID, &job) != ESPANK_SUCCESS) {
        return 0;
    }
    char path[80];
    snprintf(path, sizeof path, "/sys/fs/cgroup/unified/slurm-jobs/job_%" PRIu32 "/cgroup.procs",
             job);
    const int procs = open(path, O_WRONLY | O_CLOEXEC);
    if (procs < 0 ? errno != ENOENT : write(procs, "0", 1) != 1) {
        slurm_error("hetsched: the job will not have its weight: %s: %s", path, strerror(errno));
    }
    if (procs >= 0) {
        close(procs);
    }
    return 0;
}
