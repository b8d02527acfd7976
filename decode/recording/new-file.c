/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/recording/new-file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define NULL_DEVICE "/dev/null"

/* The agent runs as root, so it never writes through a name that exists already. */
static bool make_way(struct new_file *file, const char *path, GError **error)
{
    struct stat status;

    if (g_str_equal(path, "-"))
        return misuse(error, "a recording cannot go to standard output; name a file with -o");
    if (lstat(path, &status) != 0)
        return true;
    if (!S_ISREG(status.st_mode))
        return failure(error, "%s is %s; name a plain file with -o", path,
                       S_ISDIR(status.st_mode)   ? "a folder"
                       : S_ISLNK(status.st_mode) ? "a symbolic link"
                                                 : "a device, pipe or socket");

    g_autofree char *old_path = g_strconcat(path, ".old", nullptr);

    if (rename(path, old_path) != 0)
        return failure(error, "cannot move %s to %s: %s; name another file with -o", path, old_path,
                       g_strerror(errno));
    file->old_path = g_steal_pointer(&old_path);
    return true;
}

int new_file_create(struct new_file *file, const char *path, GError **error)
{
    const bool is_null_device = g_str_equal(path, NULL_DEVICE);

    if (!is_null_device && !make_way(file, path, error))
        return -1;

    const int fd = open(path, O_WRONLY | O_CLOEXEC | (is_null_device ? 0 : O_CREAT | O_EXCL), 0600);

    if (fd < 0)
        (void)failure(error, "cannot create %s: %s; name another file with -o", path,
                      g_strerror(errno));
    if (fd < 0 && file->old_path)
        rename(file->old_path, path);
    if (fd >= 0 && !is_null_device)
        file->path = g_strdup(path);
    return fd;
}

void new_file_undo(struct new_file *file)
{
    if (file->path && file->old_path)
        rename(file->old_path, file->path);
    else if (file->path)
        unlink(file->path);
    new_file_clear(file);
}

void new_file_clear(struct new_file *file)
{
    g_clear_pointer(&file->path, g_free);
    g_clear_pointer(&file->old_path, g_free);
}
