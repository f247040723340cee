// SPDX-License-Identifier: MIT
// A driver with two more functions than tiny_cuda.c, which it needs and leaves the rest to.
#pragma GCC visibility push(default)

int cuEventElapsedTime_v2(void) {
    return 0;
}

int cuGraphLaunch(void) {
    return 0;
}
