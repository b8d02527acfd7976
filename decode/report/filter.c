/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/report/filter.h"

#include "decode/report/dictionary.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define MAX_SECONDS       1e9
#define MAX_LISTED_VALUES 20U

/* One key's lists on their way to a verdict for each id. */
struct choice {
    const struct recording *recording;
    const struct key *key;
    uint32_t id_count;
    bool *chosen;
    bool allows_absent;
    const struct recording *peer;
};

/* Data addresses, with both ends included. */
struct span {
    guint64 low, high;
    bool is_unknown;
};

const struct filter filter_none = {.last_ns = UINT64_MAX};

/* An empty text leaves *ns alone. */
static bool parse_seconds(char *text, uint64_t *ns)
{
    char *end;

    if (!*g_strstrip(text))
        return true;

    const double seconds = g_ascii_strtod(text, &end);

    if (end == text || (*end && !g_str_equal(end, "s")) ||
        !(seconds >= 0 && seconds <= MAX_SECONDS))
        return false;
    *ns = llround(seconds * 1e9);
    return true;
}

static bool parse_end(char *text, uint64_t *ns, struct wall_time *wall)
{
    return parse_seconds(text, ns) || wall_time_parse(text, wall);
}

bool filter_parse_time(struct filter_request *request, const char *text, GError **error)
{
    /* "-10m" alone can only mean the last ten minutes. */
    g_autofree char *both =
        !text ? g_strdup(",")
              : g_strconcat(text, *text == '-' && !strchr(text, ',') ? "," : "", nullptr);
    g_auto(GStrv) sides = g_strsplit(both, ",", -1);
    struct wall_span *wall = &request->wall;
    uint64_t to_ns = UINT64_MAX;

    request->from_ns = 0;
    *wall = (struct wall_span){};
    if (g_strv_length(sides) != 2 || !parse_end(sides[0], &request->from_ns, &wall->from) ||
        !parse_end(sides[1], &to_ns, &wall->to))
        return misuse(error,
                      "--time takes FROM,TO in seconds from the start or by the clock, such as "
                      "'1.5,3', ',2', '14:00,14:05', '2026-03-01T14:00Z,' or '-10m,', and not '%s'",
                      text);
    if (to_ns <= request->from_ns || (wall->from.kind == WALL_UNIX && wall->to.kind == WALL_UNIX &&
                                      wall->to.ns <= wall->from.ns))
        return misuse(error, "--time %s is empty: TO must be later than FROM", text);
    request->span_ns = to_ns == UINT64_MAX ? UINT64_MAX : to_ns - request->from_ns;
    return true;
}

static bool parse_number(enum key_type type, const char *text, guint64 *number)
{
    const bool has_prefix = type == KEY_IS_ADDRESS && g_ascii_strncasecmp(text, "0x", 2) == 0;

    return g_ascii_string_to_unsigned(text + (has_prefix ? 2 : 0), type == KEY_IS_ADDRESS ? 16 : 10,
                                      0, UINT64_MAX, number, nullptr);
}

/* "N" or "LOW-HIGH". */
static bool parse_range(enum key_type type, const char *word, guint64 *low, guint64 *high)
{
    g_auto(GStrv) ends = g_strsplit(word, "-", 2);

    return ends[0] && parse_number(type, ends[0], low) &&
           parse_number(type, ends[1] ? ends[1] : ends[0], high);
}

static bool is_same(const char *name, const char *word)
{
    return g_str_equal(name, word);
}

static bool is_same_but_for_case(const char *name, const char *word)
{
    return g_ascii_strcasecmp(name, word) == 0;
}

static bool is_file_name(const char *path, const char *word)
{
    const char *slash = strrchr(path, '/');

    return slash && g_str_equal(slash + 1, word);
}

