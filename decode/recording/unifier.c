/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/recording/unifier.h"

#include "decode/base/u64map.h"

#include <string.h>

/* A definition as numbers. The merged recording keeps one copy of a name, so its address is one. */
struct identity {
    uint64_t words[5];
};

struct pool {
    GArray *table;
    GArray *identities;    /* Of the ids from 1. */
    struct u64map by_hash; /* After a collision, the next free number. */
};

enum pool_index {
    POOL_DOMAINS,
    POOL_TASKS,
    POOL_CONTEXTS,
    POOL_IMAGES,
    POOL_SYMBOLS,
    POOL_LOCATIONS,
    POOL_COUNT,
};

struct unifier {
    struct recording *merged;
    struct pool pools[POOL_COUNT];
    struct u64map frames; /* By location and caller. */
    uint64_t seed;
    bool is_sealed, has_missed;
};

struct unifier *unifier_new(struct recording *merged)
{
    struct unifier *unifier = g_new0(struct unifier, 1);
    GArray *const tables[POOL_COUNT] = {merged->domains, merged->tasks,   merged->contexts,
                                        merged->images,  merged->symbols, merged->locations};

    unifier->merged = merged;
    unifier->seed = g_random_int();
    for (size_t i = 0; i < POOL_COUNT; i++) {
        unifier->pools[i].table = tables[i];
        unifier->pools[i].identities = g_array_new(FALSE, FALSE, sizeof(struct identity));
    }
    return unifier;
}

static uint32_t define(struct unifier *unifier, GArray *table, const void *definition)
{
    unifier->has_missed |= unifier->is_sealed;
    return unifier->is_sealed ? ID_UNKNOWN : g_array_append_vals(table, definition, 1)->len - 1;
}

static uint32_t unify(struct unifier *unifier, enum pool_index index, const void *definition,
                      struct identity identity)
{
    struct pool *pool = &unifier->pools[index];

    for (uint64_t hash = XXH3_64bits_withSeed(&identity, sizeof(identity), unifier->seed);;
         hash++) {
        uint32_t *id = u64map_slot(&pool->by_hash, hash);

        if (!*id) {
            *id = define(unifier, pool->table, definition);
            if (*id)
                g_array_append_val(pool->identities, identity);
            return *id;
        }
        if (memcmp(&g_array_index(pool->identities, struct identity, *id - 1), &identity,
                   sizeof(identity)) == 0)
            return *id;
    }
}

static uint64_t keep(const struct unifier *unifier, const char **name)
{
    *name = recording_keep(unifier->merged, *name);
    return (uintptr_t)*name;
}

static GArray *new_map(const GArray *table)
{
    return g_array_set_size(g_array_sized_new(FALSE, TRUE, sizeof(uint32_t), table->len),
                            table->len);
}

#define MAPPED(map, id) g_array_index(map, uint32_t, id)

static GArray *map_domains(struct unifier *unifier, const struct recording *file, const char *host)
{
    GArray *map = new_map(file->domains);

    for (uint32_t id = 1; id < map->len; id++) {
        struct recorded_domain recorded = *recording_domain(file, id);
        const struct identity identity = {{keep(unifier, &recorded.domain.name),
                                           keep(unifier, &recorded.uuid), recorded.domain.domid,
                                           (uintptr_t)host}};

        recorded.host = host;
        MAPPED(map, id) = unify(unifier, POOL_DOMAINS, &recorded, identity);
    }
    return map;
}

static GArray *map_tasks(struct unifier *unifier, const struct recording *file)
{
    GArray *map = new_map(file->tasks);

    for (uint32_t id = 1; id < map->len; id++) {
        struct task task = *recording_task(file, id);
        const struct identity identity = {{u64map_pair(task.pid, task.tid), task.start_ns,
                                           keep(unifier, &task.comm), keep(unifier, &task.cgroup),
                                           task.root_address}};

        MAPPED(map, id) = unify(unifier, POOL_TASKS, &task, identity);
    }
    return map;
}

