/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The numbers and layouts of the file, which docs/format.md explains. Released
 * values never change: a later version adds kinds, or fields at a record's end.
 */
#pragma once

#include "decode/recording/model.h"

#include <stddef.h>
#include <xxhash.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "headers are read and written in place");

#define FORMAT_MAGIC       "\211DOMPROF"
#define FORMAT_MAGIC_BYTES 8
#define FORMAT_VERSION     2

#define FORMAT_MAX_EVENTS        64U
#define FORMAT_MAX_CPUS          16384U
#define FORMAT_MAX_MEMORY_RANGES 65536U
#define FORMAT_MAX_STRING_BYTES  65535U
#define FORMAT_MAX_CHUNK_BYTES   (16U << 20) /* Stored, and also unpacked. */
#define FORMAT_MAX_CHUNK_SAMPLES 65536U
/* Records unpack to at most this many times their chunk, which ties memory to the file's size. */
#define FORMAT_MAX_EXPANSION            16U
#define FORMAT_MAX_DEFINITIONS_PER_BYTE 3U /* Of a locations or frames chunk, likewise. */

struct file_header {
    char magic[FORMAT_MAGIC_BYTES];
    uint32_t version;
    uint32_t check;
};

struct chunk_header {
    uint32_t kind;
    uint32_t payload_bytes;
    uint64_t payload_hash;
    uint32_t check;
} __attribute__((packed));

static_assert(sizeof(struct file_header) == 16, "layout");
static_assert(sizeof(struct chunk_header) == 20, "layout");

enum chunk_kind {
    CHUNK_RECORDS = 1,
    CHUNK_SAMPLES = 2,
    CHUNK_END = 3,
    CHUNK_LOCATIONS = 4,
    CHUNK_FRAMES = 5,
};

/* A record refers only to kinds before its own, and a frame to earlier frames. */
enum record_kind {
    RECORD_HOST = 1,
    RECORD_EVENT = 2,
    RECORD_DOMAIN = 3,
    RECORD_TASK = 4,
    RECORD_CONTEXT = 5,
    RECORD_IMAGE = 6,
    RECORD_SYMBOL = 7,
    RECORD_LOCATION = 8, /* Version 1 has these two as records. */
    RECORD_FRAME = 9,
    RECORD_DOMAIN_AMENDMENT = 10,
    RECORD_LOCATION_AMENDMENT = 11,
    RECORD_LOSS = 12,
    RECORD_TALLY = 13,
    RECORD_PROGRESS = 14,
    RECORD_DOMAIN_TIME = 15,
    RECORD_KINDS,
};

enum column_kind {
    COLUMN_TIME = 0,
    COLUMN_PERIOD = 1,
    COLUMN_CPU = 2,
    COLUMN_CONTEXT = 3,
    COLUMN_LOCATION = 4,
    COLUMN_CALLER = 5,
    COLUMN_IBS = 6, /* One for each register, up to 15. */
    COLUMN_KINDS = COLUMN_IBS + IBS_OP_REGISTERS,

    /* No file holds the rest: a reader derives them from the registers' valid fields. */
    COLUMN_FACTS = COLUMN_KINDS, /* A set of enum ibs_fact. */
    COLUMN_TAG_TO_RETIRE,        /* This and the next four are cycles, or 0. */
    COLUMN_DONE_TO_RETIRE,
    COLUMN_LATENCY,
    COLUMN_TLB_LATENCY,
    COLUMN_LOST_CYCLES,
    COLUMN_LEVEL, /* This and the next four are ids. */
    COLUMN_TLB,
    COLUMN_PAGE,
    COLUMN_NODE,  /* Names a memory range of the host. */
    COLUMN_WIDTH, /* Id n is 2^(n - 1) bytes. */
    COLUMN_DADDR,
    COLUMN_PADDR,
    COLUMN_COUNT,
};

/* From version 2, a file has these in the place of COLUMN_CALLER and COLUMN_LOCATION. */
#define STORED_COLUMN_CALLER_CODES   21
#define STORED_COLUMN_LOCATION_CODES 22

/* A header's check covers what precedes it, and the place in the file. */
static inline uint32_t format_check(const void *header, size_t header_bytes, uint64_t file_offset)
{
    return (uint32_t)XXH3_64bits_withSeed(header, header_bytes - sizeof(uint32_t), file_offset);
}

/* The file and its readers give a CPU that is not known the number after the host's last. */
static inline uint32_t format_cpu(uint32_t cpu_count, uint32_t cpu)
{
    return cpu == NUMBER_UNKNOWN ? cpu_count : cpu;
}

static inline uint32_t format_ibs_registers(enum event_kind kind)
{
    return kind == EVENT_IBS_OP      ? IBS_OP_REGISTERS
           : kind == EVENT_IBS_FETCH ? IBS_FETCH_REGISTERS
                                     : 0;
}
