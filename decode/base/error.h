/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Inner code fails with a GError that names the cause and the way out. The
 * command prints it once and picks the exit status from its code.
 */
#pragma once

#include <glib.h>

#define DOMPROF_ERROR g_quark_from_static_string("domprof")

/* The codes are the exit statuses. */
enum error_code {
    ERROR_FAILED = 1,
    ERROR_USAGE = 2,
};

/* Both set *error and yield false: `return failure(error, "...", ...);`. */
#define failure(error, ...) (g_set_error(error, DOMPROF_ERROR, ERROR_FAILED, __VA_ARGS__), false)
#define misuse(error, ...)  (g_set_error(error, DOMPROF_ERROR, ERROR_USAGE, __VA_ARGS__), false)
