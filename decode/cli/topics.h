/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Each command's manners on a terminal, and its examples, for --help and so for the man pages. */
#pragma once

#include <stddef.h>
#include <stdio.h>

#define TOPIC_MAX_EXAMPLES 5

enum manners {
    SHOWS_PROGRESS = 1,
    USES_PAGER = 2,
};

struct example {
    const char *purpose;
    const char *command_line;
};

struct topic {
    const char *command;
    unsigned manners;
    struct example examples[TOPIC_MAX_EXAMPLES + 1]; /* Ends with a zeroed one. */
};

extern const struct topic all_topics[];
extern const size_t topic_count;

/* By the first word of `command`, such as "ibs op". An unknown command gets an empty topic. */
const struct topic *topic_find(const char *command);

void topic_print_examples(const struct topic *topic, FILE *stream);
