/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/push/parcel.h"

#include "decode/base/text.h"
#include "decode/export/gzip.h"
#include "decode/export/pprof.h"
#include "decode/push/request.pb-c.h"

#include <stdlib.h>

/* Pyroscope's defaults. It takes profiles of 4 MiB, but its rate limit passes none over 2 MiB. */
#define MAX_STACKS            16000
#define MAX_PROFILE_BYTES     2000000
#define MAX_LABEL_NAME_BYTES  1024
#define MAX_LABEL_VALUE_BYTES 2048
#define MAX_EXTRA_LABELS      20
#define OWN_LABELS            3

struct parcel {
    struct recording *recording;
    struct stack_sums *sums;
    char *const *labels;
    GPtrArray *domains; /* For each, an array of struct stack_sum, heaviest first. */
};

static bool has_label(char *const *labels, const char *name_and_sign, size_t length)
{
    for (; labels && *labels; labels++) {
        if (strncmp(*labels, name_and_sign, length) == 0)
            return true;
    }
    return false;
}

bool parcel_check_labels(char *const *labels, GError **error)
{
    for (size_t i = 0; labels && labels[i]; i++) {
        const char *label = labels[i];
        const size_t length = strspn(label, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_");

        if (length == 0 || g_ascii_isdigit(*label) || label[length] != '=' || !label[length + 1])
            return misuse(error,
                          "--label takes NAME=VALUE, with letters, digits and _ in the name, "
                          "and not '%s'",
                          label);
        if (g_str_has_prefix(label, "__") || g_str_has_prefix(label, "service_name=") ||
            g_str_has_prefix(label, "mode=") || has_label(labels + i + 1, label, length + 1))
            return misuse(error, "the label %.*s is taken; choose another name", (int)length,
                          label);
        if (i == MAX_EXTRA_LABELS || length > MAX_LABEL_NAME_BYTES ||
            strlen(label + length + 1) > MAX_LABEL_VALUE_BYTES ||
            !g_utf8_validate(label, -1, nullptr))
            return misuse(error, "give at most %d labels, each with at most %d bytes of UTF-8",
                          MAX_EXTRA_LABELS, MAX_LABEL_VALUE_BYTES);
    }
    return true;
}

static int compare_weights(const void *left, const void *right)
{
    const struct stack_sum *a = left;
    const struct stack_sum *b = right;

    return (a->weight < b->weight) - (a->weight > b->weight);
}

static void split_by_domain(struct parcel *parcel)
{
    const GArray *stacks = parcel->sums->stacks;
    /* A dictionary keeps one copy of each text. */
    g_autoptr(GHashTable) by_name = g_hash_table_new(nullptr, nullptr);

    for (uint32_t i = 0; i < stacks->len; i++) {
        const struct stack_sum *stack = &g_array_index(stacks, struct stack_sum, i);
        const char *name = stack_sums_spell(parcel->sums, stack->row, KEY_DOMAIN).text;
        GArray *own = g_hash_table_lookup(by_name, name);

        if (!own) {
            own = g_array_new(FALSE, FALSE, sizeof(*stack));
            g_hash_table_insert(by_name, (char *)name, own);
            g_ptr_array_add(parcel->domains, own);
        }
        g_array_append_vals(own, stack, 1);
    }
    for (uint32_t i = 0; i < parcel->domains->len; i++)
        g_array_sort(parcel->domains->pdata[i], compare_weights);
}

struct parcel *parcel_open(const char *path, char *const *labels, GError **error)
{
    static const enum key_index keys[] = {KEY_DOMAIN, KEY_COMM, KEY_MODE, KEY_COUNT};
    struct recording *recording = recording_open(path, true, error);

    if (!recording)
        return nullptr;

    struct parcel *parcel = g_new(struct parcel, 1);

    *parcel = (struct parcel){
        .recording = recording,
        .sums = stack_sums_new(&(struct export_source){recording, &filter_none, 0}, keys,
                               CALLS_BY_FUNCTION),
        .labels = labels,
        .domains = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
    };
    split_by_domain(parcel);
    return parcel;
}

uint32_t parcel_count(const struct parcel *parcel)
{
    return parcel->domains->len;
}

/* Each label of a sample makes a series, and a guest could make any number with task names. */
static ProtobufCBinaryData make_pprof(const struct parcel *parcel, const GArray *stacks)
{
    static const enum key_index labels[] = {KEY_MODE, KEY_COUNT};
    static const struct pprof_style style = {
        .labels = labels,
        .has_task_frames = true,
        .max_stacks = MAX_STACKS,
        .max_bytes = MAX_PROFILE_BYTES - PPROF_MAX_EXCESS_BYTES,
    };
    char *bytes = nullptr;
    size_t size = 0;
    FILE *memory = open_memstream(&bytes, &size);

    if (!memory)
        g_error("out of memory");

    FILE *gzip = gzip_open(memory);
    struct output *output = output_open(gzip);

    pprof_write(parcel->sums, &style, (const struct stack_sum *)stacks->data, stacks->len, output);
    if (!output_close(output, nullptr) || fclose(gzip) != 0 || fclose(memory) != 0)
        g_error("out of memory");
    return (ProtobufCBinaryData){size, (uint8_t *)bytes};
}

struct label_list {
    Pyroscope__Label items[OWN_LABELS + MAX_EXTRA_LABELS];
    Pyroscope__Label *pointers[OWN_LABELS + MAX_EXTRA_LABELS];
    size_t count;
    GStringChunk *texts;
};

static void add_label(struct label_list *list, const char *name, const char *untrusted)
{
    Pyroscope__Label *label = list->pointers[list->count] = &list->items[list->count];
    g_autofree char *value = text_printable(untrusted);
    const char *end;

    list->count++;
    g_utf8_validate_len(value, MIN(strlen(value), MAX_LABEL_VALUE_BYTES), &end);
    pyroscope__label__init(label);
    label->name = g_string_chunk_insert_len(list->texts, name, (gssize)strcspn(name, "="));
    label->value = g_string_chunk_insert_len(list->texts, value, end - value);
}

GBytes *parcel_request(struct parcel *parcel, uint32_t index)
{
    const GArray *stacks = parcel->domains->pdata[index];
    const uint32_t row = g_array_index(stacks, struct stack_sum, 0).row;
    const struct event *event = recording_event(parcel->recording, 0);
    g_autofree char *type = pprof_type_name(event);
    g_autofree char *uuid = g_uuid_string_random();
    g_autoptr(GStringChunk) texts = g_string_chunk_new(MAX_LABEL_VALUE_BYTES);
    struct label_list labels = {.texts = texts};
    Pyroscope__Upload upload = PYROSCOPE__UPLOAD__INIT;
    Pyroscope__Series series = PYROSCOPE__SERIES__INIT;
    Pyroscope__Request request = PYROSCOPE__REQUEST__INIT;

    add_label(&labels, "__name__", event->kind == EVENT_TIMER ? "process_cpu" : type);
    add_label(&labels, "service_name", stack_sums_spell(parcel->sums, row, KEY_DOMAIN).text);
    if (!has_label(parcel->labels, "host=", strlen("host=")))
        add_label(&labels, "host", parcel->recording->host.name);
    for (char *const *label = parcel->labels; label && *label; label++)
        add_label(&labels, *label, strchr(*label, '=') + 1);
    upload.pprof = make_pprof(parcel, stacks);
    upload.uuid = uuid;
    series.n_labels = labels.count;
    series.labels = labels.pointers;
    series.n_uploads = request.n_series = 1;
    series.uploads = (Pyroscope__Upload *[]){&upload};
    request.series = (Pyroscope__Series *[]){&series};

    uint8_t *bytes = g_malloc(pyroscope__request__get_packed_size(&request));
    const size_t size = pyroscope__request__pack(&request, bytes);

    free(upload.pprof.data);
    return g_bytes_new_take(bytes, size);
}

void parcel_free(struct parcel *parcel)
{
    if (!parcel)
        return;
    g_ptr_array_unref(parcel->domains);
    stack_sums_free(parcel->sums);
    recording_free(parcel->recording);
    g_free(parcel);
}
