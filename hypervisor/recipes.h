/* SPDX-License-Identifier: GPL-2.0-only */
/* The recipe of each domain. Control operations write; softirqs read under RCU.
 */
#ifndef DOMPROF_RECIPES_H
#define DOMPROF_RECIPES_H

#include <xen/sched.h>

#include <domprof-control.h>

struct recipes;

struct recipes *recipes_new(void);

/* Accepts NULL. No reader may be left. */
void recipes_free(struct recipes *recipes);

int recipes_set(struct recipes *recipes, const struct domprof_set_recipe *set);

/* A domain is admitted while it has a recipe, if only an empty one. */
int recipes_admit(struct recipes *recipes, const struct domprof_domain *domain);
bool recipes_admits(const struct recipes *recipes,
                    const struct domprof_domain *domain);

/* NULL unless the recipe was made for this very domain and kernel. */
const struct domprof_recipe *recipes_find(const struct recipes *recipes,
                                          const struct domain *d,
                                          uint64_t entry_va);

#endif
