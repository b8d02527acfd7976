/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Colour in text output. It adds escape sequences, and changes no other byte. */
#pragma once

#include "decode/base/output.h"

enum colour {
    COLOUR_NONE,
    COLOUR_HEADING,
    COLOUR_HOT,
    COLOUR_WARM,
    COLOUR_KERNEL,
    COLOUR_XEN,
    COLOUR_IDLE,
};

/* Whether `stream` is a terminal, and NO_COLOR does not object. */
bool colour_is_wanted(FILE *stream);

enum colour colour_of_percent(double percent);
enum colour colour_of_mode(const char *mode, size_t bytes);

/* These two go around the text. They print nothing unless the output has colour. */
void colour_begin(struct output *output, enum colour colour);
void colour_end(struct output *output, enum colour colour);
