/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/push/client.h"

#include "decode/cli/command.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#define PUSH_PATH        "push.v1.PusherService/Push"
#define MAX_BODY_BYTES   (64U << 10)
#define MAX_QUOTED_BYTES 300

struct client {
    CURL *curl;
    struct curl_slist *headers;
    char *url;
    char *secret, *token; /* As in the file, and as in the header; or NULL. */
    GString *body;
};

static bool is_loopback(const char *host)
{
    struct in_addr address;

    return g_ascii_strcasecmp(host, "localhost") == 0 || g_str_equal(host, "::1") ||
           (inet_pton(AF_INET, host, &address) == 1 &&
            ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

/* No message repeats a URL that was refused, since it may hold a password. */
static bool take_url(struct client *client, const struct client_options *options, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(options->url, G_URI_FLAGS_ENCODED, nullptr);
    const char *scheme = uri ? g_uri_get_scheme(uri) : "";
    const char *host = uri ? g_uri_get_host(uri) : nullptr;
    const bool is_plain = g_str_equal(scheme, "http");

    if (strchr(options->url, '@'))
        return misuse(error, "every user can see a password in a URL; put USER:PASSWORD in a file, "
                             "and name that with --basic-auth-file");
    if ((!is_plain && !g_str_equal(scheme, "https")) || !host || !*host || g_uri_get_query(uri) ||
        g_uri_get_fragment(uri))
        return misuse(error,
                      "--pyroscope takes a URL such as http://pyroscope:4040, without ? or #");
    if (is_plain && (options->basic_auth_path || options->bearer_token_path) && !is_loopback(host))
        return misuse(error, "http would show the credentials to the network; use an https URL");
    client->url = g_str_has_suffix(options->url, "/" PUSH_PATH)
                      ? g_strdup(options->url)
                      : g_build_path("/", options->url, PUSH_PATH, nullptr);
    curl_easy_setopt(client->curl, CURLOPT_URL, client->url);
    /* A proxy from the environment could read plain http. */
    if (is_plain)
        curl_easy_setopt(client->curl, CURLOPT_PROXY, "");
    return true;
}

static bool is_one_line(const char *text)
{
    for (const char *next = text; *next; next++) {
        if (g_ascii_iscntrl(*next))
            return false;
    }
    return *text;
}

static void add_header(struct client *client, const char *start, const char *rest)
{
    g_autofree char *line = g_strconcat(start, rest, nullptr);

    client->headers = curl_slist_append(client->headers, line);
}

static bool take_credentials(struct client *client, const struct client_options *options,
                             GError **error)
{
    const bool is_basic = options->basic_auth_path;
    const char *path = is_basic ? options->basic_auth_path : options->bearer_token_path;

    if (is_basic && options->bearer_token_path)
        return misuse(error, "give --basic-auth-file or --bearer-token-file, and not both");
    if (!path)
        return true;
    if (!g_file_get_contents(path, &client->secret, nullptr, error))
        return false;
    g_strstrip(client->secret);
    if (!is_one_line(client->secret) || (is_basic && !strchr(client->secret, ':')))
        return failure(error, "%s must hold one line, with %s", path,
                       is_basic ? "USER:PASSWORD" : "the token");
    client->token = is_basic
                        ? g_base64_encode((const guchar *)client->secret, strlen(client->secret))
                        : g_strdup(client->secret);
    add_header(client, is_basic ? "Authorization: Basic " : "Authorization: Bearer ",
               client->token);
    return true;
}

static size_t keep_body(const char *bytes, size_t size, size_t count, void *body_string)
{
    GString *body = body_string;

    if (body->len < MAX_BODY_BYTES)
        g_string_append_len(body, bytes, (gssize)(size * count));
    return size * count;
}

/* libcurl verifies certificates and follows no redirect unless it is told otherwise. */
static bool set_up(struct client *client, const struct client_options *options, GError **error)
{
    CURL *curl = client->curl;

    if (!curl)
        return failure(error, "libcurl cannot start");
    if (options->tenant && !is_one_line(options->tenant))
        return misuse(error, "--tenant takes a name on one line");
    if (options->ca_path && !g_file_test(options->ca_path, G_FILE_TEST_IS_REGULAR))
        return failure(error, "--ca-file takes a file of certificates, and %s is none",
                       options->ca_path);
    if (!take_url(client, options, error) || !take_credentials(client, options, error))
        return false;
    add_header(client, "Content-Type: ", "application/proto");
    add_header(client, "Connect-Protocol-Version: ", "1");
    add_header(client, "Expect:", "");
    if (options->tenant)
        add_header(client, "X-Scope-OrgID: ", options->tenant);
    if (options->ca_path)
        curl_easy_setopt(curl, CURLOPT_CAINFO, options->ca_path);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "domprof/" DOMPROF_VERSION);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)options->timeout_s);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, client->body);
    return true;
}

struct client *client_new(const struct client_options *options, GError **error)
{
    g_autoptr(Client) client = g_new0(struct client, 1);

    client->curl = curl_easy_init();
    client->body = g_string_new(nullptr);
    return set_up(client, options, error) ? g_steal_pointer(&client) : nullptr;
}

/* A server may repeat what it was sent. */
static const char *quote_body(struct client *client)
{
    if (client->secret) {
        const char *colon = strchr(client->secret, ':');

        g_string_replace(client->body, client->token, "***", 0);
        if (colon && colon[1])
            g_string_replace(client->body, colon + 1, "***", 0);
    }
    g_string_truncate(client->body, MAX_QUOTED_BYTES);
    return g_strstrip(g_strdelimit(client->body->str, "\r\n", ' '));
}

struct answer client_post(struct client *client, GBytes *request, GError **error)
{
    curl_off_t retry_after_s = 0;
    long status = 0;

    g_string_truncate(client->body, 0);
    curl_easy_setopt(client->curl, CURLOPT_POSTFIELDSIZE, (long)g_bytes_get_size(request));
    curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, g_bytes_get_data(request, nullptr));

    const CURLcode result = curl_easy_perform(client->curl);

    if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE) {
        (void)failure(error, "%s: %s; name the server's authority with --ca-file", client->url,
                      curl_easy_strerror(result));
        return (struct answer){VERDICT_BARRED, 0};
    }
    if (result != CURLE_OK) {
        (void)failure(error, "%s: %s", client->url, curl_easy_strerror(result));
        return (struct answer){VERDICT_RETRY, 0};
    }
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(client->curl, CURLINFO_RETRY_AFTER, &retry_after_s);
    if (status / 100 == 2)
        return (struct answer){VERDICT_TAKEN, 0};

    const char *advice = status == 401 || status == 403   ? "check the credentials and --tenant"
                         : status == 404 || status == 405 ? "check the URL"
                         : status / 100 == 3 ? "redirects are not followed, so give the final URL"
                                             : nullptr;

    (void)failure(error, "%s answered %ld: %s", client->url, status,
                  advice ? advice : quote_body(client));
    if (status == 408 || status == 429 || status >= 500)
        return (struct answer){VERDICT_RETRY, retry_after_s};
    return (struct answer){advice ? VERDICT_BARRED : VERDICT_REFUSED, 0};
}

void client_free(struct client *client)
{
    if (!client)
        return;
    curl_easy_cleanup(client->curl);
    curl_slist_free_all(client->headers);
    g_free(client->url);
    g_free(client->secret);
    g_free(client->token);
    g_string_free(client->body, TRUE);
    g_free(client);
}
