/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/base/colour.h"

#include "decode/base/terminal.h"

/* The same bounds as perf's. */
#define HOT_PERCENT  5.0
#define WARM_PERCENT 0.5

bool colour_is_wanted(FILE *stream)
{
    const char *objection = g_getenv("NO_COLOR");

    return !(objection && *objection) && terminal_is_capable(fileno(stream));
}

enum colour colour_of_percent(double percent)
{
    if (percent >= HOT_PERCENT)
        return COLOUR_HOT;
    return percent >= WARM_PERCENT ? COLOUR_WARM : COLOUR_NONE;
}

enum colour colour_of_mode(const char *mode, size_t bytes)
{
    static const char *const modes[] = {
        [COLOUR_KERNEL] = "kernel", [COLOUR_XEN] = "xen", [COLOUR_IDLE] = "idle"};

    for (enum colour colour = COLOUR_KERNEL; colour <= COLOUR_IDLE; colour++) {
        if (strlen(modes[colour]) == bytes && memcmp(modes[colour], mode, bytes) == 0)
            return colour;
    }
    return COLOUR_NONE;
}

void colour_begin(struct output *output, enum colour colour)
{
    static const char *const sequences[] = {
        [COLOUR_HEADING] = "\033[1m", [COLOUR_HOT] = "\033[31m", [COLOUR_WARM] = "\033[32m",
        [COLOUR_KERNEL] = "\033[36m", [COLOUR_XEN] = "\033[35m", [COLOUR_IDLE] = "\033[2m",
    };

    if (output->has_colour && colour != COLOUR_NONE)
        output_text(output, sequences[colour]);
}

void colour_end(struct output *output, enum colour colour)
{
    if (output->has_colour && colour != COLOUR_NONE)
        output_text(output, "\033[m");
}
