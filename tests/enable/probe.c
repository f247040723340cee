// SPDX-License-Identifier: MIT
// Usage: enable-probe LIBRARY load|launch|loop
//
// A CUDA program for the driver in tests/intercept/tiny_cuda.c. It prints "shim" or "driver", for
// what has its launches, and the file of the driver that got one. Then `loop` goes on launching,
// and `load` waits without having called anything.
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (library == NULL) {
        printf("no driver\n");
        return 1;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (strcmp(argv[2], "load") == 0) {
        printf("loaded\n");
        return pause();
    }
    int (*launch)(void *) = (int (*)(void *))dlsym(library, "cuLaunch");
    int (*get_context)(int **) = (int (*)(int **))dlsym(library, "cuCtxGetCurrent");
    int *launches = NULL; // the driver's counter is its context
    Dl_info first;
    Dl_info driver;
    char path[PATH_MAX];
    if (launch == NULL || get_context == NULL || launch(library) != 0 ||
        get_context(&launches) != 0 || *launches != 1 || dladdr((void *)launch, &first) == 0 ||
        dladdr(launches, &driver) == 0 || realpath(driver.dli_fname, path) == NULL) {
        printf("broken\n");
        return 1;
    }
    printf("%s %s%s%s\n", first.dli_fbase == driver.dli_fbase ? "driver" : "shim",
           strrchr(path, '/') + 1,
           dlsym(library, "cuTinyLaunches") == NULL ? " without newer functions" : "",
           dlsym(library, "cuMemAlloc_v2") != NULL ? " with functions that it lacks" : "");
    while (strcmp(argv[2], "loop") == 0 && launch(library) == 0) {
        usleep(1000);
    }
    return 0;
}
