/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's records, parsed into what an import needs. Pointers borrow the record's bytes. */
#pragma once

#include "decode/perf/header.h"

struct perf_sample {
    uint64_t ip, period;
    struct wire_cursor chain; /* Addresses and context markers, leaf first. */
    struct wire_cursor raw;
    struct wire_cursor counts; /* For perf_record_next_count(). */
};

struct perf_mmap {
    uint64_t start, size, file_offset;
    uint64_t inode, inode_generation; /* 0 if not known. */
    struct wire_cursor build_id;      /* May be empty. */
    const char *path;
};

struct perf_ksymbol {
    uint64_t start, size;
    uint16_t type;
    bool is_gone;
    const char *name;
};

struct perf_record {
    uint32_t type;
    uint16_t misc;
    uint16_t used_bytes; /* The rest, such as a copy of the user stack, is not needed. */
    const struct perf_event *event;
    uint64_t time_ns;       /* 0 if not known, as on what perf made up itself. */
    uint32_t pid, tid, cpu; /* Each may be NUMBER_UNKNOWN. */
    union {
        struct perf_sample sample;
        struct perf_mmap mmap; /* For MMAP2 too. */
        struct perf_ksymbol ksymbol;
        const char *comm;
        struct {
            uint32_t pid, tid;
        } parent;
        uint64_t lost;
    };
};

/* Whether an import needs records of this type. */
bool perf_record_is_used(uint32_t type);

/* `bytes` is a whole record of a used type. Returns what is wrong with it, or NULL. */
const char *perf_record_parse(const struct perf_header *header, const uint8_t *bytes,
                              struct perf_record *record);

/* Takes one counter's id and value off `counts`, a copy of those of a sample of `event`. */
bool perf_record_next_count(const struct perf_event *event, struct wire_cursor *counts,
                            uint64_t *id, uint64_t *value);
