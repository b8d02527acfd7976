/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/html/html.h"

#include "decode/base/output.h"
#include "decode/base/text.h"
#include "decode/html/profile.h"

/* As base64, and with the scripts, this stays under 5 MB. */
#define DATA_BUDGET_BYTES 3400000U
#define EVEN_BUDGET_SHARE 0.2 /* The rest is shared among the events by their samples. */
#define SHA256_BYTES      32

static const char html_style[] = {
#embed "page/page.css" suffix(, )
    0};

static const char html_body[] = {
#embed "page/body.html" suffix(, )
    0};

static const char html_libraries[] = {
#embed "vendor/notice.js" suffix(, )
#embed "vendor/d3.min.js" suffix(, )
#embed "vendor/d3-flamegraph.umd.min.js" suffix(, )
    0};

static const char html_script[] = {
#embed "page/dom.js" suffix(, )
#embed "page/cube.js" suffix(, )
#embed "page/flame.js" suffix(, )
#embed "page/table.js" suffix(, )
#embed "page/timeline.js" suffix(, )
#embed "page/explore.js" suffix(, )
#embed "page/compare.js" suffix(, )
#embed "page/page.js" suffix(, )
    0};

static void print_base64(struct output *output, const void *data, size_t bytes)
{
    g_autofree char *text = g_base64_encode(data, bytes);

    output_text(output, text);
}

static void print_script_hash(struct output *output, const char *script)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    uint8_t digest[SHA256_BYTES];
    size_t bytes = sizeof(digest);

    g_checksum_update(checksum, (const uint8_t *)script, -1);
    g_checksum_get_digest(checksum, digest, &bytes);
    output_text(output, " 'sha256-");
    print_base64(output, digest, bytes);
    output_text(output, "'");
}

/* The flame graph library adds a style sheet of its own, which can load nothing either. */
static struct output *start_page(FILE *stream)
{
    struct output *output = output_open(stream);

    output_text(output, "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none';"
                        " base-uri 'none'; form-action 'none'; style-src 'unsafe-inline';"
                        " script-src");
    print_script_hash(output, html_libraries);
    print_script_hash(output, html_script);
    output_text(output, "\">\n<meta name=\"viewport\" content=\"width=device-width\">\n"
                        "<title>domprof</title>\n<style>");
    output_text(output, html_style);
    output_text(output, "</style>\n<body>\n");
    output_text(output, html_body);
    return output;
}

/* Frees the profile. Whatever a recording says reaches the page as base64, and so as no markup. */
static void print_profile(struct output *output, struct profile *profile, size_t budget_bytes)
{
    const struct side *side = profile->sides;
    g_autofree char *label = recording_event_label(side->reading->recording, side->event_index);
    g_autofree char *event = text_printable(label);
    g_autoptr(GString) packed = profile_pack(profile, budget_bytes);

    output_text(output, "<script type=\"text/plain\" class=\"profile\" data-event=\"");
    print_base64(output, event, strlen(event));
    output_text(output, "\">");
    print_base64(output, packed->str, packed->len);
    output_text(output, "</script>\n");
    profile_free(profile);
}

static bool finish_page(struct output *output, GError **error)
{
    output_text(output, "<script>");
    output_text(output, html_libraries);
    output_text(output, "</script>\n<script>");
    output_text(output, html_script);
    output_text(output, "</script>\n</html>\n");
    return output_close(output, error);
}

bool html_export(struct reading *reading, FILE *stream, GError **error)
{
    const struct recording *recording = reading->recording;
    const uint32_t first = reading->event_name ? reading->event_index : 0;
    const uint32_t count = reading->event_name ? 1 : recording->events->len;
    struct output *output = start_page(stream);
    double samples = 1;

    for (uint32_t event = first; event < first + count; event++)
        samples += (double)profile_sample_count(recording, event);
    for (uint32_t event = first; event < first + count; event++) {
        const double share =
            EVEN_BUDGET_SHARE / count +
            (1 - EVEN_BUDGET_SHARE) * (double)profile_sample_count(recording, event) / samples;

        print_profile(output, profile_new(reading, event), (size_t)(share * DATA_BUDGET_BYTES));
    }
    return finish_page(output, error);
}

bool html_export_diff(struct reading *old, struct reading *new, FILE *stream, GError **error)
{
    struct output *output = start_page(stream);

    print_profile(output, profile_new_comparison(old, new), DATA_BUDGET_BYTES);
    return finish_page(output, error);
}
