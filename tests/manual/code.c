// SPDX-License-Identifier: MIT
// The manual's blocks of C, with the declarations that they assume.
#include "code.h"

#include <hetsched/hetsched.h>

#include <err.h>
#include <stdio.h>

static int steps;

static int more_work(void) {
    return steps < 5;
}

static void launch_and_wait(void) {
    ++steps;
}

static int run_one_step(void) {
    launch_and_wait();
    return more_work();
}

int steps_in_readme(void) {
    steps = 0;
#include "README-c-1.inc"
    return steps;
}

int steps_in_library(void) {
    steps = 0;
#include "library-c-1.inc"
    return steps;
}
