/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Real samples have few distinct combinations of flags, so each combination is
 * decoded once and remembered. Counts and addresses then take a shift and a mask.
 */
#include "decode/ibs/columns.h"

#include "decode/ibs/meaning.h"

#define MEMO_BITS 12
#define NO_FIELD  IBS_FIELD_COUNT

#define REGISTER_BIT(position) COLUMN_BIT(COLUMN_IBS + (position))

struct memo {
    uint64_t tag; /* The signature plus one; 0 while empty. */
    uint64_t conditions, facts;
    uint8_t level, tlb, page;
};

struct ibs_deriver {
    const struct host *host;
    uint64_t traits;
    struct memo memos[2][1 << MEMO_BITS]; /* For fetches, and for ops. */
    uint64_t conditions[FORMAT_MAX_CHUNK_SAMPLES];
};

/* The columns that are a copy of one field. */
static const struct copy {
    enum column_kind column;
    enum ibs_field_index of_fetch, of_op;
    uint64_t if_invalid;
} copies[] = {
    {COLUMN_TAG_TO_RETIRE, NO_FIELD, OP_TAG_TO_RET_CTR, 0},
    {COLUMN_DONE_TO_RETIRE, NO_FIELD, OP_COMP_TO_RET_CTR, 0},
    {COLUMN_LATENCY, FETCH_LAT, OP_DC_MISS_LAT, 0},
    {COLUMN_TLB_LATENCY, FETCH_ITLB_REFILL_LAT, OP_TLB_REFILL_LAT, 0},
    {COLUMN_WIDTH, NO_FIELD, OP_MEM_WIDTH, 0},
    {COLUMN_DADDR, NO_FIELD, OP_DC_LIN_AD, IBS_NO_ADDRESS},
    {COLUMN_PADDR, NO_FIELD, OP_DC_PHYS_AD, IBS_NO_ADDRESS},
};

uint64_t ibs_host_traits(const struct host *host)
{
    return ibs_traits(&host->processor, *host->xen_version);
}

struct ibs_deriver *ibs_deriver_new(const struct host *host)
{
    struct ibs_deriver *deriver = g_new0(struct ibs_deriver, 1);

    deriver->host = host;
    deriver->traits = ibs_host_traits(host);
    return deriver;
}

/* Some derived columns are made from others. */
static uint32_t with_ingredients(uint32_t columns)
{
    if (columns & COLUMN_BIT(COLUMN_LOST_CYCLES))
        columns |= COLUMN_BIT(COLUMN_LATENCY) | COLUMN_BIT(COLUMN_TLB_LATENCY) |
                   COLUMN_BIT(COLUMN_TAG_TO_RETIRE);
    if (columns & COLUMN_BIT(COLUMN_NODE))
        columns |= COLUMN_BIT(COLUMN_PADDR);
    return columns | COLUMN_BIT(COLUMN_FACTS);
}

/* NULL if the event has no such field. */
static const struct ibs_field *field_of(const struct copy *copy, enum event_kind kind)
{
    const enum ibs_field_index index = kind == EVENT_IBS_OP      ? copy->of_op
                                       : kind == EVENT_IBS_FETCH ? copy->of_fetch
                                                                 : NO_FIELD;

    return index == NO_FIELD ? nullptr : &ibs_fields[index];
}

uint32_t ibs_source_columns(enum event_kind kind, uint32_t columns)
{
    if (!(columns & COLUMNS_DERIVED) || !format_ibs_registers(kind))
        return 0;

    uint32_t sources =
        kind == EVENT_IBS_OP
            ? REGISTER_BIT(IBS_OP_DATA) | REGISTER_BIT(IBS_OP_DATA2) | REGISTER_BIT(IBS_OP_DATA3)
            : REGISTER_BIT(IBS_FETCH_CTL) | REGISTER_BIT(IBS_FETCH_LINEAR);

    for (const struct copy *copy = copies; copy < copies + G_N_ELEMENTS(copies); copy++) {
        const struct ibs_field *field = field_of(copy, kind);

        if (field && with_ingredients(columns) & COLUMN_BIT(copy->column))
            sources |= REGISTER_BIT(field->position);
    }
    return sources;
}

static struct memo decode_flags(uint64_t traits, enum event_kind kind, const struct batch *batch,
                                uint32_t index, uint64_t tag)
{
    const uint32_t sources = ibs_source_columns(kind, COLUMN_BIT(COLUMN_FACTS));
    uint64_t registers[IBS_OP_REGISTERS] = {};

    for (unsigned position = 0; position < IBS_OP_REGISTERS; position++) {
        if (sources & REGISTER_BIT(position))
            registers[position] = batch->columns[COLUMN_IBS + position][index];
    }

    const struct ibs_sample sample = ibs_decode(traits, kind, registers);
    const uint64_t facts = ibs_facts(&sample);

    return (struct memo){tag,
                         sample.conditions,
                         facts,
                         ibs_classify(&ibs_memory_levels, facts),
                         ibs_classify(&ibs_tlb_results, facts),
                         ibs_classify(&ibs_page_sizes, facts)};
}

