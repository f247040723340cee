// SPDX-License-Identifier: MIT
// Preloaded, it kills the process at the rename() whose number is in INTERRUPT_AT.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) int rename(const char *from, const char *to) {
    static long calls;
    const char *number = getenv("INTERRUPT_AT");
    if (number != NULL && ++calls == strtol(number, NULL, 10)) {
        raise(SIGKILL);
    }
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
