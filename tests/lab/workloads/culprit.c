/* SPDX-License-Identifier: GPL-2.0-or-later */
/* culprit NAME: runs one of the self-test's workloads for ever, and prints where its culprit is. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "agent/workloads.h"

int main(int argc, char **argv)
{
    for (enum workload_kind kind = 0; argc == 2 && kind < WORKLOAD_KINDS; kind++) {
        if (strcmp(argv[1], workload_name(kind)) == 0) {
            const struct workload workload = workload_start(kind);

            printf("culprit %s %" PRIxPTR " %" PRIxPTR "\n", workload.name, workload.start_va,
                   workload.end_va);
            fflush(stdout);
            pause();
        }
    }
    errx(2, "usage: culprit chase|branch|icache|sharing");
}