static inline const struct memo *recall(struct ibs_deriver *deriver, enum event_kind kind,
                                        const struct batch *batch, uint32_t i)
{
    static const struct memo nothing;
    uint64_t *const *registers = &batch->columns[COLUMN_IBS];
    const bool is_op = kind == EVENT_IBS_OP;

    if (!is_op && kind != EVENT_IBS_FETCH)
        return &nothing;

    const uint64_t tag =
        1 +
        (is_op ? ibs_op_signature(registers[IBS_OP_DATA][i], registers[IBS_OP_DATA2][i],
                                  registers[IBS_OP_DATA3][i])
               : ibs_fetch_signature(registers[IBS_FETCH_CTL][i], registers[IBS_FETCH_LINEAR][i]));
    struct memo *memo = &deriver->memos[is_op][tag * 0x9e3779b97f4a7c15U >> (64 - MEMO_BITS)];

    if (G_UNLIKELY(memo->tag != tag))
        *memo = decode_flags(deriver->traits, kind, batch, i, tag);
    return memo;
}

static void derive_flags(struct ibs_deriver *deriver, enum event_kind kind, uint32_t columns,
                         struct batch *batch)
{
    const uint32_t count = batch->head.count;

    for (uint32_t i = 0; i < count; i++) {
        const struct memo *memo = recall(deriver, kind, batch, i);

        deriver->conditions[i] = memo->conditions;
        batch->columns[COLUMN_FACTS][i] = memo->facts;
        if (columns & COLUMN_BIT(COLUMN_LEVEL))
            batch->columns[COLUMN_LEVEL][i] = memo->level;
        if (columns & COLUMN_BIT(COLUMN_TLB))
            batch->columns[COLUMN_TLB][i] = memo->tlb;
        if (columns & COLUMN_BIT(COLUMN_PAGE))
            batch->columns[COLUMN_PAGE][i] = memo->page;
    }
}

static void derive_copy(const struct ibs_deriver *deriver, enum event_kind kind,
                        const struct copy *copy, struct batch *batch)
{
    const struct ibs_field *field = field_of(copy, kind);
    const uint32_t count = batch->head.count;
    uint64_t *restrict values = batch->columns[copy->column];

    if (!field) {
        for (uint32_t i = 0; i < count; i++)
            values[i] = copy->if_invalid;
        return;
    }

    const uint64_t *registers = batch->columns[COLUMN_IBS + field->position];

    /* Masks, because no branch predictor can guess which samples have the field. */
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t mask =
            -(uint64_t)ibs_field_holds(field, deriver->conditions[i], registers[i]);

        values[i] = (ibs_field_bits(field, registers[i]) & mask) | (copy->if_invalid & ~mask);
    }
}

/*
 * An op's time to retire would also blame the ops that merely wait behind a slow
 * load, so this adds up causes. Nothing waits for a prefetch.
 */
static void derive_lost_cycles(struct batch *batch)
{
    uint64_t *const *columns = batch->columns;
    const uint32_t count = batch->head.count;

    for (uint32_t i = 0; i < count; i++) {
        const uint64_t facts = columns[COLUMN_FACTS][i];
        const uint64_t waited = columns[COLUMN_LATENCY][i] +
                                columns[COLUMN_TLB_LATENCY][i] * (facts >> FACT_TLB_L1_MISS & 1);

        columns[COLUMN_LOST_CYCLES][i] =
            waited * (~facts >> FACT_PREFETCH & 1) +
            columns[COLUMN_TAG_TO_RETIRE][i] * (facts >> FACT_MISPREDICTED & 1);
    }
}

/* The place of the memory range that holds an address, from 1; or 0. */
static uint32_t find_range(const struct host *host, uint64_t machine_address)
{
    const struct memory_range *range = host->memory_ranges;

    if (host->memory_range_count == 0)
        return 0;
    for (uint32_t left = host->memory_range_count; left > 1; left -= left / 2)
        range += (size_t)(range[left / 2].start_pa <= machine_address) * (left / 2);
    return (range - host->memory_ranges + 1) * ((machine_address >= range->start_pa) &
                                                (machine_address < range->end_pa) &
                                                (machine_address != IBS_NO_ADDRESS));
}

void ibs_derive(struct ibs_deriver *deriver, enum event_kind kind, uint32_t columns,
                struct batch *batch)
{
    columns = with_ingredients(columns & COLUMNS_DERIVED);
    batch_reserve(batch, columns, batch->head.count);
    derive_flags(deriver, kind, columns, batch);
    for (size_t i = 0; i < G_N_ELEMENTS(copies); i++) {
        if (columns & COLUMN_BIT(copies[i].column))
            derive_copy(deriver, kind, &copies[i], batch);
    }
    if (columns & COLUMN_BIT(COLUMN_LOST_CYCLES))
        derive_lost_cycles(batch);
    for (uint32_t i = 0; columns & COLUMN_BIT(COLUMN_NODE) && i < batch->head.count; i++)
        batch->columns[COLUMN_NODE][i] = find_range(deriver->host, batch->columns[COLUMN_PADDR][i]);
}
