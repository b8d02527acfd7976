/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A host has one sampler, so one agent at a time. */
#pragma once

#include "decode/base/error.h"

/* Returns a descriptor that holds the lock until it is closed, or -1. */
int lock_acquire(GError **error);
