/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/recording/source.h"

#include "decode/base/ticker.h"
#include "decode/recording/format.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PERF_MAGIC "PERFILE2"

struct source {
    char *path;
    int fd;
    uint64_t size_bytes;
    GByteArray *payload;
};

/* Returns what went wrong, or NULL. */
static const char *read_exactly(const struct source *source, void *out, size_t size,
                                uint64_t file_offset)
{
    const ssize_t got = pread(source->fd, out, size, (off_t)file_offset);

    if (got < 0)
        return g_strerror(errno);
    return (size_t)got == size ? nullptr : "the file shrank while it was read";
}

static bool open_plain_file(struct source *source, const char *path, GError **error)
{
    struct stat status;

    /* Without O_NONBLOCK, opening a named pipe waits for its writer. */
    source->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (source->fd < 0 || fstat(source->fd, &status) != 0) {
        const int cause = errno;

        return failure(error, "cannot open %s: %s; %s", path, g_strerror(cause),
                       cause == EACCES
                           ? "a recording is private to its owner, so use sudo or chown it"
                           : "make a recording with `domprof record`, or name one with -i");
    }
    if (!S_ISREG(status.st_mode))
        return failure(error, "%s is %s; name a recording's file with -i", path,
                       S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device");
    source->size_bytes = status.st_size;
    return true;
}

static bool check_file_header(const struct source *source, const char *path, GError **error)
{
    struct file_header header = {};
    const size_t size = MIN(sizeof(header), source->size_bytes);
    const char *fault = read_exactly(source, &header, size, 0);

    if (fault)
        return failure(error, "cannot read %s: %s", path, fault);
    if (size == 0)
        return failure(error, "%s is empty; make a recording with `domprof record`", path);
    if (memcmp(header.magic, PERF_MAGIC, sizeof(header.magic)) == 0)
        return failure(error, "%s is a perf.data file; read it with `perf report`", path);
    if (memcmp(header.magic, FORMAT_MAGIC, MIN(size, sizeof(header.magic))) != 0)
        return failure(error, "%s is not a domprof recording; name one with -i", path);
    /* With too few bytes to check, the first chunk will tell of the cut. */
    if (size < sizeof(header))
        return true;
    if (header.check != format_check(&header, sizeof(header), 0) || header.version == 0)
        return failure(error, "%s: offset 0x0: the file header is damaged; copy or record it again",
                       path);
    if (header.version > FORMAT_VERSION)
        return failure(error,
                       "%s has format version %u, and this domprof reads up to version %u; use a "
                       "newer domprof",
                       path, header.version, FORMAT_VERSION);
    return true;
}

static struct source *new_source(const char *path)
{
    struct source *source = g_new0(struct source, 1);

    source->path = g_strdup(path);
    source->payload = g_byte_array_sized_new(1);
    return source;
}

struct source *source_open(const char *path, GError **error)
{
    struct source *source = new_source(path);

    if (open_plain_file(source, path, error) && check_file_header(source, path, error))
        return source;
    source_free(source);
    return nullptr;
}

uint64_t source_size_bytes(const struct source *source)
{
    return source->size_bytes;
}

void source_limit(struct source *source, uint64_t size_bytes)
{
    source->size_bytes = MIN(source->size_bytes, size_bytes);
}

bool source_holds_nothing(const char *path)
{
    struct source *source = new_source(path);
    struct file_header header;
    bool holds_nothing = open_plain_file(source, path, nullptr);

    if (holds_nothing && source->size_bytes >= sizeof(header)) {
        const enum chunk_state first = source_chunk(source, sizeof(header)).state;

        /* A sound chunk gives away a recording whose magic is damaged. */
        holds_nothing =
            !read_exactly(source, &header, sizeof(header), 0) &&
            (memcmp(header.magic, FORMAT_MAGIC, sizeof(header.magic)) == 0 ? first == CHUNK_CUT
                                                                           : first != CHUNK_SOUND);
    }
    source_free(source);
    return holds_nothing;
}

bool source_grow(struct source *source)
{
    struct stat status;

    if (fstat(source->fd, &status) != 0 || (uint64_t)status.st_size <= source->size_bytes)
        return false;
    source->size_bytes = status.st_size;
    return true;
}

struct chunk source_chunk(struct source *source, uint64_t file_offset)
{
    struct chunk_header header;
    const uint64_t payload_offset = file_offset + sizeof(header);

    ticker_note_reading(source->path, file_offset, source->size_bytes);
    if (payload_offset > source->size_bytes)
        return (struct chunk){.state = CHUNK_CUT};

    const char *fault = read_exactly(source, &header, sizeof(header), file_offset);

    if (!fault && header.check != format_check(&header, sizeof(header), file_offset))
        fault = "its header fails the checksum";
    if (!fault && header.payload_bytes > FORMAT_MAX_CHUNK_BYTES)
        fault = "it is too large";
    if (fault)
        return (struct chunk){.state = CHUNK_BAD_HEADER, .fault = fault};

    const uint64_t next_offset = payload_offset + header.payload_bytes;

    if (next_offset > source->size_bytes)
        return (struct chunk){.state = CHUNK_CUT};

    uint8_t *payload = g_byte_array_set_size(source->payload, header.payload_bytes)->data;

    fault = read_exactly(source, payload, header.payload_bytes, payload_offset);
    if (!fault && header.payload_hash != XXH3_64bits(payload, header.payload_bytes))
        fault = "it fails the checksum";
    return (struct chunk){
        .state = fault ? CHUNK_BAD_PAYLOAD : CHUNK_SOUND,
        .fault = fault,
        .kind = header.kind,
        .next_offset = next_offset,
        .payload = {.next = payload, .end = payload + header.payload_bytes},
    };
}

void source_free(struct source *source)
{
    if (!source)
        return;
    if (source->fd >= 0)
        close(source->fd);
    g_byte_array_unref(source->payload);
    g_free(source->path);
    g_free(source);
}
