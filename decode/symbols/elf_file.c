/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/symbols/elf_file.h"

#include "decode/symbols/plain_file.h"

#include <string.h>
#include <unistd.h>

#define MAX_SEGMENTS       256
#define MAX_NOTE_BYTES     65536
#define MAX_BUILD_ID_BYTES 64

char *build_id_to_hex(const uint8_t *bytes, size_t size)
{
    GString *hex = g_string_new(nullptr);

    for (size_t i = 0; i < size; i++)
        g_string_append_printf(hex, "%02x", bytes[i]);
    return g_string_free(hex, FALSE);
}

/* libelf walks only the notes of an ELF file, and a running kernel shows its own bare. */
char *build_id_from_notes(const void *notes, size_t size)
{
    const uint8_t *bytes = notes;
    GElf_Nhdr note;

    for (uint64_t at = 0; at + sizeof(note) <= size;) {
        memcpy(&note, bytes + at, sizeof(note));

        const uint64_t name_at = at + sizeof(note);
        const uint64_t value_at = name_at + (((uint64_t)note.n_namesz + 3) & ~3ULL);

        at = value_at + (((uint64_t)note.n_descsz + 3) & ~3ULL);
        if (value_at + note.n_descsz <= size && note.n_type == NT_GNU_BUILD_ID &&
            note.n_namesz == sizeof(ELF_NOTE_GNU) && note.n_descsz > 0 &&
            note.n_descsz <= MAX_BUILD_ID_BYTES &&
            memcmp(bytes + name_at, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0)
            return build_id_to_hex(bytes + value_at, note.n_descsz);
    }
    return nullptr;
}

static void look_for_build_id(struct elf_file *file, uint64_t file_offset, uint64_t size)
{
    if (file->build_id || size > MAX_NOTE_BYTES)
        return;

    const Elf_Data *notes = elf_getdata_rawchunk(file->elf, (int64_t)file_offset, size, ELF_T_BYTE);

    if (notes)
        file->build_id = build_id_from_notes(notes->d_buf, notes->d_size);
}

/*
 * objcopy empties a debug file's segments and moves them. In the program, each
 * began at the first offset after the one before that its alignment allowed.
 */
static void restore_segment(GElf_Phdr *segment, uint64_t end_offset)
{
    if (segment->p_filesz >= segment->p_memsz || (segment->p_flags & PF_W))
        return;
    if (segment->p_offset > 0 || segment->p_filesz == 0) {
        const uint64_t earliest = MAX(end_offset, sizeof(Elf32_Ehdr));

        segment->p_offset = earliest + (segment->p_vaddr - earliest) % MAX(segment->p_align, 1);
    }
    segment->p_filesz = segment->p_memsz;
}

static void read_layout(struct elf_file *file)
{
    uint64_t end_offset = 0;
    GElf_Phdr segment;
    GElf_Shdr header;

    for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD) {
            restore_segment(&segment, end_offset);
            end_offset = segment.p_offset + segment.p_filesz;
        }
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
            g_array_append_val(file->code_segments, segment);
        else if (segment.p_type == PT_NOTE)
            look_for_build_id(file, segment.p_offset, segment.p_filesz);
    }
    /* A debug file's segments may not match its contents. */
    for (size_t i = 1; i < MAX_SEGMENTS && gelf_getshdr(elf_getscn(file->elf, i), &header); i++) {
        if (header.sh_type == SHT_NOTE)
            look_for_build_id(file, header.sh_offset, header.sh_size);
    }
}

static bool is_program(const Elf64_Ehdr *start)
{
    return memcmp(start->e_ident, ELFMAG, SELFMAG) == 0 && start->e_ident[EI_DATA] == ELFDATA2LSB;
}

/* libelf allocates for every section and segment that a header claims, before any other check. */
static bool claims_too_much(const Elf64_Ehdr *start)
{
    Elf32_Ehdr narrow;

    memcpy(&narrow, start, sizeof(narrow));

    const bool is_wide = start->e_ident[EI_CLASS] == ELFCLASS64;
    const bool has_huge_section_count =
        is_wide ? start->e_shoff && !start->e_shnum : narrow.e_shoff && !narrow.e_shnum;

    return has_huge_section_count || (is_wide ? start->e_phnum : narrow.e_phnum) > MAX_SEGMENTS;
}

