/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/linux/image.h"

#include <elf.h>
#include <limits.h>
#include <string.h>

#include "agent/linux/aliases.h"
#include "agent/shared-symbols.h"

#define MAX_NOTES_SIZE    4096
#define MAX_BUILD_ID_SIZE 64
#define MAX_SYMBOLS_MIB   32 /* Held, for the names of code. */

#define MAX_IMAGE_BYTES (UINT64_MAX - KERNEL_MAP_VA)

#define NAME_AND_LENGTH(name) name, sizeof(name) - 1

static const struct {
    const char *name;
    size_t length;
} landmark_names[LANDMARK_COUNT] = {
    [LANDMARK_TEXT] = {NAME_AND_LENGTH("_text")},
    [LANDMARK_CODE_START] = {NAME_AND_LENGTH("_stext")},
    [LANDMARK_CODE_END] = {NAME_AND_LENGTH("_etext")},
    [LANDMARK_INIT_CODE_START] = {NAME_AND_LENGTH("_sinittext")},
    [LANDMARK_INIT_CODE_END] = {NAME_AND_LENGTH("_einittext")},
    [LANDMARK_ORC_INIT] = {NAME_AND_LENGTH("unwind_init")},
    [LANDMARK_END] = {NAME_AND_LENGTH("_end")},
    [LANDMARK_NOTES_START] = {NAME_AND_LENGTH("__start_notes")},
    [LANDMARK_NOTES_END] = {NAME_AND_LENGTH("__stop_notes")},
    [LANDMARK_BTF_START] = {NAME_AND_LENGTH("__start_BTF")},
    [LANDMARK_BTF_END] = {NAME_AND_LENGTH("__stop_BTF")},
    [LANDMARK_ORC_ADDRESSES_START] = {NAME_AND_LENGTH("__start_orc_unwind_ip")},
    [LANDMARK_ORC_ADDRESSES_END] = {NAME_AND_LENGTH("__stop_orc_unwind_ip")},
    [LANDMARK_ORC_ENTRIES] = {NAME_AND_LENGTH("__start_orc_unwind")},
    [LANDMARK_ROOT_TABLE] = {NAME_AND_LENGTH("init_top_pgt")},
    [LANDMARK_INIT_TASK] = {NAME_AND_LENGTH("init_task")},
    [LANDMARK_MODULES] = {NAME_AND_LENGTH("modules")},
    [LANDMARK_PERCPU_SELF] = {NAME_AND_LENGTH("this_cpu_off")},
    [LANDMARK_PERCPU_CURRENT] = {NAME_AND_LENGTH("current_task")},
    [LANDMARK_PERCPU_HOT] = {NAME_AND_LENGTH("pcpu_hot")},
    [LANDMARK_INIT_STACK] = {NAME_AND_LENGTH("init_stack")},
    [LANDMARK_INIT_STACK_END] = {NAME_AND_LENGTH("__end_init_stack")},
    [LANDMARK_INIT_TASK_END] = {NAME_AND_LENGTH("__end_init_task")},
    [LANDMARK_INIT_USER_REGS] = {NAME_AND_LENGTH("__top_init_kernel_stack")},
    [LANDMARK_PAGE_ARRAY] = {NAME_AND_LENGTH("vmemmap_base")},
    [LANDMARK_DIRECT_MAP] = {NAME_AND_LENGTH("page_offset_base")},
    [LANDMARK_PID_NAMESPACE] = {NAME_AND_LENGTH("init_pid_ns")},
    [LANDMARK_DENTRY_TABLE] = {NAME_AND_LENGTH("dentry_hashtable")},
    [LANDMARK_DENTRY_SHIFT] = {NAME_AND_LENGTH("d_hash_shift")},
    [LANDMARK_BPF_SYMBOLS] = {NAME_AND_LENGTH("bpf_kallsyms")},
};

struct collector {
    struct kernel_image *image;
    struct alias_picker picker;
    bool landmark_is_global[LANDMARK_COUNT];
    bool is_landmark_length[KALLSYMS_MAX_NAME + 1];
};

/* Of several symbols with a landmark's name, a global one counts, or else the first. */
static void note_landmark(struct collector *collector, const struct kallsyms_symbol *symbol)
{
    const bool global = g_ascii_isupper(symbol->type);

    for (int i = 0; i < LANDMARK_COUNT; i++) {
        if (symbol->name_length != landmark_names[i].length ||
            memcmp(symbol->name, landmark_names[i].name, symbol->name_length) != 0)
            continue;
        if (!collector->image->has[i] || (global && !collector->landmark_is_global[i])) {
            collector->image->has[i] = true;
            collector->image->va[i] = symbol->va;
            collector->landmark_is_global[i] = global;
        }
    }
}

/*
 * Code is told by its place, as data can have the type 'T' too. Symbols ascend,
 * so an end that has not come yet lies ahead.
 */
static bool may_be_code(const struct kernel_image *image, uint64_t va)
{
    if (!image->has[LANDMARK_CODE_END] || va == image->va[LANDMARK_CODE_END])
        return va >= KERNEL_MAP_VA;
    return image->has[LANDMARK_INIT_CODE_START] &&
           (!image->has[LANDMARK_INIT_CODE_END] || va == image->va[LANDMARK_INIT_CODE_END]);
}

static bool has_too_many_symbols(const struct kernel_image *image)
{
    return symtab_bytes(image->symbols) > (uint64_t)MAX_SYMBOLS_MIB << 20;
}

