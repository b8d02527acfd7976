/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/events.h"

#include <inttypes.h>
#include <string.h>

#include "decode/ibs/registers.h"

#define NS_PER_SECOND 1000000000U

/* A prime, so that it shares no beat with anyone's tick. */
#define DEFAULT_HZ "997"

#define IBS_PERIOD_STEP 16U

static const struct known_event {
    const char *name;
    const char *alias;
    uint32_t source;
    uint64_t selector;
} known_events[] = {
    {"timer", "cpu-clock", DOMPROF_SOURCE_TIMER, 0},
    {"ibs_op", "ibs-op", DOMPROF_SOURCE_IBS_OP, 0},
    {"ibs_fetch", "ibs-fetch", DOMPROF_SOURCE_IBS_FETCH, 0},
    {"cycles", "cpu-cycles", DOMPROF_SOURCE_COUNTER, 0x76},
    {"instructions", "insns", DOMPROF_SOURCE_COUNTER, 0xc0},
};

static const struct source_facts {
    enum event_kind kind;
    uint32_t least_period, most_period;
    const char *unit;
    const char *terms; /* Besides period and freq. */
} sources[] = {
    [DOMPROF_SOURCE_TIMER] = {EVENT_TIMER, DOMPROF_MIN_TIMER_PERIOD_NS, DOMPROF_MAX_TIMER_PERIOD_NS,
                              "nanoseconds", ""},
    [DOMPROF_SOURCE_COUNTER] = {EVENT_COUNTER, DOMPROF_MIN_COUNTER_PERIOD,
                                DOMPROF_MAX_COUNTER_PERIOD, "events", ""},
    [DOMPROF_SOURCE_IBS_OP] = {EVENT_IBS_OP, DOMPROF_MIN_IBS_PERIOD, DOMPROF_MAX_IBS_OP_PERIOD,
                               "cycles or ops", "cnt_ctl, l3missonly, ldlat, "},
    [DOMPROF_SOURCE_IBS_FETCH] = {EVENT_IBS_FETCH, DOMPROF_MIN_IBS_PERIOD, DOMPROF_MAX_IBS_PERIOD,
                                  "fetches", "rand_en, l3missonly, fetchlat, "},
};

/* One of the two is NULL. */
struct rate {
    const char *frequency;
    const char *period;
};

bool parse_number(const char *option, const char *text, uint64_t least, uint64_t most,
                  const char *unit, uint64_t *value, GError **error)
{
    return g_ascii_string_to_unsigned(text, 10, least, most, value, nullptr) ||
           misuse(error, "%s takes a whole number of %s from %" PRIu64 " to %" PRIu64 ", not '%s'",
                  option, unit, least, most, text);
}

static bool parse_name(const char *name, struct domprof_event *config, struct event *described,
                       GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(known_events); i++) {
        const struct known_event *known = &known_events[i];

        if (strcmp(name, known->name) == 0 || strcmp(name, known->alias) == 0) {
            config->source = known->source;
            config->selector = known->selector;
            described->name = known->name;
            return true;
        }
    }

    if (name[0] != 'r' ||
        !g_ascii_string_to_unsigned(name + 1, 16, 0, UINT64_MAX, &config->selector, nullptr))
        return misuse(error,
                      "there is no event '%s'; use timer, ibs_op, ibs_fetch, cycles, "
                      "instructions, or r and a counter's event in hex",
                      name);
    if (config->selector & ~DOMPROF_SELECTOR_BITS)
        return misuse(error, "%s has bits that name no event; it may have those of r%llx", name,
                      DOMPROF_SELECTOR_BITS);
    config->source = DOMPROF_SOURCE_COUNTER;
    described->name = g_intern_string(name);
    return true;
}

static bool parse_flag(const char *key, const char *text, uint32_t flag, bool set_by,
                       struct domprof_event *config, GError **error)
{
    if (strcmp(text, "0") != 0 && strcmp(text, "1") != 0)
        return misuse(error, "%s takes 0 or 1, not '%s'", key, text);
    config->flags = (text[0] == '1') == set_by ? config->flags | flag : config->flags & ~flag;
    return true;
}

static bool parse_latency(const char *key, const char *text, uint32_t most_cycles,
                          struct domprof_event *config, GError **error)
{
    uint64_t cycles;

    if (!g_ascii_string_to_unsigned(text, 10, DOMPROF_LATENCY_STEP_CYCLES, most_cycles, &cycles,
                                    nullptr) ||
        cycles % DOMPROF_LATENCY_STEP_CYCLES != 0)
        return misuse(error, "%s takes a multiple of %u cycles up to %u, not '%s'", key,
                      DOMPROF_LATENCY_STEP_CYCLES, most_cycles, text);
    config->latency_cycles = (uint32_t)cycles;
    return true;
}

