/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/report/key.h"

#include "decode/ibs/columns.h"
#include "decode/ibs/meaning.h"

const char *const mode_names[MODE_COUNT + 1] = {
    [MODE_USER] = "user",
    [MODE_KERNEL] = "kernel",
    [MODE_XEN] = "xen",
    [MODE_IDLE] = "idle",
};

static struct key_value named(const char *name)
{
    return (struct key_value){.known = name != nullptr, .name = name};
}

/* Names in brackets, such as "[kernel]", are no files. */
static struct key_value path_named(const char *name)
{
    return (struct key_value){
        .known = name != nullptr, .is_path = name && *name != '[', .name = name};
}

static struct key_value numbered(uint32_t number)
{
    return (struct key_value){.known = number != NUMBER_UNKNOWN, .number = number};
}

static const struct recorded_domain *domain_of(const struct recording *recording, uint64_t context)
{
    return recording_domain(recording, recording_context(recording, context)->domain_id);
}

static const struct task *task_of(const struct recording *recording, uint64_t context)
{
    return recording_task(recording, recording_context(recording, context)->task_id);
}

static struct key_value cpu_value(const struct recording *recording, uint64_t cpu)
{
    return numbered(cpu < recording->host.cpu_count ? cpu : NUMBER_UNKNOWN);
}

static struct key_value host_value(const struct recording *recording, uint64_t context)
{
    const char *name =
        recording->context_hosts ? recording->context_hosts->pdata[context] : recording->host.name;

    return named(name && *name ? name : nullptr);
}

struct key_value key_domain_name(const struct recorded_domain *recorded)
{
    const char *name = recorded->domain.name;

    return named(name && *name ? name : recorded->uuid);
}

static struct key_value domain_value(const struct recording *recording, uint64_t context)
{
    return key_domain_name(domain_of(recording, context));
}

static struct key_value domid_value(const struct recording *recording, uint64_t context)
{
    return numbered(domain_of(recording, context)->domain.domid);
}

static struct key_value uuid_value(const struct recording *recording, uint64_t context)
{
    return named(domain_of(recording, context)->uuid);
}

static struct key_value vcpu_value(const struct recording *recording, uint64_t context)
{
    return numbered(recording_context(recording, context)->vcpu);
}

static struct key_value pid_value(const struct recording *recording, uint64_t context)
{
    return numbered(task_of(recording, context)->pid);
}

static struct key_value tid_value(const struct recording *recording, uint64_t context)
{
    return numbered(task_of(recording, context)->tid);
}

static struct key_value comm_value(const struct recording *recording, uint64_t context)
{
    return named(task_of(recording, context)->comm);
}

static struct key_value cgroup_value(const struct recording *recording, uint64_t context)
{
    return named(task_of(recording, context)->cgroup);
}

static struct key_value root_value(const struct recording *recording, uint64_t context)
{
    const uint64_t address = task_of(recording, context)->root_address;

    return (struct key_value){.known = address != 0, .number = address};
}

static struct key_value reason_value(const struct recording *recording, uint64_t context)
{
    return named(recording_context(recording, context)->reason);
}

static struct key_value ip_value(const struct recording *recording, uint64_t location)
{
    return (struct key_value){.known = location != ID_UNKNOWN,
                              .number = recording_location(recording, location)->ip};
}

static struct key_value mode_value(const struct recording *recording, uint64_t location)
{
    return named(mode_names[recording_location(recording, location)->mode]);
}

static struct key_value dso_value(const struct recording *recording, uint64_t location)
{
    const uint32_t image = recording_location(recording, location)->image_id;

    return path_named(recording_image(recording, image)->name);
}

static struct key_value sym_value(const struct recording *recording, uint64_t location)
{
    const uint32_t symbol = recording_location(recording, location)->symbol_id;

    return named(recording_symbol(recording, symbol)->name);
}

static struct key_value srcline_value(const struct recording *recording, uint64_t location)
{
    return path_named(recording->lines ? recording_line(recording, location)->srcline : nullptr);
}

static struct key_value symoff_value(const struct recording *recording, uint64_t id)
{
    const struct location *location = recording_location(recording, id);
    const struct symbol *symbol = recording_symbol(recording, location->symbol_id);
    struct key_value place = symbol->name ? named(symbol->name) : dso_value(recording, id);

    place.number = location->offset - (symbol->name ? symbol->offset : 0);
    return place.known ? place : ip_value(recording, id);
}

static struct key_value chosen(const struct ibs_scale *scale, uint64_t id)
{
    return named(id ? scale->choices[id - 1].name : nullptr);
}

static struct key_value mem_value(const struct recording *, uint64_t id)
{
    return chosen(&ibs_memory_levels, id);
}

static struct key_value tlb_value(const struct recording *, uint64_t id)
{
    return chosen(&ibs_tlb_results, id);
}

static struct key_value page_value(const struct recording *, uint64_t id)
{
    return chosen(&ibs_page_sizes, id);
}

static struct key_value node_value(const struct recording *recording, uint64_t range)
{
    return numbered(range ? recording->host.memory_ranges[range - 1].node : NUMBER_UNKNOWN);
}

static struct key_value address_value(const struct recording *, uint64_t address)
{
    return (struct key_value){.known = address != IBS_NO_ADDRESS, .number = address};
}

static struct key_value line_value(const struct recording *recording, uint64_t address)
{
    return address_value(recording, address - address % CACHE_LINE_BYTES);
}

static struct key_value width_value(const struct recording *, uint64_t id)
{
    return numbered(id ? 1U << (id - 1) : NUMBER_UNKNOWN);
}

