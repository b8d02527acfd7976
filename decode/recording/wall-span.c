/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/recording/wall-span.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#define NS_PER_SECOND   1000000000ULL
#define SECONDS_PER_DAY 86400U
#define LAST_YEAR       2500 /* Nanoseconds since 1970 fill 64 bits soon after. */

static bool parse_date(const char *text, struct wall_time *time)
{
    g_autoptr(GTimeZone) local = g_time_zone_new_local();
    /* GLib insists on a time with seconds. It also takes no zone after a space. */
    g_autoptr(GRegex) form = g_regex_new("^(\\d{4}-?\\d\\d-?\\d\\d)(?:[T ](\\d\\d(:?)\\d\\d)"
                                         "(:?\\d\\d(?:\\.\\d+)?)? ?(Z|UTC|[-+][\\d:]+)?)?$",
                                         G_REGEX_RAW, 0, nullptr);
    g_autoptr(GMatchInfo) match = nullptr;

    if (!g_regex_match(form, text, 0, &match))
        return false;

    const int count = g_match_info_get_match_count(match);
    g_auto(GStrv) parts = g_match_info_fetch_all(match);
    const char *no_seconds = count > 3 && !*parts[3] ? "00" : ":00";
    const char *zone = count <= 5 ? "" : g_str_equal(parts[5], "UTC") ? "Z" : parts[5];
    g_autofree char *whole =
        g_strconcat(parts[1], "T", count > 2 ? parts[2] : "00:00",
                    count > 4 && *parts[4] ? parts[4] : no_seconds, zone, nullptr);
    g_autoptr(GDateTime) date = g_date_time_new_from_iso8601(whole, local);

    if (!date || g_date_time_to_unix(date) < 0 || g_date_time_get_year(date) > LAST_YEAR)
        return false;
    *time = (struct wall_time){WALL_UNIX, g_date_time_to_unix(date) * NS_PER_SECOND +
                                              g_date_time_get_microsecond(date) * 1000ULL};
    return true;
}

static bool parse_clock(const char *text, struct wall_time *time)
{
    if (!g_regex_match_simple("^\\d\\d?:\\d\\d(:\\d\\d(\\.\\d+)?)?Z?$", text, G_REGEX_RAW, 0))
        return false;

    const bool is_utc = g_str_has_suffix(text, "Z");
    g_autofree char *on_first_day =
        g_strconcat("1970-01-01T", text[1] == ':' ? "0" : "", text, is_utc ? "" : "Z", nullptr);

    if (!parse_date(on_first_day, time))
        return false;
    time->kind = is_utc ? WALL_UTC_CLOCK : WALL_LOCAL_CLOCK;
    return true;
}

static bool parse_ago(const char *text, struct wall_time *time)
{
    static const char units[] = "SMHD";
    static const double unit_seconds[] = {1, 60, 3600, SECONDS_PER_DAY};
    const uint64_t now_ns = g_get_real_time() * 1000ULL;
    double ago_ns = 0;

    if (!g_str_equal(text, "NOW")) {
        char *unit;

        if (!g_regex_match_simple("^-\\d+(\\.\\d+)?(S|M|MIN|H|D)$", text, G_REGEX_RAW, 0))
            return false;
        ago_ns = g_ascii_strtod(text + 1, &unit) * NS_PER_SECOND;
        ago_ns *= unit_seconds[strchr(units, *unit) - units];
    }
    *time = (struct wall_time){WALL_UNIX, ago_ns < (double)now_ns ? now_ns - llround(ago_ns) : 0};
    return true;
}

bool wall_time_parse(const char *text, struct wall_time *time)
{
    g_autofree char *upper = g_ascii_strup(text, -1);

    return parse_ago(upper, time) || parse_clock(upper, time) || parse_date(upper, time);
}

bool wall_span_is_open(const struct wall_span *span)
{
    return span->from.kind == WALL_OPEN && span->to.kind == WALL_OPEN;
}

