/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/xen.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/channel.h"
#include "decode/ibs/registers.h"

#define CPUID_HAS_IBS      (1U << 10)
#define MAX_BUILD_ID_BYTES 64
#define MAX_CPUID_LEAVES   256
#define DOMAINS_PER_CALL   256

/* The libraries' own messages would only repeat ours. */
static void discard_message(xentoollog_logger *, xentoollog_level, int, const char *, const char *,
                            va_list)
{
}

static xentoollog_logger silent_logger = {.vmessage = discard_message};

static bool runs_on_xen(void)
{
    g_autofree char *type = nullptr;

    return g_file_get_contents("/sys/hypervisor/type", &type, nullptr, nullptr) &&
           g_str_has_prefix(type, "xen");
}

static bool open_handles(struct xen *xen, GError **error)
{
    if (!runs_on_xen())
        return failure(error, "this system does not run on Xen; record in the dom0 of a Xen host "
                              "(reports work anywhere)");
    if (geteuid() != 0)
        return failure(error, "only root can talk to Xen; run this again with sudo");

    xen->ctrl = xc_interface_open(&silent_logger, &silent_logger, 0);
    xen->call = xen->ctrl ? xencall_open(&silent_logger, 0) : nullptr;
    xen->memory = xen->call ? xenforeignmemory_open(&silent_logger, 0) : nullptr;
    if (!xen->memory)
        return failure(error, "cannot open /dev/xen/privcmd: %s; run `modprobe xen-privcmd`",
                       g_strerror(errno));
    return true;
}

static void read_version(struct xen *xen)
{
    const int version = xc_version(xen->ctrl, XENVER_version, nullptr);
    g_autofree xen_build_id_t *id = g_malloc0(sizeof(*id) + MAX_BUILD_ID_BYTES);
    GString *hex = g_string_new(nullptr);
    xen_extraversion_t extra = "";

    xc_version(xen->ctrl, XENVER_extraversion, extra);
    xen->version = g_strdup_printf("%d.%d%s", version >> 16, version & 0xffff, extra);

    id->len = MAX_BUILD_ID_BYTES;
    for (int i = 0, size = xc_version(xen->ctrl, XENVER_build_id, id); i < size; i++)
        g_string_append_printf(hex, "%02x", id->buf[i]);
    xen->build_id = g_string_free(hex, false);
}

static bool read_cpus(struct xen *xen, GError **error)
{
    g_autofree xc_cputopo_t *topology = nullptr;
    unsigned int count = 0;

    if (xc_cputopoinfo(xen->ctrl, &count, nullptr) == 0)
        topology = g_new0(xc_cputopo_t, count);
    if (!topology || xc_cputopoinfo(xen->ctrl, &count, topology) != 0) {
        if (errno == EPERM)
            return failure(error, "this is a Xen guest; run domprof in dom0, from where it sees "
                                  "this guest too");
        if (errno == EACCES)
            return failure(error,
                           "Xen %s does not match the libxenctrl that domprof was built with; "
                           "install that Xen's libxen-dev and build domprof again",
                           xen->version);
        return failure(error, "cannot list the host's CPUs: %s", g_strerror(errno));
    }

    xen->cpu_count = count;
    xen->cpu_nodes = g_new0(uint32_t, count);
    for (unsigned int cpu = 0; cpu < count; cpu++)
        if (topology[cpu].node != XEN_INVALID_NODE_ID)
            xen->cpu_nodes[cpu] = topology[cpu].node;
    return true;
}

static void apply_cpuid_leaf(struct processor *processor, const xen_cpuid_leaf_t *leaf)
{
    const uint32_t vendor[] = {leaf->b, leaf->d, leaf->c};
    const uint32_t base_family = leaf->a >> 8 & 0xf;

    if (leaf->leaf == 0)
        memcpy(processor->vendor, vendor, sizeof(vendor));
    if (leaf->leaf == 1) {
        processor->family = base_family + (base_family == 0xf ? leaf->a >> 20 & 0xff : 0);
        processor->model = (leaf->a >> 4 & 0xf) | (base_family >= 6 ? leaf->a >> 12 & 0xf0 : 0);
        processor->stepping = leaf->a & 0xf;
    }
    /* Leaves come in order. */
    if (leaf->leaf == 0x80000001 && (leaf->c & CPUID_HAS_IBS))
        processor->ibs_caps = ibs_capabilities(0);
    if (leaf->leaf == IBS_CPUID_LEAF && processor->ibs_caps)
        processor->ibs_caps = ibs_capabilities(leaf->a);
}

