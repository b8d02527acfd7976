/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "decode/base/run-files.h"

#define PATIENCE_US ((int64_t)60 * G_USEC_PER_SEC)
#define POLL_US     20000

static struct flock lock_on(enum lock_byte byte)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

static bool take(int fd, enum lock_byte byte)
{
    const struct flock lock = lock_on(byte);

    return fcntl(fd, F_SETLK, &lock) == 0;
}

/* 0 unless another process has that byte. */
static pid_t owner_of(int fd, enum lock_byte byte)
{
    struct flock lock = lock_on(byte);

    if (fcntl(fd, F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK)
        return 0;
    /* The pid is 0 for a process in another namespace. */
    return lock.l_pid ? lock.l_pid : -1;
}

static int open_lock(void)
{
    return open(RUN_LOCK_PATH, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
}

static bool take_when_offered(int fd)
{
    const int64_t deadline_us = g_get_monotonic_time() + PATIENCE_US;

    while (!take(fd, LOCK_HELD)) {
        if (!owner_of(fd, LOCK_OFFERED) || !take(fd, LOCK_WANTED) ||
            g_get_monotonic_time() > deadline_us)
            return take(fd, LOCK_HELD);
        g_usleep(POLL_US);
    }
    return true;
}

int lock_acquire(GError **error)
{
    const int fd = open_lock();

    if (fd < 0) {
        (void)failure(error, "cannot open " RUN_LOCK_PATH ": %s", g_strerror(errno));
        return -1;
    }
    if (take_when_offered(fd))
        return fd;

    const pid_t holder = owner_of(fd, LOCK_HELD);

    close(fd);
    (void)failure(error,
                  "another `domprof record` is running (pid %d), and a host has one sampler; "
                  "wait for it, or end it with `kill -INT %d`",
                  holder, holder);
    return -1;
}

void lock_offer(int fd)
{
    take(fd, LOCK_OFFERED);
}

bool lock_is_wanted(int fd)
{
    return owner_of(fd, LOCK_WANTED) != 0;
}

bool lock_is_taken(pid_t *holder, bool *gives_way)
{
    const int fd = open_lock();

    *holder = owner_of(fd, LOCK_HELD);
    if (!*holder)
        *holder = owner_of(fd, LOCK_WANTED);
    *gives_way = owner_of(fd, LOCK_OFFERED) != 0;
    if (fd >= 0)
        close(fd);
    return *holder != 0;
}

void lock_publish_file(const char *path)
{
    g_autofree char *absolute = path ? g_canonicalize_filename(path, nullptr) : nullptr;

    unlink(RUN_CURRENT_PATH ".new");
    if (!absolute || symlink(absolute, RUN_CURRENT_PATH ".new") != 0 ||
        rename(RUN_CURRENT_PATH ".new", RUN_CURRENT_PATH) != 0)
        unlink(RUN_CURRENT_PATH);
}
