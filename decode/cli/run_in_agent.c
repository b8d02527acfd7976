/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/cli/commands.h"

#include <errno.h>
#include <unistd.h>

#define AGENT_NAME "domprof-agent"

char *find_agent(const char *command, GError **error)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", error);

    if (!self)
        return NULL;

    g_autofree char *folder = g_path_get_dirname(self);
    g_autofree char *built = g_build_filename(folder, AGENT_NAME, NULL);
    g_autofree char *installed = g_canonicalize_filename("../libexec/domprof/" AGENT_NAME, folder);
    const char *agent = g_file_test(built, G_FILE_TEST_EXISTS) ? built : installed;

    if (g_file_test(agent, G_FILE_TEST_EXISTS))
        return g_strdup(agent);
    (void)failure(error,
                  "`domprof %s` needs the program " AGENT_NAME ", which is neither %s nor %s; "
                  "run `make` or `make install` in the Xen host's dom0",
                  command, built, installed);
    return NULL;
}

bool run_in_agent(int argc, const char **argv, GError **error)
{
    g_autofree char *agent = find_agent(argv[0], error);

    if (!agent)
        return false;

    g_autoptr(GPtrArray) arguments = g_ptr_array_new();

    g_ptr_array_add(arguments, agent);
    for (int i = 0; i < argc; i++)
        g_ptr_array_add(arguments, (char *)argv[i]);
    g_ptr_array_add(arguments, NULL);
    execv(agent, (char *const *)arguments->pdata);
    return failure(error, "cannot run %s: %s", agent, g_strerror(errno));
}
