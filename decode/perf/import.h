/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns a perf.data into a recording that holds every name its samples need. */
#pragma once

#include "decode/base/error.h"

struct import_options {
    const char *output_path;
    const char *symfs, *kallsyms, *vmlinux; /* Each may be NULL. */
    void (*warn)(const char *message);      /* Told of what cannot be used or named. */
};

/* Reads `fd`, which messages call `name`. Damage fails the import, but what came before is kept. */
bool perf_import(int fd, const char *name, const struct import_options *options, GError **error);
