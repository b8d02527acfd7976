/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/cli/reading.h"

#include "decode/recording/writer.h"

#include <signal.h>

static void add_filter_options(struct filter_request *request, struct poptOption *option)
{
    for (size_t i = 0; i < KEY_COUNT; i++) {
        const struct key *key = &all_keys[i];
        struct poptOption filter = {
            .longName = key->name,
            .shortName = i == KEY_CPU ? 'C' : 0,
            .argInfo = POPT_ARG_ARGV,
            .arg = &request->lists[i],
            .descrip = key->help,
            .argDescrip = "LIST",
        };

        *option++ = filter;
        if (key->alias) {
            filter.longName = key->alias;
            filter.argInfo |= POPT_ARGFLAG_DOC_HIDDEN;
            *option++ = filter;
        }
    }
}

static bool parse_format(const char *name, bool offers_csv, enum output_format *format,
                         GError **error)
{
    if (!name || g_ascii_strcasecmp(name, "text") == 0)
        *format = OUTPUT_TEXT;
    else if (g_ascii_strcasecmp(name, "json") == 0)
        *format = OUTPUT_JSON;
    else if (g_ascii_strcasecmp(name, "csv") == 0 && offers_csv)
        *format = OUTPUT_CSV;
    else
        return misuse(error, "--format takes %s, and not '%s'",
                      offers_csv ? "text, json or csv" : "text or json", name);
    return true;
}

static bool take_arguments(struct reading *reading, char **arguments, GError **error)
{
    char ***symbols = &reading->request.lists[KEY_SYM];

    if (reading->takes_symbol && arguments[0] && !*symbols) {
        *symbols = g_new0(char *, 2);
        **symbols = g_strdup(*arguments++);
    }
    if (arguments[0])
        return misuse(error, "unexpected argument '%s'; name a recording with -i", arguments[0]);
    if (!reading->takes_symbol)
        return true;
    if (!*symbols || g_strv_contains((const char *const *)*symbols, KEY_UNKNOWN_TEXT))
        return misuse(error, "name a function; `domprof report -s sym` lists them");
    return !reading->names.wants_inlined ||
           misuse(error, "annotate shows inlined code within its function; leave --inline out");
}

bool reading_parse_options(struct reading *reading, int argc, const char **argv,
                           const struct poptOption *own_options, bool offers_csv, GError **error)
{
    g_autofree char *format = NULL;
    g_autofree char *span = NULL;
    g_auto(GStrv) rest = NULL;
    const struct poptOption shared[] = {
        {"input", 'i', POPT_ARG_STRING, &reading->path, 0,
         "the recording (default: " RECORDING_DEFAULT_PATH ")", "FILE"},
        {"event", 'e', POPT_ARG_STRING, &reading->event_name, 0, "the event to show", "EVENT"},
        {"stdio", 0, POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, NULL, 0, NULL, NULL},
        POPT_TABLEEND,
    };
    const struct poptOption formats[] = {
        {"format", 0, POPT_ARG_STRING, &format, 0,
         offers_csv ? "text (default), json or csv" : "text (default) or json", "FORMAT"},
        POPT_TABLEEND,
    };
    const struct poptOption names[] = {
        {"symfs", 0, POPT_ARG_STRING, &reading->names.symfs, 0,
         "look for programs and debug files under this folder", "DIR"},
        {"vmlinux", 'k', POPT_ARG_ARGV, &reading->names.vmlinux, 0,
         "a guest's kernel, as an ELF file", "[DOMAIN=]FILE"},
        {"kallsyms", 0, POPT_ARG_ARGV, &reading->names.kallsyms, 0,
         "the System.map or kallsyms of a guest that could not be read", "[DOMAIN=]FILE"},
        {"xen-syms", 0, POPT_ARG_STRING, &reading->names.xen_syms, 0, "Xen, as an ELF file",
         "FILE"},
        {"inline", 0, POPT_ARG_NONE, &reading->names.wants_inlined, 0,
         "show inlined functions as functions and frames of their own", NULL},
        POPT_TABLEEND,
    };
    struct poptOption filters[1 + 2 * KEY_COUNT + 1] = {
        {"time", 0, POPT_ARG_STRING, &span, 0, "seconds from the start; either may be left out",
         "FROM,TO"},
    };
    const struct poptOption options[] = {
        {NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)shared, 0, NULL, NULL},
        {NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)&formats[reading->has_own_format], 0, NULL, NULL},
        {NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)own_options, 0, NULL, NULL},
        {NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)names, 0, "Symbols:", NULL},
        {NULL, 0, POPT_ARG_INCLUDE_TABLE, filters, 0, "Filters, each a comma list:", NULL},
        POPT_TABLEEND,
    };

    add_filter_options(&reading->request, &filters[1]);
    if (!command_parse_options(argc, argv, options, reading->takes_symbol ? "SYMBOL" : NULL, &rest,
                               error))
        return false;
    if (!take_arguments(reading, rest, error))
        return false;
    return parse_format(format, offers_csv, &reading->format, error) &&
           filter_parse_time(&reading->request, span, error);
}

void reading_want_key(struct reading *reading, enum key_index key)
{
    reading->names.wants_symbols |= key == KEY_SYM || key == KEY_SYMOFF;
    reading->names.wants_lines |= key == KEY_SRCLINE;
}

static bool look_up_names(struct reading *reading, GError **error)
{
    for (enum key_index key = 0; key < KEY_COUNT; key++) {
        if (reading->request.lists[key])
            reading_want_key(reading, key);
    }
    reading->lookup = lookup_run(reading->recording, &reading->names, command_complain, error);
    return reading->lookup;
}

bool reading_open(struct reading *reading, bool with_stacks, GError **error)
{
    /* So that `domprof script | head` succeeds, under `set -o pipefail` too. */
    signal(SIGPIPE, SIG_IGN);
    reading->recording =
        recording_open(reading->path ? reading->path : RECORDING_DEFAULT_PATH, with_stacks, error);
    if (!reading->recording)
        return false;
    if ((!reading->event_name || recording_find_event(reading->recording, reading->event_name,
                                                      &reading->event_index, error)) &&
        look_up_names(reading, error) &&
        filter_init(&reading->filter, reading->recording, &reading->request, error))
        return true;
    /* What the user asked for may be in the part that is gone. */
    if (reading->recording->damage || reading->recording->cut)
        g_prefix_error(error, "%s\n",
                       reading->recording->damage ? reading->recording->damage
                                                  : reading->recording->cut);
    return false;
}

bool reading_conclude(const struct reading *reading, GError **error)
{
    if (reading->recording->damage)
        return failure(error, "%s", reading->recording->damage);
    if (reading->recording->cut) {
        g_autofree char *warning = g_strconcat("warning: ", reading->recording->cut, NULL);

        command_complain(warning);
    }
    return true;
}

void reading_clear(struct reading *reading)
{
    filter_clear(&reading->filter);
    lookup_free(reading->lookup);
    g_free(reading->names.symfs);
    g_free(reading->names.xen_syms);
    g_strfreev(reading->names.vmlinux);
    g_strfreev(reading->names.kallsyms);
    recording_free(reading->recording);
    for (size_t i = 0; i < KEY_COUNT; i++)
        g_strfreev(reading->request.lists[i]);
    g_free(reading->event_name);
    g_free(reading->path);
}
