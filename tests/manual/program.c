/* SPDX-License-Identifier: MIT */
/* The README's C example, whose steps go on until SIGTERM. */
#include <hetsched/hetsched.h>

#include <err.h>
#include <signal.h>
#include <unistd.h>

static volatile sig_atomic_t running = 1;

static void stop(int number) {
    running = number != SIGTERM;
}

static int run_one_step(void) {
    usleep(1000);
    return running;
}

int main(int argc, char **argv) {
    struct hetsched_grant *grant;

    signal(SIGTERM, stop);
    if (hetsched_acquire(argc > 1 ? argv[1] : "gpu0", &grant) != 0) {
        errx(1, "%s", hetsched_last_error());
    }
    while (run_one_step()) {
        hetsched_checkpoint(grant);
    }
    hetsched_release(grant);
    return 0;
}
