/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/report/dictionary.h"

#include "decode/base/text.h"
#include "decode/base/u64map.h"

#include <inttypes.h>
#include <string.h>

struct entry {
    struct key_value value;
    struct spelling spelling; /* Made on first use. */
};

struct dictionary {
    const struct recording *recording;
    const struct key *key;
    GArray *entries;
    uint32_t unknown;
    struct u64map by_token; /* A number, or the address of a name. */
    struct u64map by_name;  /* A name's hash; after a collision, the next free number. */
    uint64_t seed;
};

struct dictionary *dictionary_new(const struct recording *recording, const struct key *key)
{
    struct dictionary *dictionary = g_new0(struct dictionary, 1);

    dictionary->recording = recording;
    dictionary->key = key;
    dictionary->entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
    dictionary->seed = g_random_int();
    return dictionary;
}

static struct entry *entry_of(const struct dictionary *dictionary, uint32_t value)
{
    return &g_array_index(dictionary->entries, struct entry, value - 1);
}

static uint32_t add(struct dictionary *dictionary, struct key_value value)
{
    return g_array_append_vals(dictionary->entries, &(struct entry){.value = value}, 1)->len;
}

static uint32_t unknown_value(struct dictionary *dictionary)
{
    if (!dictionary->unknown)
        dictionary->unknown = add(dictionary, (struct key_value){.known = false});
    return dictionary->unknown;
}

static uint32_t named_value(struct dictionary *dictionary, struct key_value value)
{
    if (g_str_equal(value.name, KEY_UNKNOWN_TEXT))
        return unknown_value(dictionary);
    for (uint64_t hash = XXH3_64bits_withSeed(value.name, strlen(value.name), dictionary->seed);;
         hash++) {
        uint32_t *slot = u64map_slot(&dictionary->by_name, hash);

        if (!*slot)
            *slot = add(dictionary, value);
        if (g_str_equal(entry_of(dictionary, *slot)->value.name, value.name))
            return *slot;
    }
}

uint32_t dictionary_value(struct dictionary *dictionary, uint32_t id)
{
    const struct key_value value = dictionary->key->value(dictionary->recording, id);
    const bool is_name = dictionary->key->type == KEY_IS_NAME;

    if (!value.known)
        return unknown_value(dictionary);

    uint32_t *slot =
        u64map_slot(&dictionary->by_token, is_name ? (uintptr_t)value.name : value.number);

    if (!*slot)
        *slot = is_name ? named_value(dictionary, value) : add(dictionary, value);
    return *slot;
}

uint32_t dictionary_count(const struct dictionary *dictionary)
{
    return dictionary->entries->len;
}

static char *spell(enum key_type type, struct key_value value, enum output_format format)
{
    static char *(*const escapes[])(const char *) = {
        [OUTPUT_TEXT] = text_printable,
        [OUTPUT_JSON] = text_json,
        [OUTPUT_CSV] = text_csv,
    };

    if (!value.known)
        return escapes[format](KEY_UNKNOWN_TEXT);
    if (type == KEY_IS_NAME)
        return escapes[format](value.name);
    if (type == KEY_IS_NUMBER)
        return g_strdup_printf("%" PRIu64, value.number);
    return g_strdup_printf(format == OUTPUT_JSON ? "\"0x%" PRIx64 "\"" : "0x%" PRIx64,
                           value.number);
}

struct spelling dictionary_spell(struct dictionary *dictionary, uint32_t value,
                                 enum output_format format)
{
    struct entry *entry = entry_of(dictionary, value);

    if (!entry->spelling.text) {
        const char *text = spell(dictionary->key->type, entry->value, format);

        entry->spelling = (struct spelling){text, strlen(text), text_width(text)};
    }
    return entry->spelling;
}

void dictionary_free(struct dictionary *dictionary)
{
    if (!dictionary)
        return;
    for (uint32_t value = 1; value <= dictionary_count(dictionary); value++)
        g_free((char *)entry_of(dictionary, value)->spelling.text);
    g_array_unref(dictionary->entries);
    u64map_clear(&dictionary->by_token);
    u64map_clear(&dictionary->by_name);
    g_free(dictionary);
}
