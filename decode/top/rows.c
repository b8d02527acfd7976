/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/top/rows.h"

#include "decode/base/names.h"
#include "decode/report/table.h"

#include <math.h>

static const struct {
    size_t count;
    enum key_index keys[ROW_MAX_KEYS];
} levels[LEVEL_COUNT] = {
    [LEVEL_DOMAINS] = {1, {KEY_DOMAIN}},
    [LEVEL_TASKS] = {4, {KEY_PID, KEY_COMM, KEY_ROOT, KEY_DOMAIN}},
    [LEVEL_FUNCTIONS] = {3, {KEY_SYM, KEY_DSO, KEY_MODE}},
    [LEVEL_INSTRUCTIONS] = {1, {KEY_SYMOFF}},
};

static struct key_value id_value(const struct recording *, uint64_t id)
{
    return (struct key_value){.known = true, .number = id};
}

/* An instruction's row needs more of its location than any key tells. */
static const struct key location_key = {
    .name = "location", .type = KEY_IS_NUMBER, .column = COLUMN_LOCATION, .value = id_value};

/* As in a report, the name "[unknown]" is no name. */
static struct key_value plain(struct key_value value)
{
    const bool is_known = value.known && g_strcmp0(value.name, KEY_UNKNOWN_TEXT) != 0;

    return is_known ? value : (struct key_value){.known = false};
}

static bool is_same_value(struct key_value a, struct key_value b)
{
    return a.known == b.known && a.number == b.number && g_strcmp0(a.name, b.name) == 0;
}

static guint hash_row(const void *data)
{
    const struct row *row = data;
    uint64_t hash = 0;

    for (size_t i = 0; i < levels[row->level].count; i++) {
        const struct key_value *value = &row->values[i];

        hash = XXH3_64bits_withSeed(&value->number, sizeof(value->number),
                                    hash + name_hash(value->name ? value->name : ""));
    }
    return hash;
}

static gboolean is_same_row(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;

    for (size_t i = 0; i < levels[a->level].count; i++) {
        if (!is_same_value(a->values[i], b->values[i]))
            return false;
    }
    return a->is_total == b->is_total;
}

struct key_value row_value(const struct row *row, enum key_index key)
{
    for (size_t i = 0; i < levels[row->level].count; i++) {
        if (levels[row->level].keys[i] == key)
            return row->values[i];
    }
    g_assert_not_reached();
}

struct row *row_new_like(const struct row *like)
{
    struct row *row = g_new(struct row, 1);

    *row = (struct row){.level = like->level, .is_total = like->is_total, .waiting_cpus = NAN};
    for (size_t i = 0; i < ROW_MAX_KEYS; i++) {
        row->values[i] = like->values[i];
        row->values[i].name = g_strdup(like->values[i].name);
    }
    return row;
}

void row_free(struct row *row)
{
    for (size_t i = 0; row && i < ROW_MAX_KEYS; i++)
        g_free((char *)row->values[i].name);
    g_free(row);
}

struct row *rows_add(struct rows *rows, const struct row *like)
{
    struct row *row = g_hash_table_lookup(rows->set, like);

    if (!row) {
        row = row_new_like(like);
        g_hash_table_add(rows->set, row);
        g_ptr_array_add(rows->items, row);
    }
    return row;
}

/* The table must have the key. Yields MODE_COUNT if the mode is not known. */
static enum mode mode_of(const struct table *table, uint32_t table_row)
{
    const char *name = table_value(table, table_row, KEY_MODE).name;
    enum mode mode = 0;

    while (mode < MODE_COUNT && g_strcmp0(name, mode_names[mode]) != 0)
        mode++;
    return mode;
}

static void add_accounts(struct overview *overview, const struct feed *feed,
                         const struct recording *recording)
{
    for (uint32_t i = 0; i < recording->losses->len; i++) {
        const struct loss *loss = recording_loss(recording, i);

        if (loss->event_index == feed->event_index && loss->time_ns >= feed->first_ns &&
            (feed->state != FEED_FIXED || loss->time_ns <= feed->last_ns))
            overview->lost += loss->count;
    }
    for (uint32_t i = 0; i < recording->progress.tally_count; i++)
        overview->skipped += recording->progress.tallies[i].skipped;
}

struct overview overview_of(const struct feed *feed)
{
    struct overview overview = {.recorded_ns = feed_recorded_ns(feed, UINT64_MAX),
                                .throttled_share = feed_throttled_share(feed)};

