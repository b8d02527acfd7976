/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/recording/pack.h"

void pack_piece(ZSTD_CCtx *zstd, GString *out, const void *piece, size_t size, bool is_last)
{
    ZSTD_inBuffer input = {piece, size, 0};
    size_t pending;

    do {
        const size_t used = out->len;

        g_string_set_size(out, used + ZSTD_CStreamOutSize());

        ZSTD_outBuffer output = {out->str, out->len, used};

        pending = ZSTD_compressStream2(zstd, &output, &input, is_last ? ZSTD_e_end : ZSTD_e_flush);
        /* Only a lack of memory gets here, which is fatal throughout GLib. */
        if (ZSTD_isError(pending))
            g_error("cannot compress: %s", ZSTD_getErrorName(pending));
        g_string_truncate(out, output.pos);
    } while (pending);
}

bool pack_unpack(ZSTD_DCtx *zstd, struct wire_cursor packed, void *out, size_t size)
{
    return !packed.failed &&
           ZSTD_decompressDCtx(zstd, out, size, packed.next, packed.end - packed.next) == size;
}
