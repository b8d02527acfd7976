/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tests/support/fake-linux.h"

#include <elf.h>
#include <string.h>

#include "agent/linux/orc-table.h"
#include "tests/support/fake-objects.h"

#define PAGE_SIZE      4096
#define UNSLID_TEXT_VA UINT64_C(0xffffffff81000000)
#define IMAGE_FRAME    0x1000
#define PROCESS_FRAME  0x10000

#define PAGE_ARRAY_SIZE (FAKE_RAM_SIZE / PAGE_SIZE * sizeof(struct fake_page))

#define MODULE_AREA_VA   UINT64_C(0xffffffffc0000000)
#define MODULE_SLOT_SIZE UINT64_C(0x2000)
#define MODULE_AREA_SIZE (FAKE_MODULE_SLOTS * MODULE_SLOT_SIZE)
#define LIST_POISON      UINT64_C(0xdead000000000122)

struct one_rule {
    int32_t code_offset; /* From itself. */
    struct orc_entry entry;
};

/* Follows a module's text. */
struct module_data {
    struct fake_module module;
    uint64_t sysfs_node_id;
    Elf64_Sym symbols[5];
    char strings[256];
    struct one_rule orc;
};

void *fake_linux_at(const struct fake_linux *guest, uint64_t va)
{
    const uint64_t offset = va - guest->text_va;

    if (offset < FAKE_CODE_END || (offset >= FAKE_RODATA && offset < FAKE_IMAGE_SIZE))
        return guest->image + offset;
    if (va - MODULE_AREA_VA < MODULE_AREA_SIZE)
        return guest->module_area + (va - MODULE_AREA_VA);
    if (guest->ram && va - FAKE_DIRECT_MAP_VA < FAKE_RAM_SIZE)
        return guest->ram + (va - FAKE_DIRECT_MAP_VA);
    if (guest->ram && va - FAKE_PAGE_ARRAY_VA < PAGE_ARRAY_SIZE)
        return (uint8_t *)guest->page_array + (va - FAKE_PAGE_ARRAY_VA);
    return nullptr;
}

uint64_t fake_linux_kernel_root(void)
{
    return IMAGE_FRAME + FAKE_ROOT_TABLE / PAGE_SIZE;
}

static uint64_t process_root(const struct fake_linux *guest)
{
    const uint64_t lifetime = guest->process_lifetime_reads;

    return PROCESS_FRAME + (lifetime ? guest->reads / lifetime * 2 : 0);
}

/* Like a real one, the user half of a PTI pair may map code and constants, but never data. */
static bool maps(const struct fake_linux *guest, uint64_t root_frame, uint64_t va)
{
    if (!fake_linux_at(guest, va))
        return false;
    if (root_frame == process_root(guest) + 1)
        return guest->pti_user_mode && va - guest->text_va < FAKE_DATA;
    return root_frame == process_root(guest) || root_frame == fake_linux_kernel_root();
}

static bool get_vcpu_state(const struct guest_memory *memory, uint32_t vcpu,
                           struct domprof_vcpu_state *state)
{
    const struct fake_linux *guest = (const struct fake_linux *)memory;

    state->entry_va = guest->entry_va;
    state->root_frame = process_root(guest) + guest->pti_user_mode;
    return vcpu != 0;
}

static size_t read_guest(const struct guest_memory *memory, uint64_t root_frame, uint64_t va,
                         void *buffer, size_t size)
{
    struct fake_linux *guest = (struct fake_linux *)memory;
    uint8_t *bytes = buffer;
    size_t done = 0;

    if (guest->before_read)
        guest->before_read(guest, va);
    while (done < size && maps(guest, root_frame, va + done)) {
        const size_t count = MIN(size - done, PAGE_SIZE - (va + done) % PAGE_SIZE);

        memcpy(bytes + done, fake_linux_at(guest, va + done), count);
        done += count;
    }
    if (root_frame != fake_linux_kernel_root() && guest->misread_va - va < done)
        bytes[guest->misread_va - va] ^= 1;
    guest->reads++;
    guest->read_bytes += done;
    return done;
}

static bool translate(const struct guest_memory *memory, uint64_t root_frame, uint64_t va,
                      uint64_t *frame)
{
    const struct fake_linux *guest = (const struct fake_linux *)memory;

    *frame = IMAGE_FRAME + (va - guest->text_va) / PAGE_SIZE;
    return maps(guest, root_frame, va);
}

