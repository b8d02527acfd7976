/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Shows progress: one line on stderr, if that is a terminal, from when the work
 * has lasted a second. A thread draws it, so it ticks through silent phases too.
 */
#pragma once

#include <stdint.h>
#include <stdio.h>

#define TICKER_NO_TOTAL UINT64_MAX

void ticker_start(void);

/* From any thread. Costs next to nothing while no ticker runs. */
void ticker_note_reading(const char *path, uint64_t done_bytes, uint64_t total_bytes);

/* Between these two the line is gone, and the caller may write whole lines on the terminal. */
void ticker_hide(void);
void ticker_show(void);

/* Erases the line for good. Harmless if no ticker runs. */
void ticker_stop(void);
/* Stops, unless `stream` is a plain file: what goes into a pipe may well reach the terminal. */
void ticker_give_way_to(FILE *stream);
