/* SPDX-License-Identifier: GPL-2.0-or-later */
/* restarts COUNT EVENTS: in dom0, starts and stops the sampler, and wants samples every time. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent/events.h"
#include "agent/sampler.h"

#define PATIENCE_US ((int64_t)10 * G_USEC_PER_SEC)

/* Two, so that each source has been restarted by its NMI. */
static bool all_have_sampled(const struct sampler *sampler, uint32_t event_count)
{
    for (uint32_t i = 0; i < sampler->ring_count; i++)
        for (uint32_t event = 0; event < event_count; event++)
            if (sampler->rings[i].reader.header->counts[event].taken < 2)
                return false;
    return true;
}

static bool cycle(struct sampler *sampler, const struct events *events, GError **error)
{
    const struct session_sizes sizes = {.ring_pages = 1,
                                        .cost_permille = DOMPROF_MAX_COST_PERMILLE};
    const int64_t deadline_us = g_get_monotonic_time() + PATIENCE_US;

    if (!sampler_open_session(sampler, events, sizes, nullptr, error) ||
        !sampler_start(sampler, error))
        return false;
    while (!all_have_sampled(sampler, events->count)) {
        if (g_get_monotonic_time() > deadline_us)
            return failure(error, "a CPU does not sample");
        g_usleep(500);
    }
    sampler_close_session(sampler);
    return true;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = nullptr;
    g_autoptr(Xen) xen = nullptr;
    g_autoptr(Sampler) sampler = nullptr;
    struct events events = {};
    unsigned long done = 0;

    if (argc != 3)
        errx(2, "usage: restarts COUNT EVENTS");
    if (events_parse(&events, &argv[2], nullptr, nullptr, &error) && (xen = xen_open(&error)) &&
        (sampler = sampler_load(xen, &error)))
        while (done < strtoul(argv[1], nullptr, 10) && cycle(sampler, &events, &error))
            done++;

    printf("%lu cycles\n", done);
    if (error)
        warnx("%s", error->message);
    return error != nullptr;
}
