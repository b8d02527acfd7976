/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/code.h"

#include <string.h>
#include <xxhash.h>

/* A full cache starts over, which costs only some definitions written twice. */
#define MAX_CACHED (1U << 18)

struct code {
    struct writer *writer;
    struct xen_symbols *xen_symbols;
    const char *symfs;
    bool with_stacks;
    uint64_t round;
    uint64_t seed;
    struct u64map locations[MODE_COUNT];
    uint32_t cuts[MODE_COUNT];
    struct u64map images, symbols; /* By the hash of their values. */
};

struct code *code_new(struct writer *writer, struct xen_symbols *xen_symbols, const char *symfs,
                      bool with_stacks)
{
    struct code *code = g_new0(struct code, 1);

    code->writer = writer;
    code->xen_symbols = xen_symbols;
    code->symfs = symfs;
    code->with_stacks = with_stacks;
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

static uint32_t image_id(struct code *code, const struct code_name *name)
{
    uint32_t *id = u64map_cache_slot(
        &code->images, hash_name(name->image, hash_name(name->build_id, code->seed)), MAX_CACHED);

    if (*id == ID_UNKNOWN)
        *id = writer_add_image(code->writer,
                               &(struct image){.name = name->image, .build_id = name->build_id});
    return *id;
}

static uint32_t symbol_id(struct code *code, const struct code_name *name)
{
    uint32_t *id = u64map_cache_slot(
        &code->symbols, hash_name(name->symbol, code->seed + name->symbol_offset), MAX_CACHED);

    if (*id == ID_UNKNOWN)
        *id = writer_add_symbol(
            code->writer, &(struct symbol){.name = name->symbol, .offset = name->symbol_offset});
    return *id;
}

static bool is_in_known_kernel(const struct place *place)
{
    return place->entry_va != 0 && place->entry_va == place->guest->entry_va;
}

struct linux_kernel *code_kernel(struct code *code, const struct place *place)
{
    struct guest_code *guest = place->guest;

    if (!is_in_known_kernel(place))
        return NULL;
    if (guest->modules_round != code->round) {
        guest->modules_round = code->round;
        if (linux_kernel_refresh_modules(guest->kernel))
            u64map_clear(&guest->module_locations);
    }
    return guest->kernel;
}

struct programs *code_programs(struct code *code, const struct place *place)
{
    struct guest_code *guest = place->guest;

    if (!is_in_known_kernel(place))
        return NULL;
    if (!guest->programs)
        guest->programs = programs_new(guest->kernel, code->symfs, code->with_stacks);
    if (guest->programs_round != code->round) {
        guest->programs_round = code->round;
        programs_begin_round(guest->programs);
    }
    return guest->programs;
}

static bool find_name(struct code *code, const struct place *place, struct code_name *name)
{
    switch (place->mode) {
    case MODE_USER:
        if (place->has_user_code)
            programs_name(place->guest->programs, &place->user_code, name);
        return place->has_user_code;
    case MODE_KERNEL:
        return is_in_known_kernel(place) &&
               linux_kernel_find_code(place->guest->kernel, place->ip, name);
    default:
        *name = xen_symbols_find(code->xen_symbols, place->ip);
        return true;
    }
}

static struct location describe(struct code *code, const struct place *place)
{
    struct location location = {.ip = place->ip, .mode = place->mode};
    struct code_name name;

    if (find_name(code, place, &name)) {
        location.image_id = image_id(code, &name);
        location.offset = name.offset;
        location.symbol_id = name.symbol ? symbol_id(code, &name) : ID_UNKNOWN;
    }
    return location;
}

static struct u64map *cache_of(struct code *code, const struct place *place)
{
    struct guest_code *guest = place->guest;

    if (place->mode == MODE_USER && place->has_user_code)
        return &guest->user_locations;
    if (place->mode != MODE_KERNEL || place->entry_va == 0)
        return &code->locations[place->mode];

    if (!is_in_known_kernel(place)) {
        if (guest->early_entry_va != place->entry_va)
            u64map_clear(&guest->early_locations);
        guest->early_entry_va = place->entry_va;
        return &guest->early_locations;
    }
    if (linux_kernel_is_core(guest->kernel, place->ip))
        return &guest->core_locations;
    code_kernel(code, place);
    return &guest->module_locations;
}

uint32_t code_locate(struct code *code, const struct place *place)
{
    struct u64map *cache = cache_of(code, place);
    const uint64_t key =
        cache == &place->guest->user_locations
            ? XXH3_64bits_withSeed(&place->ip, sizeof(place->ip), code->seed + place->user_code.key)
            : place->ip;
    uint32_t id = u64map_get(cache, key);

    if (id == ID_UNKNOWN) {
        const struct location location = describe(code, place);

        id = *u64map_cache_slot(cache, key, MAX_CACHED) =
            writer_add_location(code->writer, &location);
    }
    return id;
}

uint32_t code_locate_cut(struct code *code, enum mode mode)
{
    if (code->cuts[mode] == ID_UNKNOWN)
        code->cuts[mode] = writer_add_location(
            code->writer,
            &(struct location){
                .mode = mode,
                .symbol_id = symbol_id(code, &(struct code_name){.symbol = STACK_CUT_SYMBOL})});
    return code->cuts[mode];
}

uint64_t code_function(struct code *code, const struct place *place)
{
    struct code_name name;

    return find_name(code, place, &name) && name.symbol
               ? hash_name(name.image, code->seed + name.symbol_offset)
               : 0;
}

/* Only the image: which module had an address back then is not known. */
static void name_early_locations(struct code *code, struct guest_code *guest)
{
    const struct u64map *early = &guest->early_locations;

    for (size_t i = 0; early->entries && i <= early->mask; i++) {
        const struct u64map_entry *entry = &early->entries[i];
        const struct place place = {
            .guest = guest, .entry_va = guest->entry_va, .mode = MODE_KERNEL, .ip = entry->key};

        if (!entry->used || !linux_kernel_is_core(guest->kernel, place.ip))
            continue;

        const struct location location = describe(code, &place);

        writer_amend_location(code->writer, entry->value, &location);
        *u64map_slot(&guest->core_locations, location.ip) = entry->value;
    }
    u64map_clear(&guest->early_locations);
}

static void drop_kernel(struct guest_code *guest)
{
    g_clear_pointer(&guest->programs, programs_free);
    g_clear_pointer(&guest->kernel, linux_kernel_free);
    u64map_clear(&guest->user_locations);
    guest->programs_round = 0;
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
