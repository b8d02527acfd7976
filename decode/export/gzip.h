/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A stream that compresses what is written to it. */
#pragma once

#include <stdio.h>

/* fclose() it before `target`, which it borrows. A failure to write shows on both. */
FILE *gzip_open(FILE *target);
