/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The text of source files. Their paths and their text are untrusted. */
#pragma once

#include <glib.h>

/* Files are sought under `symfs`, which may be NULL, and then where they were compiled. */
struct sources *sources_new(const char *symfs);
/* One line, without its indent and cut to a sane length, for g_free(); or NULL. */
char *sources_line(struct sources *sources, const char *path, unsigned line);
void sources_free(struct sources *sources);
