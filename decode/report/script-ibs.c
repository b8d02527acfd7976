/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/report/script-ibs.h"

#include "decode/base/digits.h"
#include "decode/ibs/columns.h"
#include "decode/ibs/fields.h"

/* Names are the program's own, and so are the values of the keys. All are shorter than this. */
#define WORD_BYTES 32
#define LINE_BYTES ((KEY_COUNT + IBS_FIELD_COUNT + 1) * 2 * WORD_BYTES)

/* What comes before a value. It is copied whole, since a constant size needs no call. */
struct label {
    char text[WORD_BYTES];
    size_t bytes;
};

struct script_ibs {
    const struct recording *recording;
    struct dictionary *const *dictionaries;
    enum output_format format;
    const struct host *host;
    uint64_t traits;
    struct label keys[KEY_COUNT], fields[IBS_FIELD_COUNT];
    char line[LINE_BYTES];
};

uint32_t script_ibs_columns(void)
{
    uint32_t columns = COLUMNS_ALL;

    for (enum key_index key = KEY_MEM; key < KEY_COUNT; key++)
        columns |= COLUMN_BIT(all_keys[key].column);
    return columns;
}

static struct label label_for(const char *name, bool is_flag, enum output_format format)
{
    struct label label = {};

    label.bytes = format == OUTPUT_JSON
                      ? g_snprintf(label.text, WORD_BYTES, ",\"%s\":", name)
                      : g_snprintf(label.text, WORD_BYTES, " %s%s", name, is_flag ? "" : "=");
    g_assert(label.bytes < WORD_BYTES);
    return label;
}

struct script_ibs *script_ibs_new(const struct recording *recording,
                                  struct dictionary *const *dictionaries, enum output_format format)
{
    struct script_ibs *script = g_new0(struct script_ibs, 1);

    script->recording = recording;
    script->dictionaries = dictionaries;
    script->format = format;
    for (size_t i = 0; i < KEY_COUNT; i++)
        script->keys[i] = label_for(all_keys[i].name, false, format);
    for (size_t i = 0; i < IBS_FIELD_COUNT; i++)
        script->fields[i] = label_for(ibs_fields[i].name, ibs_fields[i].bits == 1, format);
    return script;
}

static char *put_label(char *at, const struct label *label)
{
    memcpy(at, label->text, sizeof(label->text));
    return at + label->bytes;
}

static char *put_address(char *at, uint64_t address, enum output_format format)
{
    if (format != OUTPUT_JSON)
        return digits_put_hex(at, address);
    *at = '"';
    at = digits_put_hex(at + 1, address);
    *at = '"';
    return at + 1;
}

static char *put_keys(char *at, const struct script_ibs *script, const struct batch *batch,
                      uint32_t index)
{
    const enum output_format format = script->format;

    /* Text shows the rest as fields. */
    for (enum key_index i = KEY_MEM; i < (format == OUTPUT_JSON ? KEY_COUNT : KEY_DADDR); i++) {
        const struct key *key = &all_keys[i];
        const struct key_value value =
            key->value(script->recording, batch->columns[key->column][index]);

        if (!value.known && format == OUTPUT_TEXT)
            continue;
        at = put_label(at, &script->keys[i]);
        /* A dictionary of addresses would grow with the samples. */
        if (value.known && key->type == KEY_IS_ADDRESS) {
            at = put_address(at, value.number, format);
        } else {
            struct dictionary *dictionary = script->dictionaries[i];
            const struct spelling word =
                dictionary_spell(dictionary, dictionary_number(dictionary, value), format);

            at = mempcpy(at, word.text, MIN(word.bytes, WORD_BYTES));
        }
    }
    return at;
}

/* Text leaves out the unit's settings and what is zero, and shows a flag by its name alone. */
static char *put_fields(char *at, const struct script_ibs *script, const struct ibs_sample *sample)
{
    const bool is_json = script->format == OUTPUT_JSON;

    for (enum ibs_field_index i = 0; i < IBS_FIELD_COUNT; i++) {
        const struct ibs_field *field = &ibs_fields[i];
        const uint64_t reg = sample->registers[field->position];

        if (!ibs_field_holds(field, sample->conditions, reg) ||
            (!is_json && field->role == IBS_CONTROL))
            continue;
        if (field->bits == 1) {
            const uint64_t flag = ibs_field_bits(field, reg);
            char *end = put_label(at, &script->fields[i]);

            *end = (char)('0' + flag);
            at += is_json ? (size_t)(end + 1 - at) : flag * (end - at);
            continue;
        }

        const uint64_t value = ibs_value(sample, i);

        if (!is_json && !value)
            continue;
        at = put_label(at, &script->fields[i]);
        at = field->role >= IBS_LINEAR_ADDRESS ? put_address(at, value, script->format)
                                               : digits_put(at, value);
    }
    return at;
}

void script_ibs_print(struct script_ibs *script, struct output *output, const struct batch *batch,
                      uint32_t index)
{
    const enum event_kind unit = recording_event(script->recording, batch->head.event_index)->kind;
    uint64_t registers[IBS_OP_REGISTERS];
    char *at = script->line;

    for (uint32_t i = 0; i < format_ibs_registers(unit); i++)
        registers[i] = batch->columns[COLUMN_IBS + i][index];
    if (script->host != batch->host)
        script->traits = ibs_host_traits(batch->host);
    script->host = batch->host;

    const struct ibs_sample sample = ibs_decode(script->traits, unit, registers);

    if (script->format == OUTPUT_JSON) {
        char *members = stpcpy(put_keys(at, script, batch, index), ",\"ibs\":");

        at = put_fields(members, script, &sample);
        at += at == members;
        *members = '{'; /* In the place of the first comma. */
        *at++ = '}';
    } else {
        at = put_fields(put_keys(stpcpy(at, "\tibs:"), script, batch, index), script, &sample);
        *at++ = '\n';
    }
    output_bytes(output, script->line, at - script->line);
}
