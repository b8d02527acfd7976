/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/push/state.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* Marks the file as ours, so that a mistaken --state replaces no other. */
#define OWN_GROUP "domprof push"

static bool lock(struct state *state, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(state->path);
    g_autofree char *path = g_strconcat(state->path, ".lock", nullptr);

    if (g_mkdir_with_parents(folder, 0700) == 0)
        state->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (state->lock_fd < 0)
        return failure(error, "cannot create %s: %s; name another file with --state", path,
                       g_strerror(errno));
    return flock(state->lock_fd, LOCK_EX | LOCK_NB) == 0 ||
           failure(error,
                   "another `domprof push` is using %s; stop it, or name another file with "
                   "--state",
                   state->path);
}

static bool load(struct state *state, GError **error)
{
    g_autoptr(GError) cause = nullptr;

    if (!g_file_test(state->path, G_FILE_TEST_EXISTS)) {
        state_set(state, OWN_GROUP, "version", 1);
        return state_save(state, error);
    }
    if (g_key_file_load_from_file(state->keys, state->path, G_KEY_FILE_NONE, &cause) &&
        state_get(state, OWN_GROUP, "version") == 1)
        return true;
    return failure(error,
                   "cannot read %s: %s; remove it to start anew, or name another file with "
                   "--state",
                   state->path,
                   cause && cause->domain == G_FILE_ERROR ? cause->message
                                                          : "it is no state of `domprof push`");
}

struct state *state_open(const char *path, GError **error)
{
    g_autoptr(State) state = g_new(struct state, 1);

    *state = (struct state){.keys = g_key_file_new(), .path = g_strdup(path), .lock_fd = -1};
    return lock(state, error) && load(state, error) ? g_steal_pointer(&state) : nullptr;
}

bool state_save(struct state *state, GError **error)
{
    g_autofree char *text = g_key_file_to_data(state->keys, nullptr, nullptr);

    if (g_strcmp0(text, state->saved) == 0)
        return true;
    if (!g_file_set_contents_full(state->path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600,
                                  error))
        return false;
    g_free(state->saved);
    state->saved = g_steal_pointer(&text);
    return true;
}

void state_free(struct state *state)
{
    if (!state)
        return;
    if (state->lock_fd >= 0)
        close(state->lock_fd);
    g_key_file_unref(state->keys);
    g_free(state->path);
    g_free(state->saved);
    g_free(state);
}

static char *key_of(const char *name)
{
    return g_uri_escape_string(name, nullptr, FALSE);
}

uint64_t state_get(const struct state *state, const char *group, const char *name)
{
    g_autofree char *key = key_of(name);

    return g_key_file_get_uint64(state->keys, group, key, nullptr);
}

bool state_has(const struct state *state, const char *group, const char *name)
{
    g_autofree char *key = key_of(name);

    return g_key_file_has_key(state->keys, group, key, nullptr);
}

void state_set(struct state *state, const char *group, const char *name, uint64_t number)
{
    g_autofree char *key = key_of(name);

    g_key_file_set_uint64(state->keys, group, key, number);
}

void state_add(struct state *state, const char *group, const char *name, uint64_t more)
{
    state_set(state, group, name, state_get(state, group, name) + more);
}

void state_remove(struct state *state, const char *group, const char *name)
{
    g_autofree char *key = key_of(name);

    g_key_file_remove_key(state->keys, group, key, nullptr);
}

int state_compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

char **state_names(const struct state *state, const char *group)
{
    g_auto(GStrv) keys = g_key_file_get_keys(state->keys, group, nullptr, nullptr);
    GPtrArray *names = g_ptr_array_new();

    for (char **key = keys; key && *key; key++) {
        char *name = g_uri_unescape_string(*key, nullptr);

        if (name)
            g_ptr_array_add(names, name);
    }
    g_ptr_array_sort(names, state_compare_names);
    g_ptr_array_add(names, nullptr);
    return (char **)g_ptr_array_free(names, FALSE);
}
