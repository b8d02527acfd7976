/* SPDX-License-Identifier: GPL-2.0-only */
#include <xen/lib.h>

#include "throttle.h"

#include <domprof-control.h>

/* Many periods, so that one slow sample is paid for by many and not by one. */
#define STEPS_A_SECOND 64U

/* A steady stretch needs a steady debt. Overcharging by 1/8 makes room for it.
 */
#define CHARGE_PERMILLE 1125U

void throttle_init(struct throttle *throttle, uint32_t permille,
                   uint64_t tsc_hz)
{
    *throttle = (struct throttle){
        .permille = permille,
        .step_tsc = tsc_hz / STEPS_A_SECOND,
    };
}

void throttle_charge(struct throttle *throttle, uint64_t cost_tsc,
                     uint64_t now_tsc)
{
    const uint64_t most_tsc = throttle->step_tsc * (DOMPROF_MAX_STRETCH - 1);
    uint64_t debt_tsc =
        throttle->paid_at_tsc > now_tsc ? throttle->paid_at_tsc - now_tsc : 0;

    debt_tsc += (cost_tsc - throttle->charged_tsc) * CHARGE_PERMILLE /
                throttle->permille;
    throttle->charged_tsc = cost_tsc;
    ACCESS_ONCE(throttle->paid_at_tsc) =
        now_tsc + (debt_tsc < most_tsc ? debt_tsc : most_tsc);
}

uint32_t throttle_stretch(const struct throttle *throttle, uint64_t period_tsc,
                          uint64_t now_tsc)
{
    const uint64_t paid_at_tsc = ACCESS_ONCE(throttle->paid_at_tsc);
    uint64_t steps;

    if ( paid_at_tsc <= now_tsc )
        return 1;

    /* No need to wait for longer than it takes to pay. */
    steps = (paid_at_tsc - now_tsc) /
            (period_tsc > throttle->step_tsc ? period_tsc : throttle->step_tsc);

    return steps < DOMPROF_MAX_STRETCH ? steps + 1 : DOMPROF_MAX_STRETCH;
}
