/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/export/destination.h"

#include "decode/base/ticker.h"
#include "decode/recording/format.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *volatile unfinished_path;

static void remove_and_die(int number)
{
    if (unfinished_path)
        unlink(unfinished_path);
    signal(number, SIG_DFL);
    raise(number);
}

static void remove_on_signals(const char *path)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM};

    unfinished_path = path;
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        if (signal(numbers[i], remove_and_die) == SIG_IGN)
            signal(numbers[i], SIG_IGN);
    }
    signal(SIGXFSZ, SIG_IGN);
}

static bool cannot_write(const struct destination *destination, GError **error)
{
    return failure(error, "cannot write %s: %s; name another file with -o", destination->name,
                   g_strerror(errno));
}

static bool is_recording(const char *path)
{
    char magic[FORMAT_MAGIC_BYTES] = {};
    const int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return false;

    const bool is_whole = read(fd, magic, sizeof(magic)) == sizeof(magic);

    close(fd);
    return is_whole && memcmp(magic, FORMAT_MAGIC, sizeof(magic)) == 0;
}

static bool open_plain_file(struct destination *destination, GError **error)
{
    const char *name = destination->name;

    if (is_recording(name))
        return misuse(error, "%s is a recording, and stays one; name another file with -o", name);
    if (g_file_test(name, G_FILE_TEST_IS_SYMLINK))
        return misuse(error, "%s is a symbolic link; name a plain file with -o", name);
    destination->path = g_strdup(name);

    g_autofree char *folder = g_path_get_dirname(name);
    g_autofree char *temporary = g_build_filename(folder, ".domprof-XXXXXX", nullptr);
    const int fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, 0600);

    if (fd < 0)
        return cannot_write(destination, error);
    destination->temporary_path = g_steal_pointer(&temporary);
    remove_on_signals(destination->temporary_path);
    destination->stream = fdopen(fd, "w");
    return destination->stream || cannot_write(destination, error);
}

static FILE *reopen_stdout(void)
{
    const int fd = dup(STDOUT_FILENO);

    return fd < 0 ? nullptr : fdopen(fd, "w");
}

bool destination_open(struct destination *destination, const char *name, unsigned needs,
                      GError **error)
{
    const bool is_stdout = g_str_equal(name, "-") || g_str_equal(name, "/dev/stdout");
    struct stat status;

    destination->name = is_stdout ? "standard output" : name;
    if (!is_stdout && (stat(name, &status) != 0 || S_ISREG(status.st_mode)))
        return open_plain_file(destination, error);
    if (!is_stdout && S_ISBLK(status.st_mode))
        return misuse(error, "%s is a disk; name a file with -o", name);
    destination->stream = is_stdout ? reopen_stdout() : fopen(name, "we");
    if (!destination->stream)
        return cannot_write(destination, error);
    ticker_give_way_to(destination->stream);
    if ((needs & DESTINATION_BINARY) && isatty(fileno(destination->stream)))
        return misuse(error, "this format is binary, and %s is a terminal; name a file with -o",
                      destination->name);
    if (!(needs & DESTINATION_SEEKABLE))
        return true;
    destination->unseekable = destination->stream;
    destination->stream = tmpfile();
    return destination->stream ||
           failure(error, "cannot make a temporary file: %s; name a file with -o",
                   g_strerror(errno));
}

static bool copy(FILE *from, FILE *to)
{
    char buffer[1 << 16];
    size_t size;

    if (fseek(from, 0, SEEK_SET) != 0)
        return false;
    do {
        size = fread(buffer, 1, sizeof(buffer), from);
        if (fwrite(buffer, 1, size, to) != size)
            return false;
    } while (size == sizeof(buffer));
    return !ferror(from) && fflush(to) == 0;
}

bool destination_commit(struct destination *destination, GError **error)
{
    FILE *stream = destination->stream;

    if (fflush(stream) != 0 || ferror(stream) ||
        (destination->unseekable && !copy(stream, destination->unseekable)))
        return errno == EPIPE || cannot_write(destination, error);
    if (!destination->path)
        return true;
    /* Only where there is an older file to lose is it worth waiting for the disk. */
    if ((g_file_test(destination->path, G_FILE_TEST_EXISTS) && fsync(fileno(stream)) != 0) ||
        fclose(g_steal_pointer(&destination->stream)) != 0 ||
        rename(destination->temporary_path, destination->path) != 0)
        return cannot_write(destination, error);
    unfinished_path = nullptr;
    g_clear_pointer(&destination->temporary_path, g_free);
    return true;
}

void destination_clear(struct destination *destination)
{
    g_clear_pointer(&destination->stream, fclose);
    g_clear_pointer(&destination->unseekable, fclose);
    if (destination->temporary_path)
        unlink(destination->temporary_path);
    unfinished_path = nullptr;
    g_clear_pointer(&destination->temporary_path, g_free);
    g_clear_pointer(&destination->path, g_free);
}
