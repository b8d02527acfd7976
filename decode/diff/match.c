/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/diff/match.h"

#include "decode/base/names.h"
#include "decode/base/u64map.h"

#include <inttypes.h>

/* The paths that end in one file name. */
struct namesakes {
    uint32_t counts[SIDE_COUNT];
    uint32_t values[SIDE_COUNT]; /* The last of each side. */
};

static void note_path(GHashTable *by_file_name, struct key_value path, enum side_index side,
                      uint32_t value)
{
    const char *slash = strrchr(path.name, '/');
    g_autofree char *name =
        g_strdup_printf("%" PRIx64 " %s", path.number, slash ? slash + 1 : path.name);
    struct namesakes *namesakes = g_hash_table_lookup(by_file_name, name);

    if (!namesakes) {
        namesakes = g_new0(struct namesakes, 1);
        g_hash_table_insert(by_file_name, g_steal_pointer(&name), namesakes);
    }
    namesakes->counts[side]++;
    namesakes->values[side] = value;
}

/*
 * Gives each side's values of one key numbers that both share, for g_free(). Two builds often lie
 * in two folders, so a file name that each side has in one folder only is the same file.
 */
static void share_values(const struct table *const tables[SIDE_COUNT], size_t place,
                         uint32_t *numbers[SIDE_COUNT])
{
    struct dictionary *shared = dictionary_new(nullptr, tables[SIDE_OLD]->query.keys.keys[place]);
    g_autoptr(GHashTable) by_file_name =
        g_hash_table_new_full(name_hash, g_str_equal, g_free, g_free);
    GHashTableIter iterator;
    const struct namesakes *same;

    for (enum side_index side = 0; side < SIDE_COUNT; side++) {
        const struct dictionary *own = grouping_dictionary(tables[side]->grouping, place);

        numbers[side] = g_new0(uint32_t, (size_t)dictionary_count(own) + 1);
        for (uint32_t value = 1; value <= dictionary_count(own); value++) {
            const struct key_value meaning = dictionary_meaning(own, value);

            numbers[side][value] = dictionary_number(shared, meaning);
            if (meaning.known && meaning.is_path)
                note_path(by_file_name, meaning, side, value);
        }
    }
    g_hash_table_iter_init(&iterator, by_file_name);
    while (g_hash_table_iter_next(&iterator, nullptr, (void **)&same)) {
        if (same->counts[SIDE_OLD] == 1 && same->counts[SIDE_NEW] == 1)
            numbers[SIDE_NEW][same->values[SIDE_NEW]] = numbers[SIDE_OLD][same->values[SIDE_OLD]];
    }
    dictionary_free(shared);
}

/* Splits the classes of rows that agree so far by one more key. Returns how many there are. */
static uint32_t refine_classes(const struct table *const tables[SIDE_COUNT], size_t place,
                               uint32_t *const classes[SIDE_COUNT])
{
    struct u64map refined = {};
    uint32_t *numbers[SIDE_COUNT];

    share_values(tables, place, numbers);
    for (enum side_index side = 0; side < SIDE_COUNT; side++) {
        for (uint32_t row = 1; row <= tables[side]->row_count; row++) {
            const uint32_t value = grouping_value_number(tables[side]->grouping, row, place);
            uint32_t *class =
                u64map_slot(&refined, u64map_pair(classes[side][row], numbers[side][value]));

            if (!*class)
                *class = refined.count;
            classes[side][row] = *class;
        }
        g_free(numbers[side]);
    }

    const uint32_t count = refined.count;

    u64map_clear(&refined);
    return count;
}

GArray *match_rows(const struct table *const tables[SIDE_COUNT])
{
    GArray *pairs = g_array_new(FALSE, TRUE, sizeof(struct row_pair));
    uint32_t *classes[SIDE_COUNT];
    uint32_t class_count = 0;

    for (enum side_index side = 0; side < SIDE_COUNT; side++)
        classes[side] = g_new0(uint32_t, (size_t)tables[side]->row_count + 1);
    for (size_t place = 0; place < tables[SIDE_OLD]->query.keys.count; place++)
        class_count = refine_classes(tables, place, classes);
    g_array_set_size(pairs, class_count);
    for (enum side_index side = 0; side < SIDE_COUNT; side++) {
        for (uint32_t row = 1; row <= tables[side]->row_count; row++)
            g_array_index(pairs, struct row_pair, classes[side][row] - 1).rows[side] = row;
        g_free(classes[side]);
    }
    return pairs;
}
