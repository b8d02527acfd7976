/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How long each domain's vCPUs were ready to run but had no CPU, by Xen's own account. */
#pragma once

#include "decode/base/output.h"
#include "decode/report/dictionary.h"
#include "decode/report/filter.h"

/*
 * Lines of the summary for the domains that waited most, or for all the JSON member "waiting"
 * and a comma. Nothing if the recording has no such times. Of the filter, only the time and
 * the keys that name domains and hosts count.
 */
void waiting_print(struct output *output, const struct recording *recording,
                   const struct filter *filter, enum output_format format);
