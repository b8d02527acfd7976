/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include <glib.h>
#include <unistd.h>

/* Whether `fd` is a terminal that understands escape sequences. */
static inline bool terminal_is_capable(int fd)
{
    const char *type = g_getenv("TERM");

    return type && *type && !g_str_equal(type, "dumb") && isatty(fd);
}
