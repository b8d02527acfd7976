/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/top/page.h"

#include "decode/base/text.h"
#include "decode/top/notice.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define MIN_UNSEEN_SHARE 0.05
#define SNAPSHOT_WIDTH   80
#define MIN_FULL_HEIGHT  10 /* Below this, the summary makes room for rows. */
#define MIN_FRAME_HEIGHT 4  /* And below this, all else does. */

static const char *const help_lines[] = {
    "Enter, Right, l   open a row; on [all], the next level of all rows",
    "Backspace, Esc    go back; Left and h too",
    "Up, Down, k, j    move; PgUp, PgDn, Home, End, g and G too",
    "s, S              sort by the next or the previous column",
    "/                 show only rows with some text; Esc ends that",
    "p, Space          pause",
    "e                 switch to the next event",
    "q                 quit",
    "",
    "TOTAL%   for the timer, 100% is one busy CPU; else it is all of the event",
    "USER     the part of that in the guest's programs",
    "KERNEL   the part in the guest's kernel",
    "XEN      the part in Xen, on the guest's behalf",
    "WAIT     vCPUs that could have run, but had no CPU; 100% is one, all the time",
    "SHARE%   the row's part of [all]",
    "",
    "Lost samples are in no figure. Throttled ones count for their longer periods.",
};

struct pen {
    const struct canvas *canvas;
    unsigned line, column;
};

/* Text from text_printable() stays as it is. */
static char *for_canvas(const struct canvas *canvas, const char *untrusted)
{
    g_autofree char *printable = text_printable(untrusted);
    GString *text = g_string_new(nullptr);

    for (const char *next = printable; *next; next++) {
        if (canvas->is_ascii && !g_ascii_isprint(*next))
            g_string_append_printf(text, "\\x%02x", (unsigned char)*next);
        else
            g_string_append_c(text, *next);
    }
    return g_string_free(text, FALSE);
}

/* Ends text that is too wide with a tilde. */
static void cut(char *text, size_t width)
{
    char *end = text;

    if (text_width(text) <= width)
        return;
    for (size_t used = 0;; end = g_utf8_next_char(end)) {
        char character[8] = "";

        g_utf8_strncpy(character, end, 1);
        used += text_width(character);
        if (used >= width)
            break;
    }
    g_strlcpy(end, "~", width ? 2 : 1);
}

static size_t room_of(const struct pen *pen)
{
    const struct canvas *canvas = pen->canvas;

    return canvas->is_snapshot          ? SIZE_MAX
           : pen->line < canvas->height ? canvas->width - MIN(pen->column, canvas->width)
                                        : 0;
}

static void put(struct pen *pen, enum style style, const char *untrusted)
{
    g_autofree char *text = for_canvas(pen->canvas, untrusted);

    cut(text, room_of(pen));
    if (*text)
        pen->canvas->put(pen->line, pen->column, style, text);
    pen->column += text_width(text);
}

G_GNUC_PRINTF(3, 4) static void putf(struct pen *pen, enum style style, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    put(pen, style, text);
}

static void repeat(struct pen *pen, enum style style, char character, size_t count)
{
    g_autofree char *text = g_strnfill(MIN(count, room_of(pen)), character);

    put(pen, style, text);
}

static void put_cell(struct pen *pen, enum style style, const char *untrusted, size_t width,
                     bool is_right)
{
    g_autofree char *text = for_canvas(pen->canvas, untrusted);

    if (!pen->canvas->is_snapshot)
        cut(text, width);

    const size_t padding = width - MIN(width, text_width(text));

    repeat(pen, style, ' ', is_right ? padding : 0);
    put(pen, style, text);
    repeat(pen, style, ' ', is_right ? 0 : padding);
}

static void end_line(struct pen *pen)
{
    pen->line++;
    pen->column = 0;
}

