/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/symbols/demangle.h"

#include "decode/symbols/watchdog.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <string.h>

#define MAX_DEMANGLED_BYTES 16384

struct printer {
    const char *mangled;
    bool is_valid;
    size_t size; /* Of all the pieces, even those without room. */
    char text[MAX_DEMANGLED_BYTES];
};

static void print_piece(const char *piece, size_t size, void *data)
{
    struct printer *printer = data;

    /* An empty piece may be NULL. */
    if (size > 0 && printer->size + size <= sizeof(printer->text))
        memcpy(printer->text + printer->size, piece, size);
    printer->size += size;
}

static void print_name(void *data)
{
    struct printer *printer = data;

    /* Rust's older names are valid C++ names too, so Rust goes first. */
    printer->size = 0;
    printer->is_valid =
        rust_demangle_callback(printer->mangled, DMGL_NO_OPTS, print_piece, printer);
    if (printer->is_valid)
        return;
    printer->size = 0;
    printer->is_valid =
        cplus_demangle_v3_callback(printer->mangled, DMGL_NO_OPTS, print_piece, printer);
}

static bool may_be_mangled(const char *name)
{
    return g_str_has_prefix(name, "_Z") || g_str_has_prefix(name, "_R") ||
           g_str_has_prefix(name, "_GLOBAL_");
}

char *demangle(const char *untrusted)
{
    const char *suffix = strchrnul(untrusted, '@'); /* A version, or "@plt". */
    g_autofree char *mangled = g_strndup(untrusted, suffix - untrusted);
    struct printer printer;

    printer.mangled = mangled;
    /* A short name can spell gigabytes, or keep libiberty busy for years without any output. */
    if (!may_be_mangled(mangled) || !watchdog_run(print_name, &printer) || !printer.is_valid ||
        printer.size > sizeof(printer.text))
        return g_strdup(untrusted);
    return g_string_free(
        g_string_append(g_string_new_len(printer.text, (gssize)printer.size), suffix), FALSE);
}
