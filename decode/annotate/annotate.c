/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/annotate/annotate.h"

#include "decode/annotate/listing.h"
#include "decode/base/names.h"
#include "decode/base/text.h"
#include "decode/report/summary.h"

#include <inttypes.h>
#include <math.h>

enum {
    LABEL_ADDRESS,
    LABEL_OFFSET,
    LABEL_INSTRUCTION,
    TEXT_LABELS,
    LABEL_SRCLINE = TEXT_LABELS,
    LABEL_SOURCE,
    LABEL_INLINED,
    LABELS
};

/* The places of a view's first figures, as it has them for text. */
enum {
    NUMBER_OF_PERCENT,
    NUMBER_OF_SAMPLES
};

struct annotation {
    struct lookup *lookup;
    enum output_format format;
    struct output *output;
    const struct table *table;
    struct sheet figures; /* By row of the table. */
    struct sources *sources;

    /* Of the function that is being printed. A sheet's row n is its instruction n - 1. */
    const struct function *function;
    struct listing listing;
    GString *labels[LABELS];
};

/* One file may have several ids, paths and load addresses. */
static struct key_value instruction_value(const struct recording *recording, uint64_t id)
{
    const struct location *location = recording_location(recording, id);
    const struct image *image = recording_image(recording, location->image_id);
    const char *file = image->build_id ? image->build_id : image->name;

    return (struct key_value){.known = true, .name = file ? file : "", .number = location->offset};
}

static const struct key instruction_key = {.name = "instruction",
                                           .type = KEY_IS_PLACE,
                                           .column = COLUMN_LOCATION,
                                           .value = instruction_value};

static char *place_text(const char *file, uint64_t offset)
{
    return g_strdup_printf("%" PRIx64 " %s", offset, file);
}

static void free_function(void *data)
{
    struct function *function = data;

    g_array_unref(function->hits);
    g_free(function);
}

static int compare_hits(const void *left, const void *right)
{
    const struct hit *a = left;
    const struct hit *b = right;

    return (a->offset > b->offset) - (a->offset < b->offset);
}

static int compare_functions(const void *left, const void *right)
{
    const struct function *a = *(struct function *const *)left;
    const struct function *b = *(struct function *const *)right;

    return (a->weight < b->weight) - (a->weight > b->weight);
}

/* Shares are of time, also where the view's own are of lost cycles. */
static uint64_t weight_of(const struct table *table, uint32_t row)
{
    return table_self(table, row)[table->totals[METRIC_PERIOD] ? METRIC_PERIOD : METRIC_SAMPLES];
}

/* Sorts the table's rows into functions, heaviest first. */
static GPtrArray *find_functions(const struct recording *recording, const struct table *table)
{
    GPtrArray *functions = g_ptr_array_new_with_free_func(free_function);
    g_autoptr(GHashTable) rows = g_hash_table_new_full(name_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GHashTable) starts = g_hash_table_new_full(name_hash, g_str_equal, g_free, nullptr);

    for (uint32_t row = 1; row <= table->row_count; row++) {
        const struct key_value value = grouping_value(table->grouping, row, 0);

        g_hash_table_insert(rows,
                            place_text(value.name ? value.name : KEY_UNKNOWN_TEXT, value.number),
                            GUINT_TO_POINTER(row));
    }
    for (uint32_t id = 0; id < recording->locations->len; id++) {
        if (table->query.filter->rejects[COLUMN_LOCATION][id])
            continue;

        const struct location *location = recording_location(recording, id);
        const struct symbol *symbol = recording_symbol(recording, location->symbol_id);
        const char *file = instruction_value(recording, id).name;
        g_autofree char *place = place_text(file, location->offset);
        g_autofree char *start = place_text(file, symbol->offset);
        const struct hit hit = {location->offset,
                                GPOINTER_TO_UINT(g_hash_table_lookup(rows, place))};
        struct function *function = g_hash_table_lookup(starts, start);

        if (!g_hash_table_remove(rows, place))
            continue;
        if (!function) {
            function = g_new(struct function, 1);
            *function = (struct function){location->image_id, *symbol,
                                          g_array_new(FALSE, FALSE, sizeof(struct hit)), 0, 0};
            g_ptr_array_add(functions, function);
            g_hash_table_insert(starts, g_steal_pointer(&start), function);
        }
        g_array_append_val(function->hits, hit);
        function->samples += table_self(table, hit.row)[METRIC_SAMPLES];
        function->weight += weight_of(table, hit.row);
    }
    for (uint32_t i = 0; i < functions->len; i++)
        g_array_sort(((struct function *)functions->pdata[i])->hits, compare_hits);
    g_ptr_array_sort(functions, compare_functions);
    return functions;
}

