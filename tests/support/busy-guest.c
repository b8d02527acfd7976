/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tests/support/busy-guest.h"

#include <linux/magic.h>
#include <string.h>

#include "tests/support/fake-process.h"

#define FIRST_BASE_VA UINT64_C(0x7f0000400000)
#define BASE_STEP     UINT64_C(0x100000)

struct builder {
    struct busy_guest *busy;
    struct fake_linux *guest;
    struct fake_mount *top;
    struct fake_dentry *bin;
    struct fake_process *process;
    unsigned place_count;
    size_t ram_in_regions;
};

static void end_region(struct builder *builder)
{
    damage_add_region(&builder->busy->user_damage, FAKE_DIRECT_MAP_VA + builder->ram_in_regions,
                      builder->guest->ram_used - builder->ram_in_regions);
    builder->ram_in_regions = (builder->guest->ram_used + 7) & ~7ULL;
}

static void add_kernel_lists(struct builder *builder)
{
    struct fake_linux *guest = builder->guest;
    struct damage *damage = &builder->busy->kernel_damage;
    struct fake_bpf_symbol *symbols = fake_alloc(guest, 2 * sizeof(*symbols));
    struct fake_kernfs_node *nodes = fake_alloc(guest, 3 * sizeof(*nodes));
    const uint64_t head_va = guest->text_va + FAKE_BPF_LIST;
    const uint64_t name_va = fake_va(guest, symbols[0].name);

    for (unsigned slot = 0; slot < BUSY_MODULES; slot++)
        fake_linux_load(guest, slot, slot ? "disk" : "net");
    symbols[0] = (struct fake_bpf_symbol){
        BUSY_BPF_VA, BUSY_BPF_VA + 64, "first", {fake_va(guest, &symbols[1].lnode), head_va}};
    symbols[1] = (struct fake_bpf_symbol){
        BUSY_BPF_VA + 64, BUSY_BPF_VA + 99, "second", {head_va, fake_va(guest, &symbols[0].lnode)}};
    ((struct fake_link *)fake_linux_at(guest, head_va))->next = fake_va(guest, &symbols[0].lnode);
    nodes[0] = (struct fake_kernfs_node){.id = 1, .count = 1};
    nodes[1] = (struct fake_kernfs_node){2, 1, fake_va(guest, &nodes[0]), name_va};
    nodes[2] = (struct fake_kernfs_node){3, 1, fake_va(guest, &nodes[1]), name_va};
    builder->busy->cgroup = (struct domprof_object){fake_va(guest, &nodes[2]), 3};

    damage_add_region(damage, guest->text_va + FAKE_BTF, FAKE_DATA - FAKE_BTF);
    damage_add_region(damage, guest->text_va + FAKE_NOTES, FAKE_BTF - FAKE_NOTES);
    damage_add_region(damage, guest->text_va + FAKE_DATA, FAKE_INIT_CODE - FAKE_DATA);
    damage_add_region(damage, fake_linux_module_va(0),
                      fake_linux_module_va(BUSY_MODULES) - fake_linux_module_va(0));
    damage_add_region(damage, FAKE_DIRECT_MAP_VA, guest->ram_used);
    builder->ram_in_regions = guest->ram_used;
}

static uint64_t next_base_va(const struct builder *builder)
{
    return FIRST_BASE_VA + builder->place_count * BASE_STEP;
}

/* Frees `bytes`. */
static struct fake_inode *map_file(struct builder *builder, struct fake_mount *mount, GBytes *bytes,
                                   unsigned folio_pages, uint64_t code_offset)
{
    struct fake_linux *guest = builder->guest;
    struct fake_dentry *entry = fake_entry(
        guest, mount == builder->top ? builder->bin : fake_root(guest, mount), "program");
    struct fake_inode *inode = fake_create(guest, entry, bytes);
    const uint64_t base_va = next_base_va(builder);

    if (folio_pages > 1)
        fake_fill(guest, inode, bytes, folio_pages);
    fake_map(guest, builder->process, base_va, inode->nrpages, mount, entry, 0);
    builder->busy->places[builder->place_count++] =
        (struct busy_place){base_va + code_offset, fake_code_page(guest, inode, code_offset)};
    g_bytes_unref(bytes);
    end_region(builder);
    return inode;
}

/* With its section headers cut short, a library is read by its dynamic segment. */
static void map_library(struct builder *builder, struct fake_mount *mount, enum fuzz_library kind,
                        bool has_sections)
{
    g_autoptr(GBytes) whole = fuzz_library(kind);

    map_file(builder, mount,
             g_bytes_new_from_bytes(whole, 0, g_bytes_get_size(whole) - !has_sections),
             has_sections ? 2 : 1, fuzz_library_leaf(whole));
}

static struct fake_mount *mount_overlay(const struct builder *builder, const char *name)
{
    struct fake_linux *guest = builder->guest;
    struct fake_mount *overlay =
        fake_mount(guest, builder->top, fake_entry(guest, fake_root(guest, builder->top), name));

