/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/top/browser.h"

#include "decode/top/notice.h"

#include <string.h>

#define MAX_SEARCH_BYTES 200
#define CONTROL(letter)  ((letter) & 0x1f)

bool browser_counts_cpus(const struct browser *browser)
{
    const struct recording *newest = feed_newest(browser->feed);

    return !newest || (browser->overview.recorded_ns > 0 &&
                       recording_event(newest, browser->feed->event_index)->kind == EVENT_TIMER);
}

struct scale browser_scale(const struct browser *browser)
{
    const uint64_t whole =
        browser_counts_cpus(browser) ? browser->overview.recorded_ns : browser->overview.weight;
    const struct row *total = browser->rows->items->pdata[0];

    return (struct scale){whole ? 100 / (double)whole : 0, total->weight};
}

static bool is_found(const struct browser *browser, const struct row *row)
{
    const GString *search = browser->searches[browser->level];

    if (search->len == 0)
        return true;
    for (const struct top_column *column = level_columns[browser->level]; column->heading;
         column++) {
        g_autofree char *text = column->cell >= CELL_KEY && !row->is_total
                                    ? column_text(column, row, browser_scale(browser))
                                    : nullptr;

        if (text && strcasestr(text, search->str))
            return true;
    }
    return false;
}

static int compare_rows(const void *left, const void *right, void *column)
{
    const struct row *a = *(struct row *const *)left;
    const struct row *b = *(struct row *const *)right;

    return a->is_total || b->is_total ? b->is_total - a->is_total : column_compare(column, a, b);
}

static void select_row(struct browser *browser, int64_t place)
{
    if (browser->shown->len == 0)
        return;
    browser->cursor = CLAMP(place, 0, (int64_t)browser->shown->len - 1);
    row_free(browser->path[browser->level]);
    browser->path[browser->level] = row_new_like(browser->shown->pdata[browser->cursor]);
}

static void arrange(struct browser *browser)
{
    const enum level level = browser->level;
    const struct row *selected = rows_add(browser->rows, browser->path[level]);
    guint place = 0;

    g_ptr_array_set_size(browser->shown, 0);
    for (uint32_t i = 0; i < browser->rows->items->len; i++) {
        if (is_found(browser, browser->rows->items->pdata[i]))
            g_ptr_array_add(browser->shown, browser->rows->items->pdata[i]);
    }
    g_ptr_array_sort_with_data(browser->shown, compare_rows,
                               (void *)&level_columns[level][browser->sort_columns[level]]);
    select_row(browser, g_ptr_array_find(browser->shown, selected, &place) ? place : 0);
}

static void build_rows(struct browser *browser)
{
    rows_free(browser->rows);
    browser->rows = rows_build(browser->feed, browser->level, browser->path);
    /* The selected row stays while it has no samples. */
    rows_add(browser->rows, browser->path[browser->level]);
    browser->remark = nullptr;
    if (browser->level == LEVEL_INSTRUCTIONS && !browser->path[LEVEL_FUNCTIONS]->is_total)
        browser->remark = code_annotate(&browser->code, browser->feed, browser->rows, notice_set);
    arrange(browser);
}

void browser_refresh(struct browser *browser)
{
    browser->overview = overview_of(browser->feed);
    build_rows(browser);
}

static void reset_level(struct browser *browser, enum level level)
{
    row_free(browser->path[level]);
    browser->path[level] = row_new_like(&(struct row){.level = level, .is_total = true});
    g_string_truncate(browser->searches[level], 0);
}

struct browser *browser_new(struct feed *feed, const char *source)
{
    struct browser *browser = g_new0(struct browser, 1);

    browser->feed = feed;
    browser->source = source;
    browser->shown = g_ptr_array_new();
    for (enum level level = 0; level < LEVEL_COUNT; level++) {
        browser->searches[level] = g_string_new(nullptr);
        reset_level(browser, level);
    }
    browser_refresh(browser);
    return browser;
}

static void sort_by_next(struct browser *browser, int step)
{
    const struct top_column *columns = level_columns[browser->level];
    size_t *place = &browser->sort_columns[browser->level];

    do
        *place = (*place + LEVEL_MAX_COLUMNS + step) % LEVEL_MAX_COLUMNS;
    while (!columns[*place].sorts);
    arrange(browser);
}

/* Code reads in the order of its addresses, starting at the hottest instruction. */
static void open_listing(struct browser *browser)
{
    if (browser->shown->len < 2 || !browser->code.listing.path)
        return;
    select_row(browser, 1);
    sort_by_next(browser, 1);
    browser->first = browser->cursor - MIN(browser->cursor, browser->page_rows / 2);
}

