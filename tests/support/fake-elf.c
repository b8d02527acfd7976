/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <elf.h>
#include <string.h>

#include "tests/support/fake-process.h"

#define LINK_VA     0x400000
#define NOTE_OFFSET 0x200
#define CODE_OFFSET (FAKE_ELF_CODE_PAGE * FAKE_PAGE_BYTES)
#define CODE_BYTES  (FAKE_ELF_CODE_PAGES * FAKE_PAGE_BYTES)

/* With these, the name of function 151 straddles two pages after three letters. */
#define FIRST_NAME   16
#define NAME_SPACING 27

/* One symbol straddles two pages. */
#define SYMBOLS_OFFSET(Sym)                                                                        \
    ((FAKE_ELF_SYMBOLS_PAGE + 1) * FAKE_PAGE_BYTES - sizeof(Sym) * FAKE_ELF_FUNCTIONS / 2 - 8)

struct note {
    Elf64_Nhdr header;
    char owner[4];
    char id[4];
};

#define DEFINE_WRITER(function, bits, machine)                                                     \
    static void function(uint8_t *file)                                                            \
    {                                                                                              \
        const Elf##bits##_Ehdr header = {                                                          \
            .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS##bits, ELFDATA2LSB, 1},       \
            .e_type = ET_DYN,                                                                      \
            .e_machine = (machine),                                                                \
            .e_version = EV_CURRENT,                                                               \
            .e_phoff = sizeof(header),                                                             \
            .e_phnum = 2,                                                                          \
            .e_phentsize = sizeof(Elf##bits##_Phdr),                                               \
            .e_shoff = FAKE_ELF_SECTIONS_PAGE * FAKE_PAGE_BYTES,                                   \
            .e_shnum = 4,                                                                          \
            .e_shentsize = sizeof(Elf##bits##_Shdr)};                                              \
        const Elf##bits##_Phdr segments[] = {                                                      \
            {.p_type = PT_LOAD,                                                                    \
             .p_flags = PF_X,                                                                      \
             .p_offset = CODE_OFFSET,                                                              \
             .p_vaddr = LINK_VA + CODE_OFFSET,                                                     \
             .p_filesz = CODE_BYTES},                                                              \
            {.p_type = PT_NOTE, .p_offset = NOTE_OFFSET, .p_filesz = sizeof(struct note)}};        \
        const Elf##bits##_Shdr sections[] = {                                                      \
            {0},                                                                                   \
            {0, SHT_PROGBITS, SHF_EXECINSTR, LINK_VA + CODE_OFFSET, CODE_OFFSET, CODE_BYTES, 0, 0, \
             1, 0},                                                                                \
            {0, SHT_SYMTAB, 0, 0, SYMBOLS_OFFSET(Elf##bits##_Sym),                                 \
             (FAKE_ELF_FUNCTIONS + 1) * sizeof(Elf##bits##_Sym), 3, 1, 4,                          \
             sizeof(Elf##bits##_Sym)},                                                             \
            {0, SHT_STRTAB, 0, 0, FAKE_ELF_STRINGS_PAGE * FAKE_PAGE_BYTES, 2 * FAKE_PAGE_BYTES, 0, \
             0, 1, 0}};                                                                            \
                                                                                                   \
        memcpy(file, &header, sizeof(header));                                                     \
        memcpy(file + header.e_phoff, segments, sizeof(segments));                                 \
        memcpy(file + header.e_shoff, sections, sizeof(sections));                                 \
        for (size_t i = 0; i < FAKE_ELF_FUNCTIONS; i++) {                                          \
            const Elf##bits##_Sym symbol = {.st_name = FIRST_NAME + i * NAME_SPACING,              \
                                            .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),        \
                                            .st_shndx = 1,                                         \
                                            .st_value = LINK_VA + FAKE_ELF_FUNCTION(i),            \
                                            .st_size = FAKE_ELF_FUNCTION_BYTES};                   \
                                                                                                   \
            memcpy(file + sections[2].sh_offset + (i + 1) * sizeof(symbol), &symbol,               \
                   sizeof(symbol));                                                                \
        }                                                                                          \
    }

DEFINE_WRITER(write_wide, 64, EM_X86_64)
DEFINE_WRITER(write_narrow, 32, EM_386)

GBytes *fake_elf_write(const char *name, bool is_32_bit)
{
    uint8_t *file = g_malloc0(FAKE_ELF_PAGES * FAKE_PAGE_BYTES);
    char *strings = (char *)file + FAKE_ELF_STRINGS_PAGE * FAKE_PAGE_BYTES;
    struct note note = {{4, 4, NT_GNU_BUILD_ID}, "GNU", {0}};

    (is_32_bit ? write_narrow : write_wide)(file);
    memcpy(note.id, name, MIN(strlen(name), sizeof(note.id)));
    memcpy(file + NOTE_OFFSET, &note, sizeof(note));
    for (size_t i = 0; i < FAKE_ELF_FUNCTIONS; i++)
        g_snprintf(strings + FIRST_NAME + i * NAME_SPACING, NAME_SPACING, "%s_%zu", name, i);
    return g_bytes_new_take(file, FAKE_ELF_PAGES * FAKE_PAGE_BYTES);
}
