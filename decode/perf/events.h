/* SPDX-License-Identifier: GPL-2.0-or-later */
/* perf's events in the terms of a recording. */
#pragma once

#include "decode/perf/record.h"

/* False for the events that perf opens only to hear of tasks and mappings. */
bool perf_event_has_samples(const struct perf_event *event);

/* Whether the event is IBS, with or without the registers that make its kind an IBS one. */
bool perf_event_is_ibs(const struct perf_header *header, const struct perf_event *event);
enum event_kind perf_event_kind(const struct perf_header *header, const struct perf_event *event);

/* Appends a struct event, under a name that none in `events` has. Its text lives in `strings`. */
void perf_event_describe(const struct perf_header *header, const struct perf_event *event,
                         GArray *events, GStringChunk *strings);

/*
 * Unpacks an IBS sample's payload, all but the interrupt's address. `registers`
 * has room for IBS_OP_REGISTERS. False if the payload is too short.
 */
bool perf_ibs_unpack(enum event_kind kind, struct wire_cursor raw, uint32_t *caps,
                     uint64_t *registers);

/* The address that IBS sampled. False if it has marked it invalid. */
bool perf_ibs_address(enum event_kind kind, uint32_t caps, const uint64_t *registers, uint64_t *ip);