static void add(GArray *symbols, uint64_t va, const char *name)
{
    const struct fake_symbol symbol = {va, g_strdup(name)};

    g_array_append_val(symbols, symbol);
}

static void add_code_symbols(GArray *symbols, uint64_t text_va, uint64_t function_count)
{
    g_autofree char *long_name = g_strnfill(200, 't');

    add(symbols, text_va, "T_stext");
    add(symbols, text_va, "T_text");
    add(symbols, text_va, "tstartup");
    add(symbols, text_va + FAKE_ALIASES, "T__pfx_padded");
    add(symbols, text_va + FAKE_ALIASES, "tunder_padding");
    add(symbols, text_va + FAKE_ALIASES + 0x10, "T__memcpy");
    add(symbols, text_va + FAKE_ALIASES + 0x10, "Tmemcpy");
    add(symbols, text_va + FAKE_ALIASES + 0x10, "Wmemcpy_default");
    add(symbols, text_va + FAKE_ALIASES + 0x20, "t__do_sys_getpid");
    add(symbols, text_va + FAKE_ALIASES + 0x20, "T__ia32_sys_getpid");
    add(symbols, text_va + FAKE_ALIASES + 0x20, "T__x64_sys_getpid");
    add(symbols, text_va + FAKE_ALIASES + 0x30, "Thypercall_page");
    add(symbols, text_va + FAKE_ALIASES + 0x30, "txen_hypercall_set_trap_table");
    add(symbols, text_va + FAKE_ALIASES + 0x40, "T__sched_text_end");
    add(symbols, text_va + FAKE_ALIASES + 0x50, long_name);
    add(symbols, text_va + FAKE_ALIASES + 0x60, "t" FAKE_LONG_TOKEN "user");
    add(symbols, text_va + FAKE_ENTRY, "Tentry_SYSCALL_64");
    for (uint64_t i = 0; i < function_count; i++) {
        g_autofree char *name = g_strdup_printf("tfunction_%" G_GUINT64_FORMAT, i);

        add(symbols, text_va + FAKE_FUNCTIONS + i * FAKE_FUNCTION_SIZE, name);
    }
    add(symbols, text_va + FAKE_CODE_END, "T_etext");
    add(symbols, text_va + FAKE_INIT_CODE, "T_sinittext");
    add(symbols, text_va + FAKE_INIT_CODE, "Tstart_kernel");
    add(symbols, text_va + FAKE_INIT_CODE_END, "T_einittext");
}

static void add_data_symbols(GArray *symbols, const struct fake_linux *guest,
                             enum fake_kallsyms_layout layout)
{
    const uint64_t current_va = guest->percpu_va + FAKE_PERCPU_CURRENT;

    add(symbols, guest->percpu_va + FAKE_PERCPU_SELF, "Dthis_cpu_off");
    if (layout == FAKE_KALLSYMS_6_12)
        add(symbols, current_va - FAKE_PCPU_HOT_CURRENT_TASK, "Dpcpu_hot");
    else
        add(symbols, current_va, "Dcurrent_task");
    add(symbols, guest->text_va + FAKE_NOTES, "R__start_notes");
    add(symbols, guest->text_va + FAKE_NOTES + 0x40, "R__stop_notes");
    add(symbols, guest->text_va + FAKE_DATA, "dinit_task");
    add(symbols, guest->text_va + FAKE_ROOT_TABLE, "Dinit_top_pgt");
    add(symbols, guest->text_va + FAKE_INIT_TASK, "Tinit_task");
    add(symbols, guest->text_va + FAKE_MODULE_LIST, "dmodules");
    add(symbols, guest->text_va + FAKE_IMAGE_SIZE, "B_end");
}

static void add_process_data(GArray *symbols, struct fake_linux *guest, uint32_t user_regs)
{
    const uint64_t text_va = guest->text_va;

    guest->ram = g_malloc0(FAKE_RAM_SIZE);
    guest->page_array = g_malloc0(PAGE_ARRAY_SIZE);
    *(uint64_t *)(guest->image + FAKE_DENTRY_TABLE) = text_va + FAKE_DENTRY_BUCKETS;
    *(uint32_t *)(guest->image + FAKE_DENTRY_SHIFT) = 31;
    add(symbols, text_va + FAKE_PID_NAMESPACE, "Dinit_pid_ns");
    add(symbols, text_va + FAKE_DENTRY_TABLE, "ddentry_hashtable");
    add(symbols, text_va + FAKE_DENTRY_SHIFT, "dd_hash_shift");
    add(symbols, text_va + FAKE_BPF_LIST, "dbpf_kallsyms");
    add(symbols, text_va + FAKE_INIT_STACK, "Dinit_stack");
    add(symbols, text_va + FAKE_INIT_STACK_END,
        user_regs ? "D__end_init_stack" : "D__end_init_task");
    if (user_regs)
        add(symbols, text_va + FAKE_INIT_STACK + user_regs, "D__top_init_kernel_stack");
}

