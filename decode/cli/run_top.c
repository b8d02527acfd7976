/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/cli/commands.h"

bool run_top(int argc G_GNUC_UNUSED, const char **argv, GError **error)
{
    return failure(error, "`domprof %s` is not written yet", argv[0]);
}
