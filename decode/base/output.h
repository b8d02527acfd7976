/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Buffered output for commands that print millions of lines. After a write
 * fails, the rest is dropped and output_close() reports that first failure.
 */
#pragma once

#include "decode/base/error.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct output {
    FILE *stream;
    bool is_paged, has_colour;
    int write_errno;
    size_t used;
    char buffer[1 << 16];
};

/* On a terminal, stdout may go through the pager until output_close(). */
struct output *output_open(FILE *stream);
/* Frees `output`. A reader that has closed its pipe, such as `head`, is no failure. */
bool output_close(struct output *output, GError **error);

/* The slow path of output_bytes(). */
void output_spill(struct output *output, const char *bytes, size_t size);

static inline void output_bytes(struct output *output, const char *bytes, size_t size)
{
    if (size > sizeof(output->buffer) - output->used) {
        output_spill(output, bytes, size);
        return;
    }
    memcpy(output->buffer + output->used, bytes, size);
    output->used += size;
}

static inline void output_text(struct output *output, const char *text)
{
    output_bytes(output, text, strlen(text));
}

/* The slow path of output_spaces(). */
void output_many_spaces(struct output *output, size_t count);

static inline void output_spaces(struct output *output, size_t count)
{
    const size_t few = 32; /* A store of constant size needs no call. */

    if (count > few || few > sizeof(output->buffer) - output->used) {
        output_many_spaces(output, count);
        return;
    }
    memset(output->buffer + output->used, ' ', few);
    output->used += count;
}

/* Prints value / 10^decimals, right-aligned in `width`, many times faster than printf(). */
void output_fixed(struct output *output, uint64_t value, unsigned decimals, unsigned width);

static inline void output_number(struct output *output, uint64_t value)
{
    /* Most cells of a wide table hold one digit. */
    if (value < 10)
        output_bytes(output, &(char){(char)('0' + value)}, 1);
    else
        output_fixed(output, value, 0, 0);
}

void output_printf(struct output *output, const char *format, ...) G_GNUC_PRINTF(2, 3);
