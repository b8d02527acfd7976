/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/lookup/lookup.h"

#include "decode/base/names.h"
#include "decode/lookup/given.h"
#include "decode/lookup/rewriter.h"
#include "decode/symbols/demangle.h"

#include <inttypes.h>
#include <stdlib.h>

/* The locations of one file, under whatever image ids. */
struct job {
    uint32_t image_id;
    GArray *location_ids;
};

uint32_t lookup_add_symbol(struct lookup *lookup, const char *name, uint64_t offset)
{
    g_autofree char *key = g_strdup_printf("%" PRIx64 " %s", offset, name);
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(lookup->symbol_ids, key));

    if (id == ID_UNKNOWN) {
        g_autofree char *plain = demangle(name);
        const struct symbol symbol = {recording_keep(lookup->recording, plain), offset};

        id = g_array_append_val(lookup->recording->symbols, symbol)->len - 1;
        g_hash_table_insert(lookup->symbol_ids, g_steal_pointer(&key), GUINT_TO_POINTER(id));
    }
    return id;
}

static struct lines *open_lines(struct lookup *lookup, const struct elf_file *file)
{
    struct lines *lines = lines_open(file);
    const char *path = nullptr;
    g_autofree char *shared_id = lines ? lines_shared_id(lines, &path) : nullptr;

    if (!shared_id)
        return lines;

    g_autoptr(Binary) shared = binary_new();
    g_autofree char *real = realpath(file->name, nullptr);
    g_autofree char *folder = g_path_get_dirname(real ? real : "/");
    g_autofree char *whole = g_canonicalize_filename(path, folder);

    /* It need not have lines, but no code was stripped from it. */
    finder_search(&lookup->finder, shared_id, whole, BINARY_CODE, shared);
    if (shared->code_file && lines_add_shared(lines, shared->code_file->name))
        return lines;
    lines_free(lines);
    return nullptr;
}

struct binary *lookup_open(struct lookup *lookup, uint32_t image_id, unsigned needs)
{
    const struct image *image = recording_image(lookup->recording, image_id);
    const char *path = g_hash_table_lookup(lookup->given_paths, GUINT_TO_POINTER(image_id));
    const char *anchor = g_strcmp0(image->name, KERNEL_IMAGE) == 0 ? "_text"
                         : g_strcmp0(image->name, XEN_IMAGE) == 0  ? "_stext"
                                                                   : nullptr;
    struct elf_file *given = path ? elf_file_open(path, nullptr) : nullptr;
    g_autoptr(Binary) binary = binary_new();

    if (given)
        binary_add(binary, given);
    if (image->build_id)
        finder_search(&lookup->finder, image->build_id, image->name, needs, binary);
    binary->is_by_address = anchor || image_id >= lookup->recorded_image_count;
    if (anchor && !binary_find(binary, anchor, &binary->base_address))
        return binary_new();
    if ((needs & BINARY_LINES) && binary->lines_file)
        binary->lines = open_lines(lookup, binary->lines_file);
    return g_steal_pointer(&binary);
}

static struct location *location_at(const struct lookup *lookup, uint32_t id)
{
    return &g_array_index(lookup->recording->locations, struct location, id);
}

/* With inlined functions, the location becomes the innermost, and copies of it the others. */
static void add_lines(struct lookup *lookup, uint32_t id, const struct source_level *levels,
                      size_t count)
{
    struct recording *recording = lookup->recording;
    const struct location outermost = *location_at(lookup, id);
    const struct symbol function = *recording_symbol(recording, outermost.symbol_id);

    for (size_t i = 0; i < count; i++) {
        g_autofree char *text =
            levels[i].path ? g_strdup_printf("%s:%u", levels[i].path, levels[i].line) : nullptr;
        struct location_line line = {.srcline = recording_keep(recording, text)};

        if (i + 1 < count) {
            line.inliner_id = g_array_append_val(recording->locations, outermost)->len - 1;
            location_at(lookup, id)->symbol_id = lookup_add_symbol(
                lookup, levels[i].inlined, function.name ? function.offset : outermost.offset);
            g_array_set_size(recording->lines, recording->locations->len);
        }
        g_array_index(recording->lines, struct location_line, id) = line;
        id = line.inliner_id;
    }
}