static void draw_state(struct pen *pen, const struct browser *browser)
{
    static const char *const states[] = {
        [FEED_FIXED] = "",        [FEED_WAITING] = "starting, ",
        [FEED_LIVE] = "live, ",   [FEED_STALLED] = "STALLED, ",
        [FEED_ENDED] = "ENDED, ",
    };
    const struct recording *newest = feed_newest(browser->feed);
    const enum feed_state state = browser->feed->state;

    put(pen, STYLE_STRONG, "domprof top  ");
    if (newest) {
        putf(pen, STYLE_PLAIN, "%s%s%s, %u CPU%s  ", newest->host.name,
             *newest->host.xen_version ? ", Xen " : "", newest->host.xen_version,
             newest->host.cpu_count, newest->host.cpu_count == 1 ? "" : "s");
    }
    put(pen, browser->is_paused || state >= FEED_STALLED ? STYLE_WARNING : STYLE_PLAIN,
        browser->is_paused ? "PAUSED, " : states[state]);
    put(pen, STYLE_PLAIN, browser->source);
    end_line(pen);
}

static void draw_load(struct pen *pen, const struct browser *browser)
{
    static const char *const names[] = {
        [MODE_USER] = "user", [MODE_KERNEL] = "kernel", [MODE_XEN] = "Xen"};
    const struct overview *overview = &browser->overview;
    const double scale = browser_scale(browser).percent_per_weight;
    const uint64_t idle = overview->mode_weights[MODE_IDLE];

    putf(pen, STYLE_STRONG, "Busy %.1f%%", (double)(overview->weight - idle) * scale);
    for (enum mode mode = 0; mode < MODE_IDLE; mode++) {
        put(pen, STYLE_PLAIN, mode ? ", " : ": ");
        putf(pen, (enum style)mode, "%s %.1f%%", names[mode],
             (double)overview->mode_weights[mode] * scale);
    }
    if (overview->skipped)
        put(pen, STYLE_PLAIN, "  (recorded with --domain)");
    else
        putf(pen, STYLE_PLAIN, "  Idle %.1f%%", (double)idle * scale);
    end_line(pen);
}

/* Ticks that never came, as when interrupts were off for long, are not counted as lost. */
static double unseen_share(const struct browser *browser)
{
    const struct overview *overview = &browser->overview;
    const uint32_t cpus = feed_newest(browser->feed)->progress.sampled_cpus;

    if (!browser_counts_cpus(browser) || overview->lost || overview->skipped || cpus == 0)
        return 0;
    return 1 - (double)overview->weight / (double)overview->recorded_ns / cpus;
}

static void draw_sampling(struct pen *pen, const struct browser *browser)
{
    const struct overview *overview = &browser->overview;
    const struct recording *newest = feed_newest(browser->feed);
    const struct event *event = recording_event(newest, browser->feed->event_index);
    g_autofree char *label = recording_event_label(newest, browser->feed->event_index);

    put(pen, STYLE_PLAIN, label);
    if (event->kind == EVENT_TIMER && event->period && !newest->mixed_periods)
        putf(pen, STYLE_PLAIN, " at %.0f Hz", 1e9 / (double)event->period);
    putf(pen, STYLE_PLAIN, ", %s%.1f s: %" PRIu64 " samples, ",
         browser->feed->state == FEED_FIXED ? "" : "last ", (double)overview->recorded_ns / 1e9,
         overview->samples);
    putf(pen, overview->lost ? STYLE_WARNING : STYLE_PLAIN, "%" PRIu64 " lost", overview->lost);
    if (overview->lost)
        putf(pen, STYLE_WARNING, " (%.3g%%)",
             100 * (double)overview->lost / ((double)overview->lost + (double)overview->samples));
    if (overview->throttled_share > 0)
        putf(pen, STYLE_WARNING, ", %.3g%% throttled", 100 * overview->throttled_share);
    if (unseen_share(browser) >= MIN_UNSEEN_SHARE)
        putf(pen, STYLE_PLAIN, ", %.0f%% of the time unseen", 100 * unseen_share(browser));
    end_line(pen);
}

static void draw_summary(struct pen *pen, const struct browser *browser)
{
    draw_state(pen, browser);
    if (feed_newest(browser->feed)) {
        draw_load(pen, browser);
        draw_sampling(pen, browser);
    } else {
        put(pen, STYLE_PLAIN, "Waiting for the first samples...");
        end_line(pen);
        end_line(pen);
    }
}

