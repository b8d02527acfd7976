/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The message in the bottom line. There is one screen, and warnings come without a context. */
#pragma once

/* Replaces the message. NULL takes it away. */
void notice_set(const char *message);
/* NULL once it has been shown for long enough. Not yet safe for a terminal. */
const char *notice_get(void);
