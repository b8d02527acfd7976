/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A line is made of phrases that each depend on one id. A phrase is put together
 * when its id is first met, and copied from then on.
 */
#include "decode/report/script.h"

#include "decode/base/digits.h"
#include "decode/base/output.h"
#include "decode/base/text.h"
#include "decode/recording/timeline.h"
#include "decode/report/script-ibs.h"

/* Many ids can share one long name, so the phrases are forgotten when they reach this size. */
#define MAX_PHRASE_BYTES (32U << 20)

#define TIME_WIDTH 14

enum phrase_kind {
    PHRASE_EVENT,
    PHRASE_CPU,
    PHRASE_CONTEXT,
    PHRASE_LOCATION,
    PHRASE_FRAME, /* A location as a line or an element of a stack. */
    PHRASE_KINDS,
};

struct phrase {
    uint32_t offset; /* In script.text. */
    uint32_t bytes;  /* 0 until it is made. */
};

struct script {
    const struct recording *recording;
    const struct filter *filter;
    uint32_t event_index;
    enum output_format format;
    struct output *output;
    struct dictionary *dictionaries[KEY_COUNT];
    GArray *phrases[PHRASE_KINDS]; /* By id. */
    GString *text;
    struct script_ibs *ibs;
};

static void add_value(struct script *script, const char *before, enum key_index key, uint32_t id)
{
    g_string_append(script->text, before);
    /* Contexts share too little for a look-up to pay. */
    if (all_keys[key].column == COLUMN_CONTEXT) {
        spell_value(script->text, all_keys[key].type, all_keys[key].value(script->recording, id),
                    script->format);
        return;
    }

    struct dictionary *dictionary = script->dictionaries[key];
    const struct spelling value =
        dictionary_spell(dictionary, dictionary_value(dictionary, id), script->format);

    g_string_append_len(script->text, value.text, value.bytes);
}

static void add_members(struct script *script, enum column_kind column, uint32_t id)
{
    for (enum key_index key = 0; key <= KEY_HOST; key++) {
        if (all_keys[key].column != column || key == KEY_SYMOFF ||
            (key == KEY_HOST && !script->recording->has_many_hosts))
            continue;
        g_string_append(script->text, ",\"");
        g_string_append(script->text, all_keys[key].name);
        add_value(script, "\":", key, id);
    }
}

static bool is_inlined(const struct script *script, uint32_t location_id)
{
    return script->recording->lines && recording_line(script->recording, location_id)->inliner_id;
}

static void compose_json(struct script *script, enum phrase_kind kind, uint32_t id)
{
    if (kind == PHRASE_EVENT) {
        g_autofree char *name = text_json(recording_event(script->recording, id)->name);

        g_string_append_printf(script->text, ",\"event\":%s,\"period\":", name);
    } else if (kind == PHRASE_FRAME) {
        add_value(script, "{\"mode\":", KEY_MODE, id);
        add_value(script, ",\"dso\":", KEY_DSO, id);
        add_value(script, ",\"sym\":", KEY_SYM, id);
        if (script->recording->lines)
            add_value(script, ",\"srcline\":", KEY_SRCLINE, id);
        g_string_append(script->text, is_inlined(script, id) ? ",\"inlined\":true}" : "}");
    } else {
        add_members(script,
                    kind == PHRASE_CPU       ? COLUMN_CPU
                    : kind == PHRASE_CONTEXT ? COLUMN_CONTEXT
                                             : COLUMN_LOCATION,
                    id);
    }
}

static bool is_known(const struct script *script, enum key_index key, uint32_t id)
{
    return all_keys[key].value(script->recording, id).known;
}

static void add_context_text(struct script *script, uint32_t id)
{
    if (script->recording->has_many_hosts)
        add_value(script, " ", KEY_HOST, id);
    add_value(script, script->recording->has_many_hosts ? ":" : " ", KEY_DOMAIN, id);
    add_value(script, "/", KEY_VCPU, id);
    add_value(script, " ", KEY_COMM, id);
    if (is_known(script, KEY_PID, id)) {
        add_value(script, " ", KEY_PID, id);
        add_value(script, "/", KEY_TID, id);
    } else {
        add_value(script, is_known(script, KEY_ROOT, id) ? " root=" : " ", KEY_ROOT, id);
    }
    if (is_known(script, KEY_REASON, id))
        add_value(script, " reason=", KEY_REASON, id);
}

