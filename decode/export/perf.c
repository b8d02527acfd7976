/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The samples of a perf.data, in which all guests are processes of one machine. */
#include "decode/base/u64map.h"
#include "decode/export/perf-code.h"
#include "decode/export/threads.h"
#include "decode/export/walk.h"

#include <domprof-ibs.h>

/* The nth guest's pid 42 is n * 10,000,000 + 42. Linux's pids have at most seven digits. */
#define PIDS_PER_GUEST 10000000U
#define MAX_GUESTS     (INT32_MAX / PIDS_PER_GUEST - 1)

/* A record has at most 65,535 bytes. */
#define MAX_CHAIN_WORDS 8000
#define MAX_RAW_WORDS   (1 + IBS_OP_REGISTERS)

struct sample_record {
    struct perf_event_header header;
    uint64_t event_id, ip;
    uint32_t pid, tid;
    uint64_t time_ns;
    uint32_t cpu, reserved;
    uint64_t period, chain_length;
    uint64_t words[MAX_CHAIN_WORDS + MAX_RAW_WORDS]; /* The chain, then the raw data. */
};

struct task_ids {
    uint32_t pid, tid;
};

struct perf_export {
    const struct recording *recording;
    struct perf_file file;
    struct perf_code *code;
    struct threads *threads;
    GArray *task_ids;   /* By thread. */
    struct u64map pids; /* By process. */
    struct u64map process_of_id;
    struct u64map thread_of_tid; /* The one whose name perf has for it. */
    uint32_t spare_ids;          /* How many have been given out. */
    GArray *losses;
    uint32_t next_loss;
    struct sample_record record;
};

/*
 * What has no number that fits gets a small one. So does a number that another process has had,
 * since perf would look in that one's mappings.
 */
static uint32_t unique_id(struct perf_export *export, struct export_thread thread, uint32_t id)
{
    if (id >= PIDS_PER_GUEST || thread.guest > MAX_GUESTS)
        return ++export->spare_ids;
    id += thread.guest * PIDS_PER_GUEST;

    uint32_t *owner = u64map_slot(&export->process_of_id, id);

    if (!*owner)
        *owner = thread.process;
    return *owner == thread.process ? id : ++export->spare_ids;
}

static void add_thread(struct perf_export *export, struct export_thread thread)
{
    const struct context *context = recording_context(export->recording, thread.context_id);
    const struct task *task = recording_task(export->recording, context->task_id);
    uint32_t *pid = u64map_slot(&export->pids, thread.process);

    if (!*pid)
        *pid = unique_id(export, thread, task->pid);

    const struct task_ids ids = {
        *pid, unique_id(export, thread, thread.is_vcpu ? NUMBER_UNKNOWN : task->tid)};

    g_array_append_val(export->task_ids, ids);
}

static void stamp_task(struct perf_export *export, uint32_t context_id)
{
    const uint32_t number = threads_number(export->threads, context_id);

    if (number > export->task_ids->len)
        add_thread(export, threads_at(export->threads, number));

    const struct task_ids ids = g_array_index(export->task_ids, struct task_ids, number - 1);
    uint32_t *named = u64map_slot(&export->thread_of_tid, ids.tid);

    export->file.stamp.pid = ids.pid;
    export->file.stamp.tid = ids.tid;
    if (*named == number)
        return;
    *named = number;

    g_autofree char *domain = threads_name(export->recording, context_id, KEY_DOMAIN);
    g_autofree char *comm = threads_name(export->recording, context_id, KEY_COMM);
    g_autofree char *name = g_strconcat(domain, "/", comm, nullptr);

    perf_file_add(&export->file, PERF_RECORD_COMM, 0, &ids, sizeof(ids), name);
}

static void stamp_moment(struct perf_export *export, uint32_t event_index, uint64_t time_ns,
                         uint32_t cpu)
{
    export->file.stamp = (struct perf_stamp){
        .time_ns = time_ns,
        .cpu = cpu < export->recording->host.cpu_count ? cpu : NUMBER_UNKNOWN,
        .event_id = perf_file_event_id(event_index),
    };
}

static void put_losses_until(struct perf_export *export, uint64_t time_ns)
{
    for (; export->next_loss < export->losses->len; export->next_loss++) {
        const struct loss *loss = &g_array_index(export->losses, struct loss, export->next_loss);

        if (loss->time_ns > time_ns)
            return;
        stamp_moment(export, loss->event_index, loss->time_ns, loss->cpu);
        perf_file_add(&export->file, PERF_RECORD_LOST_SAMPLES, 0, &loss->count, sizeof(loss->count),
                      nullptr);
    }
}