const struct key all_keys[KEY_COUNT] = {
    [KEY_CPU] = {"cpu", nullptr, "physical CPUs, such as 0,4-7", KEY_IS_NUMBER, COLUMN_CPU,
                 cpu_value},
    [KEY_DOMAIN] = {"domain", nullptr, "domains, by name, id or UUID", KEY_IS_NAME, COLUMN_CONTEXT,
                    domain_value},
    [KEY_DOMID] = {"domid", nullptr, "domain ids", KEY_IS_NUMBER, COLUMN_CONTEXT, domid_value},
    [KEY_UUID] = {"uuid", nullptr, "domain UUIDs", KEY_IS_NAME, COLUMN_CONTEXT, uuid_value},
    [KEY_VCPU] = {"vcpu", nullptr, "virtual CPUs", KEY_IS_NUMBER, COLUMN_CONTEXT, vcpu_value},
    [KEY_PID] = {"pid", nullptr, "processes", KEY_IS_NUMBER, COLUMN_CONTEXT, pid_value},
    [KEY_TID] = {"tid", nullptr, "threads", KEY_IS_NUMBER, COLUMN_CONTEXT, tid_value},
    [KEY_COMM] = {"comm", "comms", "task names", KEY_IS_NAME, COLUMN_CONTEXT, comm_value},
    [KEY_CGROUP] = {"cgroup", nullptr, "control groups", KEY_IS_NAME, COLUMN_CONTEXT, cgroup_value},
    [KEY_ROOT] = {"root", nullptr, "page-table roots of tasks without a pid", KEY_IS_ADDRESS,
                  COLUMN_CONTEXT, root_value},
    [KEY_REASON] = {"reason", nullptr, "reasons why Xen was running", KEY_IS_NAME, COLUMN_CONTEXT,
                    reason_value},
    [KEY_IP] = {"ip", nullptr, "instruction addresses", KEY_IS_ADDRESS, COLUMN_LOCATION, ip_value},
    [KEY_MODE] = {"mode", nullptr, "user, kernel, xen or idle", KEY_IS_NAME, COLUMN_LOCATION,
                  mode_value},
    [KEY_DSO] = {"dso", "dsos", "images, by path or file name", KEY_IS_NAME, COLUMN_LOCATION,
                 dso_value},
    [KEY_SYM] = {"sym", "symbols", "functions", KEY_IS_NAME, COLUMN_LOCATION, sym_value},
    [KEY_SRCLINE] = {"srcline", nullptr, "source lines, such as main.c:12", KEY_IS_NAME,
                     COLUMN_LOCATION, srcline_value},
    [KEY_SYMOFF] = {"symoff", nullptr, "instructions, such as main+0x1c", KEY_IS_PLACE,
                    COLUMN_LOCATION, symoff_value},
    [KEY_HOST] = {"host", nullptr, "hosts, by name", KEY_IS_NAME, COLUMN_CONTEXT, host_value},
    [KEY_MEM] = {"mem", nullptr, "IBS: where data came from, such as L2,DRAM", KEY_IS_NAME,
                 COLUMN_LEVEL, mem_value},
    [KEY_TLB] = {"tlb", nullptr, "IBS: the TLB that hit (L1, L2), or miss", KEY_IS_NAME, COLUMN_TLB,
                 tlb_value},
    [KEY_PAGE] = {"page", nullptr, "IBS: page sizes (4K, 16K, 2M, 1G)", KEY_IS_NAME, COLUMN_PAGE,
                  page_value},
    [KEY_NODE] = {"node", nullptr, "IBS: NUMA nodes of the data", KEY_IS_NUMBER, COLUMN_NODE,
                  node_value},
    [KEY_DADDR] = {"daddr", nullptr, "IBS: linear addresses of the data", KEY_IS_ADDRESS,
                   COLUMN_DADDR, address_value},
    [KEY_PADDR] = {"paddr", nullptr, "IBS: machine addresses of the data", KEY_IS_ADDRESS,
                   COLUMN_PADDR, address_value},
    [KEY_LINE] = {"line", nullptr, "IBS: machine addresses of cache lines", KEY_IS_ADDRESS,
                  COLUMN_PADDR, line_value},
    [KEY_WIDTH] = {"width", nullptr, "IBS: bytes loaded or stored", KEY_IS_NUMBER, COLUMN_WIDTH,
                   width_value},
};

static const struct key *find_key(const char *name, GError **error)
{
    g_autoptr(GString) names = g_string_new(nullptr);
    g_autofree char *plural = g_strconcat(name, "s", nullptr);

    for (const struct key *key = all_keys; key < all_keys + KEY_COUNT; key++) {
        if (g_ascii_strcasecmp(name, key->name) == 0 ||
            (key->alias && g_ascii_strcasecmp(plural, key->alias) == 0))
            return key;
        g_string_append_printf(names, " %s", key->name);
    }
    (void)misuse(error, "'%s' is not a key; the keys are%s", name, names->str);
    return nullptr;
}

size_t key_list_find(const struct key_list *list, enum key_index key)
{
    size_t place = 0;

    while (place < list->count && list->keys[place] != &all_keys[key])
        place++;
    return place;
}

void key_list_append(struct key_list *list, enum key_index key)
{
    if (key_list_find(list, key) == list->count)
        list->keys[list->count++] = &all_keys[key];
}

bool key_list_add(struct key_list *list, const char *names, GError **error)
{
    g_auto(GStrv) words = g_strsplit(names, ",", -1);

    if (!words[0])
        return find_key("", error);
    for (char **word = words; *word; word++) {
        const struct key *key = find_key(g_strstrip(*word), error);

        if (!key)
            return false;
        key_list_append(list, key - all_keys);
    }
    return true;
}
