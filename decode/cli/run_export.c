/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/cli/commands.h"
#include "decode/cli/reading.h"
#include "decode/export/destination.h"
#include "decode/export/export.h"
#include "decode/export/gzip.h"
#include "decode/html/html.h"

#include <errno.h>

#define FORMAT_NAMES "html, pprof, folded, firefox or perf"
#define GZIP_ENDING  ".gz"

struct export_format {
    const char *name;
    const char *endings[4]; /* Of a file's name, before any GZIP_ENDING. */
    bool (*write)(const struct export_source *source, FILE *stream, GError **error);
    unsigned needs; /* enum destination_needs */
    bool is_gzipped;
};

enum {
    HTML,
    PPROF,
    FOLDED,
    FIREFOX,
    PERF
};

static const struct export_format formats[] = {
    [HTML] = {"html", {".html", ".htm"}, nullptr, 0, false},
    [PPROF] = {"pprof", {".pprof", ".pb", ".prof"}, export_pprof, 0, true},
    [FOLDED] = {"folded", {".folded", ".collapsed"}, export_folded, 0, false},
    [FIREFOX] = {"firefox", {".json"}, export_firefox, 0, false},
    [PERF] = {"perf",
              {".perf", "perf.data"},
              export_perf,
              DESTINATION_BINARY | DESTINATION_SEEKABLE,
              false},
};

static bool has_ending(const struct export_format *format, const char *path)
{
    for (const char *const *ending = format->endings; *ending; ending++) {
        if (g_str_has_suffix(path, *ending))
            return true;
    }
    return false;
}

/* `name` may be NULL. */
static const struct export_format *choose_format(const char *name, const char *path,
                                                 bool *is_gzipped, GError **error)
{
    g_autofree char *lower = g_ascii_strdown(path, -1);

    *is_gzipped = g_str_has_suffix(lower, GZIP_ENDING);
    if (*is_gzipped)
        lower[strlen(lower) - strlen(GZIP_ENDING)] = '\0';
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (name ? g_ascii_strcasecmp(name, formats[i].name) == 0
                 : has_ending(&formats[i], lower)) {
            *is_gzipped |= formats[i].is_gzipped;
            return &formats[i];
        }
    }
    if (name)
        (void)misuse(error, "--format takes " FORMAT_NAMES ", and not '%s'", name);
    else
        (void)misuse(error, "the name '%s' tells no format; add --format with " FORMAT_NAMES, path);
    return nullptr;
}

static bool write_format(const struct export_format *format, struct reading *reading, FILE *stream,
                         GError **error)
{
    const struct export_source source = {
        .recording = reading->recording,
        .filter = &reading->filter,
        .event_index = format == &formats[PERF] && !reading->event_name ? EXPORT_ALL_EVENTS
                                                                        : reading->event_index,
    };

    return format == &formats[HTML] ? html_export(reading, stream, error)
                                    : format->write(&source, stream, error);
}

static bool write_gzipped(const struct export_format *format, struct reading *reading, FILE *target,
                          GError **error)
{
    FILE *stream = gzip_open(target);
    const bool ok = write_format(format, reading, stream, error);

    if (fclose(stream) == 0 || !ok || errno == EPIPE)
        return ok;
    return failure(error, "cannot write the output: %s", g_strerror(errno));
}

bool run_export(int argc, const char **argv, GError **error)
{
    g_auto(Reading) reading = {.has_own_format = true, .names.wants_symbols = true};
    g_autofree char *name = nullptr;
    g_autofree char *path = nullptr;
    g_auto(Destination) destination = {};
    int wants_lines = 0;
    bool is_gzipped;
    const struct poptOption options[] = {
        {"output", 'o', POPT_ARG_STRING, &path, 0, "the file to write, or - for standard output",
         "FILE"},
        {"format", 0, POPT_ARG_STRING, &name, 0,
         FORMAT_NAMES " (default: by the ending .html, .pprof, .folded, .json or .perf)", "FORMAT"},
        {"lines", 0, POPT_ARG_NONE, &wants_lines, 0,
         "look up each frame's source line, for pprof and firefox", nullptr},
        POPT_TABLEEND,
    };

    if (!reading_parse_options(&reading, argc, argv, options, false, error))
        return false;
    if (!path || !*path)
        return misuse(error, "name the file to write, as in `domprof export -o profile.html`");

    const struct export_format *format = choose_format(name, path, &is_gzipped, error);

    if (!format)
        return false;
    if (format == &formats[PERF] && is_gzipped)
        return misuse(error, "perf cannot read a gzipped file; leave " GZIP_ENDING " out");
    if (format == &formats[PERF] && reading.names.wants_inlined)
        return misuse(error, "perf finds inlined functions itself; leave --inline out");
    if (wants_lines)
        reading_want_key(&reading, KEY_SRCLINE);
    reading.ignores_caller_addresses = format != &formats[PERF];
    return destination_open(&destination, path,
                            format->needs | (is_gzipped ? DESTINATION_BINARY : 0), error) &&
           reading_open(&reading, true, error) &&
           (is_gzipped ? write_gzipped : write_format)(format, &reading, destination.stream,
                                                       error) &&
           destination_commit(&destination, error) && reading_conclude(&reading, error);
}