/* Even a context that is not known has a host. */
static GArray *map_contexts(struct unifier *unifier, const struct recording *file,
                            const GArray *domains, const char *host)
{
    g_autoptr(GArray) tasks = map_tasks(unifier, file);
    GPtrArray *hosts = unifier->merged->context_hosts;
    GArray *map = new_map(file->contexts);

    for (uint32_t id = 0; id < map->len; id++) {
        struct context context = *recording_context(file, id);

        context.domain_id = MAPPED(domains, context.domain_id);
        context.task_id = MAPPED(tasks, context.task_id);

        const struct identity identity = {{context.domain_id, context.vcpu, context.task_id,
                                           keep(unifier, &context.reason), (uintptr_t)host}};

        MAPPED(map, id) = unify(unifier, POOL_CONTEXTS, &context, identity);
        if (MAPPED(map, id) == hosts->len)
            g_ptr_array_add(hosts, (char *)host);
    }
    return map;
}

static GArray *map_images(struct unifier *unifier, const struct recording *file)
{
    GArray *map = new_map(file->images);

    for (uint32_t id = 1; id < map->len; id++) {
        struct image image = *recording_image(file, id);
        const struct identity identity = {
            {keep(unifier, &image.name), keep(unifier, &image.build_id)}};

        MAPPED(map, id) = unify(unifier, POOL_IMAGES, &image, identity);
    }
    return map;
}

static GArray *map_symbols(struct unifier *unifier, const struct recording *file)
{
    GArray *map = new_map(file->symbols);

    for (uint32_t id = 1; id < map->len; id++) {
        struct symbol symbol = *recording_symbol(file, id);
        const struct identity identity = {{keep(unifier, &symbol.name), symbol.offset}};

        MAPPED(map, id) = unify(unifier, POOL_SYMBOLS, &symbol, identity);
    }
    return map;
}

static GArray *map_locations(struct unifier *unifier, const struct recording *file)
{
    g_autoptr(GArray) images = map_images(unifier, file);
    g_autoptr(GArray) symbols = map_symbols(unifier, file);
    GArray *map = new_map(file->locations);

    for (uint32_t id = 1; id < map->len; id++) {
        struct location location = *recording_location(file, id);

        location.image_id = MAPPED(images, location.image_id);
        location.symbol_id = MAPPED(symbols, location.symbol_id);
        MAPPED(map, id) = unify(unifier, POOL_LOCATIONS, &location,
                                (struct identity){{location.ip, location.mode, location.image_id,
                                                   location.offset, location.symbol_id}});
    }
    return map;
}

static GArray *map_frames(struct unifier *unifier, const struct recording *file,
                          const GArray *locations)
{
    GArray *map = new_map(file->frames);

    for (uint32_t id = 1; id < map->len; id++) {
        const struct frame *own = recording_frame(file, id);
        const struct frame frame = {MAPPED(locations, own->location_id),
                                    MAPPED(map, own->caller_id)};
        uint32_t *merged_id =
            u64map_slot(&unifier->frames, u64map_pair(frame.location_id, frame.caller_id));

        if (!*merged_id)
            *merged_id = define(unifier, unifier->merged->frames, &frame);
        MAPPED(map, id) = *merged_id;
    }
    return map;
}

bool unifier_map(struct unifier *unifier, const struct recording *file, struct id_maps *maps)
{
    const char *host = recording_keep(unifier->merged, file->host.name);

    unifier->has_missed = false;
    maps->domains = map_domains(unifier, file, host);
    maps->by_column[COLUMN_CONTEXT] = map_contexts(unifier, file, maps->domains, host);
    maps->by_column[COLUMN_LOCATION] = map_locations(unifier, file);
    if (file->frames)
        maps->by_column[COLUMN_CALLER] =
            map_frames(unifier, file, maps->by_column[COLUMN_LOCATION]);
    return !unifier->has_missed;
}

void unifier_seal(struct unifier *unifier)
{
    unifier->is_sealed = true;
}

void unifier_free(struct unifier *unifier)
{
    if (!unifier)
        return;
    for (size_t i = 0; i < POOL_COUNT; i++) {
        g_array_unref(unifier->pools[i].identities);
        u64map_clear(&unifier->pools[i].by_hash);
    }
    u64map_clear(&unifier->frames);
    g_free(unifier);
}

size_t id_maps_bytes(const struct id_maps *maps)
{
    size_t count = maps->domains->len;

    for (size_t kind = 0; kind < COLUMN_IBS; kind++)
        count += maps->by_column[kind] ? maps->by_column[kind]->len : 0;
    return count * sizeof(uint32_t);
}

void id_maps_clear(struct id_maps *maps)
{
    g_clear_pointer(&maps->domains, g_array_unref);
    for (size_t kind = 0; kind < COLUMN_IBS; kind++)
        g_clear_pointer(&maps->by_column[kind], g_array_unref);
}
