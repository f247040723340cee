// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support.h"

const char *host_start(void)
{
	if (!getenv("HETSCHED_VM_KERNEL"))
		return "these tests remove every unit: run them with tests/vm/run";
	return NULL;
}

void host_stop(void)
{
}

int host_open(void)
{
	int fd = open(DEVICE, O_RDWR | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

void host_close(int fd)
{
	close(fd);
}

int host_call(int fd, unsigned int command, void *arg)
{
	int ret = ioctl(fd, command, arg);

	return ret < 0 ? -errno : ret;
}

static struct hetsched_page read_page(int fd)
{
	struct hetsched_page *page = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
	struct hetsched_page copy;

	require(page != MAP_FAILED);
	copy = *page;
	munmap(page, getpagesize());
	return copy;
}

bool host_attention(int fd)
{
	return read_page(fd).attention;
}

unsigned int host_sharing(int fd)
{
	return read_page(fd).sharing;
}
