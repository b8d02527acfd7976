// SPDX-License-Identifier: GPL-2.0-or-later
// Workloads whose costly instruction carries a symbol, for testing the lab's model of IBS.
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LINE_BYTES = 64,
    CHAIN_LINES = 1 << 17,
    CHAIN_STRIDE = 40503,
    ROUNDS = 1000000
};

static struct link {
    alignas(LINE_BYTES) const struct link *next;
} chain[CHAIN_LINES];

static alignas(LINE_BYTES) uint64_t shared_line[LINE_BYTES / sizeof(uint64_t)];

__attribute__((noinline)) static void chase(void)
{
    for (size_t i = 0; i < CHAIN_LINES; i++)
        chain[i].next = &chain[(i + CHAIN_STRIDE) % CHAIN_LINES];
    const struct link *link = chain;
    for (int i = 0; i < ROUNDS; i++)
        __asm__ volatile("chasing_load: mov (%0), %0" : "+r"(link) : : "memory");
}

__attribute__((noinline)) static void branch(void)
{
    uint64_t random = 1;
    for (int i = 0; i < ROUNDS; i++) {
        random = (random * 6364136223846793005U) + 1442695040888963407U;
        __asm__ volatile("test %0, %0\n"
                         "random_branch: js branch_taken\n"
                         "branch_not_taken: nop\n"
                         "branch_taken:"
                         :
                         : "r"(random)
                         : "cc");
    }
}

__attribute__((noinline)) static void sprawl(void)
{
    for (int i = 0; i < 300; i++)
        __asm__ volatile("sprawl_start: .rept 16384\n"
                         "jmp 1f\n"
                         ".skip 62\n"
                         "1:\n"
                         ".endr\n"
                         "sprawl_end:");
}

__attribute__((noinline)) static void *bump(void *word)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET((uint64_t *)word - shared_line, &cpus);
    if (sched_setaffinity(0, sizeof(cpus), &cpus) != 0)
        abort();
    // Both go on until both are done, so that they overlap however they are scheduled.
    while (shared_line[0] < ROUNDS || shared_line[1] < ROUNDS)
        __asm__ volatile("sharing_add: lock incq (%0)" : : "r"(word) : "cc", "memory");
    return nullptr;
}

static void share(void)
{
    pthread_t other;
    if (pthread_create(&other, nullptr, bump, &shared_line[1]) != 0)
        abort();
    bump(&shared_line[0]);
    pthread_join(other, nullptr);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } workloads[] = {{"chase", chase}, {"branch", branch}, {"sprawl", sprawl}, {"share", share}};

    for (size_t i = 0; argc == 2 && i < sizeof(workloads) / sizeof(*workloads); i++) {
        if (strcmp(argv[1], workloads[i].name) == 0) {
            workloads[i].run();
            return EXIT_SUCCESS;
        }
    }
    (void)fputs("usage: known chase|branch|sprawl|share\n", stderr);
    return EXIT_FAILURE;
}
