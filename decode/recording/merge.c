/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/recording/merge.h"

#include "decode/base/names.h"
#include "decode/recording/inputs.h"
#include "decode/recording/parts.h"
#include "decode/recording/source.h"

#include <inttypes.h>
#include <string.h>

/* With more files, a domain's times are kept by the file and not by the second. */
#define MAX_DETAILED_FILES 120U
/* Where time starts if no file knows the wall clock. Samples may come just before the start. */
#define FALLBACK_START_NS (1ULL << 60)

struct merger {
    struct recording *merged;
    GArray *inputs;
    uint64_t origin_ns; /* The start of the first file, and of those that do not know theirs. */
    uint64_t first_ns, last_ns;
    bool sums_domain_times;

    GHashTable *host_indices; /* By machine_text(), from 1. */
    GArray *first_ranges;     /* By host index. */
    GArray
        *tallies[FORMAT_MAX_EVENTS]; /* By CPU plus 1, after that of the CPU that is not known. */
};

static const struct input *input_at(const struct merger *merger, uint32_t index)
{
    return &g_array_index(merger->inputs, struct input, index);
}

static uint64_t start_of(const struct merger *merger, const struct input *input)
{
    return input->start_unix_ns ? input->start_unix_ns : merger->origin_ns;
}

/* Only the newest file of each host is read for this. */
static uint64_t find_end_unix_ns(const struct merger *merger)
{
    g_autoptr(GHashTable) hosts = g_hash_table_new(nullptr, nullptr);
    uint64_t end_ns = start_of(merger, input_at(merger, merger->inputs->len - 1));

    for (uint32_t i = merger->inputs->len; i-- > 0;) {
        const struct input *input = input_at(merger, i);
        g_autoptr(Recording) file = g_hash_table_add(hosts, (char *)input->host)
                                        ? recording_open(input->path, false, nullptr)
                                        : nullptr;

        if (file)
            end_ns = MAX(end_ns, start_of(merger, input) + (file->end_ns - file->host.start_ns));
    }
    return end_ns;
}

static bool plan_span(struct merger *merger, const struct merge_request *request, GError **error)
{
    const struct wall_span *wall = request->wall;

    for (uint32_t i = 0; i < merger->inputs->len && !merger->origin_ns; i++)
        merger->origin_ns = input_at(merger, i)->start_unix_ns;
    if (!input_at(merger, 0)->start_unix_ns && !wall_span_is_open(wall))
        return failure(error, RECORDING_NO_WALL_CLOCK, input_at(merger, 0)->path);
    merger->merged->host.start_unix_ns = merger->origin_ns;
    merger->origin_ns = merger->origin_ns ? merger->origin_ns : FALLBACK_START_NS;
    if (wall_span_needs_day(wall))
        wall_span_pick_day(request->wall, merger->origin_ns, find_end_unix_ns(merger));
    merger->first_ns =
        MAX(request->from_ns ? merger->origin_ns + request->from_ns : 0, wall->from.ns);
    merger->last_ns = wall->to.kind != WALL_OPEN ? MAX(wall->to.ns, 1) - 1
                      : request->span_ns == UINT64_MAX
                          ? UINT64_MAX
                          : merger->origin_ns + request->from_ns + request->span_ns - 1;
    return true;
}

/* All that differs between hosts, or between two boots of one. For g_free(). */
static char *machine_text(const struct host *host)
{
    const struct processor *processor = &host->processor;
    GString *text = g_string_new(nullptr);

    g_string_printf(text, "%zu %s%zu %s%s %x %x %x %x", strlen(host->name), host->name,
                    strlen(host->xen_version), host->xen_version, processor->vendor,
                    processor->family, processor->model, processor->stepping, processor->ibs_caps);
    for (uint32_t cpu = 0; cpu < host->cpu_count; cpu++)
        g_string_append_printf(text, ",%x", host->cpu_nodes[cpu]);
    for (const struct memory_range *range = host->memory_ranges;
         range < host->memory_ranges + host->memory_range_count; range++)
        g_string_append_printf(text, ";%" PRIx64 " %" PRIx64 " %x", range->start_pa, range->end_pa,
                               range->node);
    return g_string_free(text, FALSE);
}

