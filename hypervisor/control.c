/* SPDX-License-Identifier: GPL-2.0-only */
#include <xen/guest_access.h>
#include <xen/hypfs.h>
#include <xen/kernel.h>
#include <xen/symbols.h>

#include "control.h"
#include "session.h"
#include "vcpu.h"
#include "walk.h"
#include "xen-compat.h"

/* The part of the caller's buffer that follows the request. */
struct reply_data {
    XEN_GUEST_HANDLE_PARAM(char) handle;
    unsigned int size;
};

static int add_cpu(const struct domprof_add_cpu *add, struct reply_data data)
{
    const struct shared_pages *pages;
    int rc = add->pad ? -EINVAL : session_add_cpu(add->cpu, &pages);

    if ( rc )
        return rc;
    if ( data.size < pages->count * sizeof(mfn_t) )
        return -ENOBUFS;

    return copy_to_guest(data.handle, (const char *)pages->mfns,
                         pages->count * sizeof(mfn_t))
               ? -EFAULT
               : 0;
}

/* On success the caller must rcu_unlock_domain(). */
static int lock_domain(const struct domprof_domain *wanted,
                       struct domain **locked)
{
    struct domain *d;

    if ( wanted->pad || wanted->domid >= DOMID_FIRST_RESERVED )
        return -EINVAL;

    d = rcu_lock_domain_by_id(wanted->domid);
    if ( !d )
        return -ESRCH;

    if ( d->is_dying ||
         memcmp(d->handle, wanted->uuid, sizeof(d->handle)) != 0 )
    {
        rcu_unlock_domain(d);
        return -ESRCH;
    }
    *locked = d;

    return 0;
}

static int lock_readable_domain(const struct domprof_domain *wanted,
                                struct domain **locked)
{
    const int rc = lock_domain(wanted, locked);

    if ( rc || vcpu_domain_readable(*locked) )
        return rc;
    rcu_unlock_domain(*locked);

    return -EOPNOTSUPP;
}

static int get_domain_times(struct domprof_domain_times *times)
{
    const struct vcpu *v;
    struct domain *d;
    const int rc = lock_domain(&times->domain, &d);

    if ( rc )
        return rc;

    times->running_ns = times->waiting_ns = 0;
    for_each_vcpu(d, v)
    {
        struct vcpu_runstate_info runstate;

        vcpu_runstate_get(v, &runstate);
        times->running_ns += runstate.time[RUNSTATE_running];
        times->waiting_ns += runstate.time[RUNSTATE_runnable];
    }
    rcu_unlock_domain(d);

    return 0;
}

static int get_vcpu_state(struct domprof_get_vcpu_state *get)
{
    const struct vcpu *v;
    struct domain *d;
    int rc = get->pad ? -EINVAL : lock_readable_domain(&get->domain, &d);

    if ( rc )
        return rc;

    v = domain_vcpu(d, get->vcpu);
    if ( v && v->is_initialised )
        vcpu_get_state(v, &get->state);
    else
        rc = -ENOENT;

    rcu_unlock_domain(d);

    return rc;
}

static int read_guest(struct domprof_read *read, struct reply_data data)
{
    struct walk walk = {.root_frame = read->root_frame};
    int rc = lock_readable_domain(&read->domain, &walk.domain);

    if ( rc )
        return rc;

    for ( read->bytes_read = 0; !rc && read->bytes_read < data.size; )
    {
        const uint64_t guest_va = read->guest_va + read->bytes_read;
        const char *bytes = walk_map(&walk, guest_va);
        const size_t part = min_t(size_t, PAGE_SIZE - PAGE_OFFSET(guest_va),
                                  data.size - read->bytes_read);

        if ( !bytes )
            break;
        if ( copy_to_guest_offset(data.handle, read->bytes_read, bytes, part) )
            rc = -EFAULT;

        read->bytes_read += part;
        read->last_frame = walk.path[0].frame;
    }

    walk_end(&walk);
    rcu_unlock_domain(walk.domain);

    return rc;
}

static int name_xen_code(struct domprof_xen_symbol *symbol)
{
    char buffer[KSYM_NAME_LEN + 1];
    unsigned long size, offset;
    const char *name = symbols_lookup(symbol->xen_va, &size, &offset, buffer);

    if ( !name )
        return -ENOENT;

    symbol->symbol_va = symbol->xen_va - offset;
    symbol->size = size;
    symbol->image_va = is_kernel_text(symbol->xen_va) ? (uint64_t)_stext : 0;
    strlcpy(symbol->name, name, sizeof(symbol->name));

    return 0;
}

static paddr_t node_map_address(uint64_t index)
{
    return pfn_to_paddr(pdx_to_pfn(index << memnode_shift));
}