/* dom0's own CPUID is filtered, so ask Xen for the hardware's. */
static bool read_processor(struct xen *xen, GError **error)
{
    xen_cpuid_leaf_t *leaves = xencall_alloc_buffer(xen->call, MAX_CPUID_LEAVES * sizeof(*leaves));
    struct xen_sysctl sysctl = {
        .cmd = XEN_SYSCTL_get_cpu_policy,
        .u.cpu_policy = {.index = XEN_SYSCTL_cpu_policy_raw,
                         .nr_leaves = MAX_CPUID_LEAVES,
                         .leaves.p = leaves},
    };
    const bool ok = (leaves && xc_sysctl(xen->ctrl, &sysctl) == 0) ||
                    failure(error, "cannot identify the processor: %s", g_strerror(errno));

    for (uint32_t i = 0; ok && i < sysctl.u.cpu_policy.nr_leaves; i++)
        apply_cpuid_leaf(&xen->processor, &leaves[i]);
    xencall_free_buffer(xen->call, leaves);
    return ok;
}

struct xen *xen_open(GError **error)
{
    g_autoptr(Xen) xen = g_new0(struct xen, 1);

    if (!open_handles(xen, error))
        return nullptr;
    read_version(xen);
    if (!read_cpus(xen, error) || !read_processor(xen, error))
        return nullptr;

    xen->store = xs_open(0);
    if (!xen->store) {
        (void)failure(error,
                      "cannot reach xenstore, which has the domains' names: %s; run "
                      "`systemctl start xen`",
                      g_strerror(errno));
        return nullptr;
    }
    return g_steal_pointer(&xen);
}

void xen_close(struct xen *xen)
{
    if (!xen)
        return;
    xs_close(xen->store);
    xenforeignmemory_close(xen->memory);
    xencall_close(xen->call);
    xc_interface_close(xen->ctrl);
    g_free(xen->version);
    g_free(xen->build_id);
    g_free(xen->cpu_nodes);
    g_free(xen);
}

static GArray *ask_for_domains(struct channel *broker)
{
    const struct answer *answer =
        channel_ask(broker, &(struct errand){.kind = ERRAND_LIST_DOMAINS}, nullptr);
    GArray *domains = answer->result ? nullptr : g_array_new(false, false, sizeof(xc_domaininfo_t));

    if (domains)
        g_array_append_vals(domains, answer->bytes, answer->size / sizeof(xc_domaininfo_t));
    channel_release(broker);
    return domains;
}

GArray *xen_list_domains(const struct xen *xen)
{
    if (xen->broker)
        return ask_for_domains(xen->broker);

    g_autoptr(GArray) domains = g_array_new(false, false, sizeof(xc_domaininfo_t));
    xc_domaininfo_t batch[DOMAINS_PER_CALL];

    for (uint32_t first = 0;; first = batch[DOMAINS_PER_CALL - 1].domain + 1U) {
        const int count = xc_domain_getinfolist(xen->ctrl, first, DOMAINS_PER_CALL, batch);

        if (count < 0)
            return nullptr;
        for (int i = 0; i < count; i++)
            if (!(batch[i].flags & XEN_DOMINF_dying))
                g_array_append_val(domains, batch[i]);
        if (count < DOMAINS_PER_CALL)
            return g_steal_pointer(&domains);
    }
}

static char *ask_for_name(struct channel *broker, uint32_t domid, const uint8_t uuid[16])
{
    struct errand errand = {.kind = ERRAND_DOMAIN_NAME, .domain.domid = domid};

    memcpy(errand.domain.uuid, uuid, sizeof(errand.domain.uuid));

    const struct answer *answer = channel_ask(broker, &errand, nullptr);
    char *name = answer->result ? nullptr : g_strdup((const char *)answer->bytes);

    channel_release(broker);
    return name;
}

char *xen_domain_name(const struct xen *xen, uint32_t domid, const uint8_t uuid[16])
{
    if (xen->broker)
        return ask_for_name(xen->broker, domid, uuid);

    g_autofree char *path = g_strdup_printf("/local/domain/%u/name", domid);
    g_autofree char *name = xs_read(xen->store, XBT_NULL, path, nullptr);
    xc_domaininfo_t info;

    /* Afterwards, in case the id has passed to another domain. */
    if (!name || xc_domain_getinfolist(xen->ctrl, domid, 1, &info) != 1 || info.domain != domid ||
        memcmp(info.handle, uuid, sizeof(info.handle)) != 0)
        return nullptr;
    return g_steal_pointer(&name);
}
