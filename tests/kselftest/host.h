/* SPDX-License-Identifier: MIT */
/* The tests' interface to a host: host_module.c or host_serve.cpp. */
#ifndef HETSCHED_KSELFTEST_HOST_H
#define HETSCHED_KSELFTEST_HOST_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Before and after the whole run. host_start() returns why it cannot, or NULL. */
const char *host_start(void);
void host_stop(void);

/* A descriptor that can be polled, or a negative errno. */
int host_open(void);
void host_close(int fd);

/* As ioctl(), but returns 0 or a negative errno. */
int host_call(int fd, unsigned int command, void *arg);

/* These read the task's shared page. */
bool host_attention(int fd);
unsigned int host_sharing(int fd);

#ifdef __cplusplus
}
#endif

#endif