static void descend(struct browser *browser)
{
    if (browser->level == LEVEL_INSTRUCTIONS || browser->shown->len == 0)
        return;
    reset_level(browser, ++browser->level);
    browser->first = 0;
    browser->sort_columns[LEVEL_INSTRUCTIONS] = 0;
    code_clear(&browser->code);
    build_rows(browser);
    open_listing(browser);
}

static void go_back(struct browser *browser, bool ends_search)
{
    GString *search = browser->searches[browser->level];

    if (search->len > 0 && (ends_search || browser->level == LEVEL_DOMAINS)) {
        g_string_truncate(search, 0);
        arrange(browser);
    } else if (browser->level > LEVEL_DOMAINS) {
        browser->level--;
        browser->first = 0;
        build_rows(browser);
    }
}

static void switch_event(struct browser *browser)
{
    const struct recording *newest = feed_newest(browser->feed);

    if (!newest || newest->events->len == 1) {
        notice_set("there is no other event; -e takes a comma list");
        return;
    }
    browser->feed->event_index = (browser->feed->event_index + 1) % newest->events->len;
    browser_refresh(browser);
}

/* Returns whether the key was part of the search. */
static bool type_search(struct browser *browser, int key)
{
    GString *search = browser->searches[browser->level];

    if (key == PRESS_ENTER || key == PRESS_ESCAPE || (key == PRESS_BACKSPACE && search->len == 0)) {
        browser->is_typing = false;
        if (key == PRESS_ESCAPE)
            g_string_truncate(search, 0);
    } else if (key == PRESS_BACKSPACE) {
        const char *last = g_utf8_find_prev_char(search->str, search->str + search->len);

        g_string_truncate(search, last ? last - search->str : 0);
    } else if (key < ' ' || key >= PRESS_UP) {
        return false;
    } else if (search->len < MAX_SEARCH_BYTES) {
        g_string_append_c(search, (char)key);
    }
    arrange(browser);
    return true;
}

/* Returns whether the key was one that moves the selection. */
static bool move_selection(struct browser *browser, int key)
{
    const int64_t page = MAX(browser->page_rows, 1);
    const int64_t all = browser->shown->len;
    const struct {
        int keys[3];
        int64_t step;
    } moves[] = {
        {{PRESS_UP, 'k', CONTROL('p')}, -1},
        {{PRESS_DOWN, 'j', CONTROL('n')}, 1},
        {{PRESS_PAGE_UP, CONTROL('b'), CONTROL('u')}, -page},
        {{PRESS_PAGE_DOWN, CONTROL('f'), CONTROL('d')}, page},
        {{PRESS_HOME, 'g', CONTROL('a')}, -all},
        {{PRESS_END, 'G', CONTROL('e')}, all},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(moves); i++) {
        if (key == moves[i].keys[0] || key == moves[i].keys[1] || key == moves[i].keys[2]) {
            select_row(browser, browser->cursor + moves[i].step);
            return true;
        }
    }
    return false;
}

void browser_press(struct browser *browser, int key)
{
    notice_set(nullptr);
    if (browser->shows_help) {
        browser->shows_help = false;
        return;
    }
    if ((browser->is_typing && type_search(browser, key)) || move_selection(browser, key) ||
        browser->is_typing)
        return;
    switch (key) {
    case PRESS_ENTER:
    case PRESS_RIGHT:
    case 'l':
        descend(browser);
        break;
    case PRESS_BACKSPACE:
    case PRESS_ESCAPE:
    case PRESS_LEFT:
    case 'h':
        go_back(browser, key == PRESS_ESCAPE);
        break;
    case 's':
    case '>':
        sort_by_next(browser, 1);
        break;
    case 'S':
    case '<':
        sort_by_next(browser, -1);
        break;
    case '/':
        browser->is_typing = true;
        g_string_truncate(browser->searches[browser->level], 0);
        arrange(browser);
        break;
    case 'p':
    case ' ':
        browser->is_paused = !browser->is_paused && browser->feed->state != FEED_FIXED;
        break;
    case 'e':
        switch_event(browser);
        break;
    case '?':
        browser->shows_help = true;
        break;
    case 'q':
        browser->is_done = true;
        break;
    default:
        break;
    }
}

void browser_fit(struct browser *browser, uint32_t page_rows)
{
    const uint32_t count = browser->shown->len;
    const uint32_t through_cursor = browser->cursor + 1;

    browser->page_rows = page_rows;
    browser->first = MAX(browser->first, through_cursor - MIN(through_cursor, page_rows));
    browser->first = MIN(browser->first, browser->cursor);
    browser->first = MIN(browser->first, count - MIN(count, page_rows));
}

void browser_free(struct browser *browser)
{
    for (enum level level = 0; level < LEVEL_COUNT; level++) {
        row_free(browser->path[level]);
        g_string_free(browser->searches[level], TRUE);
    }
    code_clear(&browser->code);
    rows_free(browser->rows);
    g_ptr_array_unref(browser->shown);
    g_free(browser);
}
