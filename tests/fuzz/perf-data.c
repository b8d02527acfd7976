/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An input is a perf.data. Whatever import makes of it must be a sound recording. */
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "decode/perf/import.h"
#include "tests/support/fuzzing.h"
#include "tests/support/perf-data.h"

#define KERNEL_VA  0xffffffff9a000000U
#define MODULE_VA  0xffffffffc0100000U
#define BPF_VA     0xffffffffc0200000U
#define LIBRARY_VA 0x10000U
#define JIT_VA     0x50000U
#define VDSO_VA    0x7fff00000000U
#define BUILD_ID   "\1\2\3\4\5\6\7\10\11\12\13\14\15\16\17\20\21\22\23\24"

static struct import_options options;
static int fd;

static void ignore(const char *)
{
}

static void add_machine(GString *records)
{
    fake_perf_mmap(records, 0, UINT32_MAX, KERNEL_VA, 0x1000, KERNEL_VA, "[kernel.kallsyms]_text",
                   BUILD_ID);
    fake_perf_mmap(records, 0, UINT32_MAX, MODULE_VA, 0x1000, 0, "/lib/snd-pcm.ko.xz", nullptr);
    fake_perf_bpf(records, 1, BPF_VA, "filter");
    fake_perf_exec(records, 2, 7, "tool");
    fake_perf_mmap(records, 3, 7, LIBRARY_VA, 0x1000, 0, "/library", BUILD_ID);
    fake_perf_mmap(records, 3, 7, JIT_VA, 0x1000, 0, "//anon", nullptr);
    fake_perf_fork(records, 4, 8, 7);
    fake_perf_mmap(records, 5, 8, VDSO_VA, 0x1000, 0, "[vdso]", nullptr);
    fake_perf_round(records);
}

static void add_samples(GString *records, uint64_t user_ip)
{
    for (enum fake_event event = FAKE_IBS_FETCH; event >= FAKE_CYCLES; event--)
        fake_perf_sample(records,
                         (struct fake_sample){
                             .event = event,
                             .cpu_mode = PERF_RECORD_MISC_KERNEL,
                             .pid = 7 + event % 2,
                             .time_ns = 10 + event,
                             .ip = KERNEL_VA + 0x100,
                             .chain = {PERF_CONTEXT_KERNEL, KERNEL_VA, MODULE_VA + 1, BPF_VA + 1,
                                       PERF_CONTEXT_USER, user_ip, JIT_VA + 1, VDSO_VA + 1},
                             .ibs = {1, user_ip, 3, 4, 5, 6, 7, 8},
                             .ibs_caps = 0xbff,
                         });
    fake_perf_lost(records, 20, PERF_RECORD_LOST, 3);
    fake_perf_round(records);
    fake_perf_bpf(records, 21, BPF_VA, nullptr);
    fake_perf_lost(records, 0, PERF_RECORD_LOST_SAMPLES, 3);
}

/* The records that perf adds itself, each with a body that nearly any of them accepts. */
static void add_own_records(GString *records)
{
    static const uint32_t types[] = {66, 67, 69, 70, 71, 78};

    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        const struct {
            struct perf_event_header header;
            uint64_t words[9];
        } record = {{types[i], 0, sizeof(record)},
                    {types[i] == 69 || types[i] == 78 ? 2 : 0, FAKE_CYCLES, 'a', '/' | 'a' << 8}};

        g_string_append_len(records, (const char *)&record, sizeof(record));
    }
}

int LLVMFuzzerInitialize(int *, char ***)
{
    static const char kallsyms[] = "ffffffff81000000 T _text\nffffffff81000100 T do_exit\n"
                                   "ffffffffc0100000 t play\t[snd_pcm]\n";
    static const char map[] = "50000 10 jitted\n";
    g_autoptr(GBytes) library = fuzz_library(FUZZ_LIBRARY_64);
    g_autoptr(GString) records = g_string_new(nullptr);

    fd = memfd_create("perf.data", MFD_CLOEXEC);
    options = (struct import_options){.output_path = fuzz_path("domprof.data"),
                                      .symfs = fuzz_scratch(),
                                      .kallsyms = fuzz_path("kallsyms"),
                                      .warn = ignore};
    fuzz_write_file(options.kallsyms, kallsyms, strlen(kallsyms));
    mkdir(fuzz_path("tmp"), 0700);
    fuzz_write_file(fuzz_path("tmp/perf-7.map"), map, strlen(map));

    add_own_records(records);
    add_machine(records);
    add_samples(records, LIBRARY_VA + fuzz_library_leaf(library));
    for (enum fake_form form = 0; form < FAKE_FORMS; form++) {
        g_autoptr(GString) file = fake_perf_data(records, form);

        fuzz_seed(file->str, file->len);
        /* Compressed data cannot hold perf's own records. */
        if (form == FAKE_PIPE) {
            add_machine(g_string_truncate(records, 0));
            add_samples(records, LIBRARY_VA + fuzz_library_leaf(library));
        }
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = nullptr;

    if (ftruncate(fd, (off_t)size) != 0 || pwrite(fd, data, size, 0) != (ssize_t)size ||
        lseek(fd, 0, SEEK_SET) != 0)
        g_error("cannot store the input");

    const bool ok = perf_import(fd, "perf.data", &options, &error);

    g_assert(ok == !error);
    if (ok || access(options.output_path, F_OK) == 0)
        fuzz_count_samples(options.output_path);
    unlink(options.output_path);
    return 0;
}
