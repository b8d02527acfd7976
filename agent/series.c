/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/series.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define STAMP_PATTERN "^\\.\\d{8}T\\d{6}\\.\\d{3}Z$"

#define LEAST_FILE_BYTES (16U << 10)

/* With only --keep-size to go by, no file takes more than this part of it. */
#define FILES_IN_KEPT_SIZE 4U

struct unit {
    const char *name;
    double scale;
};

static const struct unit time_units[] = {
    {"s", 1e6}, {"m", 60e6}, {"min", 60e6}, {"h", 3600e6}, {"d", 86400e6}, {nullptr, 0},
};
static const struct unit size_units[] = {
    {"B", 1},        {"K", 0x1p10},   {"M", 0x1p20},   {"G", 0x1p30},
    {"T", 0x1p40},   {"k", 0x1p10},   {"g", 0x1p30},   {"KB", 0x1p10},
    {"MB", 0x1p20},  {"GB", 0x1p30},  {"TB", 0x1p40},  {"KiB", 0x1p10},
    {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}, {nullptr, 0},
};

/* 0 unless the text is a number with one of the units, and comes to `least` or more. */
static int64_t measure(const char *text, const struct unit *units, double least)
{
    char *end;
    const double number = g_ascii_strtod(text, &end);

    for (; units->name; units++)
        if (g_str_equal(end, units->name) && number * units->scale >= least &&
            number * units->scale < 0x1p62)
            return (int64_t)(number * units->scale);
    return 0;
}

static bool parse_switch(struct series_limits *limits, const char *text, GError **error)
{
    const int64_t time_us = measure(text, time_units, G_USEC_PER_SEC);
    const int64_t bytes = measure(text, size_units, LEAST_FILE_BYTES);

    if (time_us)
        limits->file_us = time_us;
    if (bytes)
        limits->file_bytes = bytes;
    return time_us || bytes ||
           misuse(error,
                  "--switch-output takes a time from 1s, such as 10m or 1h, or a size from 16K, "
                  "such as 64M; not '%s'",
                  text);
}

bool series_parse(struct series_limits *limits, const struct series_options *options,
                  GError **error)
{
    for (char **item = options->switch_output; item && *item; item++)
        if (!parse_switch(limits, *item, error))
            return false;
    if (options->keep_size &&
        !(limits->kept_bytes =
              measure(options->keep_size, size_units, FILES_IN_KEPT_SIZE * LEAST_FILE_BYTES)))
        return misuse(error, "--keep-size takes a size from 64K, such as 500M or 2G, not '%s'",
                      options->keep_size);
    if (options->keep_age &&
        !(limits->kept_us = measure(options->keep_age, time_units, G_USEC_PER_SEC)))
        return misuse(error, "--keep-age takes a time such as 12h or 7d, not '%s'",
                      options->keep_age);
    if (options->max_files && !g_ascii_string_to_unsigned(options->max_files, 10, 1, G_MAXUINT32,
                                                          &limits->kept_files, nullptr))
        return misuse(error, "--switch-max-files takes a number from 1, not '%s'",
                      options->max_files);

    if (!series_is_wanted(limits) && (limits->kept_bytes || limits->kept_us || limits->kept_files))
        return misuse(error,
                      "limits on old files need --switch-output, such as --switch-output 1m");
    if (limits->kept_bytes && limits->file_bytes > limits->kept_bytes / 2)
        return misuse(error,
                      "--keep-size must hold at least two files of the size in --switch-output");
    if (!limits->file_bytes)
        limits->file_bytes = limits->kept_bytes / FILES_IN_KEPT_SIZE;
    return true;
}

char *series_name(const char *stem, int64_t unix_us)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(unix_us / G_USEC_PER_SEC);
    g_autofree char *stamp = g_date_time_format(time, "%Y%m%dT%H%M%S");

    return g_strdup_printf("%s.%s.%03dZ", stem, stamp, (int)(unix_us / 1000 % 1000));
}

static int newest_first(const void *left, const void *right)
{
    return strcmp(*(char *const *)right, *(char *const *)left);
}

/* Only names that series_name() makes. */
static GPtrArray *list_series(const char *stem)
{
    const char *slash = strrchr(stem, '/');
    const char *base = slash ? slash + 1 : stem;
    g_autofree char *folder = g_path_get_dirname(stem);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, nullptr);
    g_autoptr(GRegex) stamp =
        g_regex_new(STAMP_PATTERN, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0, nullptr);
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);

    for (const char *name; entries && (name = g_dir_read_name(entries));)
        if (g_str_has_prefix(name, base) && g_regex_match(stamp, name + strlen(base), 0, nullptr))
            g_ptr_array_add(paths, g_strconcat(stem, name + strlen(base), nullptr));
    g_ptr_array_sort(paths, newest_first);
    return paths;
}

void series_prune(const char *stem, const char *current, const struct series_limits *limits)
{
    if (!limits->kept_files && !limits->kept_bytes && !limits->kept_us)
        return;

    g_autoptr(GPtrArray) paths = list_series(stem);
    const int64_t now_us = g_get_real_time();
    uint64_t files = 1, bytes = limits->file_bytes;

    for (unsigned int i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        struct stat status;

        if (g_str_equal(path, current) || lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        files++;
        bytes += status.st_size;
        if ((limits->kept_files && files > limits->kept_files) ||
            (limits->kept_bytes && bytes > limits->kept_bytes) ||
            (limits->kept_us &&
             now_us / G_USEC_PER_SEC - status.st_mtime > limits->kept_us / G_USEC_PER_SEC))
            unlink(path);
    }
}
