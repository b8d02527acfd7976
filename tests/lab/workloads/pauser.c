/* SPDX-License-Identifier: GPL-2.0-or-later */
/* pauser DOMID HZ SECONDS: samples a vCPU by pausing its domain, and prints the rate that it kept.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <xenctrl.h>

#define NS_PER_S 1000000000L

static int64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

int main(int argc, char **argv)
{
    xc_interface *xen = xc_interface_open(nullptr, nullptr, 0);

    if (argc != 4 || !xen)
        errx(2, "usage, in dom0: pauser DOMID HZ SECONDS");

    const uint32_t domid = strtoul(argv[1], nullptr, 10);
    const int64_t period_ns = NS_PER_S / strtol(argv[2], nullptr, 10);
    const int64_t start_ns = now_ns();
    const int64_t end_ns = start_ns + strtol(argv[3], nullptr, 10) * NS_PER_S;
    int64_t count = 0;

    for (int64_t due_ns = start_ns; now_ns() < end_ns; due_ns += period_ns, count++) {
        vcpu_guest_context_any_t context;

        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                        &(struct timespec){due_ns / NS_PER_S, due_ns % NS_PER_S}, nullptr);
        if (xc_domain_pause(xen, domid) != 0 || xc_vcpu_getcontext(xen, domid, 0, &context) != 0 ||
            xc_domain_unpause(xen, domid) != 0)
            err(1, "cannot sample domain %u", domid);
    }
    printf("%.1f\n", (double)count * NS_PER_S / (double)(now_ns() - start_ns));
    return 0;
}