static void draw_path(struct pen *pen, const struct browser *browser)
{
    static const char *const titles[] = {"Domains", "Tasks", "Functions", "Instructions"};
    const char *unit = browser_counts_cpus(browser) ? "100% = one CPU" : "100% = all samples";
    const GString *search = browser->searches[browser->level];

    put(pen, STYLE_STRONG, titles[browser->level]);
    for (enum level level = 0; level < browser->level; level++) {
        g_autofree char *title = row_title(browser->path[level]);

        putf(pen, STYLE_PLAIN, "%s%s", level ? " > " : " of ", title);
    }
    if (browser->feed->is_filtered)
        put(pen, STYLE_WARNING, " (filtered)");
    if (search->len > 0)
        putf(pen, STYLE_WARNING, " with '%s'", search->str);
    if (pen->column + 2 + strlen(unit) <= pen->canvas->width)
        put_cell(pen, STYLE_PLAIN, unit, pen->canvas->width - pen->column, true);
    end_line(pen);
}

/* Two spaces come before a name, and one before a figure. The first holds the selection's mark. */
static unsigned gap_before(const struct top_column *column)
{
    return column->is_right ? 1 : 2;
}

/* A narrow terminal drops the figures after the first, from the left, to keep the names. */
static void measure(const struct top_column *columns, unsigned page_width, unsigned *widths)
{
    unsigned needed = 0;
    unsigned stretch = 0;

    for (size_t i = 0; columns[i].heading; i++) {
        widths[i] = columns[i].width;
        needed += gap_before(&columns[i]) + widths[i];
        stretch += columns[i].stretch;
    }
    for (size_t i = 1; needed > page_width && columns[i].cell < CELL_KEY; i++) {
        needed -= gap_before(&columns[i]) + widths[i];
        widths[i] = 0;
    }
    for (size_t i = 0; needed < page_width && columns[i].heading; i++)
        widths[i] += (page_width - needed) * columns[i].stretch / MAX(stretch, 1);
}

static void draw_headings(struct pen *pen, const struct browser *browser, const unsigned *widths)
{
    const struct top_column *columns = level_columns[browser->level];

    for (size_t i = 0; columns[i].heading; i++) {
        const bool is_sorted = i == browser->sort_columns[browser->level];
        g_autofree char *heading = g_strconcat(is_sorted ? "*" : "", columns[i].heading, nullptr);

        if (widths[i] == 0)
            continue;
        repeat(pen, STYLE_HEADING, ' ', gap_before(&columns[i]));
        put_cell(pen, is_sorted ? STYLE_SORTED : STYLE_HEADING, heading, widths[i],
                 columns[i].is_right);
    }
    repeat(pen, STYLE_HEADING, ' ', pen->canvas->width - MIN(pen->column, pen->canvas->width));
    end_line(pen);
}

/* The whole width is the busy time of all rows, or one CPU if that is more. */
static void draw_bar(struct pen *pen, const struct row *row, struct scale scale, unsigned width)
{
    const double whole = MAX((double)scale.total_weight * scale.percent_per_weight, 100);
    const unsigned start = pen->column;
    double percent = 0;

    for (enum mode mode = 0; mode < MODE_IDLE; mode++) {
        percent += (double)row->mode_weights[mode] * scale.percent_per_weight;

        const unsigned end = start + (unsigned)lround(MIN(percent / whole, 1) * width);

        repeat(pen, (enum style)mode, (pen->canvas->has_colour ? "|||" : "ukx")[mode],
               end - MIN(pen->column, end));
    }
}

static enum style style_of(const struct top_column *column, const struct row *row)
{
    if (column->cell == CELL_MODE_WEIGHT)
        return (enum style)column->mode;
    if (row->is_total)
        return STYLE_STRONG;
    for (enum mode mode = 0; column->key == KEY_MODE && mode < MODE_IDLE; mode++) {
        if (row->mode_weights[mode])
            return (enum style)mode;
    }
    return STYLE_PLAIN;
}

