// SPDX-License-Identifier: MIT
// Nothing but barriers. They are in a function, so that the work-items are user-level threads.

void synchronise(void) {
    barrier(CLK_LOCAL_MEM_FENCE);
}

kernel void switches(int count) {
    for (int i = 0; i < count; ++i)
        synchronise();
}
