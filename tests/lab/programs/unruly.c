/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Programs that make a profiler's work endless. Each runs for ever.
 *
 *   unruly forks    processes that exit at once
 *   unruly names    one task with ever new names
 *   unruly stacks   deep stacks of made-up callers, never the same twice
 *   unruly files    code in ever new copies of this program, with false headers and frames
 *   unruly module   work in the kernel's module wp512
 */
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <linux/if_alg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define STACK_DEPTH    250
#define CODE_BYTES     ((size_t)1 << 30)
#define MAX_FILE_BYTES (1 << 20)

typedef void spinner(const void *frames, uint64_t steps);

/* Spins with `frames` as its frame pointer. It runs wherever it is copied or mapped. */
extern const char spin_code[], spin_code_end[];
__asm__(".pushsection .text\n"
        ".type spin_code, @function\n"
        "spin_code:\n"
        "    .cfi_startproc\n"
        "    xchg %rdi, %rbp\n"
        "1:  dec %rsi\n"
        "    jnz 1b\n"
        "    xchg %rdi, %rbp\n"
        "    ret\n"
        "    .cfi_endproc\n"
        "spin_code_end:\n"
        ".size spin_code, . - spin_code\n"
        ".popsection\n");

/* random() gives 31 bits. */
static uint64_t random_below(uint32_t limit)
{
    return (uint64_t)random() * limit >> 31;
}

static void fork_once(void)
{
    if (fork() == 0)
        _exit(0);
    wait(NULL);
}

static void rename_once(void)
{
    char name[16];

    (void)snprintf(name, sizeof(name), "\033[2J=%lx", random_below(UINT32_MAX));
    prctl(PR_SET_NAME, name);
}

static void spin_on_false_stack(void)
{
    static char *code;
    const void *frames[STACK_DEPTH][2];

    if (!code) {
        code = mmap(NULL, CODE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (code == MAP_FAILED)
            err(1, "mmap");
        memcpy(code, spin_code, (uintptr_t)spin_code_end - (uintptr_t)spin_code);
    }
    for (size_t i = 0; i < STACK_DEPTH; i++) {
        frames[i][0] = frames + i + 1;
        frames[i][1] = code + 1 + random_below(CODE_BYTES - 1);
    }
    ((spinner *)code)(frames, 100000);
}

/* Small numbers and huge ones, as counts and lengths would be. */
static void damage(uint8_t *bytes, size_t size)
{
    for (int i = 0; i < 4; i++)
        bytes[random_below(size)] = random_below(2) ? UINT8_MAX : random_below(UINT8_MAX);
}

/* Returns the offset of spin_code, which stays sound. */
static size_t damage_program(uint8_t *bytes)
{
    const Elf64_Ehdr header = *(const Elf64_Ehdr *)bytes;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(bytes + header.e_shoff);
    const char *names = (const char *)bytes + sections[header.e_shstrndx].sh_offset;
    size_t code_offset = 0;

    for (int i = 0; i < header.e_shnum; i++) {
        const char *name = names + sections[i].sh_name;

        if (strstr(name, ".eh_frame") || strcmp(name, ".symtab") == 0)
            damage(bytes + sections[i].sh_offset, sections[i].sh_size);
        if (strcmp(name, ".text") == 0)
            code_offset = (uintptr_t)spin_code - sections[i].sh_addr + sections[i].sh_offset;
    }
    damage(bytes + header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
    damage(bytes + SELFMAG, sizeof(header) + header.e_phnum * sizeof(Elf64_Phdr) - SELFMAG);
    return code_offset;
}

static void spin_in_false_file(void)
{
    static _Alignas(Elf64_Ehdr) uint8_t bytes[MAX_FILE_BYTES];
    const int own = open("/proc/self/exe", O_RDONLY);
    const int copy = open("/tmp/false", O_RDWR | O_CREAT | O_EXCL, 0700);
    const ssize_t size = read(own, bytes, sizeof(bytes));

    if (size <= 0)
        err(1, "cannot read this program");

    const size_t code_offset = damage_program(bytes);
    char *code = mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, copy, 0);

    if (code == MAP_FAILED || write(copy, bytes, size) != size)
        err(1, "cannot copy this program");
    ((spinner *)(code + code_offset))(NULL, 3000000);
    munmap(code, size);
    unlink("/tmp/false");
    close(copy);
    close(own);
}

static void hash_in_module(void)
{
    static const struct sockaddr_alg address = {
        .salg_family = AF_ALG, .salg_type = "hash", .salg_name = "wp512"};
    static const char bytes[16384];
    static int hash = -1;

    if (hash < 0) {
        const int algorithm = socket(AF_ALG, SOCK_SEQPACKET, 0);

        if (algorithm >= 0 &&
            bind(algorithm, (const struct sockaddr *)&address, sizeof(address)) == 0)
            hash = accept(algorithm, NULL, NULL);
    }
    if (write(hash, bytes, sizeof(bytes)) < 0)
        err(1, "cannot hash with wp512");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*once)(void);
    } habits[] = {{"forks", fork_once},
                  {"names", rename_once},
                  {"stacks", spin_on_false_stack},
                  {"files", spin_in_false_file},
                  {"module", hash_in_module}};

    for (size_t i = 0; argc == 2 && i < sizeof(habits) / sizeof(*habits); i++) {
        if (strcmp(argv[1], habits[i].name) != 0)
            continue;
        prctl(PR_SET_NAME, habits[i].name);
        for (;;)
            habits[i].once();
    }
    errx(2, "usage: unruly forks|names|stacks|files|module");
}