/* Takes `fd`, unless there are `bytes`, which it borrows. */
static struct elf_file *begin(const char *name, int fd, void *bytes, size_t size, GError **error)
{
    g_autoptr(ElfFile) file = g_new0(struct elf_file, 1);
    Elf64_Ehdr start = {};

    file->name = g_strdup(name);
    file->fd = fd;
    file->code_segments = g_array_new(FALSE, FALSE, sizeof(GElf_Phdr));
    if (size >= sizeof(start) && bytes)
        memcpy(&start, bytes, sizeof(start));
    else if (size >= sizeof(start) && pread(fd, &start, sizeof(start), 0) != sizeof(start))
        start.e_ident[EI_MAG0] = 0;

    if (is_program(&start) && claims_too_much(&start)) {
        (void)failure(
            error,
            "%s has over %d segments or 65,279 sections, so it is damaged or no linked program",
            name, MAX_SEGMENTS);
        return nullptr;
    }
    elf_version(EV_CURRENT);
    if (is_program(&start))
        file->elf = bytes ? elf_memory(bytes, size) : elf_begin(fd, ELF_C_READ, nullptr);
    if (elf_kind(file->elf) != ELF_K_ELF) {
        (void)failure(error, "%s is not a little-endian ELF program", name);
        return nullptr;
    }
    read_layout(file);
    return g_steal_pointer(&file);
}

struct elf_file *elf_file_open(const char *path, GError **error)
{
    const int fd = plain_file_open(path, error);

    if (fd < 0)
        return nullptr;

    const off_t size = lseek(fd, 0, SEEK_END);
    g_autoptr(ElfFile) file = begin(path, fd, nullptr, MAX(size, 0), error);
    GElf_Shdr header;

    if (file && gelf_getshdr(elf_file_section(file, SHT_SYMTAB), &header) &&
        header.sh_size > ELF_MAX_SECTION_BYTES) {
        (void)failure(error,
                      "%s has a symbol table of over %u MiB; name a copy without its local symbols "
                      "(`strip -x`)",
                      path, ELF_MAX_SECTION_BYTES >> 20);
        return nullptr;
    }
    return g_steal_pointer(&file);
}

struct elf_file *elf_file_from_memory(const char *name, const void *bytes, size_t size,
                                      GError **error)
{
    g_autofree void *copy = g_memdup2(bytes, size);
    struct elf_file *file = elf_file_in_place(name, copy, size, error);

    if (file)
        file->copy = g_steal_pointer(&copy);
    return file;
}

struct elf_file *elf_file_in_place(const char *name, void *bytes, size_t size, GError **error)
{
    return begin(name, -1, bytes, size, error);
}

void elf_file_free(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    if (file->fd >= 0)
        close(file->fd);
    g_array_unref(file->code_segments);
    g_free(file->copy);
    g_free(file->build_id);
    g_free(file->name);
    g_free(file);
}

bool elf_file_check_build_id(const struct elf_file *file, const char *build_id, GError **error)
{
    return g_strcmp0(file->build_id, build_id) == 0 ||
           failure(error, "%s has the build-id %s, and the recorded one is %s", file->name,
                   file->build_id ? file->build_id : "(none)", build_id);
}

bool elf_file_code_offset(const struct elf_file *file, uint64_t address, uint64_t *file_offset)
{
    for (guint i = 0; i < file->code_segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(file->code_segments, GElf_Phdr, i);

        if (address - segment->p_vaddr < segment->p_filesz) {
            *file_offset = address - segment->p_vaddr + segment->p_offset;
            return true;
        }
    }
    return false;
}

bool elf_file_code_address(const struct elf_file *file, uint64_t file_offset, uint64_t *address)
{
    for (guint i = 0; i < file->code_segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(file->code_segments, GElf_Phdr, i);

        if (file_offset - segment->p_offset < segment->p_filesz) {
            *address = file_offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

Elf_Scn *elf_file_section(const struct elf_file *file, uint32_t type)
{
    GElf_Shdr header;

    for (Elf_Scn *section = nullptr; (section = elf_nextscn(file->elf, section));) {
        if (gelf_getshdr(section, &header) && header.sh_type == type)
            return section;
    }
    return nullptr;
}

Elf_Data *elf_section_read(Elf_Scn *section, GElf_Shdr *header)
{
    if (!gelf_getshdr(section, header) || header->sh_size > ELF_MAX_SECTION_BYTES)
        return nullptr;

    Elf_Data *data = elf_getdata(section, nullptr);

    return data && data->d_buf ? data : nullptr;
}