    for (uint32_t i = 0; i < feed->parts->len; i++) {
        const struct part *part = feed_part(feed, i);
        const struct filter span = {.columns = part->filter.columns & COLUMN_BIT(COLUMN_TIME),
                                    .first_ns = feed->first_ns,
                                    .last_ns = feed->last_ns};
        struct query query = query_new(feed->event_index, &span);

        if (!feed_has_event(feed, part))
            continue;
        key_list_append(&query.keys, KEY_MODE);

        g_autoptr(Table) table = table_build(part->recording, &query);

        for (uint32_t row = 1; row <= table->row_count; row++) {
            if (mode_of(table, row) < MODE_COUNT)
                overview.mode_weights[mode_of(table, row)] +=
                    table_weight(table, table_self(table, row));
        }
        overview.samples += table->totals[METRIC_SAMPLES];
        overview.weight += table_weight(table, table->totals);
        add_accounts(&overview, feed, part->recording);
    }
    return overview;
}

/* The verdicts of the user's filter on a column's ids, and of the path's rows. For g_free(). */
static bool *narrow(const struct part *part, enum column_kind column, enum level level,
                    struct row *const *path)
{
    const uint32_t id_count = recording_id_count(part->recording, column);
    bool *rejects = g_memdup2(part->filter.rejects[column], id_count * sizeof(bool));

    for (enum level above = 0; above < level; above++) {
        for (size_t i = 0; !path[above]->is_total && i < levels[above].count; i++) {
            const struct key *key = &all_keys[levels[above].keys[i]];

            if (key->column != column)
                continue;
            if (!rejects)
                rejects = g_new0(bool, id_count);
            for (uint32_t id = 0; id < id_count; id++)
                rejects[id] = rejects[id] || !is_same_value(plain(key->value(part->recording, id)),
                                                            path[above]->values[i]);
        }
    }
    return rejects;
}

static struct table *sum_part(const struct feed *feed, const struct part *part, enum level level,
                              struct row *const *path)
{
    g_autofree bool *contexts = narrow(part, COLUMN_CONTEXT, level, path);
    g_autofree bool *locations = narrow(part, COLUMN_LOCATION, level, path);
    struct filter filter = part->filter;
    struct query query = query_new(feed->event_index, &filter);

    filter.rejects[COLUMN_CONTEXT] = contexts;
    filter.rejects[COLUMN_LOCATION] = locations;
    filter.columns |= contexts ? COLUMN_BIT(COLUMN_CONTEXT) : 0;
    filter.columns |= locations ? COLUMN_BIT(COLUMN_LOCATION) : 0;
    for (size_t i = 0; i < levels[level].count; i++)
        key_list_append(&query.keys, levels[level].keys[i]);
    key_list_append(&query.keys, KEY_MODE);
    if (level == LEVEL_INSTRUCTIONS)
        query.keys.keys[query.keys.count++] = &location_key;

    struct table *table = table_build(part->recording, &query);

    table->query.filter = nullptr;
    return table;
}

static bool is_same_code(const struct origin *origin, const struct recording *recording,
                         const struct location *location)
{
    const struct location *known = recording_location(origin->recording, origin->location_id);
    const struct symbol *known_symbol = recording_symbol(origin->recording, known->symbol_id);
    const struct symbol *symbol = recording_symbol(recording, location->symbol_id);

    return known_symbol->offset == symbol->offset &&
           g_strcmp0(known_symbol->name, symbol->name) == 0 &&
           g_strcmp0(recording_image(origin->recording, known->image_id)->build_id,
                     recording_image(recording, location->image_id)->build_id) == 0;
}

/* Comes before the row gains the location's samples. */
static void note_location(struct rows *rows, struct row *row, struct recording *recording,
                          uint32_t location_id)
{
    const struct key_value address = all_keys[KEY_IP].value(recording, location_id);

    if (row->samples == 0)
        row->address = address;
    else if (!is_same_value(row->address, address))
        row->address.known = false;
    if (!rows->origin.recording)
        rows->origin = (struct origin){recording, location_id, false};
    rows->origin.is_mixed |=
        !is_same_code(&rows->origin, recording, recording_location(recording, location_id));
}