static void offer(struct collector *collector, struct kallsyms_symbol symbol)
{
    symbol.va -= collector->image->symbols_base_va;
    alias_picker_offer(&collector->picker, &symbol, 0);
}

static void collect(const struct kallsyms_symbol *symbol, void *context)
{
    struct collector *collector = context;

    if (collector->is_landmark_length[symbol->name_length])
        note_landmark(collector, symbol);
    if (may_be_code(collector->image, symbol->va) && !has_too_many_symbols(collector->image))
        offer(collector, *symbol);
}

static bool collect_symbols(struct kernel_image *image, const struct kallsyms *table,
                            GError **error)
{
    struct collector collector = {.image = image, .picker.symtab = symtab_new()};

    image->symbols = collector.picker.symtab;
    for (int i = 0; i < LANDMARK_COUNT; i++)
        collector.is_landmark_length[landmark_names[i].length] = true;
    if (!kallsyms_visit(table, collect, &collector))
        return failure(error, "the guest kernel's symbol names are damaged or too long");
    alias_picker_finish(&collector.picker);
    if (has_too_many_symbols(image))
        return failure(error,
                       "the names of the guest kernel's code take more than the limit of %d MiB",
                       MAX_SYMBOLS_MIB);

    if (!image->has[LANDMARK_TEXT])
        image->va[LANDMARK_TEXT] = image->va[LANDMARK_CODE_START];
    if (image->va[LANDMARK_TEXT] < KERNEL_MAP_VA ||
        image->va[LANDMARK_CODE_END] <= image->va[LANDMARK_TEXT])
        return failure(error, "the guest kernel's symbols do not say where its code is");
    image->symbols = shared_symbols_join(image->symbols);
    return true;
}

static bool confirm(const struct kernel_image *image, const struct kallsyms *table,
                    struct kernel_view *view, GError **error)
{
    if ((image->has[LANDMARK_ROOT_TABLE] &&
         !kernel_view_pin(view, image->va[LANDMARK_ROOT_TABLE])) ||
        !kallsyms_verify(table, view))
        return failure(error, "the guest's kernel changed while it was read: it may be booting");
    return true;
}

static size_t note_padded(uint32_t size)
{
    return ((size_t)size + 3) & ~(size_t)3;
}

static char *find_build_id(const uint8_t *notes, size_t size)
{
    Elf64_Nhdr note;

    for (size_t at = 0; at + sizeof(note) <= size;) {
        memcpy(&note, notes + at, sizeof(note));

        const size_t name_at = at + sizeof(note);
        const size_t id_at = name_at + note_padded(note.n_namesz);

        at = id_at + note_padded(note.n_descsz);
        if (at > size || note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof(ELF_NOTE_GNU) ||
            memcmp(notes + name_at, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) != 0 ||
            note.n_descsz == 0 || note.n_descsz > MAX_BUILD_ID_SIZE)
            continue;

        GString *hex = g_string_new(nullptr);

        for (uint32_t i = 0; i < note.n_descsz; i++)
            g_string_append_printf(hex, "%02x", notes[id_at + i]);
        return g_string_free(hex, false);
    }
    return nullptr;
}

static char *read_build_id(const struct kernel_image *image, struct kernel_view *view)
{
    const uint64_t start_va = image->va[LANDMARK_NOTES_START];
    const size_t size = MIN(image->va[LANDMARK_NOTES_END] - start_va, MAX_NOTES_SIZE);
    uint8_t notes[MAX_NOTES_SIZE];

    if (!image->has[LANDMARK_NOTES_START])
        return nullptr;
    return find_build_id(notes, kernel_view_read_some(view, start_va, notes, size));
}

bool kernel_image_learn(struct kernel_image *image, struct kernel_view *view, GError **error)
{
    image->symbols_base_va = view->entry_va - MAX_IMAGE_BYTES;

    struct kallsyms *table = kallsyms_search(view, error);
    const bool learned =
        table && collect_symbols(image, table, error) && confirm(image, table, view, error);

    kallsyms_free(table);
    if (learned)
        image->build_id = read_build_id(image, view);
    return learned;
}

void kernel_image_clear(struct kernel_image *image)
{
    shared_symbols_leave(image->symbols);
    g_free(image->build_id);
}

static bool between(const struct kernel_image *image, enum landmark start, enum landmark end,
                    uint64_t va)
{
    return image->va[start] >= KERNEL_MAP_VA && va >= image->va[start] && va < image->va[end];
}

bool kernel_image_contains(const struct kernel_image *image, uint64_t va)
{
    return between(image, LANDMARK_TEXT, LANDMARK_END, va) ||
           between(image, LANDMARK_TEXT, LANDMARK_INIT_CODE_END, va) ||
           between(image, LANDMARK_TEXT, LANDMARK_CODE_END, va);
}

/* The pages of the init code are freed after boot, but its addresses are never used again. */
bool kernel_image_find_code(const struct kernel_image *image, uint64_t va, struct code_name *name)
{
    const uint64_t text_va = image->va[LANDMARK_TEXT];
    const uint64_t base_va = image->symbols_base_va;
    uint64_t symbol_start = text_va - base_va;

    if (!between(image, LANDMARK_TEXT, LANDMARK_CODE_END, va) &&
        !between(image, LANDMARK_INIT_CODE_START, LANDMARK_INIT_CODE_END, va))
        return false;
    *name = (struct code_name){
        .image = "[kernel]",
        .build_id = image->build_id,
        .offset = va - text_va,
        .symbol = symtab_find(image->symbols, va - base_va, &symbol_start),
    };
    name->symbol_offset = base_va + symbol_start - text_va;
    return true;
}
