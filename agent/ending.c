/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/ending.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

bool ending_init(struct ending *ending, char *const *command, GError **error)
{
    g_autofree char *program = command[0] ? g_find_program_in_path(command[0]) : NULL;
    struct sigaction hangup;
    sigset_t blocked;

    *ending = (struct ending){.command = command[0]};
    if (command[0] && !program)
        return failure(error, "cannot run '%s': there is no such program", command[0]);

    sigemptyset(&ending->signals);
    sigaddset(&ending->signals, SIGINT);
    sigaddset(&ending->signals, SIGQUIT);
    sigaddset(&ending->signals, SIGTERM);
    sigaddset(&ending->signals, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* nohup */
        sigaddset(&ending->signals, SIGHUP);

    /* With these two blocked, a write fails and the error is handled. */
    blocked = ending->signals;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &blocked, &ending->original_mask);
    return true;
}

bool ending_start(struct ending *ending, int64_t duration_us, char *const *command, GError **error)
{
    posix_spawnattr_t attributes;
    int result;

    if (duration_us > 0)
        ending->deadline_us = g_get_monotonic_time() + duration_us;
    if (!command[0] || ending->signalled)
        return true;

    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &ending->original_mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    result = posix_spawnp(&ending->child, command[0], NULL, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    return result == 0 || failure(error, "cannot run '%s': %s", command[0], g_strerror(result));
}

bool ending_wait(struct ending *ending, int64_t timeout_us)
{
    if (ending->deadline_us)
        timeout_us = CLAMP(ending->deadline_us - g_get_monotonic_time(), 0, timeout_us);

    const struct timespec timeout = {.tv_sec = timeout_us / G_USEC_PER_SEC,
                                     .tv_nsec = timeout_us % G_USEC_PER_SEC * 1000};
    const int received = sigtimedwait(&ending->signals, NULL, &timeout);

    if (received > 0 && received != SIGCHLD)
        ending->signalled = true;
    if (received == SIGCHLD && ending->child &&
        waitpid(ending->child, &ending->child_status, WNOHANG) == ending->child) {
        ending->child = 0;
        return true;
    }
    return ending->signalled ||
           (ending->deadline_us && g_get_monotonic_time() >= ending->deadline_us);
}

bool ending_finish(struct ending *ending, GError **error)
{
    const int status = ending->child_status;

    if (ending->child)
        kill(ending->child, SIGTERM);
    if (WIFSIGNALED(status) && WTERMSIG(status) != SIGINT)
        return failure(error, "'%s' was killed (%s); the recording is whole", ending->command,
                       g_strsignal(WTERMSIG(status)));
    if (WIFEXITED(status) && WEXITSTATUS(status) != 0)
        return failure(error, "'%s' failed with status %d; the recording is whole", ending->command,
                       WEXITSTATUS(status));
    return true;
}
