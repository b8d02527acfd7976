/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/report/c2c.h"

#include "decode/ibs/columns.h"
#include "decode/report/print.h"

#define LINEAR_NOTE                                                                                \
    "no machine addresses (perf needs root for them), so lines are linear, by process"
#define EMPTY_NOTE "no contended line was sampled; a longer recording or a shorter period sees more"

enum line_label {
    LABEL_LINE,
    LABEL_DADDR,
    LABEL_SHARING,
    LABEL_BETWEEN,
    LABEL_OFFSETS,
    LINE_LABELS
};

enum line_number {
    NUMBER_SHARE,
    NUMBER_TRANSFERS,
    NUMBER_HITM,
    NUMBER_TASKS,
    NUMBER_DOMAINS,
    NUMBER_SAMPLES,
    NUMBER_LOADS,
    NUMBER_STORES,
    LINE_NUMBERS
};

/* Text stops before these. */
#define TEXT_LINE_NUMBERS   NUMBER_TASKS
#define TEXT_ACCESS_NUMBERS 3

/* The first is the offset, and has no metric. */
static const size_t access_metrics[] = {
    0, CONTENTION_LOADS, CONTENTION_STORES, CONTENTION_TRANSFERS, CONTENTION_HITM, METRIC_SAMPLES};

struct display {
    const struct contention *contention;
    struct key_list keys; /* Of the accesses. */
    GString *labels[LINE_LABELS];
};

static const struct contended_line *line_at(const struct display *display, uint32_t n)
{
    return &g_array_index(display->contention->lines, struct contended_line, n);
}

static void spell_word(GString *text, const char *word, enum output_format format)
{
    spell_value(text, KEY_IS_NAME, (struct key_value){.known = word != nullptr, .name = word},
                format);
}

static void spell_offsets(GString *text, uint64_t offsets, enum output_format format)
{
    const bool is_json = format == OUTPUT_JSON;

    g_string_append(text, is_json ? "[" : "");
    for (; offsets; offsets &= offsets - 1) {
        spell_value(text, KEY_IS_NUMBER,
                    (struct key_value){.known = true, .number = __builtin_ctzll(offsets)}, format);
        if (offsets & (offsets - 1))
            g_string_append_c(text, is_json ? ',' : ' ');
    }
    g_string_append(text, is_json ? "]" : "");
}

static struct spelling line_label(const void *data, uint32_t n, size_t place,
                                  enum output_format format)
{
    static const char *const sharing_names[] = {
        [SHARING_FALSE] = "false", [SHARING_TRUE] = "true", [SHARING_BOTH] = "both"};
    const struct display *display = data;
    const struct contention *contention = display->contention;
    const struct contended_line *line = line_at(display, n);
    GString *text = g_string_truncate(display->labels[place], 0);

    if (place == LABEL_LINE) {
        spell_value(text, KEY_IS_ADDRESS,
                    (struct key_value){.known = true, .number = line->address}, format);
    } else if (place == LABEL_DADDR) {
        struct key_value daddr = table_value(
            contention->table, g_array_index(contention->accesses, uint32_t, line->first_access),
            KEY_DADDR);

        daddr.number -= daddr.number % CACHE_LINE_BYTES;
        spell_value(text, KEY_IS_ADDRESS, daddr, format);
    } else if (place == LABEL_SHARING) {
        spell_word(text, sharing_names[line->sharing], format);
    } else if (place == LABEL_BETWEEN) {
        spell_word(text,
                   line->domain_count > 1 ? "domains"
                   : line->task_count > 1 ? "tasks"
                                          : nullptr,
                   format);
    } else {
        spell_offsets(text, line->first_bytes, format);
    }
    return (struct spelling){text->str, text->len, text->len};
}

static double line_number(const void *data, uint32_t n, size_t place)
{
    static const size_t metrics[LINE_NUMBERS] = {
        [NUMBER_TRANSFERS] = CONTENTION_TRANSFERS, [NUMBER_HITM] = CONTENTION_HITM,
        [NUMBER_SAMPLES] = METRIC_SAMPLES,         [NUMBER_LOADS] = CONTENTION_LOADS,
        [NUMBER_STORES] = CONTENTION_STORES,
    };
    const struct display *display = data;
    const struct contended_line *line = line_at(display, n);

    switch (place) {
    case NUMBER_SHARE:
        return 100 * table_share(display->contention->table, line->sums);
    case NUMBER_TASKS:
        return line->task_count;
    case NUMBER_DOMAINS:
        return line->domain_count;
    default:
        return (double)line->sums[metrics[place]];
    }
}

