/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parts of a perf.data file that are found by offset: events before, features after. */
#include "decode/perf/reader.h"

#include <sys/stat.h>
#include <unistd.h>

#define MAX_SECTION_BYTES (64U << 20)

struct section {
    uint64_t offset, size;
};

struct file_start {
    uint64_t magic, size;
    uint64_t attr_bytes; /* With the section of its ids. */
    struct section attrs, data, unused;
    uint64_t features[PERF_FEATURE_COUNT / 64];
};

static bool read_at(struct perf_reader *reader, void *bytes, struct section section)
{
    return pread(reader->fd, bytes, section.size, (off_t)section.offset) == (ssize_t)section.size;
}

/* NULL unless all of it is there; g_free() it. */
static uint8_t *read_section(struct perf_reader *reader, struct section section)
{
    if (section.size > MAX_SECTION_BYTES) {
        reader->header->excess = "a part of its header has over 64 MiB; copy or record it again";
        return nullptr;
    }

    g_autofree uint8_t *bytes = g_malloc(section.size + 1);

    return read_at(reader, bytes, section) ? g_steal_pointer(&bytes) : nullptr;
}

static bool read_events(struct perf_reader *reader, const struct file_start *start)
{
    g_autofree uint8_t *bytes = read_section(reader, start->attrs);

    reader->record_offset = start->attrs.offset;
    if (!bytes || start->attrs.size == 0)
        return false;
    for (struct wire_cursor rest = fields_of(bytes, start->attrs.size); wire_has_more(&rest);) {
        const struct wire_cursor attr =
            wire_bytes(&rest, start->attr_bytes - sizeof(struct section));
        struct section id_section;

        id_section.offset = field_u64(&rest);
        id_section.size = field_u64(&rest);

        g_autofree uint8_t *ids = read_section(reader, id_section);

        if (rest.failed || !ids ||
            !perf_header_add_event(reader->header, attr, fields_of(ids, id_section.size)))
            return false;
    }
    return true;
}

static void read_feature(struct perf_reader *reader, unsigned feature, uint64_t entry_offset)
{
    struct section section;

    reader->record_offset = entry_offset;
    if (!read_at(reader, &section, (struct section){entry_offset, sizeof(section)})) {
        perf_reader_fail(reader, "the file ends within its list of header sections");
        return;
    }

    g_autofree uint8_t *bytes = read_section(reader, section);

    reader->record_offset = section.offset;
    if (!bytes || !perf_feature_parse(reader->header, feature, fields_of(bytes, section.size)))
        perf_reader_fail(reader, "a header section is cut or malformed");
}

bool perf_reader_read_sections(struct perf_reader *reader, GError **error)
{
    struct file_start start;
    struct stat status;

    if (fstat(reader->fd, &status) != 0 || !S_ISREG(status.st_mode))
        return failure(error,
                       "%s has the form of a file, which cannot be read from a pipe; name the "
                       "file, or use `perf record -o -`",
                       reader->name);
    if (!read_at(reader, &start, (struct section){0, sizeof(start)}) ||
        start.size < sizeof(start) || !read_events(reader, &start) ||
        start.data.offset > (uint64_t)status.st_size) {
        perf_reader_fail(reader, "the header is cut or malformed");
        return failure(error, "%s", reader->damage->message);
    }

    reader->next_offset = start.data.offset;
    reader->was_killed = start.data.size == 0;
    if (reader->was_killed)
        return true;
    reader->end_offset = start.data.offset + MIN(start.data.size, (uint64_t)INT64_MAX);
    /* A file that is cut among its records has no features, and the records will tell of it. */
    if (reader->end_offset > (uint64_t)status.st_size)
        return true;

    uint64_t entry_offset = reader->end_offset;

    for (unsigned feature = 0; feature < PERF_FEATURE_COUNT; feature++) {
        if (!(start.features[feature / 64] >> (feature % 64) & 1))
            continue;
        if (perf_feature_is_used(feature))
            read_feature(reader, feature, entry_offset);
        entry_offset += sizeof(struct section);
    }
    return true;
}
