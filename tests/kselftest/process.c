// SPDX-License-Identifier: MIT
/* Time, files and child processes. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "support.h"

void require_failed(const char *file, int line, const char *condition)
{
	fprintf(stderr, "# %s:%d: required %s (errno: %m)\n", file, line, condition);
	abort();
}

__u64 now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

void sleep_ns(__u64 ns)
{
	struct timespec left = { .tv_sec = ns / SECOND, .tv_nsec = ns % SECOND };

	TEMP_FAILURE_RETRY(nanosleep(&left, &left));
}

int write_text(const char *path, const char *format, ...)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	va_list values;
	int ret;

	if (fd < 0)
		return -errno;
	va_start(values, format);
	ret = vdprintf(fd, format, values) < 0 ? -errno : 0;
	va_end(values);
	close(fd);
	return ret;
}

double read_number(const char *path, const char *key)
{
	FILE *file = fopen(path, "re");
	double number = -1;
	char line[256];

	require(file);
	while (fgets(line, sizeof(line), file)) {
		const char *rest = line + strlen(key);

		if (!strncmp(line, key, strlen(key)))
			number = strtod(rest + strspn(rest, " \t:"), NULL);
	}
	fclose(file);
	return number;
}

void switch_user(uid_t uid)
{
	require(!setgroups(0, NULL) && !setresgid(uid, uid, uid) && !setresuid(uid, uid, uid));
	/* Changing the user resets both of these. */
	prctl(PR_SET_DUMPABLE, 1);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

bool readable(int fd, __u64 timeout_ns)
{
	struct pollfd wanted = { .fd = fd, .events = POLLIN };

	return TEMP_FAILURE_RETRY(poll(&wanted, 1, timeout_ns / MS)) == 1 &&
	       (wanted.revents & POLLIN);
}

bool fork_child(struct child *child)
{
	int ends[2];

	require(!socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends));
	child->pid = fork();
	require(child->pid >= 0);
	child->channel = ends[!child->pid];
	close(ends[!!child->pid]);
	if (!child->pid)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return !child->pid;
}

void send_value(struct child *child, __s64 value)
{
	require(send(child->channel, &value, sizeof(value), MSG_NOSIGNAL) == sizeof(value));
}

__s64 receive_value(struct child *child)
{
	__s64 value;
	ssize_t got = TEMP_FAILURE_RETRY(read(child->channel, &value, sizeof(value)));

	/* The test has ended without this child. */
	if (!got && !child->pid)
		_exit(0);
	require(got == sizeof(value));
	return value;
}

int reap(struct child *child)
{
	int status;

	require(TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0)) == child->pid);
	close(child->channel);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void kill_child(struct child *child)
{
	kill(child->pid, SIGKILL);
	require(reap(child) == 128 + SIGKILL);
}
