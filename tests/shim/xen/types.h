/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stands in for Xen's header, so that the sampler's portable files compile into tests. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define cf_check
