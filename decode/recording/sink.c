/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/recording/sink.h"

#include "decode/recording/format.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NULL_DEVICE "/dev/null"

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

/* The agent runs as root, so it never writes through a name that exists already. */
static bool make_way(struct sink *sink, GError **error)
{
    struct stat status;

    if (lstat(sink->path, &status) != 0)
        return true;
    if (!S_ISREG(status.st_mode))
        return failure(error, "%s is %s; name a plain file with -o", sink->path,
                       S_ISDIR(status.st_mode)   ? "a folder"
                       : S_ISLNK(status.st_mode) ? "a symbolic link"
                                                 : "a device, pipe or socket");

    g_autofree char *old_path = g_strconcat(sink->path, ".old", NULL);

    if (rename(sink->path, old_path) != 0)
        return failure(error, "cannot move %s to %s: %s; name another file with -o", sink->path,
                       old_path, g_strerror(errno));
    sink->old_path = g_steal_pointer(&old_path);
    return true;
}

bool sink_open(struct sink *sink, const char *path, GError **error)
{
    struct file_header header = {.version = FORMAT_VERSION};

    *sink = (struct sink){
        .path = g_strdup(path),
        .fd = -1,
        .is_null_device = g_str_equal(path, NULL_DEVICE),
    };
    if (g_str_equal(path, "-"))
        return misuse(error, "a recording cannot go to standard output; name a file with -o");
    if (sink->is_null_device)
        sink->fd = open(path, O_WRONLY | O_CLOEXEC);
    else if (make_way(sink, error))
        sink->fd = open(path, O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, 0600);
    else
        return false;
    if (sink->fd < 0)
        return failure(error, "cannot create %s: %s; name another file with -o", path,
                       g_strerror(errno));

    memcpy(header.magic, FORMAT_MAGIC, sizeof(header.magic));
    header.check = format_check(&header, sizeof(header), 0);
    put_bytes(sink, &header, sizeof(header));
    return true;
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

void sink_undo(struct sink *sink)
{
    if (sink->old_path)
        rename(sink->old_path, sink->path);
    else if (sink->fd >= 0 && !sink->is_null_device)
        unlink(sink->path);
}

void sink_close(struct sink *sink)
{
    if (sink->fd >= 0)
        close(sink->fd);
    g_free(sink->path);
    g_free(sink->old_path);
}