static void add_sums(struct row *row, const struct table *table, uint32_t table_row, enum mode mode)
{
    const uint64_t *sums = table_self(table, table_row);

    row->samples += sums[METRIC_SAMPLES];
    row->weight += table_weight(table, sums);
    if (mode < MODE_COUNT)
        row->mode_weights[mode] += table_weight(table, sums);
}

static void add_table(struct rows *rows, enum level level, const struct table *table,
                      struct recording *recording)
{
    for (uint32_t table_row = 1; table_row <= table->row_count; table_row++) {
        const enum mode mode = mode_of(table, table_row);
        struct row like = {.level = level};

        if (mode == MODE_IDLE)
            continue;
        for (size_t i = 0; i < levels[level].count; i++)
            like.values[i] = grouping_value(table->grouping, table_row, i);

        struct row *row = rows_add(rows, &like);

        if (level == LEVEL_INSTRUCTIONS)
            note_location(
                rows, row, recording,
                grouping_value(table->grouping, table_row, table->query.keys.count - 1).number);
        add_sums(row, table, table_row, mode);
        add_sums(rows->items->pdata[0], table, table_row, mode);
    }
}

/* Xen's accounts lag behind the samples, so they have a span of their own. */
static uint64_t accounted_ns(const struct feed *feed)
{
    uint64_t latest_ns = 0;

    for (uint32_t p = 0; p < feed->parts->len; p++) {
        const struct recording *recording = feed_part(feed, p)->recording;

        for (uint32_t i = 0; i < recording->domain_times->len; i++)
            latest_ns = MAX(latest_ns, recording_domain_time(recording, i)->time_ns);
    }
    return feed_recorded_ns(feed, latest_ns);
}

/* A domain that gets no CPU at all has no samples, and is the one to see. */
static void add_waiting(struct rows *rows, const struct feed *feed, const struct part *part,
                        uint64_t span_ns)
{
    const struct recording *recording = part->recording;
    const bool *rejected = part->filter.rejected_domains;

    for (uint32_t i = 0; i < recording->domain_times->len; i++) {
        const struct domain_time *time = recording_domain_time(recording, i);
        const uint64_t overlap_ns =
            feed_overlap_ns(feed, time->time_ns - MIN(time->span_ns, time->time_ns), time->time_ns);
        const struct row like = {
            .level = LEVEL_DOMAINS,
            .values = {plain(key_domain_name(recording_domain(recording, time->domain_id)))},
        };

        if (overlap_ns == 0 || time->waiting_ns == 0)
            continue;

        const bool is_wanted = rejected ? !rejected[time->domain_id] : !feed->is_filtered;
        struct row *row = is_wanted ? rows_add(rows, &like) : g_hash_table_lookup(rows->set, &like);
        const double cpus =
            (double)time->waiting_ns / (double)time->span_ns * (double)overlap_ns / (double)span_ns;

        if (!row)
            continue;
        row->waiting_cpus = (isnan(row->waiting_cpus) ? 0 : row->waiting_cpus) + cpus;
        ((struct row *)rows->items->pdata[0])->waiting_cpus += cpus;
    }
}

static void add_domain_times(struct rows *rows, const struct feed *feed)
{
    const uint64_t span_ns = accounted_ns(feed);

    if (span_ns == 0)
        return;
    for (uint32_t i = 0; i < rows->items->len; i++)
        ((struct row *)rows->items->pdata[i])->waiting_cpus = 0;
    for (uint32_t i = 0; i < feed->parts->len; i++)
        add_waiting(rows, feed, feed_part(feed, i), span_ns);
}

struct rows *rows_build(const struct feed *feed, enum level level, struct row *const *path)
{
    struct rows *rows = g_new0(struct rows, 1);

    rows->items = g_ptr_array_new_with_free_func((GDestroyNotify)row_free);
    rows->set = g_hash_table_new(hash_row, is_same_row);
    rows_add(rows, &(struct row){.level = level, .is_total = true});
    for (uint32_t i = 0; i < feed->parts->len; i++) {
        const struct part *part = feed_part(feed, i);

        if (!feed_has_event(feed, part))
            continue;

        g_autoptr(Table) table = sum_part(feed, part, level, path);

        add_table(rows, level, table, part->recording);
    }
    if (level == LEVEL_DOMAINS)
        add_domain_times(rows, feed);
    return rows;
}

void rows_free(struct rows *rows)
{
    if (!rows)
        return;
    g_hash_table_unref(rows->set);
    g_ptr_array_unref(rows->items);
    g_free(rows);
}
