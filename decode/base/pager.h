/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The user's pager, between a command and its terminal. One runs at a time. */
#pragma once

#include "decode/base/error.h"

#include <stdio.h>

/* Until this is called there is no pager. */
void pager_allow(void);

/* A stream into the pager; or NULL if stdout is no terminal, or the user wants or has no pager. */
FILE *pager_open(void);

/* Closes that stream, and waits until the user has left the pager. */
bool pager_close(FILE *stream, GError **error);
