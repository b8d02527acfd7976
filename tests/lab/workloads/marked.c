/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Busy tasks that prove who they are: each spins at an address made of a tag for
 * its guest and its own thread id, TAG << 40 | tid << 12.
 *
 *   marked TAG NAME...      one task of each name, for ever
 *   marked TAG --threads    two threads, for ever
 *   marked TAG --brief      process after process, each for 5 ms
 */
#include <err.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define BRIEF_US 5000

static uintptr_t tag;

static void *spin(void *name)
{
    static const uint8_t loop[] = {0x48, 0xff, 0xc0, 0xeb, 0xfb}; /* 1: inc %rax; jmp 1b */
    void *code = mmap((void *)(tag << 40 | (uintptr_t)gettid() << 12), sizeof(loop),
                      PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

    if (code == MAP_FAILED)
        err(1, "mmap");
    prctl(PR_SET_NAME, name);
    memcpy(code, loop, sizeof(loop));
    ((void (*)(void))code)();
    return nullptr;
}

static void spin_briefly(void)
{
    static char name[] = "brief";

    if (fork() == 0) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = BRIEF_US}, nullptr);
        spin(name);
    }
    wait(nullptr);
}

int main(int argc, char **argv)
{
    static char thread_name[] = "thread";
    pthread_t thread;

    if (argc < 3)
        errx(2, "usage: marked TAG NAME...|--threads|--brief");
    tag = strtoul(argv[1], nullptr, 10);

    while (strcmp(argv[2], "--brief") == 0)
        spin_briefly();
    if (strcmp(argv[2], "--threads") == 0) {
        pthread_create(&thread, nullptr, spin, thread_name);
        spin(thread_name);
    }
    for (int i = 2; i < argc; i++)
        if (fork() == 0)
            spin(argv[i]);
    wait(nullptr);
    return 1;
}
