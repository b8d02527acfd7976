/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define LOCK_PATH "/run/domprof.lock"

int lock_acquire(GError **error)
{
    const int fd = open(LOCK_PATH, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};

    if (fd < 0) {
        (void)failure(error, "cannot open " LOCK_PATH ": %s", g_strerror(errno));
        return -1;
    }
    if (fcntl(fd, F_SETLK, &lock) == 0)
        return fd;

    fcntl(fd, F_GETLK, &lock);
    close(fd);
    (void)failure(error,
                  "another `domprof record` is running (pid %d), and a host has one sampler; "
                  "wait for it, or end it with `kill -INT %d`",
                  lock.l_pid, lock.l_pid);
    return -1;
}
