/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/diff/print.h"

#include "decode/base/text.h"

#include <inttypes.h>
#include <math.h>

static const char *const side_names[SIDE_COUNT] = {"old", "new"};

enum field_kind {
    FIELD_VALUE,
    FIELD_CHANGE,
    FIELD_LOW,
    FIELD_HIGH,
    FIELD_RELATIVE,
    FIELD_SAMPLES,
    FIELD_METRIC, /* One more of a view's. */
};

struct field {
    enum field_kind kind;
    enum side_index side;
    size_t place; /* In the view's sheet. */
};

struct layout {
    const struct diff *diff;
    struct sheet views[SIDE_COUNT];
    size_t verdict_count; /* The labels before the keys. */
    GArray *fields, *columns;
    GPtrArray *names;
};

static const struct diff_row *row_at(const struct layout *layout, uint32_t place)
{
    return &g_array_index(layout->diff->rows, struct diff_row, place);
}

/* The side that names a row. */
static enum side_index naming_side(const struct diff_row *row)
{
    return row->pair.rows[SIDE_NEW] != NO_ROW ? SIDE_NEW : SIDE_OLD;
}

static struct spelling plain(const char *text)
{
    return (struct spelling){text, strlen(text), strlen(text)};
}

static struct spelling status_of(const struct diff_row *row, enum output_format format)
{
    static const char *const words[][4] = {
        /* Text if significant, text, JSON, CSV. */
        {"* new", "  new", "\"new\"", "new"},
        {"* vanished", "  vanished", "\"vanished\"", "vanished"},
        {"", "", "\"noise\"", "noise"},
        {"* up", "", "\"up\"", "up"},
        {"* down", "", "\"down\"", "down"},
    };
    const size_t status = row->pair.rows[SIDE_OLD] == NO_ROW   ? 0
                          : row->pair.rows[SIDE_NEW] == NO_ROW ? 1
                          : !row->is_significant               ? 2
                          : diff_change(row) > 0               ? 3
                                                               : 4;

    return plain(words[status][format == OUTPUT_TEXT ? !row->is_significant : 1 + format]);
}

static struct spelling label_of(const void *data, uint32_t number, size_t place,
                                enum output_format format)
{
    const struct layout *layout = data;
    const struct diff_row *row = row_at(layout, number);
    const enum side_index side = naming_side(row);

    if (place == 0)
        return status_of(row, format);
    if (place < layout->verdict_count)
        return plain(row->is_significant ? "true" : "false");
    return grouping_spell(layout->diff->sides[side].view->table->grouping, row->pair.rows[side],
                          place - layout->verdict_count, format);
}

static double number_of(const void *data, uint32_t number, size_t place)
{
    const struct layout *layout = data;
    const struct diff_row *row = row_at(layout, number);
    const struct field *field = &g_array_index(layout->fields, struct field, place);
    const struct view *view = layout->diff->sides[field->side].view;
    const uint32_t own_row = row->pair.rows[field->side];

    switch (field->kind) {
    case FIELD_VALUE:
        return row->values[field->side];
    case FIELD_CHANGE:
        return diff_change(row);
    case FIELD_LOW:
        return diff_change(row) - row->margin;
    case FIELD_HIGH:
        return diff_change(row) + row->margin;
    case FIELD_RELATIVE:
        return row->values[SIDE_OLD] > 0 ? diff_relative_percent(row) : NAN;
    case FIELD_SAMPLES:
        return own_row == NO_ROW ? 0 : (double)table_sums(view->table, own_row)[METRIC_SAMPLES];
    default:
        return own_row == NO_ROW ? NAN
                                 : layout->views[field->side].number(view, own_row, field->place);
    }
}

static void add_column(struct layout *layout, struct field field, const char *name,
                       enum number_style style)
{
    const bool is_sided = field.kind == FIELD_SAMPLES || field.kind == FIELD_METRIC;
    char *title =
        is_sided ? g_strconcat(side_names[field.side], "_", name, nullptr) : g_strdup(name);

    g_ptr_array_add(layout->names, title);
    g_array_append_val(layout->fields, field);
    g_array_append_vals(layout->columns, &(struct number_column){title, style, 0}, 1);
}

