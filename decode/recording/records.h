/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns records into a recording's tables. Private to the reader. */
#pragma once

#include "decode/recording/recording.h"

/* Makes the tables, each with its element for ID_UNKNOWN. */
void records_create_tables(struct recording *recording, bool with_stacks);
void records_free_tables(struct recording *recording);

/* Applies the unpacked groups of a chunk, as far as they are well-formed. */
bool records_apply(struct recording *recording, struct wire_cursor groups);