static bool is_place(struct key_value value, const char *word)
{
    g_autofree char *place = g_strdup_printf("%s%s0x%" PRIx64, value.name ? value.name : "",
                                             value.name ? "+" : "", value.number);

    return g_str_equal(place, word) || (value.is_path && is_file_name(place, word));
}

/* Chooses the ids whose value of `key` is `word`, and returns whether there are any. */
static bool choose_by(const struct choice *choice, const struct key *key, const char *word,
                      bool (*matches)(const char *name, const char *word))
{
    const bool wants_unknown = g_str_equal(word, KEY_UNKNOWN_TEXT);
    guint64 low = 0;
    guint64 high = 0;
    bool found = false;

    if ((key->type == KEY_IS_NUMBER || key->type == KEY_IS_ADDRESS) && !wants_unknown &&
        !parse_range(key->type, word, &low, &high))
        return false;
    for (uint32_t id = 0; id < choice->id_count; id++) {
        const struct key_value value = key->value(choice->recording, id);
        bool is_match = wants_unknown;

        if (value.known && key->type == KEY_IS_NAME)
            is_match = matches(value.name, word);
        else if (value.known && key->type == KEY_IS_PLACE)
            is_match = is_place(value, word);
        else if (value.known)
            is_match = !wants_unknown && value.number >= low && value.number <= high;
        choice->chosen[id] |= is_match;
        found |= is_match;
    }
    return found;
}

/* A value's own spelling wins over the other ways to name one. */
static bool choose_word(const struct choice *choice, const char *word)
{
    if (choose_by(choice, choice->key, word, is_same))
        return true;
    switch (choice->key - all_keys) {
    case KEY_DOMAIN:
        return choose_by(choice, &all_keys[KEY_DOMID], word, is_same) ||
               choose_by(choice, &all_keys[KEY_UUID], word, is_same_but_for_case);
    case KEY_UUID:
    case KEY_MEM:
    case KEY_TLB:
    case KEY_PAGE:
        return choose_by(choice, choice->key, word, is_same_but_for_case);
    case KEY_DSO:
    case KEY_SRCLINE:
        return choose_by(choice, choice->key, word, is_file_name);
    case KEY_MODE:
        /* That no time went to a mode is an answer, and no slip of the user's. */
        return choose_by(choice, choice->key, word, is_same_but_for_case) ||
               g_strv_contains(mode_names, word);
    default:
        return false;
    }
}

/* Lists the values that there are, starting with those that resemble `word`. */
static bool refuse_word(const struct choice *choice, const char *word, GError **error)
{
    struct dictionary *dictionary = dictionary_new(choice->recording, choice->key);
    g_autoptr(GString) list = g_string_new(nullptr);
    uint32_t listed = 0;

    /* The id for "not known" is the last of the CPUs, and otherwise the first. */
    for (uint32_t id = 1; id < choice->id_count; id++)
        dictionary_value(dictionary, choice->key->column == COLUMN_CPU ? id - 1 : id);

    const uint32_t count = dictionary_count(dictionary);

    for (int wants_alike = 1; wants_alike >= 0; wants_alike--) {
        for (uint32_t value = 1; value <= count && listed < MAX_LISTED_VALUES; value++) {
            const char *text = dictionary_spell(dictionary, value, OUTPUT_TEXT).text;

            if ((strcasestr(text, word) != nullptr) == wants_alike)
                g_string_append_printf(list, "%s%s", listed++ ? ", " : "", text);
        }
    }
    if (listed < count)
        g_string_append_printf(list, " and %u more, which `domprof report -s %s` lists",
                               count - listed, choice->key->name);
    dictionary_free(dictionary);
    return failure(error, "%s has no %s '%s'; it has %s", choice->recording->path,
                   choice->key->name, word, count ? list->str : "no samples");
}

static bool peer_has(const struct choice *choice, const char *word)
{
    if (!choice->peer)
        return false;

    const uint32_t id_count = recording_id_count(choice->peer, choice->key->column);
    g_autofree bool *chosen = g_new0(bool, id_count);

    return choose_word(
        &(struct choice){choice->peer, choice->key, id_count, chosen, false, nullptr}, word);
}

