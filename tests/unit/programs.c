/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <elf.h>
#include <glib/gstdio.h>
#include <linux/magic.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "agent/user/programs.h"
#include "tests/support/fake-process.h"

#include <cmocka.h>

#define BASE          UINT64_C(0x7f0000400000) /* Where offset 0 of the program would be. */
#define JIT_VA        UINT64_C(0x7f1000000000)
#define AT(n)         (BASE + FAKE_ELF_FUNCTION(n) + 5)
#define DAMAGE_ROUNDS 1500

/* A guest in which one process runs /bin/tool. */
static struct {
    struct fake_linux *guest;
    struct linux_kernel *kernel;
    struct programs *programs;
    struct fake_mount *top;
    struct fake_dentry *bin, *entry;
    struct fake_inode *tool;
    struct fake_process *process;
    struct user_code code; /* The last that was found. */
    struct code_name name;
} the;

static struct fake_inode *create_program(struct fake_dentry *entry, const char *name)
{
    g_autoptr(GBytes) bytes = fake_elf_write(name, false);

    return fake_create(the.guest, entry, bytes);
}

static void refill(struct fake_inode *inode, GBytes *bytes, unsigned folio_pages)
{
    fake_fill(the.guest, inode, bytes, folio_pages);
    g_bytes_unref(bytes);
}

static struct fake_vma *map_program(struct fake_process *process, uint64_t base,
                                    const struct fake_mount *mount, const struct fake_dentry *entry)
{
    return fake_map(the.guest, process, base + FAKE_ELF_FUNCTION(0), FAKE_ELF_CODE_PAGES, mount,
                    entry, FAKE_ELF_CODE_PAGE);
}

static void start_over(const char *symfs)
{
    programs_free(the.programs);
    the.programs = programs_new(the.kernel, symfs, true);
}

static int boot(void **state)
{
    the.guest = fake_linux_new(*state);
    the.kernel = linux_kernel_learn(&the.guest->memory, nullptr);
    assert_non_null(the.kernel);
    start_over(nullptr);
    the.top = fake_mount(the.guest, nullptr, nullptr);
    the.bin = fake_entry(the.guest, fake_root(the.guest, the.top), "bin");
    the.entry = fake_entry(the.guest, the.bin, "tool");
    the.tool = create_program(the.entry, "tool");
    the.process = fake_spawn(the.guest, the.top);
    map_program(the.process, BASE, the.top, the.entry);
    return 0;
}

static int shut_down(void **)
{
    g_clear_pointer(&the.programs, programs_free);
    linux_kernel_free(the.kernel);
    fake_linux_free(the.guest);
    return 0;
}

static void pass_rounds(unsigned count)
{
    while (count-- > 0)
        programs_begin_round(the.programs);
}

/* "IMAGE SYMBOL", for a leaf if there is a page. */
static const char *name_of(const struct fake_process *process, uint64_t ip,
                           const struct domprof_code_page *page)
{
    static char text[2048];
    const struct user_task task = {.pid = process->pid, .space = process->space};

    if (!(page ? programs_find_leaf(the.programs, &task, ip, page, &the.code)
               : programs_find(the.programs, &task, ip, &the.code)))
        return "nothing";
    programs_name(the.programs, &the.code, &the.name);
    g_snprintf(text, sizeof(text), "%s %s", the.name.image,
               the.name.symbol ? the.name.symbol : "?");
    return text;
}

static const char *caller(uint64_t ip)
{
    return name_of(the.process, ip, nullptr);
}

static const char *leaf_in(const struct fake_process *process, const struct fake_inode *inode,
                           uint64_t ip)
{
    const struct domprof_code_page page = fake_code_page(the.guest, inode, ip - BASE);

    return name_of(process, ip, &page);
}

static const char *leaf(uint64_t ip)
{
    return leaf_in(the.process, the.tool, ip);
}

