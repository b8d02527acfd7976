/* SPDX-License-Identifier: GPL-2.0-only */
#include <xen/nospec.h>
#include <xen/rcupdate.h>
#include <xen/vmap.h>

#include "recipes.h"
#include "words.h"

struct entry {
    struct domprof_set_recipe set;
    struct rcu_head rcu;
};

struct recipes {
    struct entry *by_domid[DOMID_FIRST_RESERVED];
};

struct recipes *recipes_new(void)
{
    return vzalloc(sizeof(struct recipes));
}

void recipes_free(struct recipes *recipes)
{
    if ( !recipes )
        return;

    for ( unsigned int domid = 0; domid < DOMID_FIRST_RESERVED; domid++ )
        xfree(recipes->by_domid[domid]);
    vfree(recipes);
}

static void cf_check free_entry(struct rcu_head *rcu)
{
    xfree(container_of(rcu, struct entry, rcu));
}

static int replace(struct recipes *recipes,
                   const struct domprof_set_recipe *set, bool drop)
{
    struct entry **slot, *old, *new = NULL;

    if ( set->domain.pad || set->domain.domid >= DOMID_FIRST_RESERVED )
        return -EINVAL;

    if ( !drop )
    {
        new = xzalloc(struct entry);
        if ( !new )
            return -ENOMEM;
        new->set = *set;
    }

    slot = &array_access_nospec(recipes->by_domid, set->domain.domid);
    old = *slot;
    rcu_assign_pointer(*slot, new);
    if ( old )
        call_rcu(&old->rcu, free_entry);

    return 0;
}

int recipes_set(struct recipes *recipes, const struct domprof_set_recipe *set)
{
    return replace(recipes, set, !set->recipe.entry_va);
}

bool recipes_admits(const struct recipes *recipes,
                    const struct domprof_domain *domain)
{
    const struct entry *entry;

    if ( domain->domid >= DOMID_FIRST_RESERVED )
        return false;
    entry = array_access_nospec(recipes->by_domid, domain->domid);

    return entry && !memcmp(&entry->set.domain, domain, sizeof(*domain));
}

int recipes_admit(struct recipes *recipes, const struct domprof_domain *domain)
{
    const struct domprof_set_recipe empty = {.domain = *domain};

    return recipes_admits(recipes, domain) ? 0
                                           : replace(recipes, &empty, false);
}

const struct domprof_recipe *recipes_find(const struct recipes *recipes,
                                          const struct domain *d,
                                          uint64_t entry_va)
{
    const struct entry *entry;

    ASSERT(!is_system_domain(d));
    entry = ACCESS_ONCE(recipes->by_domid[d->domain_id]);

    if ( !entry || !entry_va || entry->set.recipe.entry_va != entry_va ||
         !same_words(entry->set.domain.uuid, d->handle, sizeof(d->handle)) )
        return NULL;

    return &entry->set.recipe;
}
