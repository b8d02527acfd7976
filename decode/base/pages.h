/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include <glib.h>

/*
 * Asks for huge pages behind a large block that is about to be filled. They save
 * page faults and TLB misses, which cost most in a virtual machine such as dom0.
 */
void pages_prefer_huge(void *block, size_t size);

/* Adds elements to an array that may grow large, and returns the first of them. */
void *pages_extend_array(GArray *array, unsigned count);
