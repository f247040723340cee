// SPDX-License-Identifier: MIT
// Linked into every program of a ThreadSanitizer build. GCC 12's runtime sets up a thread's record
// of signals in its first blocking call, and drops a signal that arrives meanwhile. So the main
// thread makes that call before it has any handler.
#include <poll.h>
#include <stddef.h>

__attribute__((constructor)) static void block_once(void) {
    poll(NULL, 0, 0);
}
