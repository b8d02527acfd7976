/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The terminal on stdin and stdout. This is the only user of ncurses. */
#pragma once

#include "decode/top/browser.h"

/* Fails, and leaves the terminal as it was, if that cannot place text. */
bool terminal_open(GError **error);
void terminal_draw(struct browser *browser);
/* Gives the browser all keys that are waiting. */
void terminal_read_keys(struct browser *browser);
/* After SIGWINCH. */
void terminal_resize(void);
void terminal_close(void);
