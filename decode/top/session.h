/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One run of `top`: waits for samples, keys and signals, and shows the result. */
#pragma once

#include "decode/top/feed.h"
#include "decode/top/recorder.h"

struct session {
    struct feed *feed;
    struct recorder *recorder; /* NULL unless it is top's own. The session ends with it. */
    const char *source;        /* For the first line. */
    uint64_t delay_ns;         /* Between refreshes; and the least that a snapshot shows. */
    uint64_t window_ns;
    bool needs_file; /* It is an error if the feed has none at the start. */
    bool is_snapshot;
};

/* From here on, signals wait for session_run(), so that none can get past the cleaning up. */
void session_hold_signals(void);
bool session_run(const struct session *session, GError **error);