/* Fails on any wrong name. */
static unsigned count_named_functions(void)
{
    unsigned count = 0;

    for (unsigned i = 0; i < FAKE_ELF_FUNCTIONS; i++) {
        g_autofree char *right = g_strdup_printf("/bin/tool tool_%u", i);
        const char *found = caller(AT(i));

        assert_string_equal(found, the.name.symbol ? right : "/bin/tool ?");
        count += the.name.symbol != nullptr;
    }
    return count;
}

static void recipe_leads_to_stack_space_cgroup_and_pages(void **state)
{
    const struct fake_linux_options *options = *state;
    const struct domprof_recipe *recipe = linux_kernel_recipe(the.kernel, nullptr);
    const uint32_t stack_bytes = FAKE_INIT_STACK_END - FAKE_INIT_STACK;
    const struct domprof_chain space = {
        2, 0, {offsetof(struct fake_task, mm), offsetof(struct fake_mm, ctx_id)}};
    const struct domprof_chain cgroup = {4, 0, {offsetof(struct fake_task, cgroups), 8, 16, 0}};
    const struct domprof_page_recipe page = {FAKE_PAGE_ARRAY_VA, sizeof(struct fake_page), 8, 16,
                                             24};

    assert_int_equal(recipe->task_stack, offsetof(struct fake_task, stack));
    assert_int_equal(recipe->stack_bytes, stack_bytes);
    assert_int_equal(recipe->user_regs,
                     options->user_regs ? options->user_regs : stack_bytes - FAKE_REGS_SIZE);
    assert_int_equal(recipe->space_root, offsetof(struct fake_mm, pgd));
    assert_int_equal(recipe->space_stack, offsetof(struct fake_mm, start_stack));
    assert_memory_equal(&recipe->space, &space, sizeof(space));
    assert_memory_equal(&recipe->cgroup, &cgroup, sizeof(cgroup));
    assert_memory_equal(&recipe->page, &page, sizeof(page));
}

static void cgroup_has_a_path_while_it_exists(void **)
{
    struct fake_kernfs_node *nodes = fake_alloc(the.guest, 3 * sizeof(*nodes));
    const struct domprof_object root = {fake_va(the.guest, &nodes[0]), 1};
    const struct domprof_object inner = {fake_va(the.guest, &nodes[2]), 3};

    nodes[0] = (struct fake_kernfs_node){.id = 1, .count = 1};
    nodes[1] = (struct fake_kernfs_node){2, 1, root.va, the.bin->name};
    nodes[2] = (struct fake_kernfs_node){3, 1, fake_va(the.guest, &nodes[1]), the.entry->name};

    g_autofree char *root_path = linux_kernel_cgroup_path(the.kernel, &root);
    g_autofree char *inner_path = linux_kernel_cgroup_path(the.kernel, &inner);

    assert_string_equal(root_path, "/");
    assert_string_equal(inner_path, "/bin/tool");
    assert_null(linux_kernel_cgroup_path(the.kernel, &(struct domprof_object){inner.va, 4}));
    nodes[1].parent = inner.va;
    assert_null(linux_kernel_cgroup_path(the.kernel, &inner));
    nodes[0].count = 0;
    assert_null(linux_kernel_cgroup_path(the.kernel, &root));
}

static void leaf_and_caller_are_named_alike(void **)
{
    assert_string_equal(caller(AT(7)), "/bin/tool tool_7");
    assert_string_equal(the.name.build_id, "746f6f6c");
    assert_int_equal(the.name.offset, AT(7) - BASE);
    assert_int_equal(the.name.symbol_offset, FAKE_ELF_FUNCTION(7));
    assert_false(the.code.is_32_bit);

    const uint64_t key = the.code.key;

    assert_string_equal(leaf(AT(7)), "/bin/tool tool_7");
    assert_int_equal(the.code.key, key);
    assert_string_equal(name_of(the.process, AT(7), &(struct domprof_code_page){}),
                        "/bin/tool tool_7");
    assert_string_equal(leaf(AT(7) + FAKE_ELF_FUNCTION_BYTES), "/bin/tool ?");
    assert_int_not_equal(the.code.key, key);
}