static const struct instruction *instruction_at(const struct annotation *annotation, uint32_t row)
{
    return &g_array_index(annotation->listing.instructions, struct instruction, row - 1);
}

static struct key_value text_value(const char *text)
{
    return (struct key_value){.known = text != nullptr, .name = text};
}

static struct spelling label_of(const void *data, uint32_t row, size_t place,
                                enum output_format format)
{
    const struct annotation *annotation = data;
    const struct instruction *instruction = instruction_at(annotation, row);
    const struct key_value values[LABELS] = {
        [LABEL_ADDRESS] = {.known = true, .number = instruction->address},
        [LABEL_OFFSET] = {.known = true, .number = instruction->offset},
        [LABEL_INSTRUCTION] = text_value(instruction->text),
        [LABEL_SRCLINE] = {instruction->srcline != nullptr, true, instruction->srcline, 0},
        [LABEL_SOURCE] = text_value(instruction->source ? instruction->source : ""),
        [LABEL_INLINED] = text_value(instruction->inlined ? instruction->inlined : ""),
    };
    GString *text = g_string_truncate(annotation->labels[place], 0);

    spell_value(text, place < LABEL_INSTRUCTION ? KEY_IS_ADDRESS : KEY_IS_NAME, values[place],
                format);
    return (struct spelling){text->str, text->len, text_width(text->str)};
}

static double number_of(const void *data, uint32_t row, size_t place)
{
    const struct annotation *annotation = data;
    const uint32_t table_row = instruction_at(annotation, row)->row;

    if (table_row == 0)
        return annotation->format == OUTPUT_JSON && place <= NUMBER_OF_SAMPLES ? 0 : NAN;
    if (place == NUMBER_OF_PERCENT)
        return MIN(100.0, 100 * (double)weight_of(annotation->table, table_row) /
                              (double)MAX(annotation->function->weight, 1));
    return annotation->figures.number(annotation->figures.data, table_row, place);
}

static void print_source(void *data, struct output *output, uint32_t row)
{
    const struct instruction *instruction = instruction_at(data, row);

    /* Equal texts of a listing have one address. */
    if (!instruction->srcline || (row > 1 && instruction->srcline == instruction[-1].srcline))
        return;
    output_printf(output, "# %s", label_of(data, row, LABEL_SRCLINE, OUTPUT_TEXT).text);
    if (instruction->inlined)
        output_printf(output, " (inlined %s)",
                      label_of(data, row, LABEL_INLINED, OUTPUT_TEXT).text);
    if (instruction->source)
        output_printf(output, "  %s", label_of(data, row, LABEL_SOURCE, OUTPUT_TEXT).text);
    output_text(output, "\n");
}

static void print_name(const struct annotation *annotation, const char *before, const char *name)
{
    g_autoptr(GString) text = g_string_new(before);

    spell_value(text, KEY_IS_NAME, text_value(name), annotation->format);
    output_text(annotation->output, text->str);
}

static void print_heading(const struct annotation *annotation, const struct image *image)
{
    const struct function *function = annotation->function;
    const bool is_json = annotation->format == OUTPUT_JSON;

    print_name(annotation, is_json ? "\n{\"sym\":" : "\n# Function: ", function->symbol.name);
    print_name(annotation, is_json ? ",\"dso\":" : " in ", image->name);
    print_name(annotation, is_json ? ",\"build_id\":" : ", build-id ", image->build_id);
    output_text(annotation->output, is_json ? ",\"samples\":" : ", ");
    output_number(annotation->output, function->samples);
    print_name(annotation,
               is_json ? ",\"file\":" : " samples\n# Code:     ", annotation->listing.path);
    output_text(annotation->output, is_json ? ",\"instructions\":" : "\n");
}

