/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Compression, the same for records and for columns. */
#pragma once

#include "decode/recording/wire.h"

#include <zstd.h>

/*
 * Adds a piece to the zstd frame at the end of `out`, and ends the frame after
 * the last. Each piece gets entropy tables of its own.
 */
void pack_piece(ZSTD_CCtx *zstd, GString *out, const void *piece, size_t size, bool is_last);

/* Whether `packed` was sound and held exactly `size` bytes. */
bool pack_unpack(ZSTD_DCtx *zstd, struct wire_cursor packed, void *out, size_t size);