static struct spelling access_label(const void *data, uint32_t row, size_t place,
                                    enum output_format format)
{
    const struct display *display = data;
    const struct table *table = display->contention->table;

    return grouping_spell(table->grouping, row,
                          key_list_find(&table->query.keys, display->keys.keys[place] - all_keys),
                          format);
}

static double access_number(const void *data, uint32_t row, size_t place)
{
    const struct contention *contention = ((const struct display *)data)->contention;

    return place ? (double)table_sums(contention->table, row)[access_metrics[place]]
                 : contention_offset(contention, row);
}

bool c2c_print(const struct recording *recording, const struct contention *contention,
               const struct key_list *more_keys, enum output_format format, uint32_t line_limit,
               GError **error)
{
    const bool is_text = format == OUTPUT_TEXT;
    const double most = (double)contention->table->totals[METRIC_SAMPLES];
    const struct number_column line_columns[LINE_NUMBERS] = {
        {"percent", NUMBER_PERCENT, 100}, {"transfers", NUMBER_WHOLE, most},
        {"hitm", NUMBER_WHOLE, most},     {"tasks", NUMBER_WHOLE, most},
        {"domains", NUMBER_WHOLE, most},  {"samples", NUMBER_WHOLE, most},
        {"loads", NUMBER_WHOLE, most},    {"stores", NUMBER_WHOLE, most},
    };
    const struct number_column access_columns[G_N_ELEMENTS(access_metrics)] = {
        {"offset", NUMBER_WHOLE, CACHE_LINE_BYTES},
        line_columns[NUMBER_LOADS],
        line_columns[NUMBER_STORES],
        line_columns[NUMBER_TRANSFERS],
        line_columns[NUMBER_HITM],
        line_columns[NUMBER_SAMPLES],
    };
    const uint32_t count = MIN(line_limit, contention->lines->len);
    g_autofree uint32_t *order = g_new(uint32_t, count);
    g_autofree uint32_t *ends = g_new(uint32_t, count);
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    struct display display = {.contention = contention, .keys = *more_keys};

    key_list_add(&display.keys,
                 is_text ? "daddr,domain,vcpu,comm,tid,symoff"
                         : "daddr,width,domain,domid,vcpu,pid,tid,comm,ip,sym,symoff",
                 nullptr);
    for (size_t i = 0; i < LINE_LABELS; i++)
        display.labels[i] = g_string_new(nullptr);
    for (uint32_t n = 0; n < count; n++) {
        const struct contended_line *line = line_at(&display, n);

        order[n] = n;
        ends[n] = g_array_append_vals(
                      rows, &g_array_index(contention->accesses, uint32_t, line->first_access),
                      line->access_count)
                      ->len;
    }

    struct sheet accesses = {
        .data = &display,
        .row_count = rows->len,
        .rows = (const uint32_t *)rows->data,
        .label_count = display.keys.count,
        .label = access_label,
        .number_count = is_text ? TEXT_ACCESS_NUMBERS : G_N_ELEMENTS(access_columns),
        .numbers = access_columns,
        .number = access_number,
    };
    const struct sheet lines = {
        .data = &display,
        .row_count = count,
        .rows = order,
        .label_count = LINE_LABELS,
        .labels = {"line", "daddr", "sharing", "between", "offsets"},
        .label = line_label,
        .number_count = is_text ? TEXT_LINE_NUMBERS : LINE_NUMBERS,
        .numbers = line_columns,
        .number = line_number,
        .details = &accesses,
        .details_name = "accesses",
        .detail_ends = ends,
    };
    const struct page page = {
        .recording = recording,
        .table = contention->table,
        .rows = &lines,
        .note = contention->is_linear    ? LINEAR_NOTE
                : contention->lines->len ? nullptr
                                         : EMPTY_NOTE,
    };

    for (size_t i = 0; i < display.keys.count; i++)
        accesses.labels[i] = display.keys.keys[i]->name;

    const bool ok = print_page(&page, format, error);

    for (size_t i = 0; i < LINE_LABELS; i++)
        g_string_free(display.labels[i], TRUE);
    return ok;
}
