/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/code.h"

#include <string.h>

#include "agent/secret-hash.h"

struct code {
    struct writer *writer;
    struct xen_symbols *xen_symbols;
    const char *symfs;
    bool with_stacks;
    uint64_t round;
    uint64_t seeds[2]; /* Secret, since guests choose what is hashed. */
    struct u64map xen_locations, idle_locations;
    uint32_t bare_locations[MODE_COUNT];
    uint32_t cuts[MODE_COUNT], cut_frames[MODE_COUNT];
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
    code->seeds[0] = u64map_new_seed();
    code->seeds[1] = u64map_new_seed();
    return code;
}

void code_free(struct code *code)
{
    if (!code)
        return;
    u64map_clear(&code->xen_locations);
    u64map_clear(&code->idle_locations);
    u64map_clear(&code->images);
    u64map_clear(&code->symbols);
    g_free(code);
}

void code_begin_round(struct code *code)
{
    code->round++;
}

static uint64_t hash_name(const char *name, uint64_t salt)
{
    return name ? secret_hash(name, strlen(name), salt) : salt;
}

/* Xen's own names are few, so nobody pays for them: then `payer` is NULL. */
static void charge(struct budget *payer, const char *first, const char *second)
{
    if (payer)
        budget_charge_definition(payer, first, second);
}

static uint32_t image_id(struct code *code, const struct code_name *name, struct budget *payer)
{
    uint32_t *id = u64map_cache_slot(
        &code->images, hash_name(name->image, hash_name(name->build_id, 0)), BUDGET_CACHED_IDS);

    if (*id == ID_UNKNOWN) {
        *id = writer_add_image(code->writer,
                               &(struct image){.name = name->image, .build_id = name->build_id});
        charge(payer, name->image, name->build_id);
    }
    return *id;
}

static uint32_t symbol_id(struct code *code, const struct code_name *name, struct budget *payer)
{
    uint32_t *id = u64map_cache_slot(&code->symbols, hash_name(name->symbol, name->symbol_offset),
                                     BUDGET_CACHED_IDS);

    if (*id == ID_UNKNOWN) {
        *id = writer_add_symbol(
            code->writer, &(struct symbol){.name = name->symbol, .offset = name->symbol_offset});
        charge(payer, name->symbol, nullptr);
    }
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
        return nullptr;
    if (guest->modules_round != code->round) {
        if (!budget_begin_work(guest->budget))
            return nullptr;
        guest->modules_round = code->round;
        if (linux_kernel_refresh_modules(guest->kernel))
            u64map_clear(&guest->module_locations);
        budget_end_work(guest->budget);
    }
    return guest->kernel;
}

struct programs *code_programs(struct code *code, const struct place *place)
{
    struct guest_code *guest = place->guest;