static void warn_of_missing_code(const struct annotation *annotation, const struct image *image)
{
    const char *name = image->name ? image->name : KEY_UNKNOWN_TEXT;
    const char *way_out =
        g_str_equal(name, XEN_IMAGE)
            ? "name it with --xen-syms FILE, or its folder with --symfs DIR"
        : g_str_equal(name, KERNEL_IMAGE)
            ? "name it with --vmlinux FILE, or its folder with --symfs DIR"
            : "put it under DIR at its path, or as .build-id/NN/REST, and add --symfs DIR";
    g_autofree char *warning =
        image->build_id
            ? g_strdup_printf("warning: only the sampled offsets are listed, since no file has "
                              "the x86 code of %s with the build-id %s; %s",
                              name, image->build_id, way_out)
            : g_strdup_printf("warning: only the sampled offsets are listed, since %s has no "
                              "recorded build-id, which --symfs needs to find its code",
                              name);

    annotation->lookup->finder.warn(warning);
}

static void print_function(struct annotation *annotation, const struct function *function)
{
    const struct image *image = recording_image(annotation->lookup->recording, function->image_id);

    annotation->function = function;
    listing_init(&annotation->listing, annotation->lookup, annotation->sources, function);

    const uint32_t count = annotation->listing.instructions->len;
    g_autofree uint32_t *rows = g_new(uint32_t, count);
    const struct sheet sheet = {
        .data = annotation,
        .row_count = count,
        .rows = rows,
        .label_count = annotation->format == OUTPUT_JSON ? LABELS : TEXT_LABELS,
        .labels = {"address", "offset", "instruction", "srcline", "source", "inlined"},
        .label = label_of,
        .number_count = annotation->figures.number_count,
        .numbers = annotation->figures.numbers,
        .number = number_of,
        .before_row = print_source,
        .row_data = annotation,
    };

    for (uint32_t i = 0; i < count; i++)
        rows[i] = i + 1;
    if (!annotation->listing.path)
        warn_of_missing_code(annotation, image);
    print_heading(annotation, image);
    sheet_print(annotation->output, &sheet, annotation->format);
    listing_clear(&annotation->listing);
}

bool annotate_print(struct lookup *lookup, struct view_request request, GError **error)
{
    struct recording *recording = lookup->recording;
    const enum event_kind kind = recording_event(recording, request.event_index)->kind;
    struct annotation annotation = {.lookup = lookup, .format = request.format};
    const bool is_json = request.format == OUTPUT_JSON;

    request.kind = kind == EVENT_IBS_OP      ? VIEW_IBS_OP
                   : kind == EVENT_IBS_FETCH ? VIEW_IBS_FETCH
                                             : VIEW_REPORT;
    request.keys = (struct key_list){{&instruction_key}, 1};
    request.format = OUTPUT_TEXT; /* For its short list of metrics. */

    g_autoptr(View) view = view_build(recording, &request, error);

    if (!view)
        return false;

    g_autoptr(GPtrArray) functions = find_functions(recording, view->table);

    if (functions->len == 0)
        return failure(error,
                       "no %s sample that passes the filters was taken in that function; "
                       "`domprof report -s sym` lists the functions that have some",
                       recording_event(recording, request.event_index)->name);
    view->table->query.weight_name = nullptr;
    annotation.table = view->table;
    annotation.figures = view_sheet(view, 0);
    annotation.output = output_open(stdout);
    annotation.sources = sources_new(lookup->finder.symfs);
    for (size_t i = 0; i < LABELS; i++)
        annotation.labels[i] = g_string_new(nullptr);

    output_text(annotation.output, is_json ? "{" : "");
    (is_json ? summary_print_json : summary_print_text)(annotation.output, recording, view->table);
    output_text(annotation.output, is_json ? "\"functions\":[" : "");
    for (uint32_t i = 0; i < functions->len; i++) {
        print_function(&annotation, functions->pdata[i]);
        if (is_json)
            output_text(annotation.output, i + 1 < functions->len ? "}," : "}\n]}\n");
    }

    for (size_t i = 0; i < LABELS; i++)
        g_string_free(annotation.labels[i], TRUE);
    sources_free(annotation.sources);
    return output_close(annotation.output, error);
}
