/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the user is in `top`, and what each key does. This knows no terminal. */
#pragma once

#include "decode/top/code.h"
#include "decode/top/columns.h"

/* Other keys are the bytes that they send. */
enum press {
    PRESS_ESCAPE = 0x1b,
    PRESS_UP = 0x100,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_ENTER,
    PRESS_BACKSPACE,
};

struct browser {
    struct feed *feed;
    const char *source; /* Where the samples come from, in words. */
    struct overview overview;

    enum level level;
    struct row *path[LEVEL_COUNT]; /* The values of each level's selected row. */
    size_t sort_columns[LEVEL_COUNT];
    GString *searches[LEVEL_COUNT];

    struct rows *rows;
    GPtrArray *shown;   /* Of those, the ones that the search finds, in order. */
    uint32_t cursor;    /* In `shown`, unless that is empty. */
    uint32_t first;     /* Likewise: the row at the top of the page. */
    uint32_t page_rows; /* How many fit. */
    const char *remark; /* On the rows, or NULL. */
    struct code code;

    bool is_paused, is_typing, shows_help, is_done;
};

/* Borrows both. */
struct browser *browser_new(struct feed *feed, const char *source);
/* After the feed has changed. */
void browser_refresh(struct browser *browser);
/* Takes an enum press, or a byte. */
void browser_press(struct browser *browser, int key);
/* Scrolls so that the selection is on a page of so many rows. */
void browser_fit(struct browser *browser, uint32_t page_rows);

/* True for the timer, whose 100% is one CPU. Otherwise it is all of the event. */
bool browser_counts_cpus(const struct browser *browser);
struct scale browser_scale(const struct browser *browser);

void browser_free(struct browser *browser);
