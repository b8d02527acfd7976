/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/xen-frames.h"

#include <string.h>

#include "decode/symbols/symtab.h"
#include "decode/unwind/cfi.h"
#include "decode/unwind/rule_cache.h"

#define PAYLOAD_SUFFIX ".livepatch"

#define WORD_BYTES ((int32_t)sizeof(uint64_t))
#define CALL_BYTES 5

struct xen_frames {
    struct elf_file *file;
    struct cfi_table *cfi;
    struct rule_cache *rules;
    struct symtab *symbols;
    GHashTable *values; /* Of each symbol, by name; NULL for a name that several have. */
    uint64_t text_va, text_end_va;
    uint16_t info_bytes;
    uint64_t sampler_text, sampler_bytes; /* As linked in the file. */
    uint64_t sampler_va;                  /* As loaded; 0 if that is not known. */
};

/* Assembly has no call frame information. `offset` is from the start of the symbol. */
static struct unwind_rule assembly_rule(const char *symbol, uint64_t offset)
{
    static const char *const leaves[] = {
        "__x86_return_thunk", "clear_bhb_tsx", "clear_page_sse2", "copy_page_sse2", nullptr,
    };

    /* Only a retpoline is longer than a call, and it starts with one. */
    if (g_str_has_prefix(symbol, "__x86_indirect_thunk_"))
        return unwind_call_rule(UNWIND_BASE_SP, offset < CALL_BYTES ? WORD_BYTES : 2 * WORD_BYTES);
    if (g_strv_contains(leaves, symbol))
        return unwind_call_rule(UNWIND_BASE_SP, WORD_BYTES);
    /* It pushes and pops, but is only ever called from the top of the stack. */
    if (g_str_equal(symbol, "create_bounce_frame"))
        return unwind_call_rule(UNWIND_BASE_XEN_GUEST, 0);
    /* The rest is nearly all entry code, and this rule checks the stack for itself. */
    return unwind_saved_registers_rule(UNWIND_RULE_XEN_ENTRY, UNWIND_BASE_SP, 0);
}

static void compile_xen_rule(struct xen_frames *frames, uint64_t xen_va, struct unwind_rule *rule)
{
    uint64_t start_va = xen_va;
    const char *symbol = symtab_find(frames->symbols, xen_va, &start_va);

    if (g_strcmp0(symbol, "idle_loop") == 0)
        *rule = (struct unwind_rule){.kind = UNWIND_RULE_OUTERMOST};
    else if (!cfi_table_compile(frames->cfi, xen_va, rule))
        *rule = assembly_rule(symbol ? symbol : "", xen_va - start_va);
}

static bool compile_rule(void *context, uint64_t xen_va, struct unwind_rule *rule)
{
    struct xen_frames *frames = context;
    const uint64_t sampler_offset = xen_va - frames->sampler_va;

    if (xen_va >= frames->text_va && xen_va < frames->text_end_va)
        compile_xen_rule(frames, xen_va, rule);
    else if (frames->sampler_va == 0 || sampler_offset >= frames->sampler_bytes ||
             !cfi_table_compile(frames->cfi, frames->sampler_text + sampler_offset, rule))
        return false;
    rule->xen_info_bytes = frames->info_bytes;
    return true;
}

static void read_symbols(struct xen_frames *frames)
{
    GElf_Shdr header;
    Elf_Data *table = elf_section_read(elf_file_section(frames->file, SHT_SYMTAB), &header);
    GElf_Sym symbol;

    for (int i = 1; table && gelf_getsym(table, i, &symbol); i++) {
        char *name = elf_strptr(frames->file->elf, header.sh_link, symbol.st_name);

        /* The sampler's imports have the value 0. */
        if (!name || symbol.st_value == 0)
            continue;
        g_hash_table_insert(frames->values, name,
                            g_hash_table_contains(frames->values, name)
                                ? nullptr
                                : GSIZE_TO_POINTER(symbol.st_value));
        if (symbol.st_size > 0)
            symtab_add(frames->symbols, symbol.st_value, symbol.st_size, name);
    }
    symtab_seal(frames->symbols);
}

static uint64_t value_of(const struct xen_frames *frames, const char *symbol)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(frames->values, symbol));
}

static bool load(struct xen_frames *frames, const char *path, const char *build_id,
                 const char *way_out, GError **error)
{
    g_autoptr(GError) cause = nullptr;

    frames->file = elf_file_open(path, &cause);
    if (!frames->file)
        return failure(error, "%s: %s", cause->message, way_out);
    if (g_strcmp0(frames->file->build_id, build_id) != 0)
        return failure(error, "%s belongs to another build of the sampler: %s", path, way_out);

    read_symbols(frames);
    frames->cfi = cfi_table_new(frames->file);
    frames->text_va = value_of(frames, "_stext");
    frames->text_end_va = value_of(frames, "_etext");
    frames->info_bytes = value_of(frames, "cpu_info_size");
    frames->sampler_text = value_of(frames, "sampler_text");
    frames->sampler_bytes = value_of(frames, "sampler_text_end") - frames->sampler_text;
    if (!frames->cfi || !frames->text_va || !frames->text_end_va || !frames->info_bytes)
        return failure(error, "%s is damaged: %s", path, way_out);
    return true;
}

static struct xen_frames *open_file(const char *path, const char *build_id, const char *way_out,
                                    GError **error)
{
    struct xen_frames *frames = g_new0(struct xen_frames, 1);

    frames->rules = rule_cache_new(compile_rule, frames);
    frames->symbols = symtab_new();
    frames->values = g_hash_table_new(g_str_hash, g_str_equal);
    if (!load(frames, path, build_id, way_out, error)) {
        xen_frames_free(frames);
        return nullptr;
    }
    return frames;
}

struct xen_frames *xen_frames_open(const char *payload_path, GError **error)
{
    const size_t suffix_length =
        g_str_has_suffix(payload_path, PAYLOAD_SUFFIX) ? strlen(PAYLOAD_SUFFIX) : 0;
    g_autofree char *path =
        g_strdup_printf("%.*s.frames", (int)(strlen(payload_path) - suffix_length), payload_path);
    g_autoptr(ElfFile) payload = elf_file_open(payload_path, error);

    return payload ? open_file(path, payload->build_id, "run domprof-build-payload again", error)
                   : nullptr;
}

struct xen_frames *xen_frames_open_built_in(const char *folder, const char *xen_build_id,
                                            GError **error)
{
    g_autofree char *path = g_strdup_printf("%s/%s.frames", folder, xen_build_id);

    return open_file(path, xen_build_id,
                     "run domprof-build-payload --built-in with the running Xen's xen-syms", error);
}

void xen_frames_free(struct xen_frames *frames)
{
    if (!frames)
        return;
    rule_cache_free(frames->rules);
    symtab_free(frames->symbols);
    g_hash_table_destroy(frames->values);
    cfi_table_free(frames->cfi);
    elf_file_free(frames->file);
    g_free(frames);
}

bool xen_frames_place_sampler(struct xen_frames *frames, const char *function, uint64_t xen_va)
{
    const uint64_t offset = value_of(frames, function) - frames->sampler_text;

    if (offset >= frames->sampler_bytes)
        return false;
    frames->sampler_va = xen_va - offset;
    rule_cache_clear(frames->rules);
    return true;
}

bool xen_frames_find_rule(void *frames, uint64_t xen_va, struct unwind_rule *rule)
{
    return rule_cache_find(((struct xen_frames *)frames)->rules, xen_va, rule);
}
