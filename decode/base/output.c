/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/base/output.h"

#include "decode/base/colour.h"
#include "decode/base/digits.h"
#include "decode/base/pager.h"
#include "decode/base/ticker.h"

#include <errno.h>

struct output *output_open(FILE *stream)
{
    struct output *output = g_new0(struct output, 1);

    ticker_give_way_to(stream);

    FILE *pager = stream == stdout ? pager_open() : nullptr;

    output->stream = pager ? pager : stream;
    output->is_paged = pager != nullptr;
    output->has_colour = colour_is_wanted(stream);
    return output;
}

static void write_through(struct output *output, const char *bytes, size_t size)
{
    if (output->write_errno)
        return;
    if (fwrite(bytes, 1, size, output->stream) != size || fflush(output->stream) != 0) {
        output->write_errno = errno;
        clearerr(output->stream);
    }
}

void output_spill(struct output *output, const char *bytes, size_t size)
{
    write_through(output, output->buffer, output->used);
    output->used = 0;
    if (size > sizeof(output->buffer)) {
        write_through(output, bytes, size);
    } else {
        memcpy(output->buffer, bytes, size);
        output->used = size;
    }
}

bool output_close(struct output *output, GError **error)
{
    write_through(output, output->buffer, output->used);

    const int cause = output->write_errno;
    FILE *pager = output->is_paged ? output->stream : nullptr;

    g_free(output);
    if (pager)
        return pager_close(pager, error);
    return !cause || cause == EPIPE ||
           failure(error, "cannot write the output: %s", g_strerror(cause));
}

void output_many_spaces(struct output *output, size_t count)
{
    static const char spaces[] = "                                ";

    while (count > 0) {
        const size_t size = MIN(count, sizeof(spaces) - 1);

        output_bytes(output, spaces, size);
        count -= size;
    }
}

void output_fixed(struct output *output, uint64_t value, unsigned decimals, unsigned width)
{
    const unsigned count = MAX(digits_count(value), decimals + 1);
    const unsigned size = count + (decimals > 0);
    uint64_t unit = 1;

    g_assert(decimals < DIGITS_MAX_BYTES);
    if (width > size)
        output_spaces(output, width - size);
    if (size > sizeof(output->buffer) - output->used)
        output_spill(output, "", 0);

    char *at = output->buffer + output->used;

    output->used += size;
    if (!decimals) {
        digits_put_exactly(at, value, count);
        return;
    }
    for (unsigned i = 0; i < decimals; i++)
        unit *= 10;
    at = digits_put_exactly(at, value / unit, count - decimals);
    *at = '.';
    digits_put_exactly(at + 1, value, decimals);
}

void output_printf(struct output *output, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    output_text(output, text);
}