    ((struct fake_super_block *)fake_linux_at(guest, overlay->mnt_sb))->s_magic =
        OVERLAYFS_SUPER_MAGIC;
    return overlay;
}

static void add_jit(struct builder *builder)
{
    struct fake_linux *guest = builder->guest;
    const uint64_t va = next_base_va(builder);
    char *text = g_strdup_printf("%" G_GINT64_MODIFIER "x 10 first\n0 1 second\n", va);
    g_autoptr(GBytes) lines = g_bytes_new_take(text, strlen(text));
    struct fake_dentry *upper = fake_entry(guest, builder->bin, "perf-1.map");
    struct fake_inode *overlaid = fake_alloc(guest, sizeof(*overlaid) + sizeof(uint64_t));

    *(uint64_t *)(overlaid + 1) = fake_va(guest, upper);
    fake_entry(guest, fake_root(guest, mount_overlay(builder, "tmp")), "perf-1.map")->d_inode =
        fake_va(guest, overlaid);
    builder->process->numbers->level = 1;
    builder->process->numbers->numbers[1].nr = 1;
    fake_map(guest, builder->process, va, 1, nullptr, nullptr, 0);
    fake_create(guest, upper, lines);
    builder->busy->places[builder->place_count++] =
        (struct busy_place){va, {.mapping = FAKE_DIRECT_MAP_VA + 1}};
    end_region(builder);
}

static void add_vdso(struct builder *builder)
{
    struct fake_linux *guest = builder->guest;
    g_autoptr(GBytes) bytes = fuzz_library(FUZZ_LIBRARY_NO_INDEX);
    struct fake_vdso *image = fake_alloc(guest, sizeof(*image));
    const uint64_t va = next_base_va(builder);

    *image = (struct fake_vdso){guest->text_va + FAKE_RODATA, g_bytes_get_size(bytes)};
    memcpy(fake_linux_at(guest, image->data), g_bytes_get_data(bytes, nullptr), image->size);
    builder->process->mm->vdso = va;
    builder->process->mm->vdso_image = fake_va(guest, image);
    fake_map(guest, builder->process, va, 1, nullptr, nullptr, 0);
    builder->busy->places[builder->place_count++] =
        (struct busy_place){.ip = va + fuzz_library_leaf(bytes)};
    end_region(builder);
}

void busy_guest_init(struct busy_guest *busy, enum fake_kallsyms_layout layout)
{
    struct fake_linux *guest =
        fake_linux_new(&(struct fake_linux_options){.layout = layout,
                                                    .with_processes = true,
                                                    .with_orc = layout >= FAKE_KALLSYMS_6_12,
                                                    .with_few_functions = true});
    struct builder builder = {.busy = busy, .guest = guest};

    busy->guest = busy->kernel_damage.guest = busy->user_damage.guest = guest;
    add_kernel_lists(&builder);
    builder.top = fake_mount(guest, nullptr, nullptr);
    builder.bin = fake_entry(guest, fake_root(guest, builder.top), "bin");
    builder.process = fake_spawn(guest, builder.top);
    busy->task = (struct user_task){.pid = builder.process->pid, .space = builder.process->space};

    const size_t process_bytes = guest->ram_used - builder.ram_in_regions;
    const uint64_t process_va = FAKE_DIRECT_MAP_VA + builder.ram_in_regions;

    builder.ram_in_regions = guest->ram_used;
    map_library(&builder, builder.top, FUZZ_LIBRARY_64, true);
    map_library(&builder, builder.top, FUZZ_LIBRARY_64, false);
    map_library(&builder, fake_mount(guest, builder.top, fake_entry(guest, builder.bin, "lib")),
                FUZZ_LIBRARY_32, false);
    map_library(&builder, mount_overlay(&builder, "merged"), FUZZ_LIBRARY_DEBUG_FRAME, true);

    /* A swapped-out page leaves a hole in this one's names. */
    struct fake_inode *holed =
        map_file(&builder, builder.top, fake_elf_write("tool", false), 1, FAKE_ELF_FUNCTION(9));

    *fake_slot(guest, holed, FAKE_ELF_STRINGS_PAGE + 1) |= 1;
    holed->nrpages--;
    add_jit(&builder);
    add_vdso(&builder);
    damage_add_region(&busy->user_damage, process_va, process_bytes);
    damage_add_region(&busy->user_damage, FAKE_PAGE_ARRAY_VA,
                      guest->ram_used / FAKE_PAGE_BYTES * sizeof(struct fake_page));

    busy->kernel = linux_kernel_learn(&guest->memory, nullptr);
    g_assert(busy->kernel && builder.place_count == G_N_ELEMENTS(busy->places));
    /* The list of BPF programs is read once it is wanted, and trusted when it has been read twice.
     */
    for (int round = 0; round < 2; round++) {
        linux_kernel_find_code(busy->kernel, BUSY_BPF_VA, &(struct code_name){});
        linux_kernel_refresh_modules(busy->kernel);
    }
}
