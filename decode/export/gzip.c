/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/export/gzip.h"

#include <errno.h>
#include <glib.h>

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW_BITS (16 + MAX_WBITS)
#define MEMORY_LEVEL     8
#define PIECES           16

struct gzip {
    FILE *target;
    z_stream deflater;
    unsigned char buffer[1 << 16];

    /* Compressing takes as long as making the bytes, so it has a thread of its own. */
    GThread *thread;
    GAsyncQueue *empty, *full; /* Of GByteArrays. A full one without bytes is the last. */
    int write_errno;           /* Atomic. */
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

static void *deflate_all(void *data)
{
    struct gzip *gzip = data;

    for (bool is_last = false; !is_last;) {
        GByteArray *piece = g_async_queue_pop(gzip->full);

        is_last = piece->len == 0;
        gzip->deflater.next_in = piece->data;
        gzip->deflater.avail_in = piece->len;
        if (!g_atomic_int_get(&gzip->write_errno) &&
            !deflate_input(gzip, is_last ? Z_FINISH : Z_NO_FLUSH))
            g_atomic_int_set(&gzip->write_errno, errno);
        g_async_queue_push(gzip->empty, g_byte_array_set_size(piece, 0));
    }
    return nullptr;
}

/* Sets errno. */
static bool has_failed(struct gzip *gzip)
{
    return (errno = g_atomic_int_get(&gzip->write_errno)) != 0;
}

static ssize_t write_bytes(void *cookie, const char *bytes, size_t size)
{
    struct gzip *gzip = cookie;

    if (size > 0)
        g_async_queue_push(gzip->full, g_byte_array_append(g_async_queue_pop(gzip->empty),
                                                           (const guint8 *)bytes, size));
    return has_failed(gzip) ? 0 : (ssize_t)size;
}

static int finish(void *cookie)
{
    g_autofree struct gzip *gzip = cookie;

    g_async_queue_push(gzip->full, g_async_queue_pop(gzip->empty));
    g_thread_join(gzip->thread);
    g_async_queue_unref(gzip->empty);
    g_async_queue_unref(gzip->full);
    deflateEnd(&gzip->deflater);
    return has_failed(gzip) ? EOF : 0;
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
    gzip->empty = g_async_queue_new_full((GDestroyNotify)g_byte_array_unref);
    gzip->full = g_async_queue_new();
    for (int i = 0; i < PIECES; i++)
        g_async_queue_push(gzip->empty, g_byte_array_new());
    gzip->thread = g_thread_new("gzip", deflate_all, gzip);
    return stream;
}
