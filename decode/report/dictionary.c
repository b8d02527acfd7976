/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/report/dictionary.h"

#include "decode/base/digits.h"
#include "decode/base/text.h"
#include "decode/base/u64map.h"

#include <string.h>

#define TEXT_POOL_BYTES 16384
#define LONG_NAME_BYTES 64
#define CACHED_ENTRIES  8192 /* So many stay in the processor's cache. */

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
    GStringChunk *texts;
    GString *scratch;
};

struct dictionary *dictionary_new(const struct recording *recording, const struct key *key)
{
    struct dictionary *dictionary = g_new0(struct dictionary, 1);

    dictionary->recording = recording;
    dictionary->key = key;
    dictionary->entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
    dictionary->seed = g_random_int();
    dictionary->texts = g_string_chunk_new(TEXT_POOL_BYTES);
    dictionary->scratch = g_string_new(nullptr);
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

static uint64_t hash_of(const struct dictionary *dictionary, struct key_value value)
{
    return XXH3_64bits_withSeed(value.name, strlen(value.name), dictionary->seed + value.number);
}

static uint32_t named_value(struct dictionary *dictionary, struct key_value value)
{
    if (g_str_equal(value.name, KEY_UNKNOWN_TEXT))
        return unknown_value(dictionary);
    for (uint64_t hash = hash_of(dictionary, value);; hash++) {
        uint32_t *slot = u64map_slot(&dictionary->by_name, hash);

        if (!*slot)
            *slot = add(dictionary, value);

        const struct key_value *found = &entry_of(dictionary, *slot)->value;

        if (found->number == value.number && g_str_equal(found->name, value.name))
            return *slot;
    }
}

static bool is_short(const char *name)
{
    return strnlen(name, LONG_NAME_BYTES) < LONG_NAME_BYTES;
}

static uint64_t token_of(struct key_value value)
{
    return value.name ? (uintptr_t)value.name : value.number;
}

void dictionary_prefetch(const struct dictionary *dictionary, uint64_t id)
{
    if (dictionary->entries->len < CACHED_ENTRIES)
        return;

    const struct key_value value = dictionary->key->value(dictionary->recording, id);

    u64map_prefetch(&dictionary->by_token, token_of(value));
    if (value.name && is_short(value.name))
        u64map_prefetch(&dictionary->by_name, hash_of(dictionary, value));
}

uint32_t dictionary_value(struct dictionary *dictionary, uint64_t id)
{
    const struct key_value value = dictionary->key->value(dictionary->recording, id);

    return dictionary_number(dictionary, value);
}

uint32_t dictionary_number(struct dictionary *dictionary, struct key_value value)
{
    if (!value.known)
        return unknown_value(dictionary);
    /* Few contexts share a name's address, so only a long name is worth remembering by that. */
    if (value.name && (dictionary->key->type == KEY_IS_PLACE ||
                       (dictionary->key->column == COLUMN_CONTEXT && is_short(value.name))))
        return named_value(dictionary, value);

    uint32_t *slot = u64map_slot(&dictionary->by_token, token_of(value));

    if (!*slot)
        *slot = value.name ? named_value(dictionary, value) : add(dictionary, value);
    return *slot;
}

uint32_t dictionary_count(const struct dictionary *dictionary)
{
    return dictionary->entries->len;
}

struct key_value dictionary_meaning(const struct dictionary *dictionary, uint32_t value)
{
    return entry_of(dictionary, value)->value;
}

static void append_digits(GString *out, uint64_t number, bool is_hex)
{
    char text[DIGITS_MAX_BYTES];

    g_string_append_len(out, text, (is_hex ? digits_put_hex : digits_put)(text, number) - text);
}

static void append_escaped(GString *out, const char *untrusted, enum output_format format)
{
    static char *(*const escapes[])(const char *) = {
        [OUTPUT_TEXT] = text_printable,
        [OUTPUT_JSON] = text_json,
        [OUTPUT_CSV] = text_csv,
    };
    g_autofree char *escaped = escapes[format](untrusted);

    g_string_append(out, escaped);
}

void spell_value(GString *out, enum key_type type, struct key_value value,
                 enum output_format format)
{
    const char *slash =
        value.known && value.is_path && format == OUTPUT_TEXT ? strrchr(value.name, '/') : nullptr;

    if (slash && slash[1])
        value.name = slash + 1;
    if (!value.known || type == KEY_IS_NAME) {
        append_escaped(out, value.known ? value.name : KEY_UNKNOWN_TEXT, format);
    } else if (value.name) {
        g_autoptr(GString) place = g_string_append_c(g_string_new(value.name), '+');

        append_digits(place, value.number, true);
        append_escaped(out, place->str, format);
    } else if (type != KEY_IS_NUMBER && format == OUTPUT_JSON) {
        append_digits(g_string_append_c(out, '"'), value.number, true);
        g_string_append_c(out, '"');
    } else {
        append_digits(out, value.number, type != KEY_IS_NUMBER);
    }
}

struct spelling dictionary_spell(struct dictionary *dictionary, uint32_t value,
                                 enum output_format format)
{
    struct entry *entry = entry_of(dictionary, value);

    if (!entry->spelling.text) {
        GString *text = g_string_truncate(dictionary->scratch, 0);

        spell_value(text, dictionary->key->type, entry->value, format);
        entry->spelling = (struct spelling){
            g_string_chunk_insert_len(dictionary->texts, text->str, (gssize)text->len),
            text->len,
            entry->value.name ? text_width(text->str) : text->len,
        };
    }
    return entry->spelling;
}

void dictionary_free(struct dictionary *dictionary)
{
    if (!dictionary)
        return;
    g_string_chunk_free(dictionary->texts);
    g_string_free(dictionary->scratch, TRUE);
    g_array_unref(dictionary->entries);
    u64map_clear(&dictionary->by_token);
    u64map_clear(&dictionary->by_name);
    g_free(dictionary);
}
