// SPDX-License-Identifier: MIT
// The README's kernel.
kernel void next(global uint *cells) {
    size_t i = get_global_id(0);
    cells[i] = cells[i] * 69069 + i;
}
