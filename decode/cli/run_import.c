/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/cli/command.h"
#include "decode/cli/commands.h"
#include "decode/perf/import.h"
#include "decode/recording/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same_file(const char *path, const struct stat *file)
{
    struct stat status;

    return stat(path, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

static bool check_input(int fd, const char *name, const char *output_path, GError **error)
{
    /* A file in the recording's way is moved there. */
    g_autofree char *old_path = g_strconcat(output_path, ".old", nullptr);
    struct stat input;

    if (fstat(fd, &input) != 0)
        return failure(error, "cannot read %s: %s", name, g_strerror(errno));
    if (S_ISDIR(input.st_mode))
        return failure(
            error, "%s is a folder; name a perf.data that was recorded without --threads", name);
    if (isatty(fd))
        return misuse(error, "%s is a terminal; pipe `perf record -o -` into it", name);
    if (is_same_file(output_path, &input) ||
        (is_same_file(old_path, &input) && g_file_test(output_path, G_FILE_TEST_EXISTS)))
        return misuse(error, "writing %s would replace the input; name another file with -o",
                      output_path);
    return true;
}

bool run_import(int argc, const char **argv, GError **error)
{
    g_autofree char *output = nullptr;
    g_autofree char *symfs = nullptr;
    g_autofree char *kallsyms = nullptr;
    g_autofree char *vmlinux = nullptr;
    g_auto(GStrv) inputs = nullptr;
    const struct poptOption options[] = {
        {"output", 'o', POPT_ARG_STRING, &output, 0,
         "the recording to write (default: " RECORDING_DEFAULT_PATH ")", "FILE"},
        {"symfs", 0, POPT_ARG_STRING, &symfs, 0, "look for programs under this folder", "DIR"},
        {"kallsyms", 0, POPT_ARG_STRING, &kallsyms, 0, "the recorded kernel's symbol list", "FILE"},
        {"vmlinux", 'k', POPT_ARG_STRING, &vmlinux, 0, "the recorded kernel's ELF file", "FILE"},
        POPT_TABLEEND,
    };

    if (!command_parse_options(argc, argv, options, "PERF_DATA", &inputs, error))
        return false;
    if (g_strv_length(inputs) != 1)
        return misuse(error, "import takes one perf.data, or - for standard input");

    const struct import_options import = {
        .output_path = output ? output : RECORDING_DEFAULT_PATH,
        .symfs = symfs,
        .kallsyms = kallsyms,
        .vmlinux = vmlinux,
        .warn = command_complain,
    };
    const bool is_stdin = g_str_equal(inputs[0], "-");
    const char *name = is_stdin ? "standard input" : inputs[0];
    const int fd = is_stdin ? dup(STDIN_FILENO) : open(name, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return failure(error, "cannot open %s: %s", name, g_strerror(errno));

    const bool ok =
        check_input(fd, name, import.output_path, error) && perf_import(fd, name, &import, error);

    close(fd);
    return ok;
}
