/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/sampler.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/livepatch.h"
#include "agent/lock.h"

#define STOP_PATIENCE_US ((int64_t)2 * G_USEC_PER_SEC)
#define STOP_POLL_US     200

bool sampler_is_built_in(const struct xen *xen, struct control *control)
{
    return !livepatch_is_present(xen) && control_command(control, DOMPROF_OP_STATUS) != ENOENT;
}

bool sampler_clean(const struct xen *xen, struct control *control, GError **error)
{
    control_command(control, DOMPROF_OP_CLOSE);
    return !livepatch_is_present(xen) || livepatch_unload(xen, error);
}

static bool load(struct sampler *sampler, GError **error)
{
    const struct xen *xen = sampler->xen;

    if (!(sampler->control = control_open(xen, error)) ||
        (sampler->lock_fd = lock_acquire(error)) < 0)
        return false;
    if (!sampler_is_built_in(xen, sampler->control) &&
        (!livepatch_check_support(xen, error) ||
         !(sampler->payload_path = livepatch_find_payload(xen, error))))
        return false;

    /* With the lock ours, a sampler in Xen is nobody's. Under another patch it stays and serves. */
    sampler->loaded = !sampler_clean(xen, sampler->control, nullptr) || !sampler->payload_path ||
                      livepatch_load(xen, sampler->payload_path, error);
    return sampler->loaded;
}

struct sampler *sampler_load(const struct xen *xen, GError **error)
{
    g_autoptr(Sampler) sampler = g_new0(struct sampler, 1);

    sampler->xen = xen;
    sampler->lock_fd = -1;
    return load(sampler, error) ? g_steal_pointer(&sampler) : nullptr;
}

bool sampler_unload(struct sampler *sampler, GError **error)
{
    if (!sampler->loaded)
        return true;
    sampler->loaded = false;
    sampler_close_session(sampler);
    return !sampler->payload_path || livepatch_unload(sampler->xen, error);
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    sampler_unload(sampler, nullptr);
    control_close(sampler->control);
    if (sampler->lock_fd >= 0)
        close(sampler->lock_fd);
    g_free(sampler->payload_path);
    g_free(sampler);
}

static bool explain_refusal(int result, GError **error)
{
    switch (result) {
    case EACCES:
        return failure(error,
                       "the sampler is from another version of domprof; run "
                       "`domprof-build-payload`, or if it is built into Xen, build that again");
    case DOMPROF_REFUSED_IBS_OFF:
        return failure(error, "the firmware has turned IBS off; enable IBS in its setup, or use -e "
                              "cycles or -e timer");
    case DOMPROF_REFUSED_LVT_IN_USE:
        return failure(error, "the firmware or Xen uses the APIC entry of IBS for something else; "
                              "update the firmware, or use -e cycles or -e timer");
    case DOMPROF_REFUSED_NMI_IN_USE:
        return failure(error, "something else in Xen, such as xenoprof, has taken over NMIs; stop "
                              "it, or use -e timer");
    case DOMPROF_REFUSED_VPMU:
        return failure(error, "Xen was booted with vpmu, which gives the counters to guests; boot "
                              "without it, or use -e ibs_op or -e timer");
    case DOMPROF_REFUSED_NO_COUNTER:
        return failure(error, "the processor has too few free counters (Xen's watchdog takes one); "
                              "record fewer counter events at once");
    case DOMPROF_REFUSED_LAYOUT:
        return failure(error, "the sampler does not fit the running Xen, and has not started; run "
                              "`domprof-build-payload`");
    case ENOMEM:
        return failure(error, "Xen has no free memory for the rings; make them smaller with -m, "
                              "sample fewer CPUs with -C, or free some with `xl mem-set`");
    default:
        return failure(error, "the sampler refuses to start: %s", g_strerror(result));
    }
}