static void every_mapping_in_a_tree_is_found(void **)
{
    const uint64_t step = 16 * FAKE_PAGE_BYTES;

    for (uint64_t i = 1; i < 20; i++)
        map_program(the.process, BASE + i * step, the.top, the.entry);
    the.process->vmas[9]->vm_flags = 0;
    for (uint64_t i = 0; i < 20; i++) {
        assert_string_equal(caller(AT(200) + i * step), i == 9 ? "nothing" : "/bin/tool tool_200");
        assert_string_equal(caller(the.process->vmas[i]->vm_start - 1), "nothing");
        assert_string_equal(caller(the.process->vmas[i]->vm_end), "nothing");
    }
}

static void known_code_costs_no_read(void **)
{
    leaf(AT(0));
    caller(JIT_VA);
    the.guest->reads = 0;
    assert_string_equal(caller(JIT_VA + 8), "nothing");
    assert_int_equal(count_named_functions(), FAKE_ELF_FUNCTIONS);
    assert_int_equal(the.guest->reads, 0);

    pass_rounds(2);
    assert_string_equal(leaf(AT(100)), "/bin/tool tool_100");
    assert_int_equal(count_named_functions(), FAKE_ELF_FUNCTIONS);
    assert_int_equal(the.guest->reads, 1);
}

static void ended_process_is_named_by_its_page(void **)
{
    struct fake_mount *mount = fake_mount(the.guest, the.top, the.bin);
    const struct fake_inode *inode =
        create_program(fake_entry(the.guest, fake_root(the.guest, mount), "brief"), "brief");

    the.process->mm->ctx_id++;
    assert_string_equal(caller(AT(3)), "nothing");
    assert_string_equal(leaf_in(the.process, inode, AT(3)), "/bin/brief brief_3");
    assert_string_equal(caller(AT(250)), "/bin/brief brief_250");
    assert_string_equal(caller(AT(FAKE_ELF_FUNCTIONS)), "nothing");
}

static void fork_storm_costs_a_read_a_process(void **)
{
    struct fake_process ended = *the.process;

    leaf(AT(0));
    for (int round = 0; round < 200; round++) {
        pass_rounds(1);
        leaf(AT(0));
        the.guest->reads = 0;
        for (int i = 0; i < 100; i++) {
            ended.space.id++;
            assert_string_equal(leaf_in(&ended, the.tool, AT(1)), "/bin/tool tool_1");
            assert_string_equal(name_of(&ended, AT(99), nullptr), "/bin/tool tool_99");
            assert_string_equal(name_of(&ended, JIT_VA, nullptr), "nothing");
            assert_string_equal(name_of(&ended, 1, nullptr), "nothing");
        }
        assert_int_equal(the.guest->reads, 100);
    }
}

static void containers_keep_their_own_programs(void **)
{
    struct fake_mount *box = fake_mount(the.guest, the.top, fake_entry(the.guest, the.bin, "box"));
    struct fake_dentry *entry =
        fake_entry(the.guest, fake_entry(the.guest, fake_root(the.guest, box), "bin"), "tool");
    const struct fake_inode *inode = create_program(entry, "other");
    struct fake_process *boxed = fake_spawn(the.guest, box);

    map_program(boxed, BASE, box, entry);
    assert_string_equal(leaf_in(boxed, inode, AT(1)), "/bin/tool other_1");

    const uint64_t key = the.code.key;

    assert_string_equal(leaf(AT(1)), "/bin/tool tool_1");
    assert_int_not_equal(the.code.key, key);
}

static struct fake_mount *mount_overlay(struct fake_dentry *point)
{
    struct fake_mount *overlay = fake_mount(the.guest, the.top, point);

    ((struct fake_super_block *)fake_linux_at(the.guest, overlay->mnt_sb))->s_magic =
        OVERLAYFS_SUPER_MAGIC;
    return overlay;
}

