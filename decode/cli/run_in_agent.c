/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/cli/commands.h"

#include <errno.h>
#include <unistd.h>

/* Beside this program where it was built, or in libexec. For g_free(). */
static char *find_program(const char *name, const char *command, const char *advice, GError **error)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", error);

    if (!self)
        return nullptr;

    g_autofree char *folder = g_path_get_dirname(self);
    g_autofree char *libexec = g_canonicalize_filename("../libexec/domprof", folder);
    g_autofree char *built = g_build_filename(folder, name, nullptr);
    g_autofree char *installed = g_build_filename(libexec, name, nullptr);
    const char *program = g_file_test(built, G_FILE_TEST_EXISTS) ? built : installed;

    if (g_file_test(program, G_FILE_TEST_EXISTS))
        return g_strdup(program);
    (void)failure(error, "`domprof %s` needs the program %s, which is neither %s nor %s; %s",
                  command, name, built, installed, advice);
    return nullptr;
}

static bool hand_over(char *program, int argc, const char **argv, GError **error)
{
    g_autoptr(GPtrArray) arguments = g_ptr_array_new();

    g_ptr_array_add(arguments, program);
    for (int i = 0; i < argc; i++)
        g_ptr_array_add(arguments, (char *)argv[i]);
    g_ptr_array_add(arguments, nullptr);
    execv(program, (char *const *)arguments->pdata);
    return failure(error, "cannot run %s: %s", program, g_strerror(errno));
}

char *find_agent(const char *command, GError **error)
{
    return find_program(
        "domprof-agent", command,
        "in the Xen host's dom0, install the package of that name or run `make install`", error);
}

bool run_in_agent(int argc, const char **argv, GError **error)
{
    g_autofree char *agent = find_agent(argv[0], error);

    return agent && hand_over(agent, argc, argv, error);
}

bool run_push(int argc, const char **argv, GError **error)
{
    g_autofree char *pusher = find_program(
        "domprof-push", argv[0], "install the package of that name, or run `make install`", error);

    return pusher && hand_over(pusher, argc, argv, error);
}
