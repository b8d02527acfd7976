/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/workloads.h"

#include <glib.h>
#include <sched.h>

#define LINE_BYTES 64U

/* Several times the L3 cache that one core can reach on most processors. */
#define CHASE_LINES (1U << 21)

struct line {
    alignas(LINE_BYTES) struct line *next;
};

/* In assembly, so that each loop is as written and its culprit has a label. */
struct line *chase_pointers(struct line *line, uint64_t steps);
uint64_t branch_at_random(uint64_t state, uint64_t steps);
void jump_through_code(void);
void count_up(uint64_t *counter, uint64_t steps);
extern const char chase_load[], random_branch[], jumped_code[], jumped_code_end[];

__asm__(".pushsection .text\n"
        ".macro function name\n"
        "    .p2align 6\n"
        "    .type \\name, @function\n"
        "\\name:\n"
        ".endm\n"

        "function chase_pointers\n"
        "    mov %rdi, %rax\n"
        "chase_load:\n"
        "    mov (%rax), %rax\n"
        "    dec %rsi\n"
        "    jnz chase_load\n"
        "    ret\n"
        ".size chase_pointers, . - chase_pointers\n"

        "function branch_at_random\n"
        "    mov %rdi, %rax\n"
        "    movabs $6364136223846793005, %rcx\n"
        "1:  imul %rcx, %rax\n"
        "    inc %rax\n"
        /* Between the two, so that the branch is not fused with what sets its flags. */
        "    mov %rax, %rdx\n"
        "random_branch:\n"
        "    js 2f\n"
        "    not %rdx\n"
        "2:  dec %rsi\n"
        "    jnz 1b\n"
        "    ret\n"
        ".size branch_at_random, . - branch_at_random\n"

        /* 4,096 lines, 256 KiB, visited in an order that defeats next-line prefetch. */
        "function jump_through_code\n"
        "jumped_code:\n"
        "    .set line, 0\n"
        "    .rept 4096\n"
        "    .set next, (line + 1033) % 4096\n"
        "    .set line, line + 1\n"
        "    .if next\n"
        "    .byte 0xe9\n"
        "    .long jumped_code + next * 64 - (. + 4)\n"
        "    .else\n"
        "    ret\n"
        "    .endif\n"
        "    .p2align 6, 0xcc\n"
        "    .endr\n"
        "jumped_code_end:\n"
        ".size jump_through_code, . - jump_through_code\n"

        "function count_up\n"
        "1:  mov (%rdi), %rax\n"
        "    inc %rax\n"
        "    mov %rax, (%rdi)\n"
        "    dec %rsi\n"
        "    jnz 1b\n"
        "    ret\n"
        ".size count_up, . - count_up\n"
        ".popsection\n");

#define STEPS 100000U

static struct {
    alignas(LINE_BYTES) uint64_t counters[LINE_BYTES / sizeof(uint64_t)];
    int stopping;
    enum workload_kind kind;
    struct line *lines;
    GThread *threads[2];
} running;

const char *workload_name(enum workload_kind kind)
{
    static const char *const names[WORKLOAD_KINDS] = {"chase", "branch", "icache", "sharing"};

    return names[kind];
}

/* One cycle through all lines: a linear congruential step with a full period. */
static struct line *link_lines(void)
{
    struct line *lines = g_aligned_alloc(CHASE_LINES, sizeof(*lines), LINE_BYTES);

    for (uint64_t i = 0; i < CHASE_LINES; i++)
        lines[i].next = &lines[(i * 1664525 + 1013904223) % CHASE_LINES];
    return lines;
}

static void pin_to_cpu(unsigned int cpu)
{
    cpu_set_t set;

    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    sched_setaffinity(0, sizeof(set), &set);
}

static void *work(void *second)
{
    struct line *line = running.lines;
    uint64_t state = 1;

    /* The first and the last CPU, which are not two threads of one core. */
    if (running.kind == WORKLOAD_SHARING)
        pin_to_cpu(second ? g_get_num_processors() - 1 : 0);

    while (!g_atomic_int_get(&running.stopping)) {
        if (running.kind == WORKLOAD_CHASE)
            line = chase_pointers(line, STEPS);
        else if (running.kind == WORKLOAD_BRANCH)
            state = branch_at_random(state, STEPS);
        else if (running.kind == WORKLOAD_ICACHE)
            jump_through_code();
        else
            count_up(&running.counters[second ? 1 : 0], STEPS);
    }
    return nullptr;
}

struct workload workload_start(enum workload_kind kind)
{
    const struct workload workloads[WORKLOAD_KINDS] = {
        {nullptr, (uintptr_t)chase_load, (uintptr_t)chase_load + 1},
        {nullptr, (uintptr_t)random_branch, (uintptr_t)random_branch + 1},
        {nullptr, (uintptr_t)jumped_code, (uintptr_t)jumped_code_end},
        {nullptr, (uintptr_t)running.counters, (uintptr_t)running.counters + LINE_BYTES},
    };
    struct workload workload = workloads[kind];

    workload.name = workload_name(kind);
    running.kind = kind;
    running.stopping = false;
    running.lines = kind == WORKLOAD_CHASE ? link_lines() : nullptr;
    running.threads[0] = g_thread_new(workload.name, work, nullptr);
    if (kind == WORKLOAD_SHARING)
        running.threads[1] = g_thread_new(workload.name, work, &running);
    return workload;
}

void workload_stop(void)
{
    g_atomic_int_set(&running.stopping, true);
    for (size_t i = 0; i < G_N_ELEMENTS(running.threads); i++)
        if (running.threads[i])
            g_thread_join(g_steal_pointer(&running.threads[i]));
    g_aligned_free(g_steal_pointer(&running.lines));
}