static void draw_row(struct pen *pen, const struct browser *browser, uint32_t place,
                     const unsigned *widths)
{
    const struct top_column *columns = level_columns[browser->level];
    const struct row *row = browser->shown->pdata[place];
    const bool is_selected = place == browser->cursor && !pen->canvas->is_snapshot;
    const enum style gap_style = is_selected ? STYLE_SELECTED : STYLE_PLAIN;

    for (size_t i = 0; columns[i].heading; i++) {
        g_autofree char *text = column_text(&columns[i], row, browser_scale(browser));

        if (widths[i] == 0)
            continue;
        repeat(pen, gap_style, is_selected && i == 0 ? '>' : ' ', gap_before(&columns[i]));
        if (columns[i].cell != CELL_BAR)
            put_cell(pen, is_selected ? STYLE_SELECTED : style_of(&columns[i], row), text,
                     widths[i], columns[i].is_right);
        else if (!pen->canvas->is_snapshot)
            draw_bar(pen, row, browser_scale(browser), widths[i]);
    }
    end_line(pen);
}

static void draw_status(struct pen *pen, const struct browser *browser)
{
    const char *trouble = browser->feed->state == FEED_WAITING && browser->feed->is_awaited
                              ? nullptr
                              : feed_trouble(browser->feed);
    const char *message = notice_get() ? notice_get() : trouble ? trouble : browser->remark;

    if (browser->is_typing)
        putf(pen, STYLE_STRONG, "Search: %s_", browser->searches[browser->level]->str);
    else if (message)
        put(pen, message == browser->remark ? STYLE_PLAIN : STYLE_WARNING, message);
    else
        put(pen, STYLE_PLAIN,
            "? help  q quit  Enter open  Esc back  s sort  / search  p pause  e event");
}

static void draw_help(struct pen *pen)
{
    put(pen, STYLE_STRONG, "domprof top: any key goes back");
    end_line(pen);
    for (size_t i = 0; i < G_N_ELEMENTS(help_lines); i++) {
        end_line(pen);
        put(pen, STYLE_PLAIN, help_lines[i]);
    }
}

void page_draw(struct browser *browser, const struct canvas *canvas)
{
    const bool is_framed = canvas->is_snapshot || canvas->height >= MIN_FRAME_HEIGHT;
    struct pen pen = {.canvas = canvas};
    unsigned widths[LEVEL_MAX_COLUMNS] = {};

    if (browser->shows_help) {
        draw_help(&pen);
        return;
    }
    measure(level_columns[browser->level], canvas->width, widths);
    if (canvas->is_snapshot || canvas->height >= MIN_FULL_HEIGHT)
        draw_summary(&pen, browser);
    if (is_framed) {
        draw_path(&pen, browser);
        draw_headings(&pen, browser, widths);
    }
    browser_fit(browser,
                canvas->is_snapshot ? browser->shown->len : canvas->height - pen.line - is_framed);
    for (uint32_t i = 0; i < browser->page_rows && browser->first + i < browser->shown->len; i++)
        draw_row(&pen, browser, browser->first + i, widths);
    if (is_framed && !canvas->is_snapshot)
        draw_status(&(struct pen){canvas, canvas->height - 1, 0}, browser);
}

/* Spaces wait for the text after them, so that no line ends in any. */
static void print_piece(unsigned line, unsigned column, enum style, const char *text)
{
    static unsigned printed_line, printed_column;
    g_autofree char *trimmed = g_strchomp(g_strdup(text));

    if (!*trimmed)
        return;
    for (; printed_line < line; printed_line++, printed_column = 0)
        putchar('\n');
    printf("%*s%s", (int)(column - printed_column), "", trimmed);
    printed_column = column + text_width(trimmed);
}

void page_print(struct browser *browser)
{
    page_draw(browser,
              &(struct canvas){.width = SNAPSHOT_WIDTH, .is_snapshot = true, .put = print_piece});
    putchar('\n');
}
