/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * calls hypercall   asks Xen for its version through sysfs, for ever
 * calls brief       spins for 5 ms and exits
 * calls clock       reads the clock through the vDSO, for ever
 * calls jit         spins in code of its own making, which it lists in perf-PID.map
 */
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

static volatile unsigned long sink;

KEPT static void ask_xen(void)
{
    const int fd = open("/sys/hypervisor/compilation/compiler", O_RDONLY);
    char text[128];

    while (pread(fd, text, sizeof(text), 0) > 0)
        sink++;
    err(1, "cannot ask Xen");
}

KEPT static void spin_briefly(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 5000}, NULL);
    for (;;)
        sink++;
}

KEPT static void read_clock(void)
{
    struct timespec now;

    while (clock_gettime(CLOCK_MONOTONIC_COARSE, &now) == 0)
        sink++;
}

KEPT static void run_jit(void)
{
    static const uint8_t loop[] = {0x48, 0xff, 0xc0, 0xeb, 0xfb}; /* 1: inc %rax; jmp 1b */
    void *code = mmap(NULL, sizeof(loop), PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[32];
    FILE *map;

    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    map = fopen(path, "w");
    if (code == MAP_FAILED || !map)
        err(1, "cannot make code");
    fprintf(map, "%lx %zx made at run time\n", (uintptr_t)code, sizeof(loop));
    fclose(map);
    memcpy(code, loop, sizeof(loop));
    ((void (*)(void))code)();
}

int main(int argc, char **argv)
{
    const char *what = argc == 2 ? argv[1] : "";

    if (strcmp(what, "hypercall") == 0)
        ask_xen();
    if (strcmp(what, "brief") == 0)
        spin_briefly();
    if (strcmp(what, "clock") == 0)
        read_clock();
    if (strcmp(what, "jit") == 0)
        run_jit();
    errx(2, "usage: calls hypercall|brief|clock|jit");
}
