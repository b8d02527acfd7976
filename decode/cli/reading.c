/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/cli/reading.h"

#include "decode/recording/merge.h"
#include "decode/recording/writer.h"
#include "decode/report/view.h"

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

static const char *list_formats(const struct reading *reading, bool offers_csv)
{
    return reading->offers_html ? "text, json, csv or html"
           : offers_csv         ? "text, json or csv"
                                : "text or json";
}

static bool parse_format(struct reading *reading, const char *name, bool offers_csv, GError **error)
{
    if (!name || g_ascii_strcasecmp(name, "text") == 0)
        reading->format = OUTPUT_TEXT;
    else if (g_ascii_strcasecmp(name, "json") == 0)
        reading->format = OUTPUT_JSON;
    else if (g_ascii_strcasecmp(name, "csv") == 0 && offers_csv)
        reading->format = OUTPUT_CSV;
    else if (g_ascii_strcasecmp(name, "html") == 0 && reading->offers_html)
        reading->wants_html = true;
    else
        return misuse(error, "--format takes %s, and not '%s'", list_formats(reading, offers_csv),
                      name);
    return true;
}

static void add_paths(struct reading *reading, char **more)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    if (reading->paths)
        g_strv_builder_addv(builder, (const char **)reading->paths);
    g_strv_builder_addv(builder, (const char **)more);
    g_strfreev(reading->paths);
    reading->paths = g_strv_builder_end(builder);
}

static bool take_arguments(struct reading *reading, char **arguments, GError **error)
{
    char ***symbols = &reading->request.lists[KEY_SYM];

    if (reading->takes_symbol && arguments[0] && !*symbols) {
        *symbols = g_new0(char *, 2);
        **symbols = g_strdup(*arguments++);
    }
    /* A pattern after -i leaves all files but the first as arguments. */
    if (arguments[0] && !reading->files_help && (!reading->paths || reading->takes_symbol))
        return misuse(error, "unexpected argument '%s'; name a recording with -i", arguments[0]);
    if (arguments[0])
        add_paths(reading, arguments);
    reading->path = reading->paths ? g_strdup(reading->paths[0]) : nullptr;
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
    g_autofree char *format = nullptr;
    g_autofree char *span = nullptr;
    g_auto(GStrv) rest = nullptr;
    g_autofree char *format_help =
        g_strconcat(list_formats(reading, offers_csv), " (default: text)", nullptr);
    const struct poptOption shared[] = {
        {"input", 'i', POPT_ARG_ARGV, &reading->paths, 0,
         "a recording or a folder of them; may be repeated (default: " RECORDING_DEFAULT_PATH ")",
         "FILE"},
        {"event", 'e', POPT_ARG_STRING, &reading->event_name, 0, "the event to show", "EVENT"},
        {"stdio", 0, POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, nullptr, 0, nullptr, nullptr},
        POPT_TABLEEND,
    };
    const struct poptOption formats[] = {
        {"format", 0, POPT_ARG_STRING, &format, 0, format_help, "FORMAT"},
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
         "show inlined functions as functions and frames of their own", nullptr},
        POPT_TABLEEND,
    };
    struct poptOption filters[1 + 2 * KEY_COUNT + 1] = {
        {"time", 0, POPT_ARG_STRING, &span, 0,
         "seconds from the start, or times such as 14:05 and -10m; either may be left out",
         "FROM,TO"},
    };
    const struct poptOption options[] = {
        {nullptr, 0, POPT_ARG_INCLUDE_TABLE, (void *)shared, 0, nullptr, nullptr},
        {nullptr, 0, POPT_ARG_INCLUDE_TABLE, (void *)&formats[reading->has_own_format], 0, nullptr,
         nullptr},
        {nullptr, 0, POPT_ARG_INCLUDE_TABLE, (void *)own_options, 0, nullptr, nullptr},
        {nullptr, 0, POPT_ARG_INCLUDE_TABLE, (void *)names, 0, "Symbols:", nullptr},
        {nullptr, 0, POPT_ARG_INCLUDE_TABLE, filters, 0, "Filters, each a comma list:", nullptr},
        POPT_TABLEEND,
    };

    add_filter_options(&reading->request, &filters[1]);
    if (!command_parse_options(argc, argv, options,
                               reading->takes_symbol ? "SYMBOL" : reading->files_help, &rest,
                               error))
        return false;
    if (!take_arguments(reading, rest, error))
        return false;
    return parse_format(reading, format, offers_csv, error) &&
           filter_parse_time(&reading->request, span, error);
}

void reading_want_key(struct reading *reading, enum key_index key)
{
    reading->names.wants_symbols |= key == KEY_SYM || key == KEY_SYMOFF;
    reading->has_address_key |= key == KEY_IP || key == KEY_SYMOFF;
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
    const char *const one_path[] = {reading->path ? reading->path : RECORDING_DEFAULT_PATH,
                                    nullptr};
    const struct merge_request request = {
        .paths = reading->paths ? (const char *const *)reading->paths : one_path,
        .with_stacks = with_stacks,
        .from_ns = reading->request.from_ns,
        .span_ns = reading->request.span_ns,
        .wall = &reading->request.wall,
    };

    /* So that `domprof script | head` succeeds, under `set -o pipefail` too. */
    signal(SIGPIPE, SIG_IGN);
    reading->recording = merge_open(&request, error);
    if (!reading->recording)
        return false;
    if (!reading->ignores_caller_addresses || reading->has_address_key)
        recording_place_strays(reading->recording);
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

bool reading_open_ibs(struct reading *reading, enum event_kind unit, bool with_stacks,
                      GError **error)
{
    uint32_t first;

    if (!reading_open(reading, with_stacks, error) ||
        !view_find_event(reading->recording, unit, &first, error))
        return false;
    if (!reading->event_name)
        reading->event_index = first;
    return recording_event(reading->recording, reading->event_index)->kind == unit ||
           failure(error, "'%s' is not an IBS %s event; leave -e out, or use `domprof report`",
                   reading->event_name, unit == EVENT_IBS_OP ? "op" : "fetch");
}

bool reading_conclude(const struct reading *reading, GError **error)
{
    if (reading->recording->damage)
        return failure(error, "%s", reading->recording->damage);
    if (reading->recording->cut) {
        g_autofree char *warning = g_strconcat("warning: ", reading->recording->cut, nullptr);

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
    g_strfreev(reading->paths);
    g_free(reading->path);
}
