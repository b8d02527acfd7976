/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Counts how often `diff` is right about real captures. perf records this program, which has
 * two threads call eight functions in turn: twice alike, then with one function a fifth slower.
 */
#include <glib.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define ROUNDS        250
#define STEPS         40000
#define EXIT_SKIPPED  77
#define DEFAULT_TRIES 20

static unsigned slower_percent;

#define WORK(name)                                                                                 \
    [[gnu::noinline]] static uint64_t name(uint64_t state, unsigned steps)                         \
    {                                                                                              \
        for (unsigned i = 0; i < steps; i++)                                                       \
            state = (state ^ state >> 7) * 0x9e3779b97f4a7c15U + __LINE__;                         \
        return state;                                                                              \
    }

WORK(parse)
WORK(check)
WORK(sort)
WORK(merge)
WORK(pack)
WORK(hash)
WORK(emit)
WORK(tidy)

static void *work(void *data)
{
    static uint64_t (*const volatile functions[])(uint64_t, unsigned) = {parse, check, sort, merge,
                                                                         pack,  hash,  emit, tidy};
    static const unsigned costs[] = {6, 1, 5, 2, 3, 1, 1, 1};
    uint64_t state = (uintptr_t)data;

    for (unsigned round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < G_N_ELEMENTS(costs); i++) {
            const unsigned percent = 100 + (functions[i] == sort ? slower_percent : 0);

            state = functions[i](state, STEPS / 100 * costs[i] * percent);
        }
    }
    return (void *)(uintptr_t)state;
}

/* The output of a shell command, for g_free(); or NULL if it fails. */
static char *shell(const char *folder, const char *command)
{
    const char *argv[] = {"/bin/sh", "-ec", command, nullptr};
    g_autofree char *output = nullptr;
    int status;

    if (!g_spawn_sync(folder, (char **)argv, nullptr, G_SPAWN_DEFAULT, nullptr, nullptr, &output,
                      nullptr, &status, nullptr) ||
        status != 0)
        return nullptr;
    return g_steal_pointer(&output);
}

static bool capture(const char *folder, const char *name, unsigned percent)
{
    g_autofree char *command =
        g_strdup_printf("rm -f %s perf.data; perf record -o perf.data -q -N -e cpu-clock:u -F "
                        "10000 \"$WORKLOAD\" --work %u; "
                        "\"$DOMPROF\" import perf.data -o %s >/dev/null 2>&1",
                        name, percent, name);
    g_autofree char *output = shell(folder, command);

    return output != nullptr;
}

static unsigned starts_with(const char *folder, const char *files, const char *pattern)
{
    g_autofree char *command =
        g_strdup_printf("\"$DOMPROF\" diff --format csv %s 2>/dev/null | sed -n 2p", files);
    g_autofree char *row = shell(folder, command);

    return row && g_pattern_match_simple(pattern, row);
}

static int count_tries(const char *folder, unsigned tries)
{
    unsigned quiet = 0;
    unsigned first = 0;
    unsigned significant = 0;

    for (unsigned i = 0; i < tries; i++) {
        if (!capture(folder, "old", 0) || !capture(folder, "same", 0) ||
            !capture(folder, "slow", 20)) {
            puts("skipped: perf cannot record cpu-clock here, or its capture was not imported");
            return EXIT_SKIPPED;
        }
        quiet += starts_with(folder, "old same", "*,false,*");
        first += starts_with(folder, "old slow", "*,sort,*");
        significant += starts_with(folder, "old slow", "up,true,*,sort,*");
    }
    printf("diff of one workload twice: no significant row in %u of %u tries\n"
           "diff with a function 20%% slower: it is the first row in %u, and significant in %u\n",
           quiet, tries, first, significant);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc == 3 && g_str_equal(argv[1], "--work")) {
        slower_percent = strtoul(argv[2], nullptr, 10);

        GThread *thread = g_thread_new(nullptr, work, nullptr);

        work(argv);
        g_thread_join(thread);
        return EXIT_SUCCESS;
    }

    const char *program = g_getenv("DOMPROF");
    g_autofree char *domprof =
        g_canonicalize_filename(program ? program : "build/domprof", nullptr);
    g_autofree char *self = g_canonicalize_filename(argv[0], nullptr);
    g_autofree char *folder = g_dir_make_tmp("domprof-bench-XXXXXX", nullptr);

    if (!folder)
        return EXIT_FAILURE;
    g_setenv("DOMPROF", domprof, TRUE);
    g_setenv("WORKLOAD", self, TRUE);

    const int status =
        count_tries(folder, argc > 1 ? strtoul(argv[1], nullptr, 10) : DEFAULT_TRIES);

    g_free(shell(folder, "rm -f old same slow perf.data"));
    remove(folder);
    return status;
}
