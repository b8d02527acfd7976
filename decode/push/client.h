/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes single requests to a Pyroscope server, and says what their answers mean. */
#pragma once

#include "decode/base/error.h"

/* The options as typed. All but the URL may be NULL. */
struct client_options {
    char *url, *tenant;
    char *basic_auth_path, *bearer_token_path, *ca_path;
    int timeout_s;
};

enum verdict {
    VERDICT_TAKEN,
    VERDICT_RETRY,   /* No answer, or 408, 429 or 5xx. */
    VERDICT_REFUSED, /* For the sake of this profile. */
    VERDICT_BARRED,  /* As every profile will be: the URL or the credentials are wrong. */
};

struct answer {
    enum verdict verdict;
    int64_t retry_after_s; /* 0 unless the server named a time. */
};

typedef struct client Client; /* For g_autoptr(). */

struct client *client_new(const struct client_options *options, GError **error);
/* Sets *error, which holds no credentials, unless the profile was taken. */
struct answer client_post(struct client *client, GBytes *request, GError **error);
/* Accepts NULL. */
void client_free(struct client *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Client, client_free)
