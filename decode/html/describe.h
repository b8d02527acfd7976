/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a page is told besides its cubes, as members of JSON objects. */
#pragma once

#include "decode/html/profile.h"

/* The summary of `report`, the buckets, and the figures of an IBS event. */
void describe_side(const struct side *side, struct json_object *object);

/* Where samples were lost, and for how long domains ran and waited. */
void describe_timeline(struct profile *profile, struct packing *packing,
                       struct json_object *object);

/* The metrics of CUBE_INSTRUCTIONS. Adds to `figures`, unless it is NULL, what they make. */
struct metric_list describe_ibs_metrics(const struct recording *recording, enum event_kind unit,
                                        struct json_object *figures);