static void add_btf(GArray *symbols, struct fake_linux *guest,
                    const struct fake_linux_options *options)
{
    g_autoptr(GBytes) btf = fake_btf_write(options->layout >= FAKE_KALLSYMS_6_12,
                                           options->cyclic_task, options->with_processes);
    const size_t size = g_bytes_get_size(btf);

    memcpy(guest->image + FAKE_BTF, g_bytes_get_data(btf, nullptr), size);
    add(symbols, guest->text_va + FAKE_BTF, "R__start_BTF");
    add(symbols, guest->text_va + FAKE_BTF + (options->btf_size ? options->btf_size : size),
        "R__stop_BTF");
}

static struct one_rule leaf_rule(uint64_t rule_va, uint64_t code_va)
{
    return (struct one_rule){(int32_t)(code_va - rule_va), {8, 0, 0x205}};
}

static void add_orc(GArray *symbols, struct fake_linux *guest)
{
    const uint64_t va = guest->text_va + FAKE_ORC;

    *(struct one_rule *)(guest->image + FAKE_ORC) = leaf_rule(va, guest->text_va);
    add(symbols, guest->text_va + FAKE_INIT_CODE + 0x100, "Tunwind_init");
    add(symbols, va, "R__start_orc_unwind_ip");
    add(symbols, va + offsetof(struct one_rule, entry), "R__stop_orc_unwind_ip");
    add(symbols, va + offsetof(struct one_rule, entry), "R__start_orc_unwind");
}

static int compare_symbols(const void *left, const void *right)
{
    const struct fake_symbol *a = left;
    const struct fake_symbol *b = right;

    return (a->va > b->va) - (a->va < b->va);
}

static void clear_symbol(void *symbol)
{
    g_free(((struct fake_symbol *)symbol)->name);
}

static void write_symbols(struct fake_linux *guest, const struct fake_linux_options *options)
{
    g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(struct fake_symbol));

    g_array_set_clear_func(symbols, clear_symbol);
    add_code_symbols(symbols, guest->text_va,
                     options->with_few_functions ? FAKE_FEW_FUNCTIONS : FAKE_FUNCTION_COUNT);
    if (!options->without_data_symbols)
        add_data_symbols(symbols, guest, options->layout);
    if (!options->without_data_symbols && !options->without_btf)
        add_btf(symbols, guest, options);
    if (options->with_processes)
        add_process_data(symbols, guest, options->user_regs);
    if (options->with_orc)
        add_orc(symbols, guest);
    g_array_sort(symbols, compare_symbols);

    g_autoptr(GByteArray) table = fake_kallsyms_write(symbols, options->layout, guest->text_va,
                                                      guest->text_va + FAKE_KALLSYMS);

    g_assert(table->len <= FAKE_NOTES - FAKE_KALLSYMS);
    memcpy(guest->image + FAKE_KALLSYMS, table->data, table->len);
    guest->kallsyms_size = table->len;

    /* A small table can lie between the search's probes, so something must look like offsets. */
    for (uint32_t i = 0; options->with_few_functions && i < 64; i++)
        ((uint32_t *)(guest->image + FAKE_KALLSYMS - 0x10000))[i] = i;
}

static void write_data(struct fake_linux *guest)
{
    static const struct {
        Elf64_Nhdr header;
        char name[4];
        uint8_t content[4];
    } notes[] = {
        {{4, 4, NT_GNU_BUILD_ID}, "Xen", {1, 2, 3, 4}},
        {{4, 4, NT_GNU_BUILD_ID}, "GNU", {0x01, 0x23, 0xab, 0xcd}},
    };
    /* Real kernels, too, have the digits in a row in more places than the token table. */
    static const char decoy[] = "0\0001\0002\0003\0004\0005\0006\0007\0008\0009";
    const struct fake_task task = {.flags = {1, 2, 3, 4, 5}, .comm = "swapper/0"};
    const uint64_t head_va = guest->text_va + FAKE_MODULE_LIST;
    const struct fake_link head = {head_va, head_va};

    memcpy(guest->image + FAKE_KALLSYMS - PAGE_SIZE, decoy, sizeof(decoy));
    memcpy(guest->image + FAKE_NOTES, notes, sizeof(notes));
    memcpy(guest->image + FAKE_INIT_TASK, &task, sizeof(task));
    memcpy(guest->image + FAKE_MODULE_LIST, &head, sizeof(head));
}