/* Takes the term apart in place. */
static bool parse_term(char *term, const char *event_name, struct domprof_event *config,
                       struct rate *rate, GError **error)
{
    const bool op = config->source == DOMPROF_SOURCE_IBS_OP;
    const bool fetch = config->source == DOMPROF_SOURCE_IBS_FETCH;
    const char *key = g_strstrip(strsep(&term, "="));
    const char *value = term ? g_strstrip(term) : "1";

    if (strcmp(key, "period") == 0)
        *rate = (struct rate){.period = value};
    else if (strcmp(key, "freq") == 0)
        *rate = (struct rate){.frequency = value};
    else if ((op || fetch) && strcmp(key, "l3missonly") == 0)
        return parse_flag(key, value, DOMPROF_EVENT_L3_MISS_ONLY, true, config, error);
    else if (op && strcmp(key, "cnt_ctl") == 0)
        return parse_flag(key, value, DOMPROF_EVENT_COUNT_OPS, true, config, error);
    else if (fetch && strcmp(key, "rand_en") == 0)
        return parse_flag(key, value, DOMPROF_EVENT_NO_RANDOM, false, config, error);
    else if (op && strcmp(key, "ldlat") == 0)
        return parse_latency(key, value, DOMPROF_MAX_LOAD_LATENCY_CYCLES, config, error);
    else if (fetch && strcmp(key, "fetchlat") == 0)
        return parse_latency(key, value, DOMPROF_MAX_FETCH_LATENCY_CYCLES, config, error);
    else
        return misuse(error, "%s has no option '%s'; it takes %speriod and freq", event_name, key,
                      sources[config->source].terms);
    return true;
}

static bool is_ibs(const struct domprof_event *config)
{
    return config->source == DOMPROF_SOURCE_IBS_OP || config->source == DOMPROF_SOURCE_IBS_FETCH;
}

static bool parse_rate(struct rate rate, const char *event_name, struct domprof_event *config,
                       GError **error)
{
    const struct source_facts *facts = &sources[config->source];
    g_autofree char *what = g_strdup_printf("the period of %s (-c)", event_name);
    uint64_t value;

    if (rate.period) {
        if (!parse_number(what, rate.period, facts->least_period, facts->most_period, facts->unit,
                          &value, error))
            return false;
        config->period = (uint32_t)(is_ibs(config) ? value - value % IBS_PERIOD_STEP : value);
        return true;
    }

    if (!parse_number("-F", rate.frequency, 1, DOMPROF_MAX_RATE_HZ, "samples a second", &value,
                      error))
        return false;
    if (config->source == DOMPROF_SOURCE_TIMER)
        config->period = (uint32_t)(NS_PER_SECOND / value);
    else
        config->rate_hz = (uint32_t)value;
    return true;
}

/* The options that are not the default, in one spelling; or NULL. */
static const char *describe_options(const struct domprof_event *config)
{
    g_autoptr(GString) text = g_string_new(nullptr);

    if (config->flags & DOMPROF_EVENT_COUNT_OPS)
        g_string_append(text, ",cnt_ctl=1");
    if (config->flags & DOMPROF_EVENT_NO_RANDOM)
        g_string_append(text, ",rand_en=0");
    if (config->flags & DOMPROF_EVENT_L3_MISS_ONLY)
        g_string_append(text, ",l3missonly=1");
    if (config->latency_cycles)
        g_string_append_printf(text, ",%s=%u",
                               config->source == DOMPROF_SOURCE_IBS_OP ? "ldlat" : "fetchlat",
                               config->latency_cycles);
    if (config->rate_hz)
        g_string_append_printf(text, ",freq=%u", config->rate_hz);
    return text->len > 0 ? g_intern_string(text->str + 1) : nullptr;
}

