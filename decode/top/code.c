/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/top/code.h"

#include <inttypes.h>

static int compare_offsets(const void *left, const void *right)
{
    const uint64_t a = ((const struct hit *)left)->offset;
    const uint64_t b = ((const struct hit *)right)->offset;

    return (a > b) - (a < b);
}

static void list_function(struct code *code, struct lookup *lookup, const struct rows *rows,
                          const struct location *location)
{
    const struct symbol symbol = *recording_symbol(lookup->recording, location->symbol_id);
    g_autoptr(GArray) hits = g_array_new(FALSE, FALSE, sizeof(struct hit));
    const struct function function = {location->image_id, symbol, hits, 0, 0};
    struct sources *sources = sources_new(lookup->finder.symfs);

    for (uint32_t i = 1; i < rows->items->len; i++) {
        const uint64_t offset = row_value(rows->items->pdata[i], KEY_SYMOFF).number;

        g_array_append_vals(hits, &(struct hit){symbol.offset + offset, i}, 1);
    }
    g_array_sort(hits, compare_offsets);
    listing_init(&code->listing, lookup, sources, &function);
    sources_free(sources);
}

/* The addresses become those of the file, like the ones in the instructions' text. */
static void apply_listing(const struct listing *listing, struct rows *rows, const char *name)
{
    uint64_t start_address = 0;

    for (uint32_t i = 0; i < listing->instructions->len; i++) {
        const struct instruction *instruction =
            &g_array_index(listing->instructions, struct instruction, i);
        const struct row like = {
            .level = LEVEL_INSTRUCTIONS,
            .values = {{.known = true, .name = name, .number = instruction->offset}},
        };

        rows_add(rows, &like)->text = instruction->text;
        start_address = instruction->address - instruction->offset;
    }
    for (uint32_t i = 1; i < rows->items->len; i++) {
        struct row *row = rows->items->pdata[i];

        row->address = (struct key_value){
            .known = true, .number = start_address + row_value(row, KEY_SYMOFF).number};
    }
}

const char *code_annotate(struct code *code, struct feed *feed, struct rows *rows,
                          void (*warn)(const char *message))
{
    struct recording *recording = rows->origin.recording;

    if (!recording) {
        if (code->identity && code->listing.path)
            apply_listing(&code->listing, rows, code->name);
        return nullptr;
    }

    const struct location *location = recording_location(recording, rows->origin.location_id);
    const struct symbol *symbol = recording_symbol(recording, location->symbol_id);
    const char *build_id = recording_image(recording, location->image_id)->build_id;

    if (rows->origin.is_mixed || !symbol->name) {
        code_clear(code);
        return symbol->name ? "no disassembly: several functions or builds have this name"
                            : "no disassembly: the function is not known";
    }

    g_autofree char *identity =
        g_strdup_printf("%s %" PRIx64, build_id ? build_id : "", symbol->offset);

    if (g_strcmp0(identity, code->identity) != 0) {
        struct lookup *lookup = feed_lookup(feed, recording, warn);

        code_clear(code);
        if (!lookup)
            return "no disassembly";
        code->identity = g_steal_pointer(&identity);
        code->name = g_strdup(symbol->name);
        list_function(code, lookup, rows, location);
    }
    if (!code->listing.path)
        return "no disassembly: no file has this build's code; see --symfs and --xen-syms";
    apply_listing(&code->listing, rows, code->name);
    return nullptr;
}

void code_clear(struct code *code)
{
    if (code->identity)
        listing_clear(&code->listing);
    g_free(code->identity);
    g_free(code->name);
    *code = (struct code){};
}
