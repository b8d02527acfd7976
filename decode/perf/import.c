/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/perf/import.h"

#include "decode/perf/converter.h"
#include "decode/perf/events.h"
#include "decode/perf/order.h"
#include "decode/perf/reader.h"

struct import {
    const struct import_options *options;
    struct perf_reader reader;
    struct converter *converter;
};

static void deliver(void *data, const uint8_t *bytes)
{
    struct import *import = data;
    struct perf_record record;

    if (!perf_record_parse(import->reader.header, bytes, &record))
        converter_add(import->converter, &record);
}

/* Records are checked as they are read, while their offset is known. */
static void convert_records(struct import *import)
{
    struct order *order = order_new(deliver, import);
    struct perf_event_header start;
    const uint8_t *bytes;

    while (!converter_has_failed(import->converter) &&
           (bytes = perf_reader_next(&import->reader, &start))) {
        if (start.type == PERF_RECORD_FINISHED_ROUND && !converter_awaits_ibs(import->converter))
            order_end_round(order);
        if (!perf_record_is_used(start.type))
            continue;

        struct perf_record record;
        const char *fault = perf_record_parse(import->reader.header, bytes, &record);

        if (!fault)
            fault = converter_check(import->converter, &record);
        if (fault) {
            perf_reader_fail(&import->reader, fault);
            break;
        }
        perf_reader_waive(&import->reader, start.size - record.used_bytes);
        order_add(order, record.time_ns, bytes, record.used_bytes);
    }
    order_flush(order);
    order_free(order);
}

static void warn_of_gaps(const struct import *import)
{
    const struct perf_header *header = import->reader.header;
    void (*const warn)(const char *) = import->options->warn;
    bool has_stack_copies = false;
    bool has_branch_stacks = false;
    bool lacks_ibs_registers = false;

    for (guint i = 0; i < header->events->len; i++) {
        const struct perf_event *event = header->events->pdata[i];

        has_stack_copies |= (event->attr.sample_type & PERF_SAMPLE_STACK_USER) != 0;
        has_branch_stacks |= (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK) != 0;
        lacks_ibs_registers |=
            perf_event_is_ibs(header, event) && perf_event_kind(header, event) == EVENT_COUNTER;
    }
    if (import->reader.was_killed)
        warn("perf did not finish this file, so it has no host name, build-ids or event names");
    if (import->reader.has_aux_traces)
        warn("AUX traces are left out; `perf inject --itrace` turns them into samples");
    if (has_stack_copies)
        warn("user stacks from `--call-graph dwarf` are left out; record with `--call-graph fp`");
    if (has_branch_stacks)
        warn("branch records are left out, and with them the user stacks of `--call-graph lbr`");
    if (lacks_ibs_registers)
        warn("the IBS samples have no registers, so they only count; record with `--raw-samples`");
}

static bool convert(struct import *import, GError **error)
{
    const struct perf_reader *reader = &import->reader;
    bool is_written;

    if (reader->header->is_part_of_folder)
        return failure(error,
                       "%s is one part of what `perf record --threads` wrote; record "
                       "without that option",
                       reader->name);
    import->converter = converter_new(reader->header, import->options, error);
    if (!import->converter)
        return false;
    convert_records(import);
    if (!converter_finish(import->converter, &is_written, error))
        return false;
    if (is_written || !reader->damage)
        warn_of_gaps(import);
    if (reader->damage && is_written)
        return failure(error, "%s; the samples before that are in %s", reader->damage->message,
                       import->options->output_path);
    if (reader->damage)
        return failure(error, "%s; no sample comes before that", reader->damage->message);
    return is_written || failure(error, "%s has no samples; record for longer", reader->name);
}

bool perf_import(int fd, const char *name, const struct import_options *options, GError **error)
{
    struct import import = {.options = options};
    const bool ok = perf_reader_open(&import.reader, fd, name, error) && convert(&import, error);

    converter_free(import.converter);
    perf_reader_clear(&import.reader);
    return ok;
}
