/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tests/support/fuzzing.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void fuzz_seed(const void *data, size_t size)
{
    static unsigned count;
    const char *folder = g_getenv("FUZZ_SEEDS");

    if (!folder)
        return;

    g_autofree char *path = g_strdup_printf("%s/seed-%u", folder, count++);
    g_autoptr(GError) error = NULL;

    if (!g_file_set_contents_full(path, data, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0644, &error))
        g_error("%s", error->message);
}

struct fuzz_input fuzz_take_part(struct fuzz_input *input, size_t size)
{
    struct fuzz_input part = {input->data, MIN(size, input->size)};

    input->data += part.size;
    input->size -= part.size;
    return part;
}

void fuzz_take(struct fuzz_input *input, void *out, size_t size)
{
    struct fuzz_input part = fuzz_take_part(input, size);

    memcpy(out, part.data, part.size);
    memset((uint8_t *)out + part.size, 0, size - part.size);
}

uint64_t fuzz_take_number(struct fuzz_input *input, size_t size)
{
    uint64_t number = 0;

    fuzz_take(input, &number, size);
    return GUINT64_FROM_LE(number);
}

void fuzz_put_number(GByteArray *seed, uint64_t number, size_t size)
{
    number = GUINT64_TO_LE(number);
    g_byte_array_append(seed, (const uint8_t *)&number, size);
}

struct fuzz_file fuzz_file_new(void)
{
    struct fuzz_file file = {.fd = memfd_create("fuzz", MFD_CLOEXEC)};

    g_assert(file.fd >= 0);
    g_snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.fd);
    return file;
}

void fuzz_file_set(const struct fuzz_file *file, const void *data, size_t size)
{
    if (ftruncate(file->fd, (off_t)size) != 0 || pwrite(file->fd, data, size, 0) != (ssize_t)size)
        g_error("cannot fill %s", file->path);
}