static void add_location_text(struct script *script, const char *before, uint32_t id)
{
    const struct location *location = recording_location(script->recording, id);
    const bool is_placed = is_known(script, KEY_SYM, id) || is_known(script, KEY_DSO, id);
    const struct key *key = &all_keys[is_placed ? KEY_SYMOFF : KEY_SYM];

    add_value(script, before, KEY_MODE, id);
    spell_value(g_string_append_c(script->text, ' '), KEY_IS_ADDRESS,
                (struct key_value){.known = true, .number = location->ip}, script->format);
    /* Not through the dictionary, which would keep a copy of the name for each offset. */
    spell_value(g_string_append_c(script->text, ' '), key->type, key->value(script->recording, id),
                script->format);
    add_value(script, " (", KEY_DSO, id);
    g_string_append_c(script->text, ')');
    if (is_known(script, KEY_SRCLINE, id))
        add_value(script, " ", KEY_SRCLINE, id);
    g_string_append(script->text, is_inlined(script, id) ? " (inlined)\n" : "\n");
}

static void compose_text(struct script *script, enum phrase_kind kind, uint32_t id)
{
    if (kind == PHRASE_EVENT) {
        g_autofree char *name = text_printable(recording_event(script->recording, id)->name);

        g_string_append_printf(script->text, " %s", name);
    } else if (kind == PHRASE_CPU) {
        if (id < script->recording->host.cpu_count)
            g_string_append_printf(script->text, " [%03u]", id);
        else
            add_value(script, " ", KEY_CPU, id);
    } else if (kind == PHRASE_CONTEXT) {
        add_context_text(script, id);
    } else {
        add_location_text(script, kind == PHRASE_FRAME ? "\t" : " ", id);
    }
}

static struct phrase compose(struct script *script, enum phrase_kind kind, uint32_t id)
{
    if (script->text->len > MAX_PHRASE_BYTES) {
        g_string_truncate(script->text, 0);
        for (size_t i = 0; i < PHRASE_KINDS; i++)
            g_array_set_size(script->phrases[i], 0);
    }

    GArray *phrases = script->phrases[kind];
    const uint32_t offset = script->text->len;

    (script->format == OUTPUT_JSON ? compose_json : compose_text)(script, kind, id);
    g_array_set_size(phrases, MAX(phrases->len, id + 1));
    return g_array_index(phrases, struct phrase, id) =
               (struct phrase){offset, script->text->len - offset};
}

static inline void print_phrase(struct script *script, enum phrase_kind kind, uint32_t id)
{
    const GArray *phrases = script->phrases[kind];
    struct phrase phrase = {};

    if (id < phrases->len)
        phrase = g_array_index(phrases, struct phrase, id);
    if (!phrase.bytes)
        phrase = compose(script, kind, id);
    output_bytes(script->output, script->text->str + phrase.offset, phrase.bytes);
}

/* Times count from the start of the recording, as those of --time do. */
static void print_time(const struct script *script, uint64_t time_ns, unsigned decimals,
                       unsigned width)
{
    const uint64_t start_ns = script->recording->host.start_ns;

    if (time_ns >= start_ns) {
        output_fixed(script->output, time_ns - start_ns, decimals, width);
    } else {
        output_text(script->output, "-");
        output_fixed(script->output, start_ns - time_ns, decimals, 0);
    }
}

/* Each of these is mostly met once, so a phrase would not pay. */
static void print_stray(struct script *script, const struct location *location)
{
    static const char rest[] = " " KEY_UNKNOWN_TEXT " (" KEY_UNKNOWN_TEXT ")\n";
    char line[sizeof("\tkernel ") + DIGITS_MAX_BYTES + sizeof(rest)];
    char *end = stpcpy(stpcpy(stpcpy(line, "\t"), mode_names[location->mode]), " ");

    end = stpcpy(digits_put_hex(end, location->ip), rest);

    output_bytes(script->output, line, end - line);
}

