/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes a page that explores recordings in a browser: one file, which works offline. */
#pragma once

#include "decode/cli/reading.h"

#include <stdio.h>

/* The readings must have been opened with stacks. */
bool html_export(struct reading *reading, FILE *stream, GError **error);
/* A differential flame graph, whose frames are matched by name. */
bool html_export_diff(struct reading *old, struct reading *new, FILE *stream, GError **error);