static bool add_ring(struct sampler *sampler, uint32_t cpu, bool is_optional, uint32_t event_count,
                     GError **error)
{
    const size_t page_count = 1 + (size_t)sampler->ring_pages;
    g_autofree xen_pfn_t *frames = g_new(xen_pfn_t, page_count);
    struct domprof_request request = {.op = DOMPROF_OP_ADD_CPU, .u.add_cpu.cpu = cpu};
    const int result =
        control_call(sampler->control, &request, frames, page_count * sizeof(*frames));
    struct sampler_ring *ring = &sampler->rings[sampler->ring_count];
    void *mapping;

    if (result == ENODEV)
        return is_optional || failure(error, "CPU %u is offline; leave it out with -C", cpu);
    if (result != 0)
        return explain_refusal(result, error);

    mapping = xenforeignmemory_map(sampler->xen->memory, DOMID_XEN, PROT_READ | PROT_WRITE,
                                   page_count, frames, nullptr);
    if (!mapping)
        return failure(error, "cannot map the ring of CPU %u: %s", cpu, g_strerror(errno));

    ring->cpu = cpu;
    ring_reader_init(&ring->reader, mapping, sampler->ring_pages, event_count);
    sampler->ring_count++;
    return true;
}

bool sampler_open_session(struct sampler *sampler, const struct events *events,
                          struct session_sizes sizes, const bool *cpus, GError **error)
{
    struct domprof_request request = {.op = DOMPROF_OP_OPEN,
                                      .u.open = {.ring_pages = sizes.ring_pages,
                                                 .event_count = events->count,
                                                 .user_stack_bytes = sizes.user_stack_bytes,
                                                 .cost_permille = sizes.cost_permille}};
    int result;

    memcpy(request.u.open.events, events->configs, sizeof(events->configs));
    result = control_call(sampler->control, &request, nullptr, 0);
    if (result != 0)
        return explain_refusal(result, error);

    sampler->ring_pages = sizes.ring_pages;
    sampler->rings = g_new0(struct sampler_ring, sampler->xen->cpu_count);
    for (uint32_t cpu = 0; cpu < sampler->xen->cpu_count; cpu++)
        if ((!cpus || cpus[cpu]) && !add_ring(sampler, cpu, !cpus, events->count, error))
            return false;
    return true;
}

void sampler_close_session(struct sampler *sampler)
{
    control_command(sampler->control, DOMPROF_OP_CLOSE);
    for (uint32_t i = 0; i < sampler->ring_count; i++)
        xenforeignmemory_unmap(sampler->xen->memory, sampler->rings[i].reader.header,
                               1 + (size_t)sampler->ring_pages);
    g_clear_pointer(&sampler->rings, g_free);
    sampler->ring_count = 0;
}

bool sampler_start(struct sampler *sampler, GError **error)
{
    const int result = control_command(sampler->control, DOMPROF_OP_START);

    return result == 0 || explain_refusal(result, error);
}

void sampler_stop(struct sampler *sampler)
{
    const int64_t deadline_us = g_get_monotonic_time() + STOP_PATIENCE_US;

    /* If this fails, the sampler has been removed, and its rings turn CLOSED. */
    control_command(sampler->control, DOMPROF_OP_STOP);
    for (uint32_t i = 0; i < sampler->ring_count; i++)
        while (ring_reader_state(&sampler->rings[i].reader) == DOMPROF_RING_LIVE &&
               g_get_monotonic_time() < deadline_us)
            g_usleep(STOP_POLL_US);
}

bool sampler_was_removed(const struct sampler *sampler)
{
    return ring_reader_state(&sampler->rings[0].reader) == DOMPROF_RING_CLOSED;
}

GArray *sampler_memory_ranges(const struct sampler *sampler)
{
    GArray *ranges = g_array_new(false, false, sizeof(struct memory_range));
    struct domprof_request request = {.op = DOMPROF_OP_NODE_RANGE};
    const struct domprof_node_range *found = &request.u.node_range;

    while (control_call(sampler->control, &request, nullptr, 0) == 0) {
        const struct memory_range range = {found->start_pa, found->end_pa, found->node};

        g_array_append_val(ranges, range);
    }
    return ranges;
}

uint64_t sampler_now_ns(const struct sampler *sampler)
{
    struct domprof_request request = {.op = DOMPROF_OP_CLOCK};

    control_call(sampler->control, &request, nullptr, 0);
    return request.u.clock.now_ns;
}