static void overlay_gives_the_path_and_its_layer_the_symbols(void **)
{
    struct fake_mount *overlay = mount_overlay(fake_entry(the.guest, the.bin, "merged"));
    struct fake_file *file = fake_linux_at(the.guest, the.process->vmas[0]->vm_file);

    file->user_path = (struct fake_path){
        fake_va(the.guest, &overlay->mnt_root),
        fake_va(the.guest, fake_entry(the.guest, fake_root(the.guest, overlay), "app"))};
    assert_string_equal(leaf(AT(1)), "/bin/merged/app tool_1");
}

static void reused_inode_lends_no_names(void **)
{
    const struct domprof_code_page old_page = fake_code_page(the.guest, the.tool, AT(1) - BASE);
    struct fake_process unseen = *the.process;

    assert_string_equal(leaf(AT(1)), "/bin/tool tool_1");
    the.process->mm->mm_users = 0;
    the.tool->i_generation++;
    refill(the.tool, fake_elf_write("next", false), 1);
    pass_rounds(1);

    assert_string_equal(leaf_in(fake_spawn(the.guest, the.top), the.tool, AT(1)),
                        "/bin/tool next_1");
    assert_string_equal(name_of(the.process, AT(1), &old_page), "/bin/tool tool_1");
    pass_rounds(1);
    unseen.space.id += 100;
    assert_string_equal(name_of(&unseen, AT(1), &old_page), "nothing");
}

static void library_is_replaced_at_its_address(void **)
{
    struct fake_dentry *entry = fake_entry(the.guest, the.bin, "plugin");
    const struct fake_inode *plugin = create_program(entry, "plugin");

    assert_string_equal(caller(AT(1)), "/bin/tool tool_1");
    the.process->vma_count = 0;
    map_program(the.process, BASE, the.top, entry);
    assert_string_equal(leaf_in(the.process, plugin, AT(1)), "/bin/plugin plugin_1");
    assert_string_equal(caller(AT(200)), "/bin/plugin plugin_200");

    the.process->vma_count = 0;
    map_program(the.process, BASE, the.top, the.entry);
    pass_rounds(4);
    assert_string_equal(caller(AT(200)), "/bin/tool tool_200");
}

static void end_process_when_file_is_read(struct fake_linux *guest, uint64_t va)
{
    if (va == fake_va(guest, the.tool))
        the.process->mm->mm_users = 0;
}

static void mapping_read_during_an_exit_is_refused(void **)
{
    the.guest->before_read = end_process_when_file_is_read;
    assert_string_equal(caller(AT(1)), "nothing");
}

static void large_folios_and_32_bit_files_are_read(void **)
{
    for (unsigned folio_pages = 1; folio_pages <= 64; folio_pages *= 4) {
        start_over(nullptr);
        refill(the.tool, fake_elf_write("tool", true), folio_pages);
        assert_string_equal(leaf(AT(255)), "/bin/tool tool_255");
        assert_true(the.code.is_32_bit);
        assert_int_equal(count_named_functions(), FAKE_ELF_FUNCTIONS);
    }
}

static void missing_pages_give_no_wrong_name_and_are_tried_again(void **)
{
    for (unsigned index = FAKE_ELF_SYMBOLS_PAGE; index <= FAKE_ELF_PAGES; index++) {
        uint64_t *slot = fake_slot(the.guest, the.tool, index % FAKE_ELF_PAGES);
        const uint64_t folio_va = *slot;
        const bool is_table = index < FAKE_ELF_SECTIONS_PAGE;

        start_over(nullptr);
        *slot = folio_va | 1; /* Swapped out. */
        the.tool->nrpages--;
        assert_in_range(count_named_functions(), is_table ? 100 : 0, is_table ? 160 : 0);
        assert_int_equal(the.name.build_id != nullptr, index != FAKE_ELF_PAGES);

        const uint64_t key = the.code.key;

        *slot = folio_va;
        the.tool->nrpages++;
        pass_rounds(2);
        assert_int_equal(count_named_functions(), FAKE_ELF_FUNCTIONS);
        assert_int_not_equal(the.code.key, key);
    }
}

