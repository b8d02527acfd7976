/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The events of a recording: as the user names them, as the sampler wants them, and for the file.
 */
#pragma once

#include <stdint.h>

#include <domprof-control.h>

#include "decode/base/error.h"
#include "decode/recording/model.h"

struct events {
    uint32_t count;
    struct domprof_event configs[DOMPROF_MAX_EVENTS];
    struct event described[DOMPROF_MAX_EVENTS];
};

/* Each use of -e may be a list. All may be NULL. Checks what holds on every processor. */
bool events_parse(struct events *events, char *const *uses, const char *frequency,
                  const char *period, GError **error);

/* Fails if this processor lacks an event, a filter, or so long a period. */
bool events_check(const struct events *events, const struct processor *processor, GError **error);

/* The most samples that one CPU can take in a second. */
uint64_t events_most_rate_hz(const struct events *events);

/* AMD's and Hygon's are the only ones that the sampler can drive. */
bool processor_has_counters(const struct processor *processor);

/* Parses a decimal number for an option, whose values are in `unit`. */
bool parse_number(const char *option, const char *text, uint64_t least, uint64_t most,
                  const char *unit, uint64_t *value, GError **error);