static bool choose_list(const struct choice *choice, const char *list, GError **error)
{
    g_auto(GStrv) words = g_strsplit(list, ",", -1);

    /* Names may hold commas and spaces, so the list is first tried as one name. */
    if (choose_word(choice, list) || peer_has(choice, list))
        return true;
    if (!words[0])
        return refuse_word(choice, list, error);
    for (char **word = words; *word; word++) {
        if (!choose_word(choice, *word) && !choose_word(choice, g_strstrip(*word)) &&
            !choice->allows_absent && !peer_has(choice, *word))
            return refuse_word(choice, *word, error);
    }
    return true;
}

static bool add_spans(GArray *spans, const struct key *key, const char *list, GError **error)
{
    g_auto(GStrv) words = g_strsplit(*list ? list : " ", ",", -1);

    for (char **word = words; *word; word++) {
        struct span span = {.is_unknown = g_str_equal(g_strstrip(*word), KEY_UNKNOWN_TEXT)};

        if (!span.is_unknown &&
            (!parse_range(key->type, *word, &span.low, &span.high) || span.low > span.high))
            return misuse(
                error, "--%s takes addresses in hex, or ranges such as 0x1000-0x1fff, and not '%s'",
                key->name, *word);
        /* Any address in a cache line names that line. */
        span.low = key->value(nullptr, span.low).number;
        g_array_append_val(spans, span);
    }
    return true;
}

static bool add_address_key(struct filter *filter, const struct key *key, char *const *lists,
                            GError **error)
{
    GArray *spans = filter->spans[key - all_keys] = g_array_new(FALSE, FALSE, sizeof(struct span));

    filter->columns |= COLUMN_BIT(key->column);
    for (; *lists; lists++) {
        if (!add_spans(spans, key, *lists, error))
            return false;
    }
    return true;
}

static bool spans_hold(const GArray *spans, struct key_value value)
{
    for (uint32_t i = 0; i < spans->len; i++) {
        const struct span *span = &g_array_index(spans, struct span, i);

        if (span->is_unknown
                ? !value.known
                : value.known && value.number >= span->low && value.number <= span->high)
            return true;
    }
    return false;
}

bool filter_passes_address(const struct filter *filter, enum column_kind column, uint64_t address)
{
    for (enum key_index key = KEY_DADDR; key <= KEY_LINE; key++) {
        if (filter->spans[key] && all_keys[key].column == column &&
            !spans_hold(filter->spans[key], all_keys[key].value(nullptr, address)))
            return false;
    }
    return true;
}

uint32_t filter_select(const struct filter *filter, uint64_t facts, const struct batch *batch,
                       uint32_t *indices)
{
    const uint32_t batch_count = batch->head.count;
    uint32_t count = 0;

    if (!filter->columns && !facts) {
        for (; count < batch_count; count++)
            indices[count] = count;
        return count;
    }
    for (uint32_t i = 0; i < batch_count; i++) {
        indices[count] = i;
        count += filter_passes(filter, batch, i) &
                 (!facts || (batch->columns[COLUMN_FACTS][i] & facts) == facts);
    }
    return count;
}

static void judge_domains(struct filter *filter, const struct choice *choice)
{
    const struct recording *recording = choice->recording;
    const enum key_index key = choice->key - all_keys;

    if (key != KEY_DOMAIN && key != KEY_DOMID && key != KEY_UUID && key != KEY_HOST)
        return;

    g_autofree bool *chosen = g_new0(bool, recording->domains->len);

    if (!filter->rejected_domains)
        filter->rejected_domains = g_new0(bool, recording->domains->len);
    for (uint32_t id = 0; id < choice->id_count; id++)
        chosen[recording_context(recording, id)->domain_id] |= choice->chosen[id];
    for (uint32_t id = 0; id < recording->domains->len; id++)
        filter->rejected_domains[id] |= !chosen[id];
}

