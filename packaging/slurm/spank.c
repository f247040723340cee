/* SPDX-License-Identifier: MIT */
/*
 * A SPANK plugin. Slurm does not tell its prolog how many shards a job has. It tells each step, by
 * overwriting variables in the step's environment from the signed credential. Only a plugin sees
 * them as root, before any of the user's code runs. This one hands them to the script that
 * plugstack.conf names, and puts what that prints into the step's environment.
 *
 * No failure here fails a step.
 *
 * One build serves the releases in the table below. For a later one, build against its header:
 *
 *   cc -shared -fPIC -include slurm/spank.h -o hetsched-spank.so spank.c
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#pragma GCC visibility push(default)

#ifdef SPANK_PLUGIN
SPANK_PLUGIN(hetsched, 1)
#else
/* All of SPANK that is used. Zero is success. */
typedef struct spank_handle *spank_t;
enum { S_JOB_ID = 2, S_JOB_STEPID = 3 };
int spank_remote(spank_t spank);
int spank_get_item(spank_t spank, int item, ...);
int spank_getenv(spank_t spank, const char *name, char *value, int size);
int spank_setenv(spank_t spank, const char *name, const char *value, int overwrite);
void slurm_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
long slurm_api_version(void) __attribute__((weak));

const char plugin_name[] = "hetsched";
const char plugin_type[] = "spank";
const unsigned spank_plugin_version = 1;
/* Slurm refuses the plugin unless this names its own release. */
unsigned plugin_version;

__attribute__((constructor)) static void choose_release(void) {
    static const struct {
        long api;
        unsigned year, month;
    } releases[] = {{38, 22, 5},  {39, 23, 2}, {40, 23, 11}, {41, 24, 5},
                    {42, 24, 11}, {43, 25, 5}, {44, 25, 11}, {45, 26, 5}};
    for (size_t i = 0; slurm_api_version != NULL && i < sizeof releases / sizeof *releases; ++i) {
        if (releases[i].api == slurm_api_version() >> 16) {
            plugin_version = releases[i].year << 16 | releases[i].month << 8;
        }
    }
}
#endif

int slurm_spank_init(spank_t spank, int argc, char **argv);
int slurm_spank_task_init_privileged(spank_t spank, int argc, char **argv);

#pragma GCC visibility pop

enum { patience_seconds = 45, longest_text = 16384, variable_size = 1024 };

static const uint32_t interactive_step = 0xfffffffa;
static const uint32_t batch_step = 0xfffffffb;

static time_t seconds(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec;
}