static void page_that_is_still_being_read_is_missing(void **)
{
    fake_folio(the.guest, the.tool, FAKE_ELF_STRINGS_PAGE)->flags = 0;
    assert_string_equal(caller(AT(1)), "/bin/tool ?");
}

static void evict_strings_as_they_are_read(struct fake_linux *guest, uint64_t va)
{
    uint64_t *slot = fake_slot(guest, the.tool, FAKE_ELF_STRINGS_PAGE);

    if (*slot == 0)
        return;

    const uint64_t frame =
        fake_code_page(guest, the.tool, FAKE_ELF_STRINGS_PAGE * FAKE_PAGE_BYTES).frame;

    if (va == FAKE_DIRECT_MAP_VA + frame * FAKE_PAGE_BYTES) {
        memset(fake_linux_at(guest, va), 'x', FAKE_PAGE_BYTES);
        *slot = 0;
    }
}

static void page_that_is_reused_during_the_read_is_missing(void **)
{
    the.guest->before_read = evict_strings_as_they_are_read;
    assert_in_range(count_named_functions(), 100, 160);
}

static void symfs_serves_only_the_same_build(void **)
{
    g_autofree char *symfs = g_dir_make_tmp("domprof-XXXXXX", nullptr);
    g_autofree char *folder = g_build_filename(symfs, "bin", nullptr);
    g_autofree char *path = g_build_filename(folder, "tool", nullptr);

    g_mkdir(folder, 0700);
    *fake_slot(the.guest, the.tool, FAKE_ELF_SECTIONS_PAGE) = 0;
    for (int same = 0; same <= 1; same++) {
        g_autoptr(GBytes) twin = fake_elf_write(same ? "tool" : "else", false);

        g_file_set_contents(path, g_bytes_get_data(twin, nullptr), (gssize)g_bytes_get_size(twin),
                            nullptr);
        start_over(symfs);
        assert_int_equal(count_named_functions(), same ? FAKE_ELF_FUNCTIONS : 0);
    }
    g_remove(path);
    g_remove(folder);
    g_remove(symfs);
}

/* The linker's name for the ELF header. */
extern const char own_header[] __asm__("__ehdr_start");

static void real_program_has_frames_with_and_without_sections(void **)
{
    g_autoptr(GMappedFile) self = g_mapped_file_new("/proc/self/exe", false, nullptr);
    const uint64_t offset = (uintptr_t)pass_rounds - (uintptr_t)own_header;
    struct unwind_rule rule;

    refill(the.tool, g_mapped_file_get_bytes(self), 1);
    assert_string_equal(leaf(BASE + offset), "/bin/tool pass_rounds");
    assert_true(cfi_table_find(the.code.cfi, offset, &rule));

    start_over(nullptr);
    *fake_slot(the.guest, the.tool, the.tool->nrpages - 1) = 0;
    assert_string_equal(leaf(BASE + offset), "/bin/tool ?");
    assert_true(cfi_table_find(the.code.cfi, offset, &rule));
}

/* Counts the rules that the guest's copy has for every 16th byte. Each must be the file's own. */
static unsigned count_right_rules(const struct elf_file *file, struct cfi_table *whole)
{
    const GElf_Phdr *text = &g_array_index(file->code_segments, GElf_Phdr, 0);
    unsigned count = 0;

    start_over(nullptr);
    leaf(BASE + text->p_offset);
    for (uint64_t at = text->p_offset; the.code.cfi && at < text->p_offset + text->p_filesz;
         at += 16) {
        struct unwind_rule found = {};
        struct unwind_rule right = {};

        if (!cfi_table_find(the.code.cfi, at, &found))
            continue;
        assert_true(cfi_table_find(whole, at, &right));
        assert_int_equal(found.kind, right.kind);
        assert_int_equal(found.cfa.base, right.cfa.base);
        assert_int_equal(found.cfa.offset, right.cfa.offset);
        assert_int_equal(found.bp.offset, right.bp.offset);
        count++;
    }
    return count;
}

