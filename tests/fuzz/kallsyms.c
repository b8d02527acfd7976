/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Every table of symbols. An input's first byte says which kind the rest is. */
#include <string.h>

#include "agent/linux/image.h"
#include "decode/lookup/lines.h"
#include "decode/symbols/demangle.h"
#include "decode/symbols/elf_symbols.h"
#include "decode/symbols/symbol_lists.h"
#include "tests/support/fuzz-damage.h"

#define EDGE_BYTES ((size_t)2048)

enum kind {
    /* Those before this are blows to a guest's table of that layout. */
    KERNEL_LIST = FAKE_KALLSYMS_LAYOUT_COUNT,
    JIT_MAP,
    ELF_FILE,
    MANGLED_NAME,
    KIND_COUNT,
};

static struct damage damages[FAKE_KALLSYMS_LAYOUT_COUNT];

static void look_up(const struct symtab *symtab, uint64_t first)
{
    const char *last = nullptr;

    for (uint64_t address = first; address - first < 0x800; address += 16) {
        uint64_t start;
        const char *name = symtab_find(symtab, address, &start);

        if (name && name != last) {
            g_assert(start <= address);
            g_free(demangle(name));
        }
        last = name;
    }
}

static bool learn_image(struct fake_linux *guest)
{
    struct kernel_view view;
    struct kernel_image image = {};
    const bool learned = kernel_view_open(&view, &guest->memory, 128 << 20, nullptr) &&
                         kernel_image_learn(&image, &view, nullptr);

    if (learned)
        look_up(image.symbols, image.va[LANDMARK_TEXT]);
    kernel_image_clear(&image);
    return learned;
}

static void read_kernel_list(char *text)
{
    uint64_t anchor;
    g_autoptr(GHashTable) images = kallsyms_text_parse(text, "_text", &anchor, nullptr);
    GHashTableIter iterator;
    struct listed_image *image;

    if (!images)
        return;
    g_hash_table_iter_init(&iterator, images);
    while (g_hash_table_iter_next(&iterator, nullptr, (void **)&image))
        look_up(image->symtab, image->lowest_address);
}

static void read_and_free(struct symtab *symtab)
{
    look_up(symtab, 0);
    symtab_free(symtab);
}

static void read_elf(struct fuzz_input input)
{
    g_autoptr(ElfFile) file = elf_file_from_memory("input", input.data, input.size, nullptr);
    uint64_t offset = 0;

    if (!file)
        return;
    read_and_free(elf_symbols_read(file, nullptr));
    elf_symbols_find(file, "leaf", &offset);

    struct lines *lines = lines_open(file);
    struct source_level levels[LINES_MAX_LEVELS];

    for (uint64_t step = 0; lines && step < 160; step += 8)
        lines_find(lines, offset + step, levels);
    lines_free(lines);
}

static void seed(enum kind kind, const void *bytes, size_t size)
{
    g_autoptr(GByteArray) input = g_byte_array_new();

    fuzz_put_number(input, kind, 1);
    g_byte_array_append(input, bytes, size);
    fuzz_seed(input->data, input->len);
}

#define SEED_TEXT(kind, text) seed(kind, text, strlen(text))

static void add_guest(enum fake_kallsyms_layout layout)
{
    struct damage *damage = &damages[layout];
    struct fake_linux *guest = damage->guest = fake_linux_new(&(struct fake_linux_options){
        .layout = layout, .with_processes = true, .with_few_functions = true});
    const uint64_t table_va = guest->text_va + FAKE_KALLSYMS;
    const uint8_t *table = fake_linux_at(guest, table_va);
    const uint8_t *token = memmem(table, guest->kallsyms_size, FAKE_LONG_TOKEN, 8);
    const uint8_t *first_name = memmem(table, guest->kallsyms_size, "T_stext", 7);

    /* Most of a table is names and offsets, so the parts around those get more of the blows. */
    damage_add_region(damage, table_va, guest->kallsyms_size);
    damage_add_region(damage, table_va + ((first_name - table) & ~3) - 128, EDGE_BYTES / 2);
    damage_add_region(damage, table_va + ((token - table) & ~3) - EDGE_BYTES / 2, 2 * EDGE_BYTES);
    if (!learn_image(guest))
        g_error("the undamaged table cannot be read");
    damage_seed(damage, layout);
}

int LLVMFuzzerInitialize(int *, char ***)
{
    for (enum fake_kallsyms_layout layout = 0; layout < FAKE_KALLSYMS_LAYOUT_COUNT; layout++)
        add_guest(layout);
    for (enum fuzz_library kind = 0; kind < FUZZ_LIBRARY_COUNT; kind++) {
        g_autoptr(GBytes) library = fuzz_library(kind);

        seed(ELF_FILE, g_bytes_get_data(library, nullptr), g_bytes_get_size(library));
    }
    SEED_TEXT(KERNEL_LIST, "\xef\xbb\xbf"
                           "ffffffff81000000 T _text\r\nffffffff81000100 t exit\n"
                           "ffffffff81000300 D data\nffffffffc0100000 t play\t[snd]\n");
    SEED_TEXT(JIT_MAP, "10 20 first one\n0x20 100 _ZN1a1bEv\r\n10 8 again\n");
    SEED_TEXT(MANGLED_NAME, "_ZNSt6vectorIiSaIiEE9push_backIJRKiEEEDTcl1fspfp_EEDpOT_@plt");
    SEED_TEXT(MANGLED_NAME, "_ZN4core3fmt9$LT$T$GT$5write17h0123456789abcdefE");
    SEED_TEXT(MANGLED_NAME, "_RINvNtC3std3mem8align_ofFG_RL0_hEuTNtB2_1aAhj4_EEB4_");
    SEED_TEXT(MANGLED_NAME, "_RNvC1a1bINvCu7gdel_5qa1bFGzzzzzzzz_EuE");
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_input input = {data, size};
    const unsigned kind = fuzz_take_number(&input, 1) % KIND_COUNT;
    g_autofree char *text = g_strndup((const char *)input.data, input.size);

    switch (kind) {
    case KERNEL_LIST:
        read_kernel_list(text);
        break;
    case JIT_MAP:
        read_and_free(perf_map_parse(text));
        break;
    case ELF_FILE:
        read_elf(input);
        break;
    case MANGLED_NAME:
        g_free(demangle(text));
        break;
    default:
        damage_begin(&damages[kind], input);
        learn_image(damages[kind].guest);
        damage_end();
    }
    return 0;
}
