// SPDX-License-Identifier: MIT
// Starts a program on any glibc. Since 2.34 the start-up code leaves a program's constructors to
// libc, and an older libc runs only a function that it is given. Both run that function.
#include <stddef.h>

typedef void constructor(int argc, char **argv, char **environment);
typedef int main_function(int argc, char **argv, char **environment);

extern constructor *const __init_array_start[];
extern constructor *const __init_array_end[];

int __real___libc_start_main(main_function *program, int argc, char **argv, constructor *init,
                             void (*fini)(void), void (*loader_fini)(void), void *stack_end);

static void construct(int argc, char **argv, char **environment) {
    for (constructor *const *each = __init_array_start; each != __init_array_end; ++each) {
        (*each)(argc, argv, environment);
    }
}

int __wrap___libc_start_main(main_function *program, int argc, char **argv, constructor *init,
                             void (*fini)(void), void (*loader_fini)(void), void *stack_end) {
    return __real___libc_start_main(program, argc, argv, init != NULL ? init : construct, fini,
                                    loader_fini, stack_end);
}