static void add_host(struct merger *merger, struct host host)
{
    struct recording *merged = merger->merged;
    struct host *all = &merged->host;

    host.name = recording_keep(merged, host.name);
    host.xen_version = recording_keep(merged, host.xen_version);
    host.cpu_nodes = g_memdup2(host.cpu_nodes, host.cpu_count * sizeof(*host.cpu_nodes));
    host.memory_ranges =
        g_memdup2(host.memory_ranges, host.memory_range_count * sizeof(*host.memory_ranges));
    g_array_append_val(merged->hosts, host);
    g_array_append_val(merger->first_ranges, all->memory_range_count);

    all->cpu_nodes = merged->cpu_nodes =
        g_renew(uint32_t, merged->cpu_nodes, MAX(all->cpu_count, host.cpu_count));
    for (; all->cpu_count < host.cpu_count; all->cpu_count++)
        merged->cpu_nodes[all->cpu_count] = host.cpu_nodes[all->cpu_count];
    all->memory_ranges = merged->memory_ranges =
        g_renew(struct memory_range, merged->memory_ranges,
                (size_t)all->memory_range_count + host.memory_range_count);
    for (uint32_t i = 0; i < host.memory_range_count; i++)
        merged->memory_ranges[all->memory_range_count++] = host.memory_ranges[i];
    if (merged->hosts->len == 1) {
        all->name = host.name;
        all->xen_version = host.xen_version;
        all->processor = host.processor;
    }
    merged->has_many_hosts |= host.name != all->name;
}

static uint32_t find_host(struct merger *merger, const struct host *host)
{
    g_autofree char *text = machine_text(host);
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(merger->host_indices, text));

    if (!number) {
        add_host(merger, *host);
        number = merger->merged->hosts->len;
        g_hash_table_insert(merger->host_indices, g_steal_pointer(&text), GUINT_TO_POINTER(number));
    }
    return number - 1;
}

static bool is_same_event(const struct event *a, const struct event *b)
{
    return a->kind == b->kind && g_str_equal(a->name, b->name) &&
           g_str_equal(a->options ? a->options : "", b->options ? b->options : "");
}

/* Returns false if there would be too many. Two events of one file stay two. */
static bool map_events(struct recording *merged, const struct recording *file, uint32_t *indices)
{
    const uint32_t old_count = merged->events->len;
    uint64_t taken = 0;

    for (uint32_t own = 0; own < file->events->len; own++) {
        struct event event = *recording_event(file, own);
        uint32_t index = 0;

        while (index < merged->events->len &&
               (taken >> index & 1 || !is_same_event(&event, recording_event(merged, index))))
            index++;
        if (index == FORMAT_MAX_EVENTS) {
            g_array_set_size(merged->events, old_count);
            return false;
        }
        if (index == merged->events->len) {
            event.name = recording_keep(merged, event.name);
            event.options = recording_keep(merged, event.options);
            g_array_append_val(merged->events, event);
        }
        if (event.period != recording_event(merged, index)->period)
            merged->mixed_periods |= 1ULL << index;
        taken |= 1ULL << index;
        indices[own] = index;
    }
    return true;
}

/* Until the number of CPUs is known. */
static uint32_t open_cpu(const struct recording *file, uint32_t cpu)
{
    return cpu == file->host.cpu_count ? NUMBER_UNKNOWN : cpu;
}

static void add_progress(struct merger *merger, const struct recording *file,
                         const uint32_t *event_indices)
{
    struct progress *all = &merger->merged->progress;
    const struct progress *own = &file->progress;

    all->sampled_cpus = MAX(all->sampled_cpus, own->sampled_cpus);
    all->sampler_ns += own->sampler_ns;
    all->agent_ns += own->agent_ns;
    merger->merged->sampled_ns += recording_sampled_ns(file);
    for (const struct tally *tally = own->tallies; tally < own->tallies + own->tally_count;
         tally++) {
        GArray *sums = merger->tallies[event_indices[tally->event_index]];
        const uint32_t place = open_cpu(file, tally->cpu) + 1;

        if (place >= sums->len)
            g_array_set_size(sums, place + 1);

        struct tally *sum = &g_array_index(sums, struct tally, place);

        sum->taken += tally->taken;
        sum->skipped += tally->skipped;
        sum->throttled += tally->throttled;
        sum->counted += tally->counted;
        sum->counted_in_sampler += tally->counted_in_sampler;
    }
}

