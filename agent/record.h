/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "agent/ending.h"
#include "agent/options.h"

/* Loads the sampler, drains it into a file until the ending, and leaves Xen as it was. */
bool record_take(const struct record_options *options, struct ending *ending, GError **error);
