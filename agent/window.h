/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads one domain's memory through the sampler's page walker. */
#pragma once

#include "agent/budget.h"
#include "agent/control.h"
#include "agent/linux/kernel.h"

struct window {
    struct guest_memory memory;
    struct control *control;
    struct domprof_domain domain;
    struct budget *budget; /* For reads outside a lesson; or NULL. Borrowed. */
};

void window_init(struct window *window, struct control *control,
                 const struct domprof_domain *domain, uint32_t vcpu_count);

/*
 * Learns its kernel, with at most BUDGET_LESSON_REQUESTS. Another thread may use the
 * window meanwhile.
 */
struct linux_kernel *window_learn(const struct window *window, GError **error);

/* Fails, with the reason, for a kind of domain that the walker does not enter. */
bool window_check(const struct window *window, GError **error);