    if (!is_in_known_kernel(place))
        return nullptr;
    if (!guest->programs)
        guest->programs = programs_new(guest->kernel, code->symfs, code->with_stacks);
    if (guest->programs_round != code->round) {
        if (!budget_begin_work(guest->budget))
            return nullptr;
        guest->programs_round = code->round;
        programs_begin_round(guest->programs);
        if (programs_lack_memory(guest->programs))
            budget_note_hit(guest->budget, BUDGET_MEMORY);
        budget_end_work(guest->budget);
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

static struct location describe(struct code *code, const struct place *place, struct budget *payer)
{
    struct location location = {.ip = place->ip, .mode = place->mode};
    struct code_name name;

    if (find_name(code, place, &name)) {
        location.image_id = image_id(code, &name, payer);
        location.offset = name.offset;
        location.symbol_id = name.symbol ? symbol_id(code, &name, payer) : ID_UNKNOWN;
    }
    charge(payer, nullptr, nullptr);
    return location;
}

static bool is_in_xen(const struct place *place)
{
    return place->mode == MODE_XEN || place->mode == MODE_IDLE;
}

static struct u64map *cache_of(struct code *code, const struct place *place)
{
    struct guest_code *guest = place->guest;

    if (is_in_xen(place))
        return place->mode == MODE_XEN ? &code->xen_locations : &code->idle_locations;
    if (place->mode == MODE_USER && place->has_user_code)
        return &guest->user_locations;
    if (place->mode == MODE_USER || place->entry_va == 0)
        return &guest->nameless_locations[place->mode];
    if (!is_in_known_kernel(place))
        return &guest->early_locations;
    return linux_kernel_is_core(guest->kernel, place->ip) ? &guest->core_locations
                                                          : &guest->module_locations;
}

static uint64_t key_of(const struct code *code, const struct place *place)
{
    return place->mode == MODE_USER && place->has_user_code
               ? u64map_mix(place->ip ^ code->seeds[0], place->user_code.key ^ code->seeds[1])
               : place->ip;
}

void code_prefetch(struct code *code, const struct place *place)
{
    u64map_prefetch(cache_of(code, place), key_of(code, place));
}

static uint32_t bare_location(struct code *code, enum mode mode)
{
    if (code->bare_locations[mode] == ID_UNKNOWN)
        code->bare_locations[mode] =
            writer_add_location(code->writer, &(struct location){.mode = mode});
    return code->bare_locations[mode];
}

/* Takes none of the guest's time. */
static uint32_t nameless_location(struct code *code, const struct place *place)
{
    struct u64map *cache = &place->guest->nameless_locations[place->mode];
    const uint32_t id = u64map_recall(cache, place->ip);

    if (id != ID_UNKNOWN)
        return id;
    if (!budget_has_room(place->guest->budget))
        return bare_location(code, place->mode);
    charge(place->guest->budget, nullptr, nullptr);
    return *u64map_cache_slot(cache, place->ip, BUDGET_CACHED_IDS) = writer_add_location(
               code->writer, &(struct location){.ip = place->ip, .mode = place->mode});
}

uint32_t code_locate(struct code *code, const struct place *place)
{
    struct u64map *cache = cache_of(code, place);

    /* A module's address may have changed hands, and only a new look at the list tells. */
    if (cache == &place->guest->module_locations && !code_kernel(code, place))
        return nameless_location(code, place);

    if (cache == &place->guest->early_locations &&
        place->guest->early_entry_va != place->entry_va) {
        u64map_clear(cache);
        place->guest->early_entry_va = place->entry_va;
    }

    const uint64_t key = key_of(code, place);
    const uint32_t id = u64map_recall(cache, key);

    if (id != ID_UNKNOWN)
        return id;

    struct budget *payer = is_in_xen(place) ? nullptr : place->guest->budget;

    if (payer && !(budget_has_room(payer) && budget_begin_work(payer)))
        return nameless_location(code, place);

    const struct location location = describe(code, place, payer);

    if (payer)
        budget_end_work(payer);
    return *u64map_cache_slot(cache, key, BUDGET_CACHED_IDS) =
               writer_add_location(code->writer, &location);
}

uint32_t code_locate_cut(struct code *code, enum mode mode)
{
    if (code->cuts[mode] == ID_UNKNOWN)
        code->cuts[mode] = writer_add_location(
            code->writer, &(struct location){
                              .mode = mode,
                              .symbol_id = symbol_id(
                                  code, &(struct code_name){.symbol = STACK_CUT_SYMBOL}, nullptr)});
    return code->cuts[mode];
}

uint32_t code_cut_frame(struct code *code, enum mode mode)
{
    if (code->cut_frames[mode] == ID_UNKNOWN)
        code->cut_frames[mode] = writer_add_frame(
            code->writer, &(struct frame){code_locate_cut(code, mode), ID_UNKNOWN});
    return code->cut_frames[mode];
}

uint64_t code_function(struct code *code, const struct place *place)
{
    struct code_name name;

    return find_name(code, place, &name) && name.symbol ? hash_name(name.image, name.symbol_offset)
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
        if (!budget_has_room(guest->budget))
            break;

        const struct location location = describe(code, &place, guest->budget);

        writer_amend_location(code->writer, entry->value, &location);
        *u64map_slot(&guest->core_locations, location.ip) = entry->value;
    }
    u64map_clear(&guest->early_locations);
}

static void forget_named_locations(struct guest_code *guest)
{
    u64map_clear(&guest->user_locations);
    u64map_clear(&guest->core_locations);
    u64map_clear(&guest->module_locations);
    guest->programs_round = 0;
    guest->modules_round = 0;
}

static void drop_kernel(struct guest_code *guest)
{
    g_clear_pointer(&guest->programs, programs_free);
    g_clear_pointer(&guest->kernel, linux_kernel_free);
    guest->entry_va = 0;
    forget_named_locations(guest);
}

void guest_code_set_kernel(struct guest_code *guest, struct code *code, struct linux_kernel *kernel)
{
    drop_kernel(guest);
    guest->kernel = kernel;
    guest->entry_va = linux_kernel_entry_va(kernel);
    if (guest->early_entry_va == guest->entry_va)
        name_early_locations(code, guest);
}

void guest_code_forget_ids(struct guest_code *guest)
{
    forget_named_locations(guest);
    u64map_clear(&guest->early_locations);
    u64map_clear(&guest->nameless_locations[MODE_USER]);
    u64map_clear(&guest->nameless_locations[MODE_KERNEL]);
    u64map_clear(&guest->frames);
}

void guest_code_drop_stale_ids(struct guest_code *guest)
{
    struct u64map *const maps[] = {&guest->user_locations,
                                   &guest->core_locations,
                                   &guest->module_locations,
                                   &guest->nameless_locations[MODE_USER],
                                   &guest->nameless_locations[MODE_KERNEL],
                                   &guest->frames};

    for (size_t i = 0; i < G_N_ELEMENTS(maps); i++)
        u64map_drop_stale(maps[i]);
}

void guest_code_clear(struct guest_code *guest)
{
    drop_kernel(guest);
    guest_code_forget_ids(guest);
}
