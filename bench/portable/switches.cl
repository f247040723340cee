// SPDX-License-Identifier: MIT
// Nothing but barriers.

kernel void switches(int count) {
    for (int i = 0; i < count; ++i)
        barrier(CLK_LOCAL_MEM_FENCE);
}
