/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tests/support/fuzzing.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "decode/recording/recording.h"
#include "decode/symbols/elf_file.h"

static char *scratch;

/* clang puts libstdc++ ahead of the runtime, and that has no malloc() of its own. */
/* NOLINTNEXTLINE(misc-use-internal-linkage): ASan calls it. */
const char *asan_options(void) __asm__("__asan_default_options");
const char *asan_options(void)
{
    return "verify_asan_link_order=0:quarantine_size_mb=32:malloc_context_size=8";
}

void fuzz_write_file(const char *path, const void *data, size_t size)
{
    GError *error = nullptr;

    g_file_set_contents_full(path, data, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0644, &error);
    g_assert_no_error(error);
}

void fuzz_seed(const void *data, size_t size)
{
    static unsigned count;
    const char *folder = g_getenv("FUZZ_SEEDS");
    g_autofree char *path = folder ? g_strdup_printf("%s/seed-%u", folder, count++) : nullptr;

    if (path)
        fuzz_write_file(path, data, size);
}

struct fuzz_input fuzz_take_part(struct fuzz_input *input, size_t size)
{
    struct fuzz_input part = {input->data, MIN(size, input->size)};

    input->data += part.size;
    input->size -= part.size;
    return part;
}

void fuzz_take(struct fuzz_input *input, void *out, size_t size)
{
    struct fuzz_input part = fuzz_take_part(input, size);

    memcpy(out, part.data, part.size);
    memset((uint8_t *)out + part.size, 0, size - part.size);
}

uint64_t fuzz_take_number(struct fuzz_input *input, size_t size)
{
    uint64_t number = 0;

    fuzz_take(input, &number, size);
    return GUINT64_FROM_LE(number);
}

void fuzz_put_number(GByteArray *seed, uint64_t number, size_t size)
{
    number = GUINT64_TO_LE(number);
    g_byte_array_append(seed, (const uint8_t *)&number, size);
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    return remove(path);
}

static void remove_scratch(void)
{
    nftw(scratch, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

const char *fuzz_scratch(void)
{
    if (!scratch) {
        scratch = g_dir_make_tmp("domprof-fuzz-XXXXXX", nullptr);
        g_assert(scratch);
        atexit(remove_scratch);
        /* Inputs name build-ids, which must reach no server. */
        g_unsetenv("DEBUGINFOD_URLS");
        /* Clearing huge pages would take most of a run's time. */
        prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    }
    return scratch;
}

const char *fuzz_path(const char *name)
{
    g_autofree char *path = g_build_filename(fuzz_scratch(), name, nullptr);

    return g_intern_string(path);
}

static const char library_source[] =
    ".section .note.GNU-stack; .text\n"
    "#ifdef DEBUG_FRAME\n.cfi_sections .debug_frame\n#endif\n"
    "#ifdef __i386__\n#define W 4\n#define BP 5\n#define IP 8\n"
    "#else\n#define W 8\n#define BP 6\n#define IP 16\n#endif\n"
    "#define F(name) .globl name; .type name,@function; .size name,16; .balign 16; name:\n"
    "F(leaf) .cfi_startproc; nop; .cfi_def_cfa_offset 2*W; .cfi_offset BP, -2*W; nop\n"
    ".cfi_remember_state; .cfi_restore BP; nop; .cfi_restore_state; .skip 9; .cfi_endproc\n"
    "F(_ZN1a6framedEv) .cfi_startproc; .cfi_personality 0x1b, 1f; .cfi_lsda 0x1b, 1f\n"
    "1: .cfi_def_cfa BP, 2*W; .cfi_offset BP, -2*W; call elsewhere@PLT; .cfi_endproc\n"
    "F(realigned) .cfi_startproc; .cfi_escape 0x0f, 3, 0x70+BP, 0x80-W, 0x06\n"
    ".cfi_escape 0x10, BP, 2, 0x70+BP, 0; call chosen@PLT; .cfi_endproc\n"
    "F(restorer) .cfi_startproc; .cfi_signal_frame; call taken@PLT; .cfi_endproc\n"
    "F(outermost) .cfi_startproc; .cfi_undefined IP; .skip 16; .cfi_endproc\n"
    ".type chosen,@gnu_indirect_function; chosen: ret\n"
    "#ifndef __i386__\nmov taken@GOTPCREL(%rip), %rax\n#endif\n";

static const char inlined_source[] =
    "static inline int inner(volatile int *p) { return *p * *p; }\n"
    "int outer(volatile int *p) { int n = inner(p); { int m = inner(p + n); return n + m; } }\n";

GBytes *fuzz_library(enum fuzz_library kind)
{
    static const char *const options[FUZZ_LIBRARY_COUNT] = {
        [FUZZ_LIBRARY_64] = "-Wl,--hash-style=gnu",
        [FUZZ_LIBRARY_32] = "-m32 -Wl,--hash-style=sysv",
        [FUZZ_LIBRARY_DEBUG_FRAME] = "-DDEBUG_FRAME -g -gz",
        [FUZZ_LIBRARY_NO_INDEX] = "-s -Wl,--no-eh-frame-hdr,-z,ibtplt",
        [FUZZ_LIBRARY_INLINED] = "-O2 -g inlined.c",
    };
    g_autofree char *command = g_strdup_printf(
        "env -C %s cc -shared -nostdlib -e leaf -Wl,-z,noseparate-code,-z,norelro,--build-id=0x%s "
        "-ffile-prefix-map=%s=/src library.S %s -o library",
        fuzz_scratch(), FUZZ_LIBRARY_BUILD_ID, fuzz_scratch(), options[kind]);
    char *bytes = nullptr;
    size_t size = 0;
    int status;

    fuzz_write_file(fuzz_path("library.S"), library_source, strlen(library_source));
    fuzz_write_file(fuzz_path("inlined.c"), inlined_source, strlen(inlined_source));
    if (!g_spawn_command_line_sync(command, nullptr, nullptr, &status, nullptr) || status != 0 ||
        !g_file_get_contents(fuzz_path("library"), &bytes, &size, nullptr))
        g_error("failed: %s", command);
    return g_bytes_new_take(bytes, size);
}

uint64_t fuzz_library_leaf(GBytes *library)
{
    g_autoptr(ElfFile) file = elf_file_from_memory("library", g_bytes_get_data(library, nullptr),
                                                   g_bytes_get_size(library), nullptr);
    GElf_Ehdr header;

    return gelf_getehdr(file->elf, &header)->e_entry;
}

uint64_t fuzz_count_samples(const char *path)
{
    GError *error = nullptr;
    g_autoptr(Recording) recording = recording_open(path, true, &error);
    struct batch batch = {};
    uint64_t count = 0;

    g_assert_no_error(error);
    for (uint32_t i = 0; i < recording->chunks->len; i++) {
        if (recording_read(recording, recording_chunk(recording, i), COLUMN_BIT(COLUMN_KINDS) - 1,
                           &batch))
            count += batch.head.count;
    }
    g_assert_cmpstr(recording->damage, ==, nullptr);
    batch_clear(&batch);
    return count;
}
