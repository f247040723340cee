// SPDX-License-Identifier: MIT
// Fills an empty file for CUDA_DOUBLE_SHARED_MEMORY: fast cards of 1 GiB.
#include "cuda/double/card/shared_memory.hpp"

#include <cstdio>

int main(int argc, char **argv) {
    if (argc != 2) {
        std::fputs("usage: make-card-memory FILE\n", stderr);
        return 2;
    }
    cuda_double::card::SharedMemory::create(
        argv[1], {.total = 1 << 30, .context = 16 << 20, .out_rate = 30e9, .in_rate = 70e9});
}