/* Returns whether the image has source lines. */
static bool run_job(struct lookup *lookup, const struct job *job, bool wants_inlined)
{
    g_autoptr(Binary) binary = lookup_open(
        lookup, job->image_id, BINARY_SYMBOLS | (lookup->recording->lines ? BINARY_LINES : 0));

    for (uint32_t i = 0; i < job->location_ids->len; i++) {
        const uint32_t id = g_array_index(job->location_ids, uint32_t, i);
        struct location *location = location_at(lookup, id);
        struct source_level levels[LINES_MAX_LEVELS];
        uint64_t address;
        uint64_t start;

        if (!binary_address(binary, location->offset, &address))
            continue;

        const char *name = location->symbol_id ? nullptr : binary_symbol(binary, address, &start);
        const size_t count = binary->lines ? lines_find(binary->lines, address, levels) : 0;

        if (name)
            location->symbol_id =
                lookup_add_symbol(lookup, name, location->offset - (address - start));
        add_lines(lookup, id, levels, wants_inlined ? count : MIN(count, 1));
    }
    return binary->lines;
}

/* Only an image with a build-id or a given file can be looked up. */
static GArray *job_for(const struct lookup *lookup, uint32_t image_id, GArray *jobs,
                       GHashTable *by_identity)
{
    const struct image *image = recording_image(lookup->recording, image_id);
    const char *path = g_hash_table_lookup(lookup->given_paths, GUINT_TO_POINTER(image_id));

    if (!path && !image->build_id)
        return nullptr;

    g_autofree char *identity =
        g_strdup_printf("%s %s", path ? path : image->build_id, image->name ? image->name : "");
    GArray *location_ids = g_hash_table_lookup(by_identity, identity);

    if (!location_ids) {
        location_ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
        g_hash_table_insert(by_identity, g_steal_pointer(&identity), location_ids);
        g_array_append_vals(jobs, &(struct job){image_id, location_ids}, 1);
    }
    return location_ids;
}

static void name_locations(struct lookup *lookup, bool wants_inlined)
{
    const struct recording *recording = lookup->recording;
    g_autoptr(GArray) jobs = g_array_new(FALSE, FALSE, sizeof(struct job));
    g_autoptr(GHashTable) by_identity =
        g_hash_table_new_full(name_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    g_autofree GArray **job_of_image = g_new0(GArray *, recording->images->len);
    bool has_lines = false;

    for (uint32_t id = 1; id < recording->locations->len; id++) {
        const struct location *location = recording_location(recording, id);
        GArray **job = &job_of_image[location->image_id];

        if (location->symbol_id != ID_UNKNOWN && !recording->lines)
            continue;
        if (!*job)
            *job = job_for(lookup, location->image_id, jobs, by_identity);
        if (*job)
            g_array_append_val(*job, id);
    }
    for (uint32_t i = 0; i < jobs->len; i++)
        has_lines |= run_job(lookup, &g_array_index(jobs, struct job, i), wants_inlined);
    if (recording->lines && !has_lines)
        lookup->finder.warn("warning: no file with source lines was found; name a folder of "
                            "programs built with -g, or of their debug files, with --symfs");
}

struct lookup *lookup_run(struct recording *recording, const struct lookup_request *request,
                          void (*warn)(const char *message), GError **error)
{
    if (request->symfs && !g_file_test(request->symfs, G_FILE_TEST_IS_DIR)) {
        (void)failure(error, "--symfs takes a folder, and %s is none", request->symfs);
        return nullptr;
    }

    struct lookup *lookup = g_new(struct lookup, 1);

    *lookup = (struct lookup){
        .recording = recording,
        .finder = {.symfs = request->symfs, .warn = warn},
        .given_paths = g_hash_table_new(nullptr, nullptr),
        .recorded_image_count = recording->images->len,
        .rewriter = rewriter_new(recording),
        .symbol_ids = g_hash_table_new_full(name_hash, g_str_equal, g_free, nullptr),
    };
    if (!given_files_apply(lookup, request, error)) {
        lookup_free(lookup);
        return nullptr;
    }
    if (request->wants_lines || request->wants_inlined)
        recording->lines = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct location_line)),
                                            recording->locations->len);
    if (request->wants_symbols || recording->lines)
        name_locations(lookup, request->wants_inlined);
    if (request->wants_inlined)
        rewriter_inline(lookup->rewriter);
    return lookup;
}

void lookup_free(struct lookup *lookup)
{
    if (!lookup)
        return;
    finder_clear(&lookup->finder);
    g_hash_table_unref(lookup->given_paths);
    rewriter_free(lookup->rewriter);
    g_hash_table_unref(lookup->symbol_ids);
    g_free(lookup);
}