/* Those that --metrics asks for, and that both processors report. */
static void add_metric_columns(struct layout *layout)
{
    const struct sheet *old = &layout->views[SIDE_OLD];
    const struct sheet *new = &layout->views[SIDE_NEW];

    for (size_t i = layout->diff->sides[SIDE_OLD].view->first_metric; i < old->number_count; i++) {
        const struct number_column *column = &old->numbers[i];

        for (size_t j = 0; j < new->number_count; j++) {
            if (!g_str_equal(column->name, new->numbers[j].name))
                continue;
            add_column(layout, (struct field){FIELD_METRIC, SIDE_OLD, i}, column->name,
                       column->style);
            add_column(layout, (struct field){FIELD_METRIC, SIDE_NEW, j}, column->name,
                       column->style);
        }
    }
}

static void add_columns(struct layout *layout, enum output_format format)
{
    for (enum side_index side = 0; side < SIDE_COUNT; side++)
        add_column(layout, (struct field){.kind = FIELD_VALUE, .side = side}, side_names[side],
                   layout->diff->is_percent ? NUMBER_PERCENT : NUMBER_FRACTION);
    add_column(layout, (struct field){.kind = FIELD_CHANGE}, "change", NUMBER_CHANGE);
    add_column(layout, (struct field){.kind = FIELD_LOW}, "low", NUMBER_CHANGE);
    add_column(layout, (struct field){.kind = FIELD_HIGH}, "high", NUMBER_CHANGE);
    add_column(layout, (struct field){.kind = FIELD_RELATIVE}, "relative", NUMBER_CHANGE_PERCENT);
    for (enum side_index side = 0; format != OUTPUT_TEXT && side < SIDE_COUNT; side++)
        add_column(layout, (struct field){.kind = FIELD_SAMPLES, .side = side}, "samples",
                   NUMBER_WHOLE);
    add_metric_columns(layout);
}

static void widen_columns(const struct layout *layout, uint32_t row_count)
{
    for (size_t place = 0; place < layout->columns->len; place++) {
        double *widest = &g_array_index(layout->columns, struct number_column, place).widest;

        for (uint32_t n = 0; n < row_count; n++)
            *widest = fmax(*widest, fabs(number_of(layout, layout->diff->order[n], place)));
    }
}

static void print_rows(struct output *output, const struct diff *diff, enum output_format format,
                       uint32_t row_count)
{
    g_autoptr(GArray) fields = g_array_new(FALSE, FALSE, sizeof(struct field));
    g_autoptr(GArray) columns = g_array_new(FALSE, FALSE, sizeof(struct number_column));
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    struct layout layout = {
        .diff = diff,
        .views = {view_sheet(diff->sides[SIDE_OLD].view, 0),
                  view_sheet(diff->sides[SIDE_NEW].view, 0)},
        .verdict_count = format == OUTPUT_TEXT ? 1 : 2,
        .fields = fields,
        .columns = columns,
        .names = names,
    };

    add_columns(&layout, format);
    if (format == OUTPUT_TEXT)
        widen_columns(&layout, row_count);

    struct sheet sheet = {
        .data = &layout,
        .row_count = row_count,
        .rows = diff->order,
        .label_count = layout.verdict_count,
        .labels = {"status", "significant"},
        .label = label_of,
        .number_count = columns->len,
        .numbers = (const struct number_column *)columns->data,
        .number = number_of,
    };

    for (size_t i = 0; i < layout.views[SIDE_OLD].label_count; i++)
        sheet.labels[sheet.label_count++] = layout.views[SIDE_OLD].labels[i];
    sheet_print(output, &sheet, format);
}

static uint64_t lost_samples(const struct diff_input *input)
{
    uint64_t lost = 0;

    for (uint32_t i = 0; i < input->recording->losses->len; i++) {
        const struct loss *loss = recording_loss(input->recording, i);

        if (loss->event_index == input->event_index && loss->time_ns >= input->filter->first_ns &&
            loss->time_ns <= input->filter->last_ns)
            lost += loss->count;
    }
    return lost;
}

static void print_side(struct output *output, const struct diff *diff, enum side_index index,
                       enum output_format format)
{
    const struct diff_side *side = &diff->sides[index];
    const struct recording *recording = side->input.recording;
    char *(*const escape)(const char *) = format == OUTPUT_JSON ? text_json : text_printable;
    g_autofree char *label = recording_event_label(recording, side->input.event_index);
    g_autofree char *event = escape(label);
    g_autofree char *path = escape(recording->path);
    const uint64_t *totals = side->view->table->totals;
    const bool is_whole = !recording->cut && !recording->damage;

