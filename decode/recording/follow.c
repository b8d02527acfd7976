/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/recording/follow.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define STAMP_SHAPE ".00000000T000000.000Z"
#define STAMP_BYTES (sizeof(STAMP_SHAPE) - 1)

/* A file's last samples may be a little later than the next file's start. */
#define MAX_OVERLAP_NS 2000000000U

struct follower *follower_new(const char *path, uint64_t window_ns)
{
    struct follower *follower = g_new0(struct follower, 1);

    follower->recordings = g_ptr_array_new_with_free_func((GDestroyNotify)recording_free);
    follower->path = g_strdup(path);
    follower->window_ns = window_ns;
    return follower;
}

/* The end of a name that belongs to a series, or NULL. */
static const char *stamp_of(const char *name)
{
    const size_t length = strlen(name);
    const char *stamp = name + length - MIN(length, STAMP_BYTES);

    for (size_t i = 0; i < STAMP_BYTES; i++) {
        if (STAMP_SHAPE[i] == '0' ? !g_ascii_isdigit(stamp[i]) : stamp[i] != STAMP_SHAPE[i])
            return nullptr;
    }
    return stamp;
}

static char *series_of(const char *path)
{
    return g_strndup(path, stamp_of(path) - path);
}

static int compare_newest_first(const void *left, const void *right)
{
    return strcmp(stamp_of(*(char *const *)right), stamp_of(*(char *const *)left));
}

/* Adds the folder's stamped files, of one series unless that is NULL, newest first. */
static void list_series(GPtrArray *paths, const char *folder, const char *series)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, nullptr);
    const char *name;

    while (listing && (name = g_dir_read_name(listing))) {
        g_autofree char *path = g_build_filename(folder, name, nullptr);
        g_autofree char *its_series = stamp_of(path) ? series_of(path) : nullptr;

        if (its_series && (!series || g_str_equal(its_series, series)))
            g_ptr_array_add(paths, g_steal_pointer(&path));
    }
    g_ptr_array_sort(paths, compare_newest_first);
}

static void list_folder(struct follower *follower, GPtrArray *paths, const char *folder)
{
    if (!follower->series) {
        list_series(paths, folder, nullptr);
        if (paths->len > 0)
            follower->series = series_of(paths->pdata[0]);
        g_ptr_array_set_size(paths, 0);
    }
    if (follower->series)
        list_series(paths, folder, follower->series);
    if (paths->len == 0)
        follower->trouble = g_strdup_printf(
            "%s has no readable series of `domprof record --switch-output`; name its folder, or "
            "one recording",
            follower->path);
}

/* The files that the path stands for, newest first. */
static GPtrArray *list_files(struct follower *follower)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *real = realpath(follower->path, nullptr);

    if (real && g_file_test(real, G_FILE_TEST_IS_DIR)) {
        list_folder(follower, paths, real);
        return paths;
    }
    if (real && stamp_of(real)) {
        g_autofree char *folder = g_path_get_dirname(real);
        g_autofree char *series = series_of(real);
        guint place;

        list_series(paths, folder, series);
        /* A link knows better than the names, which follow a clock that can be set back. */
        if (g_file_test(follower->path, G_FILE_TEST_IS_SYMLINK) &&
            g_ptr_array_find_with_equal_func(paths, real, g_str_equal, &place))
            g_ptr_array_remove_range(paths, 0, place);
    }
    if (paths->len == 0)
        g_ptr_array_add(paths, g_strdup(follower->path));
    return paths;
}

static struct recording *last_of(const GPtrArray *recordings)
{
    return recordings->len ? recordings->pdata[recordings->len - 1] : nullptr;
}

/* False across a reboot, which starts the samples' clock anew. */
static bool precedes(const struct recording *earlier, const struct recording *later)
{
    return earlier->host.start_ns < later->host.start_ns &&
           earlier->end_ns <= later->host.start_ns + MAX_OVERLAP_NS;
}

