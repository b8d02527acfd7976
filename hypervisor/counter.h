/* SPDX-License-Identifier: GPL-2.0-only */
/* AMD's core performance counters as NMI sources. */
#ifndef DOMPROF_COUNTER_H
#define DOMPROF_COUNTER_H

#include "source.h"

extern const struct source_ops counter_ops;

/* All that a claimed counter has counted. An NMI that polls it spoils the
 * result. */
uint64_t counter_total(const struct counter *counter);

#endif
