/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Between the two processes of `record`. The worker, which has no privileges,
 * sends errands. The broker checks and runs each, and leaves the answer in memory
 * that both map. The broker acts on nothing in that memory.
 */
#pragma once

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#include <domprof-control.h>

#include "decode/base/error.h"

enum errand_kind {
    ERRAND_CONTROL,      /* `request`, with `number` bytes of data. Answer: both. */
    ERRAND_LIST_DOMAINS, /* Answer: as xen_list_domains(). */
    ERRAND_DOMAIN_NAME,  /* `domain`. Answer: the name. */
    ERRAND_OPEN_PROGRAM, /* `text` is a path. Answer: a descriptor. */
    ERRAND_CONFINED,     /* From here on the worker reads guests, and is not trusted. */
    ERRAND_CREATE_FILE,  /* Answer: a descriptor, and the file's name. */
    ERRAND_FILE_BEGUN,
    ERRAND_FILE_ENDED,
    ERRAND_FAILED, /* `text` is the message. */
};

struct errand {
    uint32_t kind;
    uint32_t number;
    union {
        struct domprof_request request;
        struct domprof_domain domain;
        char text[PATH_MAX];
    };
};

/* Enough for a list of as many domains as Xen can have. */
#define ANSWER_MAX_BYTES (8U << 20)

struct answer {
    int32_t result; /* 0, an errno value or a refusal of the sampler's. */
    uint32_t size;
    struct domprof_request request;
    uint8_t bytes[ANSWER_MAX_BYTES];
};

/* What the worker has done so far, for the broker to show. */
struct worker_totals {
    uint32_t sampled_cpus;
    uint64_t recorded;
    uint64_t lost;
    uint64_t file_bytes;
};

struct channel {
    int fd;
    /* Threads take turns, so that one with many errands cannot keep another waiting. */
    GMutex lock;
    GCond turn_ended;
    unsigned int turn, next_ticket;
    struct {
        volatile struct worker_totals totals;
        volatile uint64_t stop_ns; /* Xen time at which the broker stopped the sampler, or 0. */
        struct answer answer;
    } *shared;
};

/* Makes both ends, before the fork. */
bool channel_open(struct channel *broker, struct channel *worker, GError **error);
void channel_close(struct channel *channel);

/*
 * The worker's, from any thread. The answer holds until channel_release(). If `fd`
 * is not NULL it gets a descriptor or -1. Exits if the broker is gone.
 */
const struct answer *channel_ask(struct channel *channel, const struct errand *errand, int *fd);
void channel_release(struct channel *channel);

/* For an errand whose answer says nothing. `text` may be NULL. */
void channel_tell(struct channel *channel, enum errand_kind kind, const char *text);

/* The broker's. Fails once the worker is gone. `text` is always terminated. */
bool channel_receive(struct channel *channel, struct errand *errand);

/* Says that the answer is ready. Passes `fd` on and closes it, unless it is -1. */
void channel_reply(struct channel *channel, int fd);
