/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/report/contention.h"

#include "decode/base/u64map.h"
#include "decode/ibs/columns.h"
#include "decode/ibs/meaning.h"

#define PREFETCH_DISTANCE 16
#define LINE_MASK         (~(uint64_t)(CACHE_LINE_BYTES - 1))

enum sign {
    SIGN_WRITTEN = 1 << 0,
    SIGN_MANY_TASKS = 1 << 1,
    SIGN_MANY_CPUS = 1 << 2,
    SIGN_HITM = 1 << 3,
};

/* What the first pass knows of a line. */
struct suspect {
    uint32_t task;
    uint16_t cpu;
    uint8_t signs;
};

static_assert(FORMAT_MAX_CPUS <= UINT16_MAX, "struct suspect");

struct search {
    uint32_t unknown_cpu; /* Which may be any. */
    const struct recording *recording;
    const struct query *query;
    enum column_kind column; /* Of the addresses. */
    struct u64map tasks, spaces, linear_lines;
    uint32_t *task_of_context;
    struct u64map suspect_of_line;
    GArray *suspects;
    struct u64map contended; /* From a line's key to a number from 1. */
    uint32_t indices[FORMAT_MAX_CHUNK_SAMPLES];
};

/* The bytes of a line that one task touches and writes. */
struct use {
    uint64_t touched, written;
};

static uint32_t number_key(struct u64map *map, uint64_t key)
{
    uint32_t *slot = u64map_slot(map, key);

    if (!*slot)
        *slot = map->count;
    return *slot;
}

/* A vCPU stands for a task that is not known. */
static uint64_t task_key(uint32_t domid, uint32_t tid, uint32_t vcpu)
{
    return tid != NUMBER_UNKNOWN ? u64map_pair(domid, tid) : u64map_pair(domid, vcpu) ^ 1ULL << 63;
}

/* With linear addresses, the upper half is a domain's and the lower half a process's. */
static uint64_t line_key(struct search *search, uint64_t address, uint32_t domid, uint32_t pid)
{
    if (search->column == COLUMN_PADDR)
        return address & LINE_MASK;
    return u64map_pair(number_key(&search->spaces, u64map_pair(domid, address >> 63 ? 0 : pid)),
                       number_key(&search->linear_lines, address & LINE_MASK));
}

static uint32_t context_number(const struct search *search, enum key_index key, uint32_t context)
{
    return all_keys[key].value(search->recording, context).number;
}

static inline uint64_t sample_line(struct search *search, const struct batch *batch, uint32_t index)
{
    const uint64_t address = batch->columns[search->column][index];
    const uint32_t context = batch->columns[COLUMN_CONTEXT][index];

    if (search->column == COLUMN_PADDR)
        return address & LINE_MASK;
    return line_key(search, address, context_number(search, KEY_DOMID, context),
                    context_number(search, KEY_PID, context));
}

static bool is_contended(uint8_t signs)
{
    return signs & SIGN_HITM || signs == (SIGN_WRITTEN | SIGN_MANY_TASKS | SIGN_MANY_CPUS);
}

static void note_sample(struct search *search, const struct batch *batch, uint32_t index)
{
    const uint64_t facts = batch->columns[COLUMN_FACTS][index];
    const uint64_t line = sample_line(search, batch, index);
    const struct suspect seen = {
        .task = search->task_of_context[batch->columns[COLUMN_CONTEXT][index]],
        .cpu = batch->columns[COLUMN_CPU][index],
    };
    uint32_t *number = u64map_slot(&search->suspect_of_line, line);

    if (!*number)
        *number = g_array_append_val(search->suspects, seen)->len;

    struct suspect *suspect = &g_array_index(search->suspects, struct suspect, *number - 1);
    const uint8_t old_signs = suspect->signs;

    suspect->signs |=
        (facts & FACT(STORE) ? SIGN_WRITTEN : 0) | (facts & FACT(MODIFIED) ? SIGN_HITM : 0) |
        (suspect->task != seen.task ? SIGN_MANY_TASKS : 0) |
        (suspect->cpu != seen.cpu || seen.cpu == search->unknown_cpu ? SIGN_MANY_CPUS : 0);
    if (suspect->signs != old_signs && is_contended(suspect->signs))
        number_key(&search->contended, line);
}

static void note_batch(void *data, const struct batch *batch)
{
    struct search *search = data;
    const uint32_t count =
        filter_select(search->query->filter, search->query->facts, batch, search->indices);
    const uint64_t *addresses = batch->columns[search->column];

    for (uint32_t i = 0; i < count; i++) {
        if (i + PREFETCH_DISTANCE < count)
            u64map_prefetch(&search->suspect_of_line,
                            addresses[search->indices[i + PREFETCH_DISTANCE]] & LINE_MASK);
        if (addresses[search->indices[i]] != IBS_NO_ADDRESS)
            note_sample(search, batch, search->indices[i]);
    }
}