static void print_callers(struct script *script, uint32_t frame_id)
{
    for (uint32_t callers = 0; frame_id != ID_UNKNOWN && callers < RECORDING_MAX_CALLERS;
         callers++) {
        const struct frame *frame = recording_frame(script->recording, frame_id);

        if (script->format == OUTPUT_JSON)
            output_text(script->output, ",");
        if (script->format == OUTPUT_TEXT &&
            recording_is_stray(script->recording, frame->location_id))
            print_stray(script, recording_location(script->recording, frame->location_id));
        else
            print_phrase(script, PHRASE_FRAME, frame->location_id);
        frame_id = frame->caller_id;
    }
}

static bool print_sample(void *data, const struct batch *batch, uint32_t index)
{
    struct script *script = data;
    uint64_t *const *columns = batch->columns;
    const bool is_json = script->format == OUTPUT_JSON;
    const enum event_kind kind = recording_event(script->recording, batch->head.event_index)->kind;

    if (!filter_passes(script->filter, batch, index))
        return true;
    if (is_json) {
        output_text(script->output, "{\"time_ns\":");
        print_time(script, columns[COLUMN_TIME][index], 0, 0);
        print_phrase(script, PHRASE_EVENT, batch->head.event_index);
        output_number(script->output, columns[COLUMN_PERIOD][index]);
    } else {
        print_time(script, columns[COLUMN_TIME][index], 9, TIME_WIDTH);
        print_phrase(script, PHRASE_EVENT, batch->head.event_index);
        if (kind != EVENT_TIMER) {
            output_text(script->output, " period=");
            output_number(script->output, columns[COLUMN_PERIOD][index]);
        }
    }
    print_phrase(script, PHRASE_CPU, columns[COLUMN_CPU][index]);
    print_phrase(script, PHRASE_CONTEXT, columns[COLUMN_CONTEXT][index]);
    print_phrase(script, PHRASE_LOCATION, columns[COLUMN_LOCATION][index]);
    if (format_ibs_registers(kind))
        script_ibs_print(script->ibs, script->output, batch, index);
    if (is_json) {
        output_text(script->output, ",\"stack\":[");
        print_phrase(script, PHRASE_FRAME, columns[COLUMN_LOCATION][index]);
    }
    print_callers(script, columns[COLUMN_CALLER][index]);
    if (is_json)
        output_text(script->output, "]}\n");
    return !script->output->write_errno;
}

static bool wants_chunk(void *data, const struct batch_head *head)
{
    const struct script *script = data;

    return (script->event_index == SCRIPT_ALL_EVENTS || script->event_index == head->event_index) &&
           filter_overlaps(script->filter, head);
}

static uint32_t needed_columns(const struct recording *recording, const struct filter *filter)
{
    for (uint32_t i = 0; i < recording->events->len; i++) {
        if (format_ibs_registers(recording_event(recording, i)->kind))
            return script_ibs_columns();
    }
    return (COLUMN_BIT(COLUMN_IBS) - 1) | filter->columns;
}

bool script_print(struct recording *recording, const struct filter *filter, uint32_t event_index,
                  enum output_format format, GError **error)
{
    struct script script = {
        .recording = recording,
        .filter = filter,
        .event_index = event_index,
        .format = format,
        .output = output_open(stdout),
        .text = g_string_new(nullptr),
    };
    const struct timeline_visitor visitor = {
        .columns = needed_columns(recording, filter),
        .wants_chunk = wants_chunk,
        .visit = print_sample,
        .data = &script,
    };

    for (size_t i = 0; i < KEY_COUNT; i++)
        script.dictionaries[i] = dictionary_new(recording, &all_keys[i]);
    for (size_t i = 0; i < PHRASE_KINDS; i++)
        script.phrases[i] = g_array_new(FALSE, TRUE, sizeof(struct phrase));

    script.ibs = script_ibs_new(recording, script.dictionaries, format);

    const bool walked = timeline_walk(recording, &visitor, error);

    for (size_t i = 0; i < KEY_COUNT; i++)
        dictionary_free(script.dictionaries[i]);
    for (size_t i = 0; i < PHRASE_KINDS; i++)
        g_array_unref(script.phrases[i]);
    g_string_free(script.text, TRUE);
    g_free(script.ibs);
    return output_close(script.output, walked ? error : nullptr) && walked;
}