    if (format == OUTPUT_JSON)
        output_printf(output,
                      "\"%s\":{\"path\":%s,\"event\":%s,\"samples\":%" PRIu64 ",\"period\":%" PRIu64
                      ",\"lost\":%" PRIu64 ",\"duration_ns\":%.0f,\"complete\":%s},\n",
                      side_names[index], path, event, totals[METRIC_SAMPLES], totals[METRIC_PERIOD],
                      lost_samples(&side->input), side->survey.duration_ns,
                      is_whole ? "true" : "false");
    else
        output_printf(output,
                      "# %s:      %s, %.2f s, %" PRIu64 " samples of %s, %" PRIu64 " lost%s\n",
                      index == SIDE_OLD ? "Old" : "New", path, side->survey.duration_ns / 1e9,
                      totals[METRIC_SAMPLES], event, lost_samples(&side->input),
                      is_whole ? "" : " (incomplete)");
}

/* NAN unless the rows add up to something. */
static double total_change_percent(const struct diff *diff)
{
    const double old = diff->sides[SIDE_OLD].survey.all.part;

    return survey_is_additive(diff->figure) && old > 0
               ? 100 * (diff->sides[SIDE_NEW].survey.all.part - old) / old
               : NAN;
}

static void print_summary_text(struct output *output, const struct diff *diff, uint32_t row_count)
{
    const double total = total_change_percent(diff);

    print_side(output, diff, SIDE_OLD, OUTPUT_TEXT);
    print_side(output, diff, SIDE_NEW, OUTPUT_TEXT);
    output_printf(output, "# Values:   %s\n", diff->unit);
    if (!isnan(total))
        output_printf(output, "# Total:    %+.2f%% in all rows together%s\n", total,
                      diff->measure == MEASURE_TOTAL
                          ? ""
                          : "; if both did the same work, use --measure total");
    output_printf(output,
                  "# Changed:  %u of the %u rows with enough samples, marked * (%d%% confidence)\n",
                  diff->significant_count, diff->compared_count, CONFIDENCE_PERCENT);
    if (diff->hidden_count)
        output_printf(output, "# Note:     %u rows changed by less than --threshold\n",
                      diff->hidden_count);
    if (row_count < diff->rows->len)
        output_printf(output, "# Note:     these are the first %u of %u rows; --limit shows more\n",
                      row_count, diff->rows->len);
}

static void print_summary_json(struct output *output, const struct diff *diff)
{
    g_autofree char *unit = text_json(diff->unit);

    print_side(output, diff, SIDE_OLD, OUTPUT_JSON);
    print_side(output, diff, SIDE_NEW, OUTPUT_JSON);
    output_printf(output,
                  "\"metric\":\"%s\",\"measure\":\"%s\",\"unit\":%s,\"confidence\":%d,\n"
                  "\"compared\":%u,\"significant\":%u,\"below_threshold\":%u,\n",
                  diff->figure->name, measure_names[diff->measure], unit, CONFIDENCE_PERCENT,
                  diff->compared_count, diff->significant_count, diff->hidden_count);
}

bool diff_print(const struct diff *diff, enum output_format format, uint32_t row_limit,
                GError **error)
{
    const uint32_t row_count = MIN(row_limit, diff->rows->len);
    struct output *output = output_open(stdout);

    if (format == OUTPUT_JSON) {
        output_text(output, "{");
        print_summary_json(output, diff);
        output_text(output, "\"rows\":");
    } else if (format == OUTPUT_CSV) {
        struct output *diagnostics = output_open(stderr);

        print_summary_text(diagnostics, diff, row_count);
        output_close(diagnostics, nullptr);
    } else {
        print_summary_text(output, diff, row_count);
        output_text(output, "\n");
    }
    print_rows(output, diff, format, row_count);
    output_text(output, format == OUTPUT_JSON ? "}\n" : "");
    return output_close(output, error);
}

char *diff_row_name(const struct diff *diff, const struct diff_row *row)
{
    const enum side_index side = naming_side(row);
    const struct table *table = diff->sides[side].view->table;
    GString *name = g_string_new(nullptr);

    for (size_t i = 0; i < table->query.keys.count; i++)
        spell_value(g_string_append(name, i ? " " : ""), table->query.keys.keys[i]->type,
                    grouping_value(table->grouping, row->pair.rows[side], i), OUTPUT_TEXT);
    return g_string_free(name, FALSE);
}