static int next_node_range(struct domprof_node_range *range)
{
    uint64_t first = range->cursor, end;

    while ( first < memnodemapsize && memnodemap[first] == NUMA_NO_NODE )
        first++;
    if ( first >= memnodemapsize )
        return -ENOENT;

    range->node = memnodemap[first];
    for ( end = first + 1; end < memnodemapsize; end++ )
        if ( memnodemap[end] != range->node )
            break;

    range->cursor = end;
    range->start_pa = node_map_address(first);
    range->end_pa =
        end < memnodemapsize ? node_map_address(end) : pfn_to_paddr(max_page);

    return 0;
}

static bool is_within_limits(const struct domprof_request *request)
{
    const struct recipes *recipes = session_recipes();
    const struct domprof_domain *domain;

    return domprof_only_looks(request, &domain) &&
           (!domain || (recipes && recipes_admits(recipes, domain)));
}

static int serve(struct domprof_request *request, struct reply_data data)
{
    struct recipes *recipes = session_recipes();

    /* Any agent must be able to stop a sampler that another left behind. */
    if ( request->op == DOMPROF_OP_CLOSE )
    {
        session_close();
        return 0;
    }

    if ( request->abi_version != DOMPROF_ABI_VERSION )
        return -EACCES;

    switch ( request->op )
    {
    case DOMPROF_OP_OPEN:
        return session_open(&request->u.open);
    case DOMPROF_OP_ADD_CPU:
        return add_cpu(&request->u.add_cpu, data);
    case DOMPROF_OP_START:
        return session_start();
    case DOMPROF_OP_STOP:
        return session_stop();
    case DOMPROF_OP_SET_RECIPE:
        return recipes ? recipes_set(recipes, &request->u.set_recipe) : -EINVAL;
    case DOMPROF_OP_ADMIT:
        return recipes ? recipes_admit(recipes, &request->u.admit) : -EINVAL;
    case DOMPROF_OP_VCPU_STATE:
        return get_vcpu_state(&request->u.vcpu_state);
    case DOMPROF_OP_READ:
        return read_guest(&request->u.read, data);
    case DOMPROF_OP_XEN_SYMBOL:
        return name_xen_code(&request->u.xen_symbol);
    case DOMPROF_OP_NODE_RANGE:
        return next_node_range(&request->u.node_range);
    case DOMPROF_OP_DOMAIN_TIMES:
        return get_domain_times(&request->u.domain_times);
    case DOMPROF_OP_STATUS:
        session_get_status(&request->u.status);
        return 0;
    case DOMPROF_OP_CLOCK:
        request->u.clock.now_ns = NOW();
        return 0;
    default:
        return -EOPNOTSUPP;
    }
}

/* hypfs holds its lock for writing, so requests come one at a time. */
static int cf_check on_write(struct hypfs_entry_leaf *entry,
                             XEN_GUEST_HANDLE_PARAM(const_void) uaddr,
                             unsigned int ulen)
{
    XEN_GUEST_HANDLE_PARAM(void) buffer = {(void *)uaddr.p};
    struct domprof_request request;
    const bool limited = ulen == DOMPROF_LIMITED_BYTES;
    struct reply_data data;
    int rc;

    if ( !limited && (ulen < sizeof(request) ||
                      ulen - sizeof(request) > DOMPROF_MAX_DATA_BYTES) )
        return -EINVAL;
    if ( copy_from_guest(&request, buffer, 1) )
        return -EFAULT;

    data.handle = guest_handle_cast(buffer, char);
    guest_handle_add_offset(data.handle, sizeof(request));
    data.size = ulen - sizeof(request);

    if ( limited && !is_within_limits(&request) )
        return -EPERM;
    if ( limited && request.op == DOMPROF_OP_READ )
        data.size =
            min_t(uint64_t, request.u.read.bytes_read, DOMPROF_MAX_DATA_BYTES);

    rc = serve(&request, data);
    if ( !rc && copy_to_guest(buffer, &request, 1) )
        rc = -EFAULT;

    return rc;
}

static const struct hypfs_funcs leaf_funcs = {
    .enter = hypfs_node_enter,
    .exit = hypfs_node_exit,
    .read = hypfs_read_leaf,
    .write = on_write,
    .getsize = hypfs_getsize,
    .findentry = hypfs_leaf_findentry,
};

/* What a read of the leaf gives. */
static const uint32_t abi_version = DOMPROF_ABI_VERSION;

static HYPFS_FIXEDSIZE_INIT(leaf, XEN_HYPFS_TYPE_UINT, DOMPROF_CONTROL_LEAF,
                            abi_version, &leaf_funcs, 1);

/* By how much the leaf grew its directory; 0 if the name was taken. */
static unsigned int root_growth;

bool control_hook(void)
{
    const unsigned int size_before = hypfs_root.e.size;

    if ( !hypfs_add_leaf(&hypfs_root, &leaf, false) )
        root_growth = hypfs_root.e.size - size_before;

    return root_growth;
}

/* hypfs has no way to remove an entry. */
void control_unhook(void)
{
    if ( SAMPLER_IS_BUILT_IN || !root_growth )
        return;

    write_lock(&hypfs_lock);
    list_del(&leaf.e.list);
    hypfs_root.e.size -= root_growth;
    write_unlock(&hypfs_lock);
}