static void find_lines(struct search *search, struct recording *recording,
                       const struct query *query)
{
    const uint32_t columns = COLUMN_BIT(COLUMN_CPU) | COLUMN_BIT(COLUMN_CONTEXT) |
                             COLUMN_BIT(COLUMN_FACTS) | COLUMN_BIT(search->column);
    const struct scan scan =
        filter_scan(query->filter, query->event_index, columns, note_batch, search);

    search->query = query;
    search->unknown_cpu = recording->host.cpu_count;
    scan_run(recording, &scan);
}

static bool wants_sample(void *data, const struct batch *batch, uint32_t index)
{
    struct search *search = data;

    return batch->columns[search->column][index] != IBS_NO_ADDRESS &&
           u64map_get(&search->contended, sample_line(search, batch, index));
}

static uint64_t address_of(const struct contention *contention, uint32_t row)
{
    return table_value(contention->table, row, contention->is_linear ? KEY_DADDR : KEY_PADDR)
        .number;
}

uint32_t contention_offset(const struct contention *contention, uint32_t row)
{
    return address_of(contention, row) % CACHE_LINE_BYTES;
}

static uint32_t row_number(const struct contention *contention, uint32_t row, enum key_index key)
{
    const struct key_value value = table_value(contention->table, row, key);

    return value.known ? value.number : NUMBER_UNKNOWN;
}

/* An access of unknown width touches at least its first byte. */
static uint64_t bytes_of(const struct contention *contention, uint32_t row)
{
    const uint32_t width = row_number(contention, row, KEY_WIDTH);
    const uint32_t bytes = width == NUMBER_UNKNOWN ? 1 : MIN(width, CACHE_LINE_BYTES);

    return UINT64_MAX >> (CACHE_LINE_BYTES - bytes) << contention_offset(contention, row);
}

static enum sharing judge_sharing(const struct use *uses, uint32_t count)
{
    uint64_t touched = 0;
    uint64_t touched_twice = 0;
    unsigned sharing = SHARING_UNKNOWN;

    for (uint32_t i = 0; i < count; i++) {
        touched_twice |= touched & uses[i].touched;
        touched |= uses[i].touched;
    }
    for (uint32_t i = 0; i < count && count > 1; i++) {
        if (uses[i].written)
            sharing |= uses[i].written & touched_twice ? SHARING_TRUE : SHARING_FALSE;
    }
    return sharing;
}

/* The maps give each task and domain its place, and are valid only for the line in `*_lines`. */
struct census {
    struct u64map task_places, task_lines, domain_lines;
};

static bool is_new_in_line(struct u64map *lines, uint64_t key, const struct contended_line *line)
{
    uint32_t *last = u64map_slot(lines, key);
    const bool is_new = *last != line->first_access + 1;

    *last = line->first_access + 1;
    return is_new;
}

static void describe_line(const struct contention *contention, struct census *census,
                          struct contended_line *line)
{
    g_autofree struct use *uses = g_new0(struct use, line->access_count);

    for (uint32_t i = 0; i < line->access_count; i++) {
        const uint32_t row = g_array_index(contention->accesses, uint32_t, line->first_access + i);
        const uint32_t domid = row_number(contention, row, KEY_DOMID);
        const uint64_t task = task_key(domid, row_number(contention, row, KEY_TID),
                                       row_number(contention, row, KEY_VCPU));
        uint32_t *place = u64map_slot(&census->task_places, task);

        if (is_new_in_line(&census->task_lines, task, line))
            *place = line->task_count++;
        line->domain_count += is_new_in_line(&census->domain_lines, domid, line);
        line->address = address_of(contention, row) & LINE_MASK;
        line->first_bytes |= 1ULL << contention_offset(contention, row);
        uses[*place].touched |= bytes_of(contention, row);
        if (table_sums(contention->table, row)[CONTENTION_STORES])
            uses[*place].written |= bytes_of(contention, row);
    }
    line->sharing = judge_sharing(uses, line->task_count);
}

static int compare_lines(const void *first, const void *second)
{
    const uint64_t *a = ((const struct contended_line *)first)->sums;
    const uint64_t *b = ((const struct contended_line *)second)->sums;
    const size_t metric =
        a[CONTENTION_WEIGHT] != b[CONTENTION_WEIGHT] ? CONTENTION_WEIGHT : METRIC_SAMPLES;

    return (a[metric] < b[metric]) - (a[metric] > b[metric]);
}