/* Starts `script` in a process group of its own, writing to `output`. Returns an errno. */
static int start(pid_t *pid, char *script, char **environment, int output) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);

    posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);

    char *arguments[] = {script, NULL};
    const int error = posix_spawn(pid, script, &actions, &attributes, arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* Runs `script`, and leaves what it prints in `text`, which is zeroed. Returns an errno. */
static int run(char *script, char **environment, char *text, size_t size) {
    int ends[2];
    if (pipe(ends) != 0) {
        return errno;
    }
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    pid_t pid = 0;
    int error = start(&pid, script, environment, ends[1]);
    close(ends[1]);

    const time_t deadline = seconds() + patience_seconds;
    struct pollfd output = {.fd = ends[0], .events = POLLIN};
    size_t length = 0;
    while (error == 0 && (output.fd >= 0 || waitpid(pid, NULL, WNOHANG) == 0)) {
        if (seconds() >= deadline) {
            kill(-pid, SIGKILL);
            poll(NULL, 0, 100);
            waitpid(pid, NULL, WNOHANG);
            error = ETIMEDOUT;
        } else if (poll(&output, 1, output.fd >= 0 ? 1000 : 1) > 0) {
            const ssize_t got = read(output.fd, text + length, size - 1 - length);
            if (got > 0) {
                length += got;
            } else if (got == 0 || errno != EINTR) {
                output.fd = -1;
            }
        }
    }
    close(ends[0]);
    return error;
}

static int has_item(const char *list, const char *item, size_t length) {
    for (; *list != '\0'; list += strspn(list, ":")) {
        const size_t size = strcspn(list, ":");
        if (size == length && memcmp(list, item, length) == 0) {
            return 1;
        }
        list += size;
    }
    return 0;
}

/* Puts `items` before those that the user has in the list `name`, unless it has the first. */
static void add_to_list(spank_t spank, const char *name, const char *items) {
    char own[longest_text] = "";
    char both[2 * longest_text];
    if (spank_getenv(spank, name, own, sizeof own) != 0) {
        own[0] = '\0';
    }
    if (!has_item(own, items, strcspn(items, ":"))) {
        snprintf(both, sizeof both, "%s%s%s", items, own[0] != '\0' ? ":" : "", own);
        spank_setenv(spank, name, both, 1);
    }
}

/* The script runs as root, so of the user's environment it gets only numbers. */
static void copy(spank_t spank, const char *name, const char *new_name, char *variable) {
    char value[variable_size - 32];
    if (spank_getenv(spank, name, value, sizeof value) != 0 ||
        value[strspn(value, "0123456789,")] != '\0') {
        value[0] = '\0';
    }
    snprintf(variable, variable_size, "%s=%s", new_name, value);
}

int slurm_spank_init(spank_t spank, int argc, char **argv) {
    if (spank_remote(spank) != 1) {
        /* Slurm would leave it set in a job for whole cards that a job with shards submits. */
        unsetenv("SLURM_SHARDS_ON_NODE");
        return 0;
    }
    if (argc < 1) {
        slurm_error("hetsched: plugstack.conf must name the script `step` after the plugin");
        return 0;
    }
    uint32_t job = 0;
    uint32_t step = 0;
    spank_get_item(spank, S_JOB_ID, &job);
    spank_get_item(spank, S_JOB_STEPID, &step);
    const char *node = getenv("SLURMD_NODENAME"); /* slurmstepd's own */

    char variables[6][variable_size];
    snprintf(variables[0], variable_size, "SLURM_JOB_ID=%u", job);
    snprintf(variables[1], variable_size, "SLURM_STEP_ID=%u", step);
    snprintf(variables[2], variable_size, "SLURMD_NODENAME=%s", node != NULL ? node : "");
    copy(spank, "SLURM_GPUS_ON_NODE", "SLURM_GPUS_ON_NODE", variables[3]);
    copy(spank, "SLURM_SHARDS_ON_NODE", "SLURM_SHARDS_ON_NODE", variables[4]);
    /* Slurm overwrites only one of these two. */
    copy(spank,
         step == batch_step || step == interactive_step ? "SLURM_JOB_GPUS" : "SLURM_STEP_GPUS",
         "SLURM_STEP_GPUS", variables[5]);
    char *environment[] = {variables[0], variables[1], variables[2], variables[3],
                           variables[4], variables[5], NULL};

    char text[longest_text] = "";
    const int error = run(argv[0], environment, text, sizeof text);
    if (error != 0) {
        slurm_error("hetsched: job %u may lack its weight and limits: %s: %s", job, argv[0],
                    strerror(error));
    }
    for (char *line = text, *end = NULL; (end = strchr(line, '\n')) != NULL; line = end + 1) {
        *end = '\0';
        char *equals = strchr(line, '=');
        if (equals != NULL) {
            *equals = '\0';
            add_to_list(spank, line, equals + 1);
        }
    }
    return 0;
}

/*
 * Where Slurm uses cgroup v1 or none, the prolog has made a v2 cgroup for the job, and joining it
 * takes root. This runs in the task's own process.
 */
int slurm_spank_task_init_privileged(spank_t spank, int argc, char **argv) {
    (void)argc;
    (void)argv;
    uint32_t job = 0;
    if (spank_get_item(spank, S_JOB_ID, &job) != 0) {
        return 0;
    }
    char path[80];
    snprintf(path, sizeof path, "/sys/fs/cgroup/unified/slurm-jobs/job_%u/cgroup.procs", job);
    const int procs = open(path, O_WRONLY | O_CLOEXEC);
    if (procs < 0 ? errno != ENOENT : write(procs, "0", 1) != 1) {
        slurm_error("hetsched: the job will not have its weight: %s: %s", path, strerror(errno));
    }
    if (procs >= 0) {
        close(procs);
    }
    return 0;
}
