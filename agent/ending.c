/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/ending.h"

#include <errno.h>
#include <spawn.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

bool ending_init(struct ending *ending, char *const *command, GError **error)
{
    g_autofree char *program = command[0] ? g_find_program_in_path(command[0]) : nullptr;
    struct sigaction hangup;
    sigset_t signals, blocked;

    *ending = (struct ending){.command = command[0]};
    if (command[0] && !program)
        return failure(error, "cannot run '%s': there is no such program", command[0]);

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGQUIT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    if (sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* nohup */
        sigaddset(&signals, SIGHUP);

    /* With these two blocked, a write fails and the error is handled. */
    blocked = signals;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &blocked, &ending->original_mask);
    ending->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return ending->signal_fd >= 0 ||
           failure(error, "cannot wait for signals: %s", g_strerror(errno));
}

bool ending_start(struct ending *ending, int64_t duration_us, char *const *command, GError **error)
{
    posix_spawnattr_t attributes;
    int result;

    ending->deadline_us = duration_us > 0 ? g_get_monotonic_time() + duration_us : G_MAXINT64;
    if (!command[0] || ending->signalled)
        return true;

    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &ending->original_mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    result = posix_spawnp(&ending->child, command[0], nullptr, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    return result == 0 || failure(error, "cannot run '%s': %s", command[0], g_strerror(result));
}

bool ending_take_signal(struct ending *ending)
{
    struct signalfd_siginfo received;

    if (read(ending->signal_fd, &received, sizeof(received)) != sizeof(received))
        return false;
    if (received.ssi_signo != SIGCHLD)
        return ending->signalled = true;

    if (ending->child && waitpid(ending->child, &ending->child_status, WNOHANG) == ending->child) {
        ending->child = 0;
        ending->deadline_us = 0;
    }
    return false;
}

int64_t ending_time_left_us(const struct ending *ending)
{
    return ending->signalled ? 0 : MAX(ending->deadline_us - g_get_monotonic_time(), 0);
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
