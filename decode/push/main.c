/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The program domprof-push, which stands apart because libcurl is slow to load. */
#include "decode/cli/command.h"
#include "decode/push/parcel.h"
#include "decode/push/pusher.h"

#include <stdlib.h>

typedef struct push_options PushOptions;

static void clear_options(struct push_options *options)
{
    g_free(options->client.url);
    g_free(options->client.tenant);
    g_free(options->client.basic_auth_path);
    g_free(options->client.bearer_token_path);
    g_free(options->client.ca_path);
    g_strfreev(options->labels);
    g_free(options->prometheus_path);
    g_free(options->state_path);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PushOptions, clear_options)

/* Each folder has its own for each server and tenant. systemd sets STATE_DIRECTORY. */
static char *default_state_path(const struct push_options *options)
{
    const struct client_options *client = &options->client;
    const char *given = g_getenv("STATE_DIRECTORY");
    g_autofree char *folder = realpath(options->folder, nullptr);
    g_autofree char *job = g_strjoin("\n", folder ? folder : options->folder,
                                     client->url ? client->url : "", client->tenant, nullptr);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, job, -1);
    g_autofree char *name = g_strdup_printf("push-%.16s.state", hash);

    return given ? g_build_filename(given, name, nullptr)
                 : g_build_filename(g_get_user_state_dir(), "domprof", name, nullptr);
}

static bool check_options(const struct push_options *options, GError **error)
{
    if (!options->client.url && !options->prometheus_path)
        return misuse(error, "say where to: with --pyroscope URL, --prometheus FILE or both");
    if (options->prometheus_path && !g_str_has_suffix(options->prometheus_path, ".prom"))
        return misuse(error, "node_exporter reads only files whose names end in .prom; name such a "
                             "file with --prometheus");
    if (options->queue_length < 1 || options->client.timeout_s < 1 || options->retries < 0)
        return misuse(error, "--queue and --timeout take at least 1, and --retries at least 0");
    if (!g_file_test(options->folder, G_FILE_TEST_IS_DIR))
        return failure(error,
                       "%s is no folder; name the one that `domprof record --switch-output` "
                       "writes to",
                       options->folder);
    return parcel_check_labels(options->labels, error);
}

static bool push(int argc, const char **argv, GError **error)
{
    g_auto(PushOptions) options = {.client.timeout_s = 10, .queue_length = 60, .retries = 10};
    g_auto(GStrv) folders = nullptr;
    const unsigned number = POPT_ARG_INT | POPT_ARGFLAG_SHOW_DEFAULT;
    const struct poptOption sending[] = {
        {"tenant", 0, POPT_ARG_STRING, &options.client.tenant, 0, "for X-Scope-OrgID", "NAME"},
        {"label", 0, POPT_ARG_ARGV, &options.labels, 0, "one more label for every profile",
         "NAME=VALUE"},
        {"basic-auth-file", 0, POPT_ARG_STRING, &options.client.basic_auth_path, 0,
         "a file that holds USER:PASSWORD", "FILE"},
        {"bearer-token-file", 0, POPT_ARG_STRING, &options.client.bearer_token_path, 0,
         "a file that holds a token", "FILE"},
        {"ca-file", 0, POPT_ARG_STRING, &options.client.ca_path, 0,
         "certificates of the server's authority", "FILE"},
        {"queue", 0, number, &options.queue_length, 0, "recordings that may wait", "COUNT"},
        {"retries", 0, number, &options.retries, 0, "for each profile", "COUNT"},
        {"timeout", 0, number, &options.client.timeout_s, 0, "for each request", "SECONDS"},
        POPT_TABLEEND,
    };
    const struct poptOption table[] = {
        {"pyroscope", 0, POPT_ARG_STRING, &options.client.url, 0, "send profiles to this server",
         "URL"},
        {"prometheus", 0, POPT_ARG_STRING, &options.prometheus_path, 0,
         "keep totals in this file, for node_exporter", "FILE.prom"},
        {"once", 0, POPT_ARG_NONE, &options.is_once, 0, "deal with what is finished, and end",
         nullptr},
        {"state", 0, POPT_ARG_STRING, &options.state_path, 0,
         "what has been done (default: a file in ~/.local/state/domprof)", "FILE"},
        {nullptr, 0, POPT_ARG_INCLUDE_TABLE, (void *)sending, 0, "For Pyroscope:", nullptr},
        POPT_TABLEEND,
    };

    if (!command_parse_options(argc, argv, table, "FOLDER", &folders, error))
        return false;
    if (g_strv_length(folders) != 1)
        return misuse(error, "push takes one folder of recordings; see `domprof push --help`");
    options.folder = folders[0];
    if (!check_options(&options, error))
        return false;
    if (!options.state_path)
        options.state_path = default_state_path(&options);
    return pusher_run(&options, error);
}

int main(int argc, const char **argv)
{
    static const struct command command = {"push", "send recordings to Pyroscope and Prometheus",
                                           push};

    return command_main(&command, 1, argc, argv);
}
