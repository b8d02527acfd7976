/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/report/script-ibs.h"

#include "decode/ibs/columns.h"
#include "decode/ibs/fields.h"

uint32_t script_ibs_columns(void)
{
    uint32_t columns = COLUMNS_ALL;

    for (enum key_index key = KEY_MEM; key < KEY_COUNT; key++)
        columns |= COLUMN_BIT(all_keys[key].column);
    return columns;
}

static void add_name(GString *out, const char *name, enum output_format format)
{
    const char last = out->str[out->len ? out->len - 1 : 0];

    g_string_append(out, format != OUTPUT_JSON ? " " : last == '{' ? "\"" : ",\"");
    g_string_append(out, name);
    g_string_append(out, format == OUTPUT_JSON ? "\":" : "=");
}

static void add_keys(GString *out, const struct recording *recording,
                     struct dictionary *const *dictionaries, const struct batch *batch,
                     uint32_t index, enum output_format format)
{
    /* Text shows the rest as fields. */
    for (enum key_index i = KEY_MEM; i < (format == OUTPUT_JSON ? KEY_COUNT : KEY_DADDR); i++) {
        const struct key *key = &all_keys[i];
        const struct key_value value = key->value(recording, batch->columns[key->column][index]);

        if (!value.known && format == OUTPUT_TEXT)
            continue;
        add_name(out, key->name, format);
        /* A dictionary of addresses would grow with the samples. */
        if (value.known && key->type == KEY_IS_ADDRESS)
            spell_value(out, key->type, value, format);
        else
            g_string_append(out, dictionary_spell(dictionaries[i],
                                                  dictionary_number(dictionaries[i], value), format)
                                     .text);
    }
}

/* Text leaves out the unit's settings and what is zero, and shows a flag by its name alone. */
static void add_fields(GString *out, const struct ibs_sample *sample, enum output_format format)
{
    for (enum ibs_field_index i = 0; i < IBS_FIELD_COUNT; i++) {
        const struct ibs_field *field = &ibs_fields[i];

        if (!ibs_is_valid(sample, i))
            continue;

        const struct key_value value = {.known = true, .number = ibs_value(sample, i)};

        if (format == OUTPUT_TEXT && (field->role == IBS_CONTROL || !value.number))
            continue;
        if (format == OUTPUT_TEXT && field->bits == 1) {
            g_string_append(g_string_append_c(out, ' '), field->name);
            continue;
        }
        add_name(out, field->name, format);
        spell_value(out, field->role >= IBS_LINEAR_ADDRESS ? KEY_IS_ADDRESS : KEY_IS_NUMBER, value,
                    format);
    }
}

void script_add_ibs(GString *out, const struct recording *recording,
                    struct dictionary *const *dictionaries, const struct batch *batch,
                    uint32_t index, enum output_format format)
{
    const enum event_kind unit = recording_event(recording, batch->head.event_index)->kind;
    const bool is_json = format == OUTPUT_JSON;
    uint64_t registers[IBS_OP_REGISTERS];

    for (uint32_t i = 0; i < format_ibs_registers(unit); i++)
        registers[i] = batch->columns[COLUMN_IBS + i][index];

    const struct ibs_sample sample = ibs_decode(ibs_host_traits(batch->host), unit, registers);

    g_string_append(out, is_json ? "" : "\tibs:");
    add_keys(out, recording, dictionaries, batch, index, format);
    g_string_append(out, is_json ? ",\"ibs\":{" : "");
    add_fields(out, &sample, format);
    g_string_append(out, is_json ? "}" : "\n");
}
