/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/code.h"

#include <inttypes.h>
#include <string.h>

/* A full cache starts over, which costs only some definitions written twice. */
#define MAX_CACHED_LOCATIONS (1U << 18)
#define MAX_CACHED_NAMES     (1U << 18)

struct code {
    struct writer *writer;
    struct control *control;
    uint64_t round;
    struct u64map locations[MODE_COUNT];
    GHashTable *images;  /* "name build-id" to id. */
    GHashTable *symbols; /* "offset name" to id. */
};

struct code *code_new(struct writer *writer, struct control *control)
{
    struct code *code = g_new0(struct code, 1);

    code->writer = writer;
    code->control = control;
    code->images = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    code->symbols = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return code;
}

void code_free(struct code *code)
{
    if (!code)
        return;
    for (int mode = 0; mode < MODE_COUNT; mode++)
        u64map_clear(&code->locations[mode]);
    g_hash_table_unref(code->images);
    g_hash_table_unref(code->symbols);
    g_free(code);
}

void code_begin_round(struct code *code)
{
    code->round++;
}

static void remember(GHashTable *table, const char *key, uint32_t id)
{
    if (g_hash_table_size(table) >= MAX_CACHED_NAMES)
        g_hash_table_remove_all(table);
    g_hash_table_insert(table, g_strdup(key), GUINT_TO_POINTER(id));
}

static uint32_t image_id(struct code *code, const struct code_name *name)
{
    g_autofree char *key = g_strjoin(" ", name->image, name->build_id, NULL);
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(code->images, key));

    if (id == ID_UNKNOWN) {
        id = writer_add_image(code->writer,
                              &(struct image){.name = name->image, .build_id = name->build_id});
        remember(code->images, key, id);
    }
    return id;
}

static uint32_t symbol_id(struct code *code, const struct code_name *name)
{
    g_autofree char *key = g_strdup_printf("%" PRIx64 " %s", name->symbol_offset, name->symbol);
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(code->symbols, key));

    if (id == ID_UNKNOWN) {
        id = writer_add_symbol(
            code->writer, &(struct symbol){.name = name->symbol, .offset = name->symbol_offset});
        remember(code->symbols, key, id);
    }
    return id;
}

static void apply_name(struct code *code, const struct code_name *name, struct location *location)
{
    location->image_id = image_id(code, name);
    location->offset = name->offset;
    location->symbol_id = name->symbol ? symbol_id(code, name) : ID_UNKNOWN;
}

/* Xen's own table is the only one that is sure to fit, and it knows the live patches. */
static void name_xen_code(struct code *code, struct location *location)
{
    struct domprof_request request = {.op = DOMPROF_OP_XEN_SYMBOL,
                                      .u.xen_symbol.xen_va = location->ip};
    const struct domprof_xen_symbol *found = &request.u.xen_symbol;
    struct code_name name = {.image = "[xen]"};

    if (control_call(code->control, &request, NULL, 0) == 0) {
        const char *file_end = strrchr(found->name, '#');

        name.image = found->image_va ? "[xen]" : "[livepatch]";
        name.offset = location->ip - found->image_va;
        name.symbol = file_end ? file_end + 1 : found->name;
        name.symbol_offset = found->symbol_va - found->image_va;
    }
    apply_name(code, &name, location);
}

static void name_kernel_code(struct code *code, struct linux_kernel *kernel,
                             struct location *location)
{
    struct code_name name;

    if (linux_kernel_find_code(kernel, location->ip, &name))
        apply_name(code, &name, location);
}

static struct u64map *kernel_cache(struct code *code, struct guest_code *guest, uint64_t ip)
{
    if (linux_kernel_is_core(guest->kernel, ip))
        return &guest->core_locations;

    if (guest->modules_round != code->round) {
        guest->modules_round = code->round;
        if (linux_kernel_refresh_modules(guest->kernel))
            u64map_clear(&guest->module_locations);
    }
    return &guest->module_locations;
}

static struct u64map *early_cache(struct guest_code *guest, uint64_t entry_va)
{
    if (guest->early_entry_va != entry_va) {
        guest->early_entry_va = entry_va;
        u64map_clear(&guest->early_locations);
    }
    return &guest->early_locations;
}

uint32_t code_locate(struct code *code, struct guest_code *guest, uint64_t entry_va, enum mode mode,
                     uint64_t ip)
{
    const bool in_kernel = mode == MODE_KERNEL && entry_va != 0;
    const bool in_known_kernel = in_kernel && entry_va == guest->entry_va;
    struct u64map *cache = in_known_kernel ? kernel_cache(code, guest, ip)
                           : in_kernel     ? early_cache(guest, entry_va)
                                           : &code->locations[mode];
    uint32_t id = u64map_get(cache, ip);

    if (id == ID_UNKNOWN) {
        struct location location = {.ip = ip, .mode = mode};

        if (in_known_kernel)
            name_kernel_code(code, guest->kernel, &location);
        else if (mode == MODE_XEN || mode == MODE_IDLE)
            name_xen_code(code, &location);

        if (cache->count >= MAX_CACHED_LOCATIONS)
            u64map_clear(cache);
        id = *u64map_slot(cache, ip) = writer_add_location(code->writer, &location);
    }
    return id;
}

/* Only the image: which module had an address back then is not known. */
static void name_early_locations(struct code *code, struct guest_code *guest)
{
    const struct u64map *early = &guest->early_locations;

    for (size_t i = 0; early->entries && i <= early->mask; i++) {
        const struct u64map_entry *entry = &early->entries[i];
        struct location location = {.ip = entry->key, .mode = MODE_KERNEL};

        if (!entry->used || !linux_kernel_is_core(guest->kernel, location.ip))
            continue;
        name_kernel_code(code, guest->kernel, &location);
        writer_amend_location(code->writer, entry->value, &location);
        *u64map_slot(&guest->core_locations, location.ip) = entry->value;
    }
    u64map_clear(&guest->early_locations);
}

static void drop_kernel(struct guest_code *guest)
{
    g_clear_pointer(&guest->kernel, linux_kernel_free);
    guest->entry_va = 0;
    guest->modules_round = 0;
    u64map_clear(&guest->core_locations);
    u64map_clear(&guest->module_locations);
}

void guest_code_set_kernel(struct guest_code *guest, struct code *code, struct linux_kernel *kernel)
{
    drop_kernel(guest);
    guest->kernel = kernel;
    guest->entry_va = linux_kernel_entry_va(kernel);
    if (guest->early_entry_va == guest->entry_va)
        name_early_locations(code, guest);
}

void guest_code_clear(struct guest_code *guest)
{
    drop_kernel(guest);
    u64map_clear(&guest->early_locations);
}
