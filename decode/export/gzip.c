/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/export/gzip.h"

#include <glib.h>
#include <stdbool.h>

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW_BITS (16 + MAX_WBITS)
#define MEMORY_LEVEL     8

struct gzip {
    FILE *target;
    z_stream deflater;
    unsigned char buffer[1 << 16];
};

static bool deflate_input(struct gzip *gzip, int flush)
{
    do {
        gzip->deflater.next_out = gzip->buffer;
        gzip->deflater.avail_out = sizeof(gzip->buffer);
        deflate(&gzip->deflater, flush);

        const size_t size = sizeof(gzip->buffer) - gzip->deflater.avail_out;

        if (fwrite(gzip->buffer, 1, size, gzip->target) != size)
            return false;
    } while (gzip->deflater.avail_out == 0);
    return true;
}

static ssize_t write_bytes(void *cookie, const char *bytes, size_t size)
{
    struct gzip *gzip = cookie;

    gzip->deflater.next_in = (const unsigned char *)bytes;
    gzip->deflater.avail_in = size;
    return deflate_input(gzip, Z_NO_FLUSH) ? (ssize_t)size : 0;
}

static int finish(void *cookie)
{
    g_autofree struct gzip *gzip = cookie;
    const bool ok = deflate_input(gzip, Z_FINISH);

    deflateEnd(&gzip->deflater);
    return ok ? 0 : EOF;
}

FILE *gzip_open(FILE *target)
{
    struct gzip *gzip = g_new0(struct gzip, 1);
    FILE *stream =
        fopencookie(gzip, "w", (cookie_io_functions_t){.write = write_bytes, .close = finish});

    gzip->target = target;
    if (!stream || deflateInit2(&gzip->deflater, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
                                MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        g_error("out of memory");
    return stream;
}
