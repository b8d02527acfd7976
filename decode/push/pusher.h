/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Follows a folder of recordings: sends them to Pyroscope, and sums them up for Prometheus. */
#pragma once

#include "decode/push/client.h"

/* The options as typed. */
struct push_options {
    const char *folder;
    struct client_options client; /* Without a URL, nothing is sent. */
    char **labels;
    char *prometheus_path; /* Or NULL. */
    char *state_path;
    int queue_length, retries;
    int is_once;
};

/* Unless it is once, runs until SIGINT or SIGTERM. */
bool pusher_run(const struct push_options *options, GError **error);
