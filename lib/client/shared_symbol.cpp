// SPDX-License-Identifier: MIT
// Defines the symbols. It is in assembly because Clang never emits STB_GNU_UNIQUE by itself.
asm(R"(
    .pushsection .bss
    .balign 4
    .type hetsched_client_v1, %gnu_unique_object
    .size hetsched_client_v1, 4
hetsched_client_v1:
    .zero 4
    .type hetsched_opencl_v1, %gnu_unique_object
    .size hetsched_opencl_v1, 4
hetsched_opencl_v1:
    .zero 4
    .popsection
)");
