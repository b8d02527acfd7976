/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/annotate/listing.h"

#include "decode/annotate/disassembler.h"
#include "decode/symbols/demangle.h"

#define MAX_FUNCTION_BYTES (1U << 20) /* Past this, only sampled offsets are listed. */
#define TEXT_POOL_BYTES    16384

struct builder {
    struct listing *listing;
    struct sources *sources;
    const struct function *function;
    struct binary *binary;
    uint64_t start_address;
    uint32_t next_hit;
};

/* Frees `text`, which may be NULL. */
static const char *keep(const struct builder *builder, char *text)
{
    const char *kept = text ? g_string_chunk_insert_const(builder->listing->texts, text) : nullptr;

    g_free(text);
    return kept;
}

static const struct hit *next_hit(const struct builder *builder)
{
    const GArray *hits = builder->function->hits;

    return builder->next_hit < hits->len ? &g_array_index(hits, struct hit, builder->next_hit)
                                         : nullptr;
}

static uint64_t offset_of(const struct builder *builder, const struct hit *hit)
{
    return hit->offset - builder->function->symbol.offset;
}

static void add_instruction(struct builder *builder, uint64_t offset, const char *text)
{
    const struct hit *hit = next_hit(builder);
    struct source_level levels[LINES_MAX_LEVELS];
    struct instruction instruction = {
        .offset = offset,
        .address = builder->start_address + offset,
        .text = keep(builder, g_strdup(text)),
    };

    if (hit && offset_of(builder, hit) == offset) {
        instruction.row = hit->row;
        builder->next_hit++;
    }
    if (builder->binary->lines && lines_find(builder->binary->lines, instruction.address, levels) &&
        levels[0].path) {
        instruction.srcline =
            keep(builder, g_strdup_printf("%s:%u", levels[0].path, levels[0].line));
        instruction.source =
            keep(builder, sources_line(builder->sources, levels[0].path, levels[0].line));
        instruction.inlined =
            levels[0].inlined ? keep(builder, demangle(levels[0].inlined)) : nullptr;
    }
    g_array_append_val(builder->listing->instructions, instruction);
}

/* A file without the symbol does not say where the function ends; its last sample must do. */
static bool is_in_function(const struct builder *builder, uint64_t offset)
{
    uint64_t start;

    return offset < MAX_FUNCTION_BYTES &&
           (next_hit(builder) ||
            (binary_symbol(builder->binary, builder->start_address + offset, &start) &&
             start == builder->start_address));
}

static void disassemble(struct builder *builder, struct disassembler *disassembler)
{
    size_t size;

    for (uint64_t offset = 0; is_in_function(builder, offset); offset += size) {
        const char *text =
            disassembler_decode(disassembler, builder->start_address + offset, &size);

        if (!text)
            return;
        add_instruction(builder, offset, text);
        /* A fetch, or code that was patched after loading, need not start where the file's does. */
        while (next_hit(builder) && offset_of(builder, next_hit(builder)) < offset + size)
            add_instruction(builder, offset_of(builder, next_hit(builder)), nullptr);
    }
}

void listing_init(struct listing *listing, struct lookup *lookup, struct sources *sources,
                  const struct function *function)
{
    g_autoptr(Binary) binary =
        lookup_open(lookup, function->image_id, BINARY_SYMBOLS | BINARY_LINES | BINARY_CODE);
    struct builder builder = {listing, sources, function, binary, 0, 0};
    struct disassembler *disassembler = nullptr;

    *listing = (struct listing){
        .instructions = g_array_new(FALSE, FALSE, sizeof(struct instruction)),
        .texts = g_string_chunk_new(TEXT_POOL_BYTES),
    };
    if (binary_address(binary, function->symbol.offset, &builder.start_address)) {
        disassembler = disassembler_new(binary);
    } else {
        builder.start_address = function->symbol.offset;
        g_clear_pointer(&binary->lines, lines_free);
    }
    if (disassembler) {
        listing->path = g_strdup(binary->code_file->name);
        disassemble(&builder, disassembler);
    }
    while (next_hit(&builder))
        add_instruction(&builder, offset_of(&builder, next_hit(&builder)), nullptr);
    disassembler_free(disassembler);
}

void listing_clear(struct listing *listing)
{
    g_array_unref(listing->instructions);
    g_string_chunk_free(listing->texts);
    g_free(listing->path);
}