static bool add_key(struct filter *filter, const struct recording *recording, const struct key *key,
                    const struct filter_request *request, GError **error)
{
    const uint32_t id_count = recording_id_count(recording, key->column);
    char *const *lists = request->lists[key - all_keys];

    if (id_count == 0)
        return add_address_key(filter, key, lists, error);

    const struct choice choice = {
        recording, key, id_count, g_new0(bool, id_count), request->allows_absent, request->peer};
    bool ok = true;

    for (; ok && *lists; lists++)
        ok = choose_list(&choice, *lists, error);
    if (!filter->rejects[key->column])
        filter->rejects[key->column] = g_new0(bool, id_count);
    for (uint32_t id = 0; id < id_count; id++)
        filter->rejects[key->column][id] |= !choice.chosen[id];
    filter->columns |= COLUMN_BIT(key->column);
    judge_domains(filter, &choice);
    g_free(choice.chosen);
    return ok;
}

static bool add_wall_span(struct filter *filter, const struct recording *recording,
                          struct wall_span span, GError **error)
{
    const struct host *host = &recording->host;
    const uint64_t end_unix_ns = host->start_unix_ns + (recording->end_ns - host->start_ns);

    if (!host->start_unix_ns)
        return failure(error, RECORDING_NO_WALL_CLOCK, recording->path);
    wall_span_pick_day(&span, host->start_unix_ns, end_unix_ns);
    if (span.from.ns > host->start_unix_ns)
        filter->first_ns = host->start_ns + (span.from.ns - host->start_unix_ns);
    if (span.to.kind != WALL_OPEN && span.to.ns <= end_unix_ns)
        filter->last_ns = host->start_ns + (span.to.ns - host->start_unix_ns) - 1;
    if (span.from.ns <= end_unix_ns && filter->first_ns <= filter->last_ns &&
        (span.to.kind == WALL_OPEN || span.to.ns > host->start_unix_ns))
        return true;

    g_autofree char *message =
        wall_span_miss_text(&span, recording->path, host->start_unix_ns, end_unix_ns);

    return failure(error, "%s", message);
}

static bool add_time(struct filter *filter, const struct recording *recording,
                     const struct filter_request *request, GError **error)
{
    const uint64_t start_ns = recording->host.start_ns;
    const uint64_t duration_ns = recording->end_ns - start_ns;

    if (request->from_ns > duration_ns)
        return failure(error, "%s lasts %.3f s, and --time counts seconds from its start",
                       recording->path, (double)duration_ns / 1e9);
    if (request->from_ns > 0)
        filter->first_ns = start_ns + request->from_ns;
    if (request->span_ns <= duration_ns - request->from_ns)
        filter->last_ns = start_ns + request->from_ns + request->span_ns - 1;
    if (!wall_span_is_open(&request->wall) &&
        !add_wall_span(filter, recording, request->wall, error))
        return false;
    if (filter->first_ns > 0 || filter->last_ns < UINT64_MAX)
        filter->columns |= COLUMN_BIT(COLUMN_TIME);
    return true;
}

bool filter_init(struct filter *filter, const struct recording *recording,
                 const struct filter_request *request, GError **error)
{
    *filter = filter_none;
    for (size_t i = 0; i < KEY_COUNT; i++) {
        if (request->lists[i] && !add_key(filter, recording, &all_keys[i], request, error))
            return false;
    }
    return add_time(filter, recording, request, error);
}

void filter_clear(struct filter *filter)
{
    g_clear_pointer(&filter->rejected_domains, g_free);
    for (unsigned kind = 0; kind < COLUMN_COUNT; kind++)
        g_clear_pointer(&filter->rejects[kind], g_free);
    for (size_t i = 0; i < KEY_COUNT; i++)
        g_clear_pointer(&filter->spans[i], g_array_unref);
}
