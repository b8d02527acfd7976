/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/symbols/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#define MAX_DEMANGLED_BYTES 16384

struct printer {
    GString *text;
    jmp_buf too_long;
};

/* Back-references let a short name spell gigabytes, and a callback has no other way to stop. */
static void print_piece(const char *piece, size_t size, void *data)
{
    struct printer *printer = data;

    if (printer->text->len + size > MAX_DEMANGLED_BYTES)
        longjmp(printer->too_long, 1);
    g_string_append_len(printer->text, piece, (gssize)size);
}

static bool print_name(GString *text, const char *mangled)
{
    struct printer printer = {.text = text};

    if (setjmp(printer.too_long))
        return false;
    /* Rust's older names are valid C++ names too, so Rust goes first. */
    if (rust_demangle_callback(mangled, DMGL_NO_OPTS, print_piece, &printer))
        return true;
    g_string_truncate(text, 0);
    return cplus_demangle_v3_callback(mangled, DMGL_NO_OPTS, print_piece, &printer);
}

char *demangle(const char *untrusted)
{
    const char *suffix = strchrnul(untrusted, '@'); /* A version, or "@plt". */
    g_autofree char *mangled = g_strndup(untrusted, suffix - untrusted);
    GString *text = g_string_new(NULL);

    if (!print_name(text, mangled))
        g_string_assign(text, mangled);
    return g_string_free(g_string_append(text, suffix), FALSE);
}
