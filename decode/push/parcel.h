/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A recording as requests to Pyroscope: one for each domain, in an order that never varies. */
#pragma once

#include "decode/base/error.h"

#include <stdint.h>

typedef struct parcel Parcel; /* For g_autoptr(). */

/* Each is NAME=VALUE. Accepts NULL. */
bool parcel_check_labels(char *const *labels, GError **error);

/* Borrows the labels. */
struct parcel *parcel_open(const char *path, char *const *labels, GError **error);
uint32_t parcel_count(const struct parcel *parcel);
GBytes *parcel_request(struct parcel *parcel, uint32_t index);
/* Accepts NULL. */
void parcel_free(struct parcel *parcel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Parcel, parcel_free)