struct fake_linux *fake_linux_new(const struct fake_linux_options *options)
{
    struct fake_linux *guest = g_new0(struct fake_linux, 1);

    guest->memory = (struct guest_memory){2, get_vcpu_state, read_guest, translate};
    guest->text_va = UNSLID_TEXT_VA + options->slide;
    guest->percpu_va = options->layout >= FAKE_KALLSYMS_6_15 ? guest->text_va + FAKE_PERCPU : 0;
    guest->entry_va = guest->text_va + FAKE_ENTRY;
    guest->image = g_malloc0(FAKE_IMAGE_SIZE);
    guest->module_area = g_malloc0(MODULE_AREA_SIZE);
    guest->has_maple_trees = options->layout >= FAKE_KALLSYMS_6_12;
    write_symbols(guest, options);
    write_data(guest);
    return guest;
}

void fake_linux_free(struct fake_linux *guest)
{
    g_free(guest->image);
    g_free(guest->module_area);
    g_free(guest->ram);
    g_free(guest->page_array);
    g_free(guest);
}

uint64_t fake_linux_module_va(unsigned slot)
{
    return MODULE_AREA_VA + slot * MODULE_SLOT_SIZE;
}

static struct fake_link *link_at(const struct fake_linux *guest, uint64_t va)
{
    return fake_linux_at(guest, va);
}

struct fake_module *fake_linux_load(struct fake_linux *guest, unsigned slot, const char *name)
{
    const uint64_t text_va = fake_linux_module_va(slot);
    const uint64_t data_va = text_va + FAKE_MODULE_TEXT_SIZE;
    const uint64_t link_va = data_va + offsetof(struct module_data, module.list);
    const uint64_t head_va = guest->text_va + FAKE_MODULE_LIST;
    const uint8_t local = ELF64_ST_INFO(STB_LOCAL, STT_FUNC);
    const uint8_t global = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC);
    struct module_data *data = fake_linux_at(guest, data_va);

    *data = (struct module_data){
        .module.list = {link_at(guest, head_va)->next, head_va},
        .module.sysfs_node = data_va + offsetof(struct module_data, sysfs_node_id),
        .module.text_base = text_va,
        .module.text_size = FAKE_MODULE_TEXT_SIZE,
        .module.symtab = data_va + offsetof(struct module_data, symbols),
        .module.num_symtab = G_N_ELEMENTS(data->symbols),
        .module.strtab = data_va + offsetof(struct module_data, strings),
        .module.num_orcs = 1,
        .module.orc_unwind_ip = data_va + offsetof(struct module_data, orc),
        .module.orc_unwind = data_va + offsetof(struct module_data, orc.entry),
        .orc = leaf_rule(data_va + offsetof(struct module_data, orc), text_va),
        .sysfs_node_id = ++guest->last_serial,
        .symbols[1] = {128, global, 0, 1, text_va + FAKE_MODULE_SECOND, FAKE_MODULE_FUNCTION_SIZE},
        .symbols[2] = {1, local, 0, 1, text_va, FAKE_MODULE_FUNCTION_SIZE},
        .symbols[3] = {64, global, 0, 1, text_va, FAKE_MODULE_FUNCTION_SIZE},
        .symbols[4] = {1, ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT), 0, 2, data_va, 8},
        .strings = "\0other",
    };
    g_strlcpy(data->module.name, name, sizeof(data->module.name));
    g_snprintf(data->strings + 64, 64, "%s_first", name);
    g_snprintf(data->strings + 128, 64, "%s_second", name);
    link_at(guest, data->module.list.next)->prev = link_va;
    link_at(guest, head_va)->next = link_va;
    return &data->module;
}

/* Leaves all else in place, as the kernel does until the memory is used again. */
void fake_linux_unload(struct fake_linux *guest, unsigned slot)
{
    struct fake_module *module =
        fake_linux_at(guest, fake_linux_module_va(slot) + FAKE_MODULE_TEXT_SIZE);

    link_at(guest, module->list.prev)->next = module->list.next;
    link_at(guest, module->list.next)->prev = module->list.prev;
    module->list.prev = LIST_POISON;
}