static void gather_lines(struct contention *contention, struct search *search)
{
    const struct table *table = contention->table;
    GArray *lines = g_array_set_size(contention->lines, search->contended.count);
    g_autofree uint32_t *line_of_row = g_new(uint32_t, table->row_count + 1);
    struct census census = {};

    for (uint32_t row = 1; row <= table->row_count; row++) {
        const uint64_t key =
            line_key(search, address_of(contention, row), row_number(contention, row, KEY_DOMID),
                     row_number(contention, row, KEY_PID));

        line_of_row[row] = u64map_get(&search->contended, key) - 1;

        struct contended_line *line =
            &g_array_index(lines, struct contended_line, line_of_row[row]);

        line->access_count++;
        for (size_t metric = 0; metric < CONTENTION_METRICS; metric++)
            line->sums[metric] += table_sums(table, row)[metric];
    }
    /* Each line's accesses are filled in from its end. */
    for (uint32_t i = 0, end = 0; i < lines->len; i++) {
        end += g_array_index(lines, struct contended_line, i).access_count;
        g_array_index(lines, struct contended_line, i).first_access = end;
    }
    g_array_set_size(contention->accesses, table->row_count);
    for (uint32_t n = table->row_count; n-- > 0;) {
        struct contended_line *line =
            &g_array_index(lines, struct contended_line, line_of_row[table->order[n]]);

        g_array_index(contention->accesses, uint32_t, --line->first_access) = table->order[n];
    }
    for (uint32_t i = 0; i < lines->len; i++)
        describe_line(contention, &census, &g_array_index(lines, struct contended_line, i));
    u64map_clear(&census.task_places);
    u64map_clear(&census.task_lines);
    u64map_clear(&census.domain_lines);
    g_array_sort(lines, compare_lines);
    /* A file that changed between the passes can leave lines without accesses. */
    while (lines->len && !g_array_index(lines, struct contended_line, lines->len - 1).access_count)
        g_array_set_size(lines, lines->len - 1);
}

static struct query plan_query(uint32_t event_index, const struct filter *filter,
                               const struct key_list *more_keys)
{
    static const struct metric metrics[] = {
        {FACT(TRANSFER), ADDEND_ONE, false}, {FACT(MODIFIED), ADDEND_ONE, false},
        {FACT(LOAD), ADDEND_ONE, false},     {FACT(STORE), ADDEND_ONE, false},
        {FACT(TRANSFER), ADDEND_ONE, true},
    };
    struct query query = query_new(event_index, filter);

    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++)
        metrics_add(&query.metrics, metrics[i]);
    if (more_keys)
        query.keys = *more_keys;
    key_list_add(&query.keys, "daddr,paddr,width,domain,domid,vcpu,pid,tid,comm,ip,sym,symoff",
                 nullptr);
    query.weight = CONTENTION_WEIGHT;
    query.weight_name = "transfers";
    query.facts = FACT(MEMORY);
    return query;
}

struct contention *contention_build(struct recording *recording, uint32_t event_index,
                                    const struct filter *filter, const struct key_list *more_keys)
{
    struct contention *contention = g_new0(struct contention, 1);
    g_autofree struct search *search = g_new0(struct search, 1);
    g_autofree uint32_t *task_of_context = g_new(uint32_t, recording->contexts->len);
    struct query query = plan_query(event_index, filter, more_keys);

    search->recording = recording;
    search->task_of_context = task_of_context;
    for (uint32_t id = 0; id < recording->contexts->len; id++)
        task_of_context[id] =
            number_key(&search->tasks, task_key(context_number(search, KEY_DOMID, id),
                                                context_number(search, KEY_TID, id),
                                                context_number(search, KEY_VCPU, id)));
    search->suspects = g_array_new(FALSE, FALSE, sizeof(struct suspect));
    search->column = COLUMN_PADDR;
    find_lines(search, recording, &query);
    if (search->suspects->len == 0) {
        search->column = COLUMN_DADDR;
        find_lines(search, recording, &query);
        contention->is_linear = search->suspects->len > 0;
    }
    g_array_unref(search->suspects);
    u64map_clear(&search->suspect_of_line);

    query.wants = wants_sample;
    query.wants_data = search;
    contention->table = table_build(recording, &query);
    contention->lines = g_array_new(FALSE, TRUE, sizeof(struct contended_line));
    contention->accesses = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    gather_lines(contention, search);
    u64map_clear(&search->tasks);
    u64map_clear(&search->spaces);
    u64map_clear(&search->linear_lines);
    u64map_clear(&search->contended);
    return contention;
}

void contention_free(struct contention *contention)
{
    if (!contention)
        return;
    table_free(contention->table);
    g_array_unref(contention->lines);
    g_array_unref(contention->accesses);
    g_free(contention);
}
