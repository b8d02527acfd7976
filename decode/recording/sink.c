/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/recording/sink.h"

#include "decode/recording/format.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static void put_bytes(struct sink *sink, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size && !sink->write_errno;) {
        const ssize_t written = write(sink->fd, (const char *)bytes + done, size - done);

        if (written >= 0) {
            done += written;
            sink->size_bytes += written;
        } else if (errno != EINTR) {
            sink->write_errno = errno;
        }
    }
}

void sink_open(struct sink *sink, int fd, const char *path)
{
    struct file_header header = {.version = FORMAT_VERSION};

    *sink = (struct sink){.path = g_strdup(path), .fd = fd};
    memcpy(header.magic, FORMAT_MAGIC, sizeof(header.magic));
    header.check = format_check(&header, sizeof(header), 0);
    put_bytes(sink, &header, sizeof(header));
}

void sink_put_chunk(struct sink *sink, uint32_t kind, const GString *payload)
{
    struct chunk_header header = {
        .kind = kind,
        .payload_bytes = payload->len,
        .payload_hash = XXH3_64bits(payload->str, payload->len),
    };

    header.check = format_check(&header, sizeof(header), sink->size_bytes);
    put_bytes(sink, &header, sizeof(header));
    put_bytes(sink, payload->str, payload->len);
}

void sink_sync(struct sink *sink)
{
    if (!sink->write_errno && fdatasync(sink->fd) != 0 && errno != EINVAL)
        sink->write_errno = errno;
}

bool sink_check(const struct sink *sink, GError **error)
{
    if (!sink->write_errno)
        return true;
    return failure(error, "cannot write %s: %s; make room, or name another file with -o",
                   sink->path, g_strerror(sink->write_errno));
}

void sink_close(struct sink *sink)
{
    close(sink->fd);
    g_free(sink->path);
}
