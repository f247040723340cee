// SPDX-License-Identifier: MIT
// What our code and the static C++ runtime use, and glibc 2.28 lacks. Each library that goes into
// a program has its own copy, which it does not export.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

// Zero is always safe: libstdc++ then counts references atomically.
char __libc_single_threaded;

pid_t gettid(void) {
    return (pid_t)syscall(SYS_gettid);
}

// It came in 2.25. Without it the CUDA shim loads on 2.17, in the oldest images that have CUDA.
int getentropy(void *buffer, size_t length) {
    return TEMP_FAILURE_RETRY(syscall(SYS_getrandom, buffer, length, 0)) == (long)length ? 0 : -1;
}

uint32_t arc4random(void) {
    uint32_t value = 0;
    if (getentropy(&value, sizeof value) != 0) {
        abort();
    }
    return value;
}

// The machines that have this call are those where glibc's struct stat is the kernel's.
#ifdef SYS_newfstatat
int fstatat(int fd, const char *file, struct stat *buf, int flag) {
    return (int)syscall(SYS_newfstatat, fd, file, buf, flag);
}

int fstat(int fd, struct stat *buf) {
    return (int)syscall(SYS_fstat, fd, buf);
}

int stat(const char *file, struct stat *buf) {
    return fstatat(AT_FDCWD, file, buf, 0);
}

int lstat(const char *file, struct stat *buf) {
    return fstatat(AT_FDCWD, file, buf, AT_SYMLINK_NOFOLLOW);
}

int fstat64(int fd, struct stat64 *buf) {
    return (int)syscall(SYS_fstat, fd, buf);
}
#endif

static __typeof__(pthread_cond_clockwait) *glibc_cond_clockwait;
static __typeof__(pthread_mutex_clocklock) *glibc_mutex_clocklock;

/// The same moment on the wall clock, the only one that old glibc can wait for.
static struct timespec on_wall_clock(clockid_t clock, const struct timespec *time) {
    const long second = 1000000000;
    struct timespec now;
    struct timespec wall;
    clock_gettime(clock, &now);
    clock_gettime(CLOCK_REALTIME, &wall);
    const long nanoseconds = second + wall.tv_nsec + time->tv_nsec - now.tv_nsec;
    wall.tv_sec += time->tv_sec - now.tv_sec - 1 + nanoseconds / second;
    wall.tv_nsec = nanoseconds % second;
    return wall;
}

int pthread_cond_clockwait(pthread_cond_t *cond, pthread_mutex_t *mutex, clockid_t clock_id,
                           const struct timespec *abstime) {
    if (glibc_cond_clockwait != NULL) {
        return glibc_cond_clockwait(cond, mutex, clock_id, abstime);
    }
    const struct timespec wall = on_wall_clock(clock_id, abstime);
    return pthread_cond_timedwait(cond, mutex, &wall);
}

int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clockid,
                            const struct timespec *abstime) {
    if (glibc_mutex_clocklock != NULL) {
        return glibc_mutex_clocklock(mutex, clockid, abstime);
    }
    const struct timespec wall = on_wall_clock(clockid, abstime);
    return pthread_mutex_timedlock(mutex, &wall);
}

#if __GLIBC_PREREQ(2, 35)
struct search {
    uintptr_t address;
    struct dl_find_object *result;
};

static int find_unwind_table(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size;
    const struct search *search = data;
    uintptr_t table = 0;
    int found = 0;
    for (int i = 0; i < object->dlpi_phnum; ++i) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        const uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        found |= segment->p_type == PT_LOAD && search->address - start < segment->p_memsz;
        table = segment->p_type == PT_GNU_EH_FRAME ? start : table;
    }
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    *search->result = (struct dl_find_object){.dlfo_eh_frame = (void *)table};
    return found;
}

/// Fills in only what the unwinder reads.
int _dl_find_object(void *address, struct dl_find_object *result) {
    struct search search = {(uintptr_t)address, result};
    return dl_iterate_phdr(find_unwind_table, &search) != 0 ? 0 : -1;
}
#endif

static _Unwind_Reason_Code stop_at_once(struct _Unwind_Context *frame, void *data) {
    (void)frame;
    (void)data;
    return _URC_END_OF_STACK;
}

__attribute__((constructor)) static void start(void) {
    glibc_cond_clockwait = dlvsym(RTLD_DEFAULT, "pthread_cond_clockwait", "GLIBC_2.30");
    glibc_mutex_clocklock = dlvsym(RTLD_DEFAULT, "pthread_mutex_clocklock", "GLIBC_2.30");
    // Our unwinder sets itself up at its first walk. Until then it aborts if another one passes
    // through our frames, as when the program cancels a thread that waits at the gate.
    _Unwind_Backtrace(stop_at_once, NULL);
}