static void frames_with_holes_give_no_wrong_rule(void **)
{
    g_autoptr(GMappedFile) self = g_mapped_file_new("/proc/self/exe", false, nullptr);
    g_autoptr(ElfFile) file = elf_file_open("/proc/self/exe", nullptr);
    struct cfi_table *whole = cfi_table_new(file);
    unsigned partial_tables = 0;
    GElf_Phdr index;

    for (int i = 0; gelf_getphdr(file->elf, i, &index) && index.p_type != PT_GNU_EH_FRAME; i++)
        continue;
    refill(the.tool, g_mapped_file_get_bytes(self), 1);

    const unsigned all = count_right_rules(file, whole);

    for (uint64_t i = 0; i < 8; i++) {
        uint64_t *slot = fake_slot(the.guest, the.tool, index.p_offset / FAKE_PAGE_BYTES + i);
        const uint64_t folio_va = *slot;

        *slot = 0;

        const unsigned count = count_right_rules(file, whole);

        partial_tables += count > 0 && count < all;
        *slot = folio_va;
    }
    assert_int_not_equal(partial_tables, 0);
    cfi_table_free(whole);
}

static void vdso_is_read_from_the_kernel(void **)
{
    g_autoptr(GBytes) bytes = fake_elf_write("vdso", false);
    struct fake_vdso *image = fake_alloc(the.guest, sizeof(*image));

    *image = (struct fake_vdso){the.guest->text_va + FAKE_RODATA, g_bytes_get_size(bytes)};
    memcpy(fake_linux_at(the.guest, image->data), g_bytes_get_data(bytes, nullptr), image->size);
    the.process->mm->vdso = JIT_VA;
    the.process->mm->vdso_image = fake_va(the.guest, image);
    fake_map(the.guest, the.process, JIT_VA, FAKE_ELF_PAGES, nullptr, nullptr, 0);
    assert_string_equal(caller(JIT_VA + FAKE_ELF_FUNCTION(2)), "[vdso] vdso_2");
}

static GBytes *text(const char *string)
{
    return g_bytes_new_static(string, strlen(string));
}

/* The process becomes number 1 in a namespace, with an overlay on /tmp. Returns its map. */
static struct fake_inode *start_jit(void)
{
    struct fake_mount *tmp =
        mount_overlay(fake_entry(the.guest, fake_root(the.guest, the.top), "tmp"));
    struct fake_dentry *upper = fake_entry(the.guest, the.bin, "perf-1.map");
    g_autoptr(GBytes) lines = text("7f1000000000 10 first\n7f1000000010 10 sec");
    struct {
        struct fake_inode inode;
        uint64_t upper_va;
    } *overlaid = fake_alloc(the.guest, sizeof(*overlaid));

    overlaid->upper_va = fake_va(the.guest, upper);
    fake_entry(the.guest, fake_root(the.guest, tmp), "perf-1.map")->d_inode =
        fake_va(the.guest, overlaid);
    the.process->numbers->level = 1;
    the.process->numbers->numbers[1].nr = 1;
    fake_map(the.guest, the.process, JIT_VA, 1, nullptr, nullptr, 0);
    return fake_create(the.guest, upper, lines);
}

static void jit_map_is_followed_as_it_grows(void **)
{
    struct fake_inode *map = start_jit();
    const struct domprof_code_page anonymous = {.mapping = FAKE_DIRECT_MAP_VA + 1};

    assert_string_equal(caller(JIT_VA + 0x10), "[anon] ?");
    assert_string_equal(name_of(the.process, JIT_VA, &anonymous), "[jit] first");

    const uint64_t key = the.code.key;

    refill(map, text("7f1000000000 10 first\n7f1000000010 10 second\n7f1000000000 8 again\n"), 1);
    pass_rounds(1);
    assert_string_equal(caller(JIT_VA + 0x10), "[jit] second");
    assert_string_equal(caller(JIT_VA), "[jit] again");
    assert_int_not_equal(the.code.key, key);
}

