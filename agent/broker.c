/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/broker.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "agent/selection.h"
#include "decode/symbols/elf_search.h"
#include "decode/symbols/plain_file.h"

static_assert(DOMID_FIRST_RESERVED * sizeof(xc_domaininfo_t) <= ANSWER_MAX_BYTES);

void broker_init(struct broker *broker, const struct xen *xen, struct control *control,
                 char *const *selection, const char *symfs)
{
    *broker = (struct broker){
        .xen = xen,
        .control = control,
        .selection = selection,
        .symfs = symfs,
        .worker_is_trusted = true,
        .selected = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free),
    };
}

void broker_clear(struct broker *broker)
{
    g_clear_pointer(&broker->selected, g_hash_table_unref);
}

static bool is_selected(struct broker *broker, const struct domprof_domain *domain)
{
    void *const key = GUINT_TO_POINTER(domain->domid);
    const uint8_t *known = g_hash_table_lookup(broker->selected, key);
    g_autofree char *name = nullptr;

    if (!broker->selection || (known && memcmp(known, domain->uuid, sizeof(domain->uuid)) == 0))
        return true;
    if (domain->domid >= DOMID_FIRST_RESERVED)
        return false;

    name = xen_domain_name(broker->xen, domain->domid, domain->uuid);
    if (!selection_includes(broker->selection, name, domain->domid, domain->uuid))
        return false;
    g_hash_table_insert(broker->selected, key, g_memdup2(domain->uuid, sizeof(domain->uuid)));
    return true;
}

static bool is_allowed(struct broker *broker, const struct domprof_request *request)
{
    switch (request->op) {
    case DOMPROF_OP_ADMIT:
        return is_selected(broker, &request->u.admit);
    case DOMPROF_OP_SET_RECIPE:
        return request->u.set_recipe.recipe.entry_va == 0 ||
               is_selected(broker, &request->u.set_recipe.domain);
    case DOMPROF_OP_START:
    case DOMPROF_OP_STOP:
    case DOMPROF_OP_NODE_RANGE:
        return true;
    default:
        return broker->worker_is_trusted;
    }
}

static int call_sampler(struct broker *broker, const struct errand *errand, struct answer *answer)
{
    struct domprof_request request = errand->request;
    const bool has_data = request.op == DOMPROF_OP_ADD_CPU;

    if (errand->number > (has_data ? DOMPROF_MAX_DATA_BYTES : 0) || !is_allowed(broker, &request))
        return EPERM;

    const int result = control_call(broker->control, &request, answer->bytes, errand->number);

    answer->request = request;
    return result;
}

static int list_domains(const struct broker *broker, struct answer *answer)
{
    g_autoptr(GArray) domains = xen_list_domains(broker->xen);

    if (!domains)
        return EIO;
    memcpy(answer->bytes, domains->data, domains->len * sizeof(xc_domaininfo_t));
    answer->size = domains->len * sizeof(xc_domaininfo_t);
    return 0;
}

static int name_domain(const struct broker *broker, const struct domprof_domain *domain,
                       struct answer *answer)
{
    g_autofree char *name = xen_domain_name(broker->xen, domain->domid, domain->uuid);

    if (!name)
        return ENOENT;
    g_strlcpy((char *)answer->bytes, name, sizeof(answer->bytes));
    return 0;
}

/* Only ELF files, and only from where symbols are looked for. */
static int open_program(const struct broker *broker, const char *path)
{
    const int fd = elf_search_covers(path, broker->symfs) ? plain_file_open(path, nullptr) : -1;
    char magic[SELFMAG];

    if (fd < 0 || (pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0))
        return fd;
    close(fd);
    return -1;
}

int broker_serve(struct broker *broker, const struct errand *errand, struct answer *answer)
{
    answer->result = 0;
    switch (errand->kind) {
    case ERRAND_CONTROL:
        answer->result = call_sampler(broker, errand, answer);
        break;
    case ERRAND_LIST_DOMAINS:
        answer->result = list_domains(broker, answer);
        break;
    case ERRAND_DOMAIN_NAME:
        answer->result = name_domain(broker, &errand->domain, answer);
        break;
    case ERRAND_OPEN_PROGRAM:
        return open_program(broker, errand->text);
    case ERRAND_CONFINED:
        broker->worker_is_trusted = false;
        break;
    default:
        answer->result = EINVAL;
    }
    return -1;
}
