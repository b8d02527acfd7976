/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which samples count. The user's words are matched against the recording's
 * tables once, which leaves a verdict for each id. A sample passes if it has one
 * of the listed values of every filtered key, and lies in the span of time.
 */
#pragma once

#include "decode/recording/scan.h"
#include "decode/recording/wall-span.h"
#include "decode/report/key.h"

/* The filters as typed. */
struct filter_request {
    char **lists[KEY_COUNT];      /* Comma lists, one for each use of the flag; or NULL. */
    uint64_t from_ns;             /* From the start of the recording. */
    uint64_t span_ns;             /* UINT64_MAX if the end is open. */
    bool allows_absent;           /* A value that the recording lacks is then no error. */
    const struct recording *peer; /* Or NULL. Nor is a value that this one has. */
    struct wall_span wall;        /* The ends of the span that were given by the wall clock. */
};

struct filter {
    uint32_t columns; /* Those that filter_passes() looks at. */
    bool *rejects[COLUMN_COUNT];
    GArray *spans[KEY_COUNT]; /* For the keys of data addresses, which have no ids to judge. */
    bool *rejected_domains;   /* By the keys that name domains and hosts; NULL without them. */
    uint64_t first_ns, last_ns;
};

/* Takes "FROM,TO", each in seconds, by the wall clock or open; or NULL for all of the time. */
bool filter_parse_time(struct filter_request *request, const char *text, GError **error);

/* Call filter_clear() whether or not this succeeds. */
bool filter_init(struct filter *filter, const struct recording *recording,
                 const struct filter_request *request, GError **error);
void filter_clear(struct filter *filter);

/* Lets every sample pass. */
extern const struct filter filter_none;

/* The slow path of filter_passes(). */
bool filter_passes_address(const struct filter *filter, enum column_kind column, uint64_t address);

/* Lists the samples that pass and have all these IBS facts, and returns how many they are. */
uint32_t filter_select(const struct filter *filter, uint64_t facts, const struct batch *batch,
                       uint32_t *indices);

/* Of the chunks that may have samples that pass, with the filter's columns too. */
static inline struct scan filter_scan(const struct filter *filter, uint32_t event_index,
                                      uint32_t columns,
                                      void (*visit)(void *data, const struct batch *batch),
                                      void *data)
{
    return (struct scan){
        event_index, filter->first_ns, filter->last_ns, columns | filter->columns, 0, visit, data};
}

static inline bool filter_overlaps(const struct filter *filter, const struct batch_head *head)
{
    return batch_overlaps(head, filter->first_ns, filter->last_ns);
}

static inline bool filter_passes(const struct filter *filter, const struct batch *batch,
                                 uint32_t index)
{
    for (uint32_t columns = filter->columns; columns; columns &= columns - 1) {
        const unsigned kind = __builtin_ctz(columns);
        const uint64_t value = batch->columns[kind][index];

        if (kind == COLUMN_TIME     ? value < filter->first_ns || value > filter->last_ns
            : filter->rejects[kind] ? filter->rejects[kind][value]
                                    : !filter_passes_address(filter, kind, value))
            return false;
    }
    return true;
}
