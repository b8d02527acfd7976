/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/recording/inputs.h"

#include "decode/base/names.h"
#include "decode/recording/source.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#define ROTATED_SUFFIX  ".????????T??????.???Z"
#define MAX_FAULT_BYTES 4096U
#define MORE_FAULTS     "\nand there are more such files"

struct listing {
    struct recording *merged;
    GArray *inputs;
    GHashTable *files; /* Their devices and inodes. */
};

void inputs_note_fault(char **faults, const char *message)
{
    g_autofree char *earlier = *faults;

    if (!earlier)
        *faults = g_strdup(message);
    else if (strlen(earlier) < MAX_FAULT_BYTES)
        *faults = g_strconcat(earlier, "\n", message, nullptr);
    else
        *faults = g_strconcat(earlier, g_str_has_suffix(earlier, MORE_FAULTS) ? "" : MORE_FAULTS,
                              nullptr);
}

static bool is_rotated(const char *path)
{
    return g_pattern_match_simple("*" ROTATED_SUFFIX, path);
}

bool inputs_has_vanished(const char *path)
{
    struct stat status;

    return lstat(path, &status) != 0 && errno == ENOENT;
}

static void add_file(struct listing *listing, const char *path, bool is_in_folder)
{
    const bool is_expendable = is_in_folder || is_rotated(path);
    g_autoptr(GError) error = nullptr;
    struct stat status;

    if (stat(path, &status) == 0) {
        if (is_in_folder && !S_ISREG(status.st_mode))
            return;
        if (!g_hash_table_add(listing->files, g_strdup_printf("%" PRIx64 " %" PRIx64, status.st_dev,
                                                              status.st_ino)))
            return;
    }

    g_autoptr(Recording) head = recording_open_head(path, &error);

    if (head) {
        const struct input input = {
            .path = recording_keep(listing->merged, path),
            .host = recording_keep(listing->merged, head->host.name),
            .start_unix_ns = head->host.start_unix_ns,
            .latest_end_unix_ns = UINT64_MAX,
        };

        g_array_append_val(listing->inputs, input);
    } else if (!is_expendable || !(inputs_has_vanished(path) || source_holds_nothing(path))) {
        inputs_note_fault(&listing->merged->damage, error->message);
    }
}

static void add_folder(struct listing *listing, const char *path)
{
    g_autoptr(GError) error = nullptr;
    g_autoptr(GDir) folder = g_dir_open(path, 0, &error);

    if (!folder)
        inputs_note_fault(&listing->merged->damage, error->message);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *file = g_build_filename(path, name, nullptr);

        /* Such as the copy that rsync is making of another. */
        if (*name != '.')
            add_file(listing, file, true);
    }
}

static int compare_inputs(const void *first, const void *second)
{
    const struct input *a = first;
    const struct input *b = second;

    return a->start_unix_ns != b->start_unix_ns ? (a->start_unix_ns > b->start_unix_ns ? 1 : -1)
                                                : strcmp(a->path, b->path);
}

/* A head does not say when its file ends, but the files of one rotation follow each other. */
static void link_successors(GArray *inputs)
{
    g_autoptr(GHashTable) next_of_rotation =
        g_hash_table_new_full(name_hash, g_str_equal, g_free, nullptr);

    for (uint32_t i = inputs->len; i-- > 0;) {
        struct input *input = &g_array_index(inputs, struct input, i);

        if (!is_rotated(input->path) || !input->start_unix_ns)
            continue;

        char *rotation =
            g_strdup_printf("%.*s/%s", (int)(strlen(input->path) - strlen(ROTATED_SUFFIX)),
                            input->path, input->host);
        const struct input *next = g_hash_table_lookup(next_of_rotation, rotation);

        input->may_grow = !next;
        if (next)
            input->latest_end_unix_ns = next->start_unix_ns;
        g_hash_table_insert(next_of_rotation, rotation, input);
    }
}

GArray *inputs_list(struct recording *merged, const char *const *paths)
{
    g_autoptr(GHashTable) files = name_set_new();
    struct listing listing = {merged, g_array_new(FALSE, FALSE, sizeof(struct input)), files};

    for (; *paths; paths++) {
        if (g_file_test(*paths, G_FILE_TEST_IS_DIR))
            add_folder(&listing, *paths);
        else
            add_file(&listing, *paths, false);
    }
    g_array_sort(listing.inputs, compare_inputs);
    link_successors(listing.inputs);
    return listing.inputs;
}