static void add_domain_times(const struct merger *merger, const struct recording *file,
                             const struct part *part)
{
    GArray *times = merger->merged->domain_times;
    const bool sums = merger->sums_domain_times && part->start_ns >= merger->first_ns &&
                      part->end_ns <= merger->last_ns;
    g_autofree uint32_t *places = g_new0(uint32_t, file->domains->len); /* Of the sums, from 1. */

    for (uint32_t i = 0; i < file->domain_times->len; i++) {
        struct domain_time time = *recording_domain_time(file, i);
        uint32_t *place = &places[time.domain_id];

        time.domain_id = g_array_index(part->maps.domains, uint32_t, time.domain_id);
        time.time_ns += part->shift_ns;
        if (!sums || !*place) {
            *place = g_array_append_val(times, time)->len;
            continue;
        }

        struct domain_time *sum = &g_array_index(times, struct domain_time, *place - 1);

        sum->span_ns += time.time_ns - sum->time_ns;
        sum->time_ns = time.time_ns;
        sum->running_ns += time.running_ns;
        sum->waiting_ns += time.waiting_ns;
    }
}

static void add_samples(struct recording *merged, const struct recording *file, uint32_t part_index,
                        const uint32_t *event_indices)
{
    const uint64_t shift_ns = parts_at(merged->parts, part_index)->shift_ns;

    for (uint32_t i = 0; i < file->chunks->len; i++) {
        struct sample_chunk chunk = *recording_chunk(file, i);

        chunk.part_index = part_index;
        chunk.head.event_index = event_indices[chunk.head.event_index];
        chunk.head.first_ns += shift_ns;
        chunk.head.last_ns += shift_ns;
        if (chunk.head.first_ns <= chunk.head.last_ns) {
            g_array_append_val(merged->chunks, chunk);
        } else {
            g_autofree char *message =
                recording_damage_text(file->path, chunk.file_offset, nullptr, false);

            inputs_note_fault(&merged->damage, message);
        }
    }
    for (uint32_t i = 0; i < file->losses->len; i++) {
        struct loss loss = *recording_loss(file, i);

        loss.time_ns += shift_ns;
        loss.event_index = event_indices[loss.event_index];
        loss.cpu = open_cpu(file, loss.cpu);
        g_array_append_val(merged->losses, loss);
    }
}

static void add_part(struct merger *merger, struct recording *file, struct part part)
{
    struct recording *merged = merger->merged;
    struct parts *parts = merged->parts;
    const uint32_t index = parts->list->len;
    uint32_t event_indices[FORMAT_MAX_EVENTS] = {};

    if (!map_events(merged, file, event_indices)) {
        g_autofree char *message = g_strdup_printf(
            "%s is left out, as the files have over %u different events; name fewer", part.path,
            FORMAT_MAX_EVENTS);

        inputs_note_fault(&merged->damage, message);
        return;
    }
    part.size_bytes = source_size_bytes(file->source);
    part.host_index = find_host(merger, &file->host);
    part.first_range = g_array_index(merger->first_ranges, uint32_t, part.host_index);
    part.first_event = parts->periods->len;
    part.event_count = file->events->len;
    for (uint32_t i = 0; i < file->events->len; i++)
        g_array_append_vals(parts->periods, &recording_event(file, i)->period, 1);
    g_array_append_val(parts->list, part);
    parts_map(parts, index, file);
    add_progress(merger, file, event_indices);
    add_domain_times(merger, file, parts_at(parts, index));
    add_samples(merged, file, index, event_indices);
    merged->end_ns = MAX(merged->end_ns, part.end_ns);
}

static void add_input(struct merger *merger, const struct input *input)
{
    struct recording *merged = merger->merged;
    g_autoptr(GError) error = nullptr;
    g_autoptr(Recording) file = recording_open(input->path, merged->frames, &error);

    if (!file) {
        if (!inputs_has_vanished(input->path))
            inputs_note_fault(&merged->damage, error->message);
        return;
    }

    struct part part = {.path = input->path, .start_ns = start_of(merger, input)};

    part.shift_ns = part.start_ns - file->host.start_ns;
    part.end_ns = MAX(file->end_ns + part.shift_ns, part.start_ns);
    if (file->damage)
        inputs_note_fault(&merged->damage, file->damage);
    if (part.end_ns < merger->first_ns)
        return;
    if (file->cut && !input->may_grow)
        inputs_note_fault(&merged->cut, file->cut);
    add_part(merger, file, part);
}

static bool may_overlap(const struct merger *merger, const struct input *input)
{
    return start_of(merger, input) <= merger->last_ns &&
           input->latest_end_unix_ns > merger->first_ns;
}

static void add_inputs(struct merger *merger)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < merger->inputs->len; i++)
        count += may_overlap(merger, input_at(merger, i));
    merger->sums_domain_times = count > MAX_DETAILED_FILES;
    for (uint32_t i = 0; i < merger->inputs->len; i++) {
        if (may_overlap(merger, input_at(merger, i)))
            add_input(merger, input_at(merger, i));
    }
    unifier_seal(merger->merged->parts->unifier);
}