static void cycles_end(void **)
{
    struct fake_vma *vma = the.process->vmas[0];
    struct fake_xa_node *node = fake_linux_at(the.guest, the.tool->xa_head - 2);

    the.bin->d_parent = fake_va(the.guest, the.entry);
    assert_string_equal(leaf(AT(1)), "[inode 1] tool_1");

    start_over(nullptr);
    node->slots[0] = the.tool->xa_head;
    assert_string_equal(caller(AT(1)), "[inode 1] ?");

    if (the.guest->has_maple_trees) {
        struct fake_maple_arange *root = fake_linux_at(the.guest, the.process->mm->tree & ~0xffULL);

        root->slot[0] = the.process->mm->tree;
    }
    vma->rb_right = fake_va(the.guest, &vma->rb_parent);
    the.guest->reads = 0;
    for (uint64_t i = 0; i < 10000; i++)
        assert_string_equal(caller(JIT_VA + i), "nothing");
    assert_in_range(the.guest->reads, 1, 1024);
}

static void absurd_sizes_are_not_read(void **)
{
    const uint64_t frame =
        fake_code_page(the.guest, the.tool, FAKE_ELF_SECTIONS_PAGE * FAKE_PAGE_BYTES).frame;
    Elf64_Shdr *sections = fake_linux_at(the.guest, FAKE_DIRECT_MAP_VA + frame * FAKE_PAGE_BYTES);

    sections[2].sh_size = UINT64_C(384) << 20;
    for (unsigned bits = 30; bits < 64; bits += 11) {
        start_over(nullptr);
        the.tool->i_size = UINT64_C(1) << bits;
        the.guest->reads = 0;
        assert_string_equal(leaf(AT(1)), "/bin/tool ?");
        assert_in_range(the.guest->reads, 1, 200);
    }
}

static void flood_spends_a_bounded_number_of_reads(void **)
{
    struct domprof_code_page page = {.mapping = FAKE_DIRECT_MAP_VA + FAKE_RAM_SIZE};

    for (int round = 0; round < 3; round++) {
        the.guest->reads = 0;
        for (int i = 0; i < 30000; i++, page.mapping += 8)
            assert_string_equal(name_of(the.process, JIT_VA, &page), "nothing");
        assert_in_range(the.guest->reads, 1, round == 0 ? 20480 : 1024);
        pass_rounds(1);
    }
    assert_string_equal(leaf(AT(1)), "/bin/tool tool_1");
}

static void unused_files_make_room(void **)
{
    for (int i = 0; i < 6000; i++) {
        the.tool->i_generation++;
        pass_rounds(1);
        assert_string_equal(leaf(AT(1)), "/bin/tool tool_1");
    }
}

/* The sanitizers judge this one, and so does the guest's being named again once it is whole. */
static void damage_does_no_lasting_harm(void **)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    g_autoptr(GArray) used = g_array_new(false, false, sizeof(uint64_t *));
    const struct domprof_code_page page = fake_code_page(the.guest, the.tool, AT(1) - BASE);
    const uint64_t tables =
        fake_code_page(the.guest, the.tool, FAKE_ELF_SYMBOLS_PAGE * FAKE_PAGE_BYTES).frame;

    start_jit();

    const struct fake_process process = *the.process;

    for (size_t at = 0; at < the.guest->ram_used; at += sizeof(uint64_t)) {
        uint64_t *word = (uint64_t *)(the.guest->ram + at);

        /* The long tables would take nearly all the blows. */
        if (*word != 0 && (at / FAKE_PAGE_BYTES - tables >= 4 || at % 256 == 0))
            g_array_append_val(used, word);
    }
    for (int round = 0; round < DAMAGE_ROUNDS; round++) {
        uint64_t *word = g_array_index(used, uint64_t *, g_rand_int(random) % used->len);
        const uint64_t *other = g_array_index(used, uint64_t *, g_rand_int(random) % used->len);
        const uint64_t saved = *word;

        *word = round % 2 ? *other : saved ^ UINT64_C(1) << g_rand_int(random) % 64;
        start_over(nullptr);
        name_of(&process, AT(1), &page);
        name_of(&process, AT(200), nullptr);
        name_of(&process, JIT_VA, nullptr);
        *word = saved;

        pass_rounds(1);
        the.tool->i_generation++;
        the.tool->i_mtime_sec++;
        assert_string_equal(name_of(&process, AT(1), &page), "/bin/tool tool_1");
    }
}