/* Returns the mode of the sample itself. */
static uint16_t fill_chain(struct perf_export *export, struct frame frame)
{
    static const uint64_t markers[] = {
        [PERF_RECORD_MISC_KERNEL] = PERF_CONTEXT_KERNEL,
        [PERF_RECORD_MISC_USER] = PERF_CONTEXT_USER,
        [PERF_RECORD_MISC_HYPERVISOR] = PERF_CONTEXT_HV,
    };
    uint64_t *words = export->record.words;
    uint16_t leaf_mode = PERF_RECORD_MISC_CPUMODE_UNKNOWN;
    uint16_t mode = leaf_mode;
    size_t length = 0;

    for (size_t depth = 0; depth <= RECORDING_MAX_CALLERS && length + 2 <= MAX_CHAIN_WORDS;
         depth++) {
        const uint64_t ip = recording_location(export->recording, frame.location_id)->ip;
        const uint16_t frame_mode = perf_code_announce(export->code, frame.location_id);

        if (depth == 0)
            leaf_mode = frame_mode;
        if (frame_mode != mode && frame_mode != PERF_RECORD_MISC_CPUMODE_UNKNOWN)
            words[length++] = markers[mode = frame_mode];
        /* The highest addresses would read as markers. */
        if (length > 0)
            words[length++] = ip < (uint64_t)PERF_CONTEXT_MAX ? ip : 0;
        if (frame.caller_id == ID_UNKNOWN)
            break;
        frame = *recording_frame(export->recording, frame.caller_id);
    }
    export->record.chain_length = length;
    return leaf_mode;
}

/* As Linux lays them out: a size, the capabilities, and the registers that the processor has. */
static size_t fill_registers(uint64_t *words, enum event_kind kind, uint32_t caps,
                             const struct batch *batch, uint32_t index)
{
    const bool is_op = kind == EVENT_IBS_OP;
    const unsigned end = is_op ? IBS_OP_FRAME_IP : IBS_FETCH_FRAME_IP;
    size_t count = 1;

    for (unsigned i = 0; i < end; i++) {
        if (is_op && ((i == IBS_OP_BRANCH_TARGET && !(caps & IBS_CAP_BRANCH_TARGET)) ||
                      (i == IBS_OP_DATA4 && !(caps & IBS_CAP_OP_DATA4))))
            continue;
        words[count++] = batch->columns[COLUMN_IBS + i][index];
    }
    words[0] = (uint64_t)caps << 32 | (count * sizeof(*words) - sizeof(uint32_t));
    return count;
}

static void put_sample(void *data, const struct batch *batch, uint32_t index)
{
    struct perf_export *export = data;
    const struct recording *recording = export->recording;
    const enum event_kind kind = recording_event(recording, batch->head.event_index)->kind;
    const uint64_t time_ns = batch->columns[COLUMN_TIME][index];
    const struct frame leaf = {batch->columns[COLUMN_LOCATION][index],
                               batch->columns[COLUMN_CALLER][index]};
    const struct perf_stamp *stamp = &export->file.stamp;
    struct sample_record *record = &export->record;

    put_losses_until(export, time_ns);
    stamp_moment(export, batch->head.event_index, time_ns, batch->columns[COLUMN_CPU][index]);
    stamp_task(export, batch->columns[COLUMN_CONTEXT][index]);
    record->header.misc = fill_chain(export, leaf);

    size_t words = record->chain_length;

    if (format_ibs_registers(kind))
        words += fill_registers(record->words + words, kind, recording->host.processor.ibs_caps,
                                batch, index);
    record->header.size = offsetof(struct sample_record, words) + words * sizeof(uint64_t);
    record->event_id = stamp->event_id;
    record->ip = recording_location(recording, leaf.location_id)->ip;
    record->pid = stamp->pid;
    record->tid = stamp->tid;
    record->time_ns = time_ns;
    record->cpu = stamp->cpu;
    record->period = batch->columns[COLUMN_PERIOD][index];
    perf_file_add_sample(&export->file, record, record->header.size);
}

bool export_perf(const struct export_source *source, FILE *stream, GError **error)
{
    if (source->recording->has_many_hosts)
        return failure(error,
                       "a perf.data describes one machine; name one host's recordings with -i");

    g_autofree struct perf_export *export = g_new0(struct perf_export, 1);

    perf_file_start(&export->file, source, stream);

    g_autoptr(PerfCode) code = perf_code_new(source->recording, &export->file);
    g_autoptr(Threads) threads = threads_new(source->recording);
    g_autoptr(GArray) task_ids = g_array_new(FALSE, FALSE, sizeof(struct task_ids));
    g_autoptr(GArray) losses = export_losses(source);

    export->recording = source->recording;
    export->code = code;
    export->threads = threads;
    export->task_ids = task_ids;
    export->losses = losses;
    export->record.header.type = PERF_RECORD_SAMPLE;

    const bool is_whole = export_walk(source, COLUMNS_ALL, put_sample, export, error);

    put_losses_until(export, UINT64_MAX);
    u64map_clear(&export->pids);
    u64map_clear(&export->process_of_id);
    u64map_clear(&export->thread_of_tid);
    return perf_file_finish(&export->file, is_whole ? error : nullptr) && is_whole;
}