/* NAME or NAME/TERM,.../ */
static bool add_event(struct events *events, const char *spelling, struct rate rate, GError **error)
{
    g_autofree char *lower = g_strstrip(g_ascii_strdown(spelling, -1));
    g_auto(GStrv) parts = g_strsplit(lower, "/", -1);
    const unsigned int part_count = g_strv_length(parts);
    g_auto(GStrv) terms = g_strsplit(part_count > 1 ? parts[1] : "", ",", -1);
    struct domprof_event config = {};
    struct event described = {};

    if (part_count != 1 && (part_count != 3 || parts[2][0] != '\0'))
        return misuse(error, "'%s' is not an event; write NAME or NAME/OPTION=VALUE,.../",
                      spelling);
    if (!parse_name(parts[0], &config, &described, error))
        return false;
    for (char **term = terms; *term; term++)
        if (!parse_term(*term, described.name, &config, &rate, error))
            return false;
    if (!parse_rate(rate, described.name, &config, error))
        return false;

    for (uint32_t i = 0; i < events->count; i++)
        if (strcmp(events->described[i].name, described.name) == 0)
            return misuse(error, "%s is given twice; a recording has each event once",
                          described.name);
    if (events->count == DOMPROF_MAX_EVENTS)
        return misuse(error, "a recording has %u events at most", DOMPROF_MAX_EVENTS);

    described.kind = sources[config.source].kind;
    described.period = config.period;
    described.options = describe_options(&config);
    events->configs[events->count] = config;
    events->described[events->count++] = described;
    return true;
}

bool events_parse(struct events *events, char *const *uses, const char *frequency,
                  const char *period, GError **error)
{
    const struct rate rate = {.frequency = frequency || period ? frequency : DEFAULT_HZ,
                              .period = period};

    if (frequency && period)
        return misuse(error, "-F and -c both set the rate; give one of them");
    if (!uses)
        return add_event(events, "timer", rate, error);

    for (char *const *use = uses; *use; use++) {
        /* At commas that are not between an event's slashes. */
        g_auto(GStrv) spellings = g_regex_split_simple(
            ",(?=([^/]*/[^/]*/)*[^/]*$)", **use ? *use : " ", G_REGEX_NO_AUTO_CAPTURE, 0);

        for (char **spelling = spellings; *spelling; spelling++)
            if (!add_event(events, *spelling, rate, error))
                return false;
    }
    return true;
}

bool processor_has_counters(const struct processor *processor)
{
    return strcmp(processor->vendor, "AuthenticAMD") == 0 ||
           strcmp(processor->vendor, "HygonGenuine") == 0;
}

static bool check_ibs(const struct domprof_event *config, uint32_t caps, GError **error)
{
    const bool op = config->source == DOMPROF_SOURCE_IBS_OP;

    if (caps == 0)
        return failure(error, "this processor offers no IBS, or its firmware hides it; enable IBS "
                              "in the firmware's setup, or use -e cycles or -e timer");
    if (!(caps & (op ? IBS_CAP_OP : IBS_CAP_FETCH)))
        return failure(error, "this processor has no IBS %s unit; use -e %s", op ? "op" : "fetch",
                       op ? "cycles" : "ibs_op");
    if ((config->flags & DOMPROF_EVENT_COUNT_OPS) && !(caps & IBS_CAP_COUNT_OPS))
        return failure(error, "this processor's IBS counts only cycles; leave cnt_ctl out");
    if ((config->flags & DOMPROF_EVENT_L3_MISS_ONLY) && !(caps & IBS_CAP_ZEN4))
        return failure(error,
                       "l3missonly needs Zen 4 or later; leave it out, and see the misses "
                       "with `domprof %s`",
                       op ? "mem" : "ibs fetch");
    if (config->latency_cycles && !(caps & (op ? IBS_CAP_LOAD_LATENCY : IBS_CAP_FETCH_LATENCY)))
        return failure(error, "%s or later; leave it out, and see latencies with `domprof ibs %s`",
                       op ? "ldlat needs Zen 5" : "fetchlat needs Zen 6", op ? "op" : "fetch");
    if (config->period > DOMPROF_MAX_IBS_PERIOD && !(caps & IBS_CAP_LONG_OP_PERIOD))
        return misuse(error, "on this processor the period of ibs_op (-c) is %u at most",
                      DOMPROF_MAX_IBS_PERIOD);
    return true;
}

bool events_check(const struct events *events, const struct processor *processor, GError **error)
{
    for (uint32_t i = 0; i < events->count; i++) {
        const struct domprof_event *config = &events->configs[i];

        if (config->source != DOMPROF_SOURCE_TIMER && !processor_has_counters(processor))
            return failure(error, "%s needs an AMD processor, and this is %s; use -e timer",
                           events->described[i].name, processor->vendor);
        if (is_ibs(config) && !check_ibs(config, processor->ibs_caps, error))
            return false;
    }
    return true;
}

uint64_t events_most_rate_hz(const struct events *events)
{
    uint64_t hz = 0;

    for (uint32_t i = 0; i < events->count; i++) {
        const struct domprof_event *config = &events->configs[i];

        if (config->source == DOMPROF_SOURCE_TIMER)
            hz += NS_PER_SECOND / config->period;
        else
            hz += config->rate_hz ? config->rate_hz : DOMPROF_MAX_RATE_HZ;
    }
    return hz;
}
