/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/symbols/plain_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_BYTES 65536

static plain_file_opener *opener;
static void *opener_context;

void plain_file_set_opener(plain_file_opener *function, void *context)
{
    opener = function;
    opener_context = context;
}

int plain_file_open(const char *path, GError **error)
{
    struct stat status;

    if (opener) {
        const int fd = opener(opener_context, path);

        if (fd < 0)
            (void)failure(error, "cannot open %s", path);
        return fd;
    }

    /* Merely opening a device can act on it, so look first. */
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        (void)failure(error, "%s is not a plain file", path);
        return -1;
    }

    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    if (fd < 0)
        (void)failure(error, "cannot open %s: %s", path, g_strerror(errno));
    return fd;
}

static bool read_all(int fd, const char *path, GString *text, GError **error)
{
    /* Files in /proc state no size, so the limit is checked while reading too. */
    bool too_large = lseek(fd, 0, SEEK_END) > (off_t)PLAIN_FILE_MAX_TEXT_BYTES;
    char block[READ_BYTES];

    while (!too_large) {
        const ssize_t got = pread(fd, block, sizeof(block), (off_t)text->len);

        if (got < 0)
            return failure(error, "cannot read %s: %s", path, g_strerror(errno));
        if (got == 0)
            return true;
        too_large = g_string_append_len(text, block, got)->len > PLAIN_FILE_MAX_TEXT_BYTES;
    }
    return failure(error, "%s is over the limit of %u MiB", path, PLAIN_FILE_MAX_TEXT_BYTES >> 20);
}

char *plain_file_read(const char *path, size_t *size, GError **error)
{
    const int fd = plain_file_open(path, error);

    if (fd < 0)
        return nullptr;

    GString *text = g_string_new(nullptr);
    const bool ok = read_all(fd, path, text, error);

    close(fd);
    *size = text->len;
    return g_string_free(text, !ok);
}