static uint64_t window_start_ns(const struct follower *follower, const struct recording *newest)
{
    return newest->end_ns - MIN(newest->end_ns, follower->window_ns);
}

/* Opens the files after the newest that is open, as far back as the window goes. Oldest first. */
static GPtrArray *open_new_files(struct follower *follower)
{
    g_autoptr(GPtrArray) paths = list_files(follower);
    GPtrArray *opened = g_ptr_array_new_with_free_func((GDestroyNotify)recording_free);
    const uint64_t known_device = follower->device;
    const uint64_t known_inode = follower->inode;

    for (uint32_t i = 0; i < paths->len; i++) {
        g_autoptr(GError) error = nullptr;
        struct stat status = {};

        if (stat(paths->pdata[i], &status) == 0 && status.st_dev == known_device &&
            status.st_ino == known_inode)
            break;

        g_autoptr(Recording) recording = recording_open(paths->pdata[i], false, &error);

        /* The newest may not have its first chunk yet. */
        if (!recording && i == 0) {
            follower->trouble = g_strdup(error->message);
            continue;
        }
        if (!recording || (opened->len > 0 && !precedes(recording, opened->pdata[0])))
            break;
        if (opened->len == 0) {
            follower->device = status.st_dev;
            follower->inode = status.st_ino;
        }

        const uint64_t start_ns = recording->host.start_ns;

        g_ptr_array_insert(opened, 0, g_steal_pointer(&recording));
        if (start_ns <= window_start_ns(follower, last_of(opened)))
            break;
    }
    return opened;
}

static bool move_on(struct follower *follower)
{
    g_autoptr(GPtrArray) opened = open_new_files(follower);
    struct recording *previous = last_of(follower->recordings);

    if (opened->len == 0)
        return false;
    if (previous) {
        (void)recording_read_on(previous);
        if (!precedes(previous, opened->pdata[0]))
            g_ptr_array_set_size(follower->recordings, 0);
    }
    g_ptr_array_extend_and_steal(follower->recordings, g_steal_pointer(&opened));
    return true;
}

/* Keeps the elements whose time, a uint64_t at `time_offset`, is not before `first_ns`. */
static void drop_before(GArray *table, size_t time_offset, uint64_t first_ns)
{
    const size_t element_bytes = g_array_get_element_size(table);
    uint32_t kept = 0;

    for (uint32_t i = 0; i < table->len; i++) {
        const char *element = table->data + i * element_bytes;

        if (*(const uint64_t *)(element + time_offset) >= first_ns)
            memmove(table->data + kept++ * element_bytes, element, element_bytes);
    }
    g_array_set_size(table, kept);
}

static void slide_window(struct follower *follower)
{
    const struct recording *newest = last_of(follower->recordings);
    const uint64_t first_ns = window_start_ns(follower, newest);

    follower->first_ns = first_ns;
    follower->last_ns = newest->end_ns;
    for (uint32_t i = follower->recordings->len; i-- > 0;) {
        struct recording *recording = follower->recordings->pdata[i];

        if (recording->end_ns < first_ns) {
            g_ptr_array_remove_index(follower->recordings, i);
            continue;
        }
        drop_before(recording->chunks, offsetof(struct sample_chunk, head.last_ns), first_ns);
        drop_before(recording->losses, offsetof(struct loss, time_ns), first_ns);
        drop_before(recording->domain_times, offsetof(struct domain_time, time_ns), first_ns);
    }
}

bool follower_poll(struct follower *follower)
{
    struct recording *newest = last_of(follower->recordings);
    bool has_news = newest && recording_read_on(newest);

    g_clear_pointer(&follower->trouble, g_free);
    if (!has_news || !newest->cut)
        has_news |= move_on(follower);
    if (has_news)
        slide_window(follower);
    return has_news;
}

void follower_free(struct follower *follower)
{
    if (!follower)
        return;
    g_ptr_array_unref(follower->recordings);
    g_free(follower->trouble);
    g_free(follower->series);
    g_free(follower->path);
    g_free(follower);
}
