/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Lays a browser out as lines of text, for a terminal or for a plain snapshot. */
#pragma once

#include "decode/top/browser.h"

enum style {
    STYLE_USER = MODE_USER,
    STYLE_KERNEL = MODE_KERNEL,
    STYLE_XEN = MODE_XEN,
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_WARNING,
    STYLE_HEADING,
    STYLE_SORTED,
    STYLE_SELECTED,
    STYLE_COUNT,
};

struct canvas {
    unsigned width, height;
    bool is_snapshot; /* Then nothing is cut or selected, and the height does not count. */
    bool is_ascii, has_colour;
    /* `text` is printable, and fits the line. Lines come in order. */
    void (*put)(unsigned line, unsigned column, enum style style, const char *text);
};

void page_draw(struct browser *browser, const struct canvas *canvas);
/* Prints all of the browser's rows on stdout. */
void page_print(struct browser *browser);
