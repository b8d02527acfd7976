/* SPDX-License-Identifier: GPL-2.0-or-later */
/* steady [LINES]: does the same work over and over, and prints its pace four times a second. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define KEPT __attribute__((noinline))

static volatile unsigned char table[1 << 16];

KEPT static void leaf(void)
{
    for (unsigned int i = 0; i < sizeof(table); i += 3)
        table[i]++;
}

KEPT static void inner(void)
{
    leaf();
    table[0]++;
}

KEPT static void outer(void)
{
    for (int i = 0; i < 8; i++)
        inner();
    table[1]++;
}

static double now_s(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    for (long lines = argc > 1 ? strtol(argv[1], NULL, 10) : -1; lines != 0; lines--) {
        const double start_s = now_s();
        double elapsed_s;
        long rounds = 0;

        do {
            outer();
            rounds++;
        } while ((elapsed_s = now_s() - start_s) < 0.25);
        printf("pace %.1f\n", (double)rounds / elapsed_s);
        fflush(stdout);
    }
    return 0;
}