static void settle_cpus(const struct merger *merger)
{
    struct recording *merged = merger->merged;
    const uint32_t cpu_count = merged->host.cpu_count;
    struct progress *progress = &merged->progress;

    for (uint32_t i = 0; i < merged->losses->len; i++) {
        struct loss *loss = &g_array_index(merged->losses, struct loss, i);

        loss->cpu = format_cpu(cpu_count, loss->cpu);
    }
    progress->tallies = merged->tallies =
        g_new0(struct tally, (size_t)merged->events->len * (cpu_count + 1));
    for (uint32_t event = 0; event < merged->events->len; event++) {
        for (uint32_t cpu = 0; cpu <= cpu_count; cpu++) {
            struct tally *tally = &merged->tallies[progress->tally_count++];
            const uint32_t place = open_cpu(merged, cpu) + 1;

            if (place < merger->tallies[event]->len)
                *tally = g_array_index(merger->tallies[event], struct tally, place);
            tally->event_index = event;
            tally->cpu = cpu;
        }
    }
}

static bool refuse_span(const struct merger *merger, const struct wall_span *wall, GError **error)
{
    const struct recording *merged = merger->merged;
    g_autofree char *message =
        wall_span_miss_text(wall, merged->path, merger->origin_ns, find_end_unix_ns(merger));

    if (merged->damage)
        return failure(error, "%s", merged->damage);
    if (!merged->host.start_unix_ns)
        return failure(error, "%s ends before --time starts", merged->path);
    return failure(error, "%s", message);
}

static bool merge_inputs(struct merger *merger, const struct merge_request *request, GError **error)
{
    struct recording *merged = merger->merged;

    if (merger->inputs->len == 0 && merged->damage)
        return failure(error, "%s", merged->damage);
    if (merger->inputs->len == 0)
        return failure(error, "there is no recording in %s; make one with `domprof record`",
                       merged->path);
    if (!plan_span(merger, request, error))
        return false;
    add_inputs(merger);
    if (merged->parts->list->len == 0)
        return refuse_span(merger, request->wall, error);
    settle_cpus(merger);
    /* Seconds count from the first file, also if that is left out. */
    merged->host.start_ns = request->from_ns || request->span_ns != UINT64_MAX
                                ? merger->origin_ns
                                : parts_at(merged->parts, 0)->start_ns;
    if (merged->host.start_unix_ns)
        merged->host.start_unix_ns = merged->host.start_ns;
    merged->progress.time_ns = merged->end_ns;
    return true;
}

static void clear_host(void *data)
{
    const struct host *host = data;

    g_free((void *)host->cpu_nodes);
    g_free((void *)host->memory_ranges);
}

static struct recording *new_merged(const struct merge_request *request)
{
    const unsigned others = g_strv_length((char **)request->paths) - 1;
    g_autofree char *name =
        others ? g_strdup_printf("%s (with %u more)", request->paths[0], others) : nullptr;
    struct recording *merged = recording_new(name ? name : request->paths[0], request->with_stacks);

    merged->hosts = g_array_new(FALSE, FALSE, sizeof(struct host));
    g_array_set_clear_func(merged->hosts, clear_host);
    merged->context_hosts = g_ptr_array_new();
    g_ptr_array_add(merged->context_hosts, nullptr);
    merged->parts = parts_new(merged);
    return merged;
}

struct recording *merge_open(const struct merge_request *request, GError **error)
{
    if (!request->paths[1] && !g_file_test(request->paths[0], G_FILE_TEST_IS_DIR))
        return recording_open(request->paths[0], request->with_stacks, error);

    g_autoptr(Recording) merged = new_merged(request);
    g_autoptr(GArray) inputs = inputs_list(merged, request->paths);
    g_autoptr(GHashTable) host_indices =
        g_hash_table_new_full(name_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GArray) first_ranges = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    struct merger merger = {
        .merged = merged,
        .inputs = inputs,
        .host_indices = host_indices,
        .first_ranges = first_ranges,
    };

    for (size_t i = 0; i < FORMAT_MAX_EVENTS; i++)
        merger.tallies[i] = g_array_new(FALSE, TRUE, sizeof(struct tally));

    const bool ok = merge_inputs(&merger, request, error);

    for (size_t i = 0; i < FORMAT_MAX_EVENTS; i++)
        g_array_unref(merger.tallies[i]);
    return ok ? g_steal_pointer(&merged) : nullptr;
}