static bool is_clock(struct wall_time time)
{
    return time.kind == WALL_LOCAL_CLOCK || time.kind == WALL_UTC_CLOCK;
}

bool wall_span_needs_day(const struct wall_span *span)
{
    return is_clock(span->from) || is_clock(span->to);
}

static GDateTime *local_date(uint64_t unix_ns)
{
    return g_date_time_new_from_unix_local((int64_t)(unix_ns / NS_PER_SECOND));
}

/* When the clock shows a time, so many days after the day of `unix_ns`. */
static struct wall_time on_day(struct wall_time clock, uint64_t unix_ns, int days)
{
    g_autoptr(GTimeZone) zone =
        clock.kind == WALL_UTC_CLOCK ? g_time_zone_new_utc() : g_time_zone_new_local();
    g_autoptr(GDateTime) moment = local_date(unix_ns);
    g_autoptr(GDateTime) in_zone = g_date_time_to_timezone(moment, zone);
    g_autoptr(GDateTime) day = g_date_time_add_days(in_zone, days);
    const int seconds = (int)(clock.ns / NS_PER_SECOND);
    g_autoptr(GDateTime) date = g_date_time_new(
        zone, g_date_time_get_year(day), g_date_time_get_month(day),
        g_date_time_get_day_of_month(day), seconds / 3600, seconds / 60 % 60, seconds % 60);

    return (struct wall_time){WALL_UNIX, MAX(g_date_time_to_unix(date), 0) * NS_PER_SECOND +
                                             clock.ns % NS_PER_SECOND};
}

static struct wall_time last_until(struct wall_time clock, uint64_t unix_ns)
{
    const struct wall_time same_day = on_day(clock, unix_ns, 0);

    return same_day.ns <= unix_ns ? same_day : on_day(clock, unix_ns, -1);
}

static struct wall_time first_after(struct wall_time clock, uint64_t unix_ns)
{
    const struct wall_time same_day = on_day(clock, unix_ns, 0);

    return same_day.ns > unix_ns ? same_day : on_day(clock, unix_ns, 1);
}

/* A time soon after a short recording's end means that day, and not the day before. */
static struct wall_time last_near(struct wall_time clock, uint64_t start_unix_ns,
                                  uint64_t end_unix_ns)
{
    const struct wall_time last = last_until(clock, end_unix_ns);

    return last.ns + SECONDS_PER_DAY / 2 * NS_PER_SECOND < start_unix_ns
               ? first_after(clock, end_unix_ns)
               : last;
}

void wall_span_pick_day(struct wall_span *span, uint64_t start_unix_ns, uint64_t end_unix_ns)
{
    if (is_clock(span->from) && span->to.kind == WALL_OPEN)
        span->from = last_near(span->from, start_unix_ns, end_unix_ns);
    else if (is_clock(span->from))
        span->from = last_until(span->from, is_clock(span->to) ? end_unix_ns : span->to.ns);
    if (is_clock(span->to))
        span->to = span->from.kind == WALL_OPEN ? last_near(span->to, start_unix_ns, end_unix_ns)
                                                : first_after(span->to, span->from.ns);
}

char *wall_time_text(uint64_t unix_ns)
{
    g_autoptr(GDateTime) date = local_date(unix_ns);

    return g_date_time_format(date, "%FT%T%:z");
}

char *wall_span_miss_text(const struct wall_span *span, const char *path, uint64_t start_unix_ns,
                          uint64_t end_unix_ns)
{
    g_autofree char *start = wall_time_text(start_unix_ns);
    g_autofree char *end = wall_time_text(end_unix_ns);
    g_autofree char *from = span->from.kind == WALL_OPEN ? nullptr : wall_time_text(span->from.ns);
    g_autofree char *to = span->to.kind == WALL_OPEN ? nullptr : wall_time_text(span->to.ns);

    return g_strdup_printf("%s has nothing in --time%s%s%s%s; it runs from %s to %s", path,
                           from ? " from " : "", from ? from : "", to ? " to " : "", to ? to : "",
                           start, end);
}
