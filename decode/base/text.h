/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Guests choose their names. These functions keep such text from acting as anything else. */
#pragma once

#include <stddef.h>

/*
 * Valid UTF-8 that is safe for a terminal; g_free() it. The bytes of invalid
 * sequences and of control, formatting and line-breaking characters become \xNN.
 */
char *text_printable(const char *untrusted);

/* The terminal columns that the result of text_printable() takes. */
size_t text_width(const char *printable);

/* A JSON string with its quotes; g_free() it. Invalid bytes become the text \xNN. */
char *text_json(const char *untrusted);

/* A printable CSV field that no spreadsheet takes for a formula; g_free() it. */
char *text_csv(const char *untrusted);
