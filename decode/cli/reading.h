/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the commands that read a recording share: its name, the event, filters and the format. */
#pragma once

#include "decode/cli/command.h"
#include "decode/lookup/lookup.h"
#include "decode/report/dictionary.h"
#include "decode/report/filter.h"

/* A zeroed one is ready for reading_parse_options(). */
typedef struct reading {
    bool takes_symbol;      /* As the argument, which then stands for --sym. */
    bool has_own_format;    /* The command's own options have --format. */
    const char *files_help; /* If the arguments are recordings, as with -i; else NULL. */
    bool offers_html;
    /* Callers are shown by name alone, unless a key asks for addresses. See
     * recording_place_strays(). */
    bool ignores_caller_addresses, has_address_key;
    struct lookup_request names;
    char **paths;     /* Files and folders, or NULL for the default. */
    char *path;       /* The first of them. */
    char *event_name; /* NULL without -e. */
    enum output_format format;
    bool wants_html; /* The format is then text. */
    struct filter_request request;

    /* Set by reading_open(). */
    struct recording *recording;
    struct lookup *lookup;
    uint32_t event_index; /* The first, without -e. */
    struct filter filter;
} Reading;

/* Parses the shared options, and the command's own. */
bool reading_parse_options(struct reading *reading, int argc, const char **argv,
                           const struct poptOption *own_options, bool offers_csv, GError **error);
/* Notes that the key will be shown, so that reading_open() looks up what it needs. */
void reading_want_key(struct reading *reading, enum key_index key);
bool reading_open(struct reading *reading, bool with_stacks, GError **error);
/* Without -e, the unit's first event is the one. */
bool reading_open_ibs(struct reading *reading, enum event_kind unit, bool with_stacks,
                      GError **error);
/* Comes after the output: warns if the recording was cut, and fails if it was damaged. */
bool reading_conclude(const struct reading *reading, GError **error);

void reading_clear(struct reading *reading);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)
