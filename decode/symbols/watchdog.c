/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/symbols/watchdog.h"

#include <glib.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>

#define TICK_US 10000
/* Ticks merge while the thread is not running, so a busy machine abandons no sound work. */
#define MAX_TICKS 3

/* The linker's names for the bounds of the program's code. */
extern const char code_start[] __asm__("__executable_start");
extern const char code_end[] __asm__("etext");

static pthread_t worker;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work_began = PTHREAD_COND_INITIALIZER;
static uint64_t turn; /* Odd during work. Under the lock. */

/* The worker's and its signal handler's. */
static volatile sig_atomic_t is_working, ticks;
static sigjmp_buf way_out;

static uintptr_t interrupted_address(const ucontext_t *context)
{
#if defined(__x86_64__)
    return context->uc_mcontext.gregs[REG_RIP];
#elif defined(__aarch64__)
    return context->uc_mcontext.pc;
#else
#error "name this processor's instruction pointer"
#endif
}

static void take_tick(int, siginfo_t *, void *context)
{
    const uintptr_t address = interrupted_address(context);

    if (is_working && ++ticks >= MAX_TICKS && address >= (uintptr_t)code_start &&
        address < (uintptr_t)code_end)
        siglongjmp(way_out, 1);
}

static void *watch(void *)
{
    pthread_mutex_lock(&lock);
    /* It sleeps only after a tick without work, or each piece of work would have to wake it. */
    for (uint64_t seen = 0;;) {
        while (turn == seen && turn % 2 == 0)
            pthread_cond_wait(&work_began, &lock);
        seen = turn;
        pthread_mutex_unlock(&lock);
        g_usleep(TICK_US);
        pthread_mutex_lock(&lock);
        if (turn == seen && turn % 2)
            pthread_kill(worker, SIGVTALRM);
    }
    return nullptr;
}

static void start_watching(void)
{
    const struct sigaction action = {.sa_sigaction = take_tick,
                                     .sa_flags = SA_SIGINFO | SA_RESTART};
    pthread_t watcher;

    worker = pthread_self();
    sigaction(SIGVTALRM, &action, nullptr);
    /* A GThread would allocate, which reserves a heap of 64 MiB for it. */
    if (pthread_create(&watcher, nullptr, watch, nullptr) != 0)
        g_error("cannot start a thread");
    pthread_detach(watcher);
}

/* It may be blocked from the start, and is after a jump out of its handler. */
static void unblock_tick(void)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGVTALRM);
    pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
}

static void next_turn(void)
{
    pthread_mutex_lock(&lock);
    if (turn++ % 2 == 0)
        pthread_cond_signal(&work_began);
    pthread_mutex_unlock(&lock);
}

bool watchdog_run(void (*work)(void *data), void *data)
{
    static bool is_watching;

    if (!is_watching) {
        start_watching();
        unblock_tick();
        is_watching = true;
    }
    g_assert(pthread_equal(worker, pthread_self()));
    next_turn();
    if (sigsetjmp(way_out, 0)) {
        is_working = false;
        unblock_tick();
        next_turn();
        return false;
    }
    ticks = 0;
    is_working = true;
    work(data);
    is_working = false;
    next_turn();
    return true;
}
