/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/base/text.h"

#include <glib.h>
#include <json.h>
#include <string.h>

static bool acts_on_terminal(gunichar character)
{
    const GUnicodeType type = g_unichar_type(character);

    return type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT ||
           type == G_UNICODE_LINE_SEPARATOR || type == G_UNICODE_PARAGRAPH_SEPARATOR;
}

/* JSON can carry the C0 controls in escapes of its own, but passes the others through. */
static bool acts_through_json(gunichar character)
{
    return character >= ' ' && acts_on_terminal(character);
}

static char *escape(const char *text, bool (*is_unsafe)(gunichar))
{
    GString *result = g_string_sized_new(strlen(text));

    while (*text) {
        const char *plain = text;

        while (g_ascii_isprint(*text))
            text++;
        g_string_append_len(result, plain, text - plain);
        if (!*text)
            break;

        const gunichar character = g_utf8_get_char_validated(text, -1);

        if (g_unichar_validate(character) && !is_unsafe(character)) {
            g_string_append_unichar(result, character);
            text = g_utf8_next_char(text);
        } else {
            g_string_append_printf(result, "\\x%02x", (unsigned char)*text++);
        }
    }
    return g_string_free(result, FALSE);
}

char *text_printable(const char *untrusted)
{
    return escape(untrusted, acts_on_terminal);
}

size_t text_width(const char *printable)
{
    size_t width = 0;

    for (const char *next = printable; *next; next = g_utf8_next_char(next)) {
        const gunichar character = g_utf8_get_char(next);

        if (g_ascii_isprint(*next))
            width++;
        else if (!g_unichar_iszerowidth(character))
            width += g_unichar_iswide(character) ? 2 : 1;
    }
    return width;
}

char *text_json(const char *untrusted)
{
    g_autofree char *valid = escape(untrusted, acts_through_json);
    struct json_object *string = json_object_new_string(valid);
    char *result = g_strdup(json_object_to_json_string_ext(string, JSON_C_TO_STRING_NOSLASHESCAPE));

    json_object_put(string);
    return result;
}

char *text_csv(const char *untrusted)
{
    g_autofree char *printable = text_printable(untrusted);
    GString *field = g_string_new(printable);
    const char first = printable[strspn(printable, " ")];

    if (first && strchr("=+-@", first))
        g_string_prepend_c(field, '\'');
    /* Spreadsheets in some locales split at semicolons. */
    if (strpbrk(printable, ",;\"")) {
        g_string_replace(field, "\"", "\"\"", 0);
        g_string_prepend_c(field, '"');
        g_string_append_c(field, '"');
    }
    return g_string_free(field, FALSE);
}
