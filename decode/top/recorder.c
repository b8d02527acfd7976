/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/top/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "decode/base/run-files.h"

#define MESSAGE_PREFIX    "domprof: "
#define MAX_MESSAGE_BYTES 16384

static bool is_locked(int fd, enum lock_byte byte)
{
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};

    return fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

enum sampler_state recorder_sampler_state(void)
{
    const int fd = open(RUN_LOCK_PATH, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);

    if (fd < 0)
        return SAMPLER_FREE;

    const enum sampler_state state = !is_locked(fd, LOCK_HELD)     ? SAMPLER_FREE
                                     : is_locked(fd, LOCK_OFFERED) ? SAMPLER_OFFERED
                                                                   : SAMPLER_TAKEN;

    close(fd);
    return state;
}

/* In a session of its own, the child hears nothing of the terminal's Ctrl-C and Ctrl-Z. */
static void prepare_child(void *parent)
{
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != GPOINTER_TO_INT(parent))
        _exit(ERROR_FAILED);
}

static void remove_folder(const char *folder)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, nullptr);
    const char *name;

    while (listing && (name = g_dir_read_name(listing))) {
        g_autofree char *path = g_build_filename(folder, name, nullptr);

        unlink(path);
    }
    rmdir(folder);
}

struct recorder *recorder_start(const char *program, const char *const *options, GError **error)
{
    g_autofree char *folder = g_dir_make_tmp("domprof-top-XXXXXX", error);

    if (!folder) {
        g_prefix_error(error, "top needs a folder for its samples, which TMPDIR can name: ");
        return nullptr;
    }

    g_autofree char *output = g_build_filename(folder, "top", nullptr);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    struct recorder recorder = {};

    g_strv_builder_add_many(builder, program, "record", "-q", "--switch-output", "60s",
                            "--switch-max-files", "2", "-o", output, nullptr);
    g_strv_builder_addv(builder, (const char **)options);

    g_auto(GStrv) arguments = g_strv_builder_end(builder);

    if (!g_spawn_async_with_pipes(nullptr, arguments, nullptr,
                                  G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL,
                                  prepare_child, GINT_TO_POINTER(getpid()), &recorder.pid, nullptr,
                                  nullptr, &recorder.messages_fd, error)) {
        remove_folder(folder);
        return nullptr;
    }
    recorder.folder = g_steal_pointer(&folder);
    recorder.messages = g_string_new(nullptr);
    return g_memdup2(&recorder, sizeof(recorder));
}

char *recorder_read(struct recorder *recorder)
{
    GString *messages = recorder->messages;
    char buffer[4096];
    const ssize_t got = read(recorder->messages_fd, buffer, sizeof(buffer));

    if (got <= 0) {
        if (got == 0 || errno != EINTR) {
            close(recorder->messages_fd);
            recorder->messages_fd = -1;
        }
        return nullptr;
    }
    g_string_append_len(messages, buffer, got);
    while (messages->len > MAX_MESSAGE_BYTES)
        g_string_erase(messages, 0, (gssize)MIN(strcspn(messages->str, "\n") + 1, messages->len));

    const char *end = strrchr(messages->str, '\n');
    const char *before = end ? memrchr(messages->str, '\n', end - messages->str) : nullptr;
    const char *line = before ? before + 1 : messages->str;

    if (end && g_str_has_prefix(line, MESSAGE_PREFIX))
        line += strlen(MESSAGE_PREFIX);
    return end ? g_strndup(line, end - line) : nullptr;
}

/* Takes the last message out of `messages`, if it is the cause. */
static bool judge(int status, GString *messages, GError **error)
{
    const char *last = g_strrstr(messages->str, "\n" MESSAGE_PREFIX);
    const size_t start = last ? last + 1 - messages->str : 0;

    /* It may not have come as far as handling the signal. */
    if (status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM))
        return true;
    if (WIFSIGNALED(status))
        return failure(error, "domprof-agent died (%s); the next `top` or `record` cleans up",
                       g_strsignal(WTERMSIG(status)));
    if (!g_str_has_prefix(messages->str + start, MESSAGE_PREFIX))
        return failure(error, "domprof-agent failed with status %d; try `domprof doctor`",
                       WEXITSTATUS(status));
    g_set_error_literal(error, DOMPROF_ERROR,
                        WEXITSTATUS(status) == ERROR_USAGE ? ERROR_USAGE : ERROR_FAILED,
                        g_strchomp(messages->str + start + strlen(MESSAGE_PREFIX)));
    g_string_truncate(messages, start);
    return false;
}

bool recorder_finish(struct recorder *recorder, GError **error)
{
    int status = 0;

    if (!recorder)
        return true;
    if (recorder->messages_fd >= 0)
        kill(recorder->pid, SIGTERM);
    while (recorder->messages_fd >= 0)
        g_free(recorder_read(recorder));
    while (waitpid(recorder->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    remove_folder(recorder->folder);

    const bool ok = judge(status, recorder->messages, error);

    fputs(recorder->messages->str, stderr);
    g_string_free(recorder->messages, TRUE);
    g_free(recorder->folder);
    g_free(recorder);
    return ok;
}
