/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/code.h"

#include <string.h>
#include <xxhash.h>

#include "agent/xen-symbols.h"

/* A full cache starts over, which costs only some definitions written twice. */
#define MAX_CACHED (1U << 18)

struct code {
    struct writer *writer;
    struct xen_symbols *xen_symbols;
    uint64_t round;
    uint64_t seed;
    struct u64map locations[MODE_COUNT];
    struct u64map images, symbols; /* By the hash of their values. */
};

struct code *code_new(struct writer *writer, struct control *control)
{
    struct code *code = g_new0(struct code, 1);

    code->writer = writer;
    code->xen_symbols = xen_symbols_new(control);
    code->seed = (uint64_t)g_random_int() << 32 | g_random_int();
    return code;
}

void code_free(struct code *code)
{
    if (!code)
        return;
    for (int mode = 0; mode < MODE_COUNT; mode++)
        u64map_clear(&code->locations[mode]);
    u64map_clear(&code->images);
    u64map_clear(&code->symbols);
    xen_symbols_free(code->xen_symbols);
    g_free(code);
}

void code_begin_round(struct code *code)
{
    code->round++;
}

/* The seed is random, so no guest can make two names collide. */
static uint64_t hash_name(const char *name, uint64_t seed)
{
    return name ? XXH3_64bits_withSeed(name, strlen(name), seed) : seed;
}

static uint32_t *cache_slot(struct u64map *cache, uint64_t key)
{
    if (cache->count >= MAX_CACHED)
        u64map_clear(cache);
    return u64map_slot(cache, key);
}

static uint32_t image_id(struct code *code, const struct code_name *name)
{
    uint32_t *id =
        cache_slot(&code->images, hash_name(name->image, hash_name(name->build_id, code->seed)));

    if (*id == ID_UNKNOWN)
        *id = writer_add_image(code->writer,
                               &(struct image){.name = name->image, .build_id = name->build_id});
    return *id;
}

static uint32_t symbol_id(struct code *code, const struct code_name *name)
{
    uint32_t *id =
        cache_slot(&code->symbols, hash_name(name->symbol, code->seed + name->symbol_offset));

    if (*id == ID_UNKNOWN)
        *id = writer_add_symbol(
            code->writer, &(struct symbol){.name = name->symbol, .offset = name->symbol_offset});
    return *id;
}

static void apply_name(struct code *code, const struct code_name *name, struct location *location)
{
    location->image_id = image_id(code, name);
    location->offset = name->offset;
    location->symbol_id = name->symbol ? symbol_id(code, name) : ID_UNKNOWN;
}

static void name_xen_code(struct code *code, struct location *location)
{
    const struct code_name name = xen_symbols_find(code->xen_symbols, location->ip);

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

        id = *cache_slot(cache, ip) = writer_add_location(code->writer, &location);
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
