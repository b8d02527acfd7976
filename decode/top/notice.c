/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/top/notice.h"

#include <glib.h>

#define SHOWN_US (10 * G_TIME_SPAN_SECOND)

static char *notice;
static int64_t set_us;

void notice_set(const char *message)
{
    g_free(notice);
    notice = g_strdup(message);
    set_us = g_get_monotonic_time();
}

const char *notice_get(void)
{
    return g_get_monotonic_time() - set_us < SHOWN_US ? notice : nullptr;
}
