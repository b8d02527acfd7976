/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/push/queue.h"

#include "decode/cli/command.h"
#include "decode/push/totals.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* Groups of the state. Names are kept, and no mark in time, since a clock can be set back. */
#define SEEN   "seen"
#define QUEUED "queued" /* With the progress of each. */

#define NAME_PATTERN "\\.[0-9]{8}T[0-9]{6}\\.[0-9]{3}Z$"
#define STAMP_BYTES  (sizeof("YYYYMMDDTHHMMSS.mmmZ") - 1)

/* How long a file without an end must have lain still to be taken for a killed agent's. */
#define STILL_WITH_SUCCESSOR_S 10
#define STILL_ALONE_S          600

static const char *stamp_of(const char *name)
{
    return name + strlen(name) - MIN(strlen(name), STAMP_BYTES);
}

static GPtrArray *list_recordings(const char *folder, GError **error)
{
    g_autoptr(GDir) dir = g_dir_open(folder, 0, error);

    if (!dir)
        return nullptr;

    g_autoptr(GRegex) pattern = g_regex_new(NAME_PATTERN, G_REGEX_RAW, 0, nullptr);
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);

    for (const char *name; (name = g_dir_read_name(dir));) {
        if (g_regex_match(pattern, name, 0, nullptr))
            g_ptr_array_add(names, g_strdup(name));
    }
    g_ptr_array_sort(names, state_compare_names);
    return names;
}

static bool has_successor(const GPtrArray *names, uint32_t index)
{
    const char *name = names->pdata[index];

    return index + 1 < names->len &&
           strncmp(name, names->pdata[index + 1], stamp_of(name) - name) == 0;
}

/* access() would ignore the capability by which a service may read the file. */
static bool look_at(const char *path, struct stat *status)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const bool ok = fd >= 0 && fstat(fd, status) == 0;

    if (fd >= 0)
        close(fd);
    return ok;
}

static bool take_if_finished(struct state *state, const char *folder, const char *name,
                             bool is_followed, bool queues, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, nullptr);
    struct stat status;

    if (!look_at(path, &status))
        return errno == ENOENT || failure(error, "cannot read %s: %s; run push as a user who can",
                                          path, g_strerror(errno));

    const bool is_abandoned =
        time(nullptr) - status.st_mtime >= (is_followed ? STILL_WITH_SUCCESSOR_S : STILL_ALONE_S);
    g_autoptr(GError) fault = nullptr;
    g_autoptr(Recording) recording = recording_open(path, false, &fault);

    if (!is_abandoned && (!recording || recording->cut || recording->damage))
        return true;
    state_set(state, SEEN, name, 1);
    totals_add(state, TOTAL_RECORDINGS, 1);
    if (recording)
        totals_add_recording(state, recording);
    if (recording && queues)
        state_set(state, QUEUED, name, 0);
    if (!recording || recording->damage) {
        command_complain(recording ? recording->damage : fault->message);
        totals_add(state, TOTAL_DAMAGED, 1);
    }
    return true;
}

static void forget_deleted(struct state *state, const GPtrArray *names)
{
    g_auto(GStrv) seen = state_names(state, SEEN);

    for (char **name = seen; *name; name++) {
        if (names->len &&
            bsearch(name, names->pdata, names->len, sizeof(char *), state_compare_names))
            continue;
        state_remove(state, SEEN, *name);
        if (state_has(state, QUEUED, *name))
            queue_drop(state, *name, "it was deleted");
    }
}

static int compare_stamps(const void *left, const void *right)
{
    const int order = strcmp(stamp_of(*(char *const *)left), stamp_of(*(char *const *)right));

    return order ? order : state_compare_names(left, right);
}

/* Oldest first, for g_strfreev(). */
static char **queued_names(const struct state *state)
{
    char **names = state_names(state, QUEUED);

    qsort(names, g_strv_length(names), sizeof(*names), compare_stamps);
    return names;
}

static void count_queued(struct state *state)
{
    g_auto(GStrv) names = state_names(state, QUEUED);

    totals_set(state, TOTAL_QUEUED, g_strv_length(names));
}

static void drop_oldest(struct state *state, uint32_t capacity)
{
    g_auto(GStrv) names = queued_names(state);
    const uint32_t count = g_strv_length(names);

    if (count <= capacity)
        return;

    g_autofree char *message = g_strdup_printf(
        "the queue is full, so %u recording%s up to %s will not be sent; --queue lengthens it",
        count - capacity, count - capacity == 1 ? "" : "s", names[count - capacity - 1]);

    command_complain(message);
    totals_add(state, TOTAL_DROPPED_RECORDINGS, count - capacity);
    for (uint32_t i = 0; i < count - capacity; i++)
        state_remove(state, QUEUED, names[i]);
}

bool queue_refill(struct state *state, const char *folder, uint32_t capacity, GError **error)
{
    g_autoptr(GPtrArray) names = list_recordings(folder, error);

    if (!names)
        return false;
    forget_deleted(state, names);
    for (uint32_t i = 0; i < names->len; i++) {
        if (!state_has(state, SEEN, names->pdata[i]) &&
            !take_if_finished(state, folder, names->pdata[i], has_successor(names, i), capacity > 0,
                              error))
            return false;
    }
    if (capacity > 0)
        drop_oldest(state, capacity);
    count_queued(state);
    return true;
}

char *queue_first(const struct state *state)
{
    g_auto(GStrv) names = queued_names(state);

    return g_strdup(names[0]);
}

uint32_t queue_progress(const struct state *state, const char *name)
{
    return state_get(state, QUEUED, name);
}

void queue_advance(struct state *state, const char *name)
{
    state_add(state, QUEUED, name, 1);
}

void queue_remove(struct state *state, const char *name)
{
    state_remove(state, QUEUED, name);
    count_queued(state);
}

void queue_drop(struct state *state, const char *name, const char *reason)
{
    g_autofree char *message = g_strdup_printf("%s will not be sent: %s", name, reason);

    command_complain(message);
    totals_add(state, TOTAL_DROPPED_RECORDINGS, 1);
    queue_remove(state, name);
}