static void a_leaf_is_recalled_only_in_its_page_space_and_round(void **)
{
    const struct domprof_code_page page = fake_code_page(the.guest, the.tool, AT(1) - BASE);
    const struct user_task task = {.pid = the.process->pid, .space = the.process->space};
    struct domprof_code_page other_page = page;
    struct user_task other_task = task;
    struct user_code code;

    other_page.mapping += 8;
    other_task.space.id++;
    assert_false(programs_recall_leaf(the.programs, &task, AT(2), &page, &code));
    assert_string_equal(leaf(AT(1)), "/bin/tool tool_1");
    assert_true(programs_recall_leaf(the.programs, &task, AT(2), &page, &code));
    assert_string_equal(leaf(AT(2)), "/bin/tool tool_2");
    assert_int_equal(code.key, the.code.key);
    assert_int_equal(code.file_offset, the.code.file_offset);

    assert_false(programs_recall_leaf(the.programs, &task, AT(2), &other_page, &code));
    assert_false(programs_recall_leaf(the.programs, &other_task, AT(2), &page, &code));
    pass_rounds(1);
    assert_false(programs_recall_leaf(the.programs, &task, AT(2), &page, &code));
}

static struct fake_linux_options old = {.with_processes = true};
static struct fake_linux_options recent = {
    .layout = FAKE_KALLSYMS_6_12, .with_processes = true, .user_regs = 0x3f48};

#define ON_RECENT(test) cmocka_unit_test_prestate_setup_teardown(test, boot, shut_down, &recent)
#define ON_BOTH(test)                                                                              \
    cmocka_unit_test_prestate_setup_teardown(test, boot, shut_down, &old), ON_RECENT(test)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_RECENT(a_leaf_is_recalled_only_in_its_page_space_and_round),
        ON_BOTH(recipe_leads_to_stack_space_cgroup_and_pages),
        ON_RECENT(cgroup_has_a_path_while_it_exists),
        ON_BOTH(leaf_and_caller_are_named_alike),
        ON_BOTH(every_mapping_in_a_tree_is_found),
        ON_BOTH(known_code_costs_no_read),
        ON_RECENT(ended_process_is_named_by_its_page),
        ON_RECENT(fork_storm_costs_a_read_a_process),
        ON_RECENT(containers_keep_their_own_programs),
        ON_RECENT(overlay_gives_the_path_and_its_layer_the_symbols),
        ON_RECENT(reused_inode_lends_no_names),
        ON_BOTH(library_is_replaced_at_its_address),
        ON_RECENT(mapping_read_during_an_exit_is_refused),
        ON_RECENT(large_folios_and_32_bit_files_are_read),
        ON_RECENT(missing_pages_give_no_wrong_name_and_are_tried_again),
        ON_RECENT(page_that_is_still_being_read_is_missing),
        ON_RECENT(page_that_is_reused_during_the_read_is_missing),
        ON_RECENT(symfs_serves_only_the_same_build),
        ON_RECENT(real_program_has_frames_with_and_without_sections),
        ON_RECENT(frames_with_holes_give_no_wrong_rule),
        ON_RECENT(vdso_is_read_from_the_kernel),
        ON_RECENT(jit_map_is_followed_as_it_grows),
        ON_BOTH(cycles_end),
        ON_RECENT(absurd_sizes_are_not_read),
        ON_RECENT(flood_spends_a_bounded_number_of_reads),
        ON_RECENT(unused_files_make_room),
        ON_BOTH(damage_does_no_lasting_harm),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
