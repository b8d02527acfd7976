/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/user/guest-elf.h"

#include <limits.h>
#include <string.h>

#include "agent/user/guest-dynamic.h"

#define MAX_SECTIONS     1024
#define MAX_HEADER_BYTES (UINT64_C(64) << 10) /* All segment headers, all notes, or all names. */

#define LIBELF_BYTES_PER_SECTION 256

/* The formats that linkers use in .eh_frame_hdr. All are four bytes. */
#define EH_POINTER_FORMAT     0x1b /* Counted from the pointer itself. */
#define EH_COUNT_FORMAT       0x03
#define EH_TABLE_FORMAT       0x3b /* Counted from the start of the index. */
#define MAX_FRAME_ENTRY_BYTES (UINT64_C(64) << 10)

/* The relocations that PLT stubs use are sorted after the far more numerous relative ones. */
#define RELOCATION_TAIL_BYTES (UINT64_C(32) << 10)

struct range {
    uint64_t offset, size;
};

/* Its rows follow it: the start of a function, and the place of its entry. */
struct frame_index {
    uint8_t version, pointer_format, count_format, table_format;
    int32_t frames;
    uint32_t row_count;
};

/* What must be fetched before libelf may see the file. */
struct header_tables {
    struct range segments, sections;
    uint16_t section_count;
};

#define HEADER_TABLES(header, Phdr, Shdr)                                                          \
    ((struct header_tables){{(header)->e_phoff, (header)->e_phnum * sizeof(Phdr)},                 \
                            {(header)->e_shoff, (header)->e_shnum * sizeof(Shdr)},                 \
                            (header)->e_shnum})

static bool is_wide(const struct file_copy *copy)
{
    return copy->bytes[EI_CLASS] == ELFCLASS64;
}

static struct header_tables find_tables(const struct file_copy *copy)
{
    const Elf64_Ehdr *wide = (const Elf64_Ehdr *)copy->bytes;
    const Elf32_Ehdr *narrow = (const Elf32_Ehdr *)copy->bytes;

    return is_wide(copy) ? HEADER_TABLES(wide, Elf64_Phdr, Elf64_Shdr)
                         : HEADER_TABLES(narrow, Elf32_Phdr, Elf32_Shdr);
}

static void drop_sections(struct file_copy *copy)
{
    Elf64_Ehdr *wide = (Elf64_Ehdr *)copy->bytes;
    Elf32_Ehdr *narrow = (Elf32_Ehdr *)copy->bytes;

    if (is_wide(copy))
        wide->e_shoff = wide->e_shnum = wide->e_shstrndx = 0;
    else
        narrow->e_shoff = narrow->e_shnum = narrow->e_shstrndx = 0;
}

static bool fetch(struct guest_elf *elf, struct range range)
{
    /* Memory is taken by the page, however few of its bytes are wanted. */
    elf->fetched_bytes += file_copy_has(elf->copy, range.offset, range.size)
                              ? range.size
                              : MAX(range.size, GUEST_PAGE_BYTES);
    return file_copy_fetch(elf->copy, range.offset, range.size);
}

static bool reopen(struct guest_elf *elf)
{
    elf_file_free(elf->file);
    elf->file = elf_file_in_place("a guest's file", elf->copy->bytes, elf->copy->size, nullptr);
    return elf->file;
}

/* Half a note would be a wrong build-id. */
static enum fetch_result fetch_notes(struct guest_elf *elf)
{
    uint64_t room_bytes = MAX_HEADER_BYTES;
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(elf->file->elf, i, &segment); i++) {
        if (segment.p_type != PT_NOTE)
            continue;
        if (segment.p_filesz > room_bytes)
            return FETCH_REFUSED;
        room_bytes -= segment.p_filesz;
        if (!fetch(elf, (struct range){segment.p_offset, segment.p_filesz}))
            return FETCH_HOLES;
    }
    return reopen(elf) ? FETCH_WHOLE : FETCH_REFUSED;
}

/* Section headers lie at the end of the file, which running it does not bring into memory. */
static enum fetch_result fetch_headers(struct guest_elf *elf, bool with_sections,
                                       bool *lacks_sections)
{
    if (elf->copy->size < sizeof(Elf64_Ehdr))
        return FETCH_REFUSED;
    if (!fetch(elf, (struct range){0, sizeof(Elf64_Ehdr)}))
        return FETCH_HOLES;

    const struct header_tables tables = find_tables(elf->copy);

    if (memcmp(elf->copy->bytes, ELFMAG, SELFMAG) != 0 || tables.segments.size > MAX_HEADER_BYTES)
        return FETCH_REFUSED;
    if (!fetch(elf, tables.segments))
        return FETCH_HOLES;

    with_sections = with_sections && tables.section_count > 0 &&
                    tables.section_count <= MAX_SECTIONS &&
                    tables.sections.offset % sizeof(uint32_t) == 0;
    *lacks_sections = with_sections && !fetch(elf, tables.sections);
    if (!with_sections || *lacks_sections)
        drop_sections(elf->copy);
    else
        elf->fetched_bytes += (uint64_t)tables.section_count * LIBELF_BYTES_PER_SECTION;
    return reopen(elf) ? fetch_notes(elf) : FETCH_REFUSED;
}

void guest_elf_hide(Elf_Scn *section)
{
    GElf_Shdr header;

    if (!gelf_getshdr(section, &header))
        return;
    header.sh_name = 0;
    header.sh_type = SHT_NOBITS;
    gelf_update_shdr(section, &header);
}

/* The sections to fetch, by index. */
struct plan {
    struct guest_elf *elf;
    struct range ranges[MAX_SECTIONS];
    uint64_t bytes; /* Of the whole sections, as all of each is parsed. */
    bool has_holes;
};

static void plan_section(struct plan *plan, Elf_Scn *section, uint64_t most_bytes)
{
    GElf_Shdr header;

    if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS ||
        (header.sh_flags & SHF_COMPRESSED) || elf_ndxscn(section) >= MAX_SECTIONS ||
        header.sh_size > ALLOWANCE_MAX_LOAD_BYTES - plan->bytes)
        return;

    const uint64_t size = MIN(header.sh_size, most_bytes);

    plan->ranges[elf_ndxscn(section)] =
        (struct range){header.sh_offset + header.sh_size - size, size};
    plan->bytes += header.sh_size;
}

static void plan_symbol_table(struct plan *plan, uint32_t type)
{
    const struct elf_file *file = plan->elf->file;
    Elf_Scn *symbols = elf_file_section(file, type);
    GElf_Shdr header;

    if (!gelf_getshdr(symbols, &header))
        return;
    plan_section(plan, symbols, UINT64_MAX);
    plan_section(plan, elf_getscn(file->elf, header.sh_link), UINT64_MAX);
}

/* Fetches the names of the sections, which are needed to plan, and so not planned. */
static Elf_Scn *fetch_section_names(struct plan *plan)
{
    Elf *elf = plan->elf->file->elf;
    GElf_Shdr header;
    size_t index;

    if (elf_getshdrstrndx(elf, &index) != 0 || !gelf_getshdr(elf_getscn(elf, index), &header) ||
        header.sh_size > MAX_HEADER_BYTES || (header.sh_flags & SHF_COMPRESSED))
        return nullptr;
    if (fetch(plan->elf, (struct range){header.sh_offset, header.sh_size}))
        return elf_getscn(elf, index);
    plan->has_holes = true;
    return nullptr;
}

static void plan_by_name(struct plan *plan, Elf_Scn *names, enum guest_elf_parts parts)
{
    static const char *const for_symbols[] = {".plt",      ".plt.sec",  ".plt.got",
                                              ".rela.plt", ".rela.dyn", nullptr};
    static const char *const for_frames[] = {".eh_frame", ".eh_frame_hdr", nullptr};
    Elf *elf = plan->elf->file->elf;
    GElf_Shdr header;

    for (Elf_Scn *section = nullptr; names && (section = elf_nextscn(elf, section));) {
        const char *name = gelf_getshdr(section, &header)
                               ? elf_strptr(elf, elf_ndxscn(names), header.sh_name)
                               : nullptr;

        if (name && g_strv_contains(parts == GUEST_ELF_SYMBOLS ? for_symbols : for_frames, name))
            plan_section(plan, section,
                         g_str_equal(name, ".rela.dyn") ? RELOCATION_TAIL_BYTES : UINT64_MAX);
    }
}

static enum fetch_result fetch_sections(struct guest_elf *elf, struct allowance *allowance,
                                        enum guest_elf_parts parts)
{
    g_autofree struct plan *plan = g_new0(struct plan, 1);
    Elf_Scn *symtab = elf_file_section(elf->file, SHT_SYMTAB);
    GElf_Shdr symtab_header = {};
    unsigned whole_symtab_parts = 0;

    plan->elf = elf;

    Elf_Scn *names = fetch_section_names(plan);

    if (parts == GUEST_ELF_SYMBOLS) {
        plan_symbol_table(plan, SHT_DYNSYM);
        plan_symbol_table(plan, SHT_SYMTAB);
        gelf_getshdr(symtab, &symtab_header);
    }
    plan_by_name(plan, names, parts);
    if (!allowance_grant_load(allowance, plan->bytes))
        return FETCH_POSTPONED;

    for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf->file->elf, section));) {
        const size_t index = elf_ndxscn(section);

        if (index >= MAX_SECTIONS || plan->ranges[index].size == 0) {
            if (section != names)
                guest_elf_hide(section);
        } else if (!fetch(elf, plan->ranges[index])) {
            plan->has_holes = true;
        } else if (section == symtab || index == symtab_header.sh_link) {
            whole_symtab_parts++;
        }
    }
    elf->has_whole_symtab = whole_symtab_parts == 2;
    return plan->has_holes ? FETCH_HOLES : FETCH_WHOLE;
}

bool guest_elf_find_segment(Elf *elf, uint32_t type, const GElf_Phdr *holding, GElf_Phdr *segment)
{
    for (int i = 0; gelf_getphdr(elf, i, segment); i++) {
        if (segment->p_type == type &&
            (!holding || holding->p_offset - segment->p_offset < segment->p_filesz))
            return true;
    }
    return false;
}

/* Without sections, the index tells where the frames start, and they end with their segment. */
static enum fetch_result fetch_frames_by_segment(struct guest_elf *elf, struct allowance *allowance)
{
    struct frame_index head;
    GElf_Phdr index;
    GElf_Phdr load;

    if (!guest_elf_find_segment(elf->file->elf, PT_GNU_EH_FRAME, nullptr, &index) ||
        !guest_elf_find_segment(elf->file->elf, PT_LOAD, &index, &load))
        return FETCH_REFUSED;
    if (!fetch(elf, (struct range){index.p_offset, sizeof(head)}))
        return FETCH_HOLES;
    memcpy(&head, elf->copy->bytes + index.p_offset, sizeof(head));

    const uint64_t frames_offset =
        index.p_offset + offsetof(struct frame_index, frames) + head.frames;
    const uint64_t offset = MIN(index.p_offset, frames_offset);
    const struct range range = {offset, load.p_offset + load.p_filesz - offset};

    if (head.pointer_format != EH_POINTER_FORMAT || range.size > ALLOWANCE_MAX_LOAD_BYTES ||
        frames_offset - load.p_offset >= load.p_filesz)
        return FETCH_REFUSED;
    if (!allowance_grant_load(allowance, range.size))
        return FETCH_POSTPONED;
    return fetch(elf, range) ? FETCH_WHOLE : FETCH_HOLES;
}

static int32_t distance_at(const struct file_copy *copy, uint64_t offset)
{
    return (int32_t)file_copy_word(copy, offset);
}

/* An entry starts with the length of the rest. */
static bool is_whole_entry(const struct file_copy *copy, uint64_t offset)
{
    const uint32_t length = file_copy_word(copy, offset);

    return length > 0 && length <= MAX_FRAME_ENTRY_BYTES &&
           file_copy_has(copy, offset, sizeof(length) + length);
}

bool guest_elf_erase_torn_frames(struct guest_elf *elf)
{
    const uint64_t word_bytes = sizeof(int32_t);
    struct file_copy *copy = elf->copy;
    struct frame_index head;
    GElf_Phdr index;

    if (!elf->file || !guest_elf_find_segment(elf->file->elf, PT_GNU_EH_FRAME, nullptr, &index) ||
        index.p_filesz < sizeof(head) || !file_copy_has(copy, index.p_offset, index.p_filesz))
        return false;
    memcpy(&head, copy->bytes + index.p_offset, sizeof(head));
    if (head.count_format != EH_COUNT_FORMAT || head.table_format != EH_TABLE_FORMAT ||
        head.row_count > (index.p_filesz - sizeof(head)) / (2 * word_bytes))
        return false;

    for (uint64_t row = 0; row < head.row_count; row++) {
        const uint64_t row_offset = index.p_offset + sizeof(head) + row * 2 * word_bytes;
        const uint64_t entry = index.p_offset + distance_at(copy, row_offset + word_bytes);
        /* The second word leads back to the part that entries have in common. */
        const uint64_t common = entry + word_bytes - distance_at(copy, entry + word_bytes);

        if (file_copy_word(copy, entry) != 0 &&
            !(is_whole_entry(copy, entry) && is_whole_entry(copy, common)))
            memset(copy->bytes + entry, 0, word_bytes);
    }
    return true;
}

static enum fetch_result fetch_parts(struct guest_elf *elf, struct allowance *allowance,
                                     enum guest_elf_parts parts)
{
    bool lacks_sections = false;
    enum fetch_result result = fetch_headers(elf, parts != GUEST_ELF_HEADERS, &lacks_sections);

    if (result != FETCH_WHOLE) {
        g_clear_pointer(&elf->file, elf_file_free);
        return result;
    }
    if (elf_nextscn(elf->file->elf, nullptr))
        return fetch_sections(elf, allowance, parts);
    if (parts == GUEST_ELF_FRAMES)
        result = fetch_frames_by_segment(elf, allowance);
    else if (parts == GUEST_ELF_SYMBOLS)
        result = guest_dynamic_fetch(elf, allowance);
    if (result == FETCH_POSTPONED)
        return result;
    if (lacks_sections && (parts == GUEST_ELF_SYMBOLS || result == FETCH_REFUSED))
        return FETCH_HOLES;
    return result;
}

enum fetch_result guest_elf_fetch(struct guest_elf *elf, struct allowance *allowance,
                                  const struct file_source *source, enum guest_elf_parts parts)
{
    *elf = (struct guest_elf){};
    if (!allowance_has_spare_reads(allowance))
        return FETCH_POSTPONED;
    elf->copy = file_copy_new(&allowance->reader, source);
    if (!elf->copy)
        return FETCH_REFUSED;

    /* The copy has a bit for each page of a file that may be huge. */
    elf->fetched_bytes = elf->copy->size / GUEST_PAGE_BYTES / CHAR_BIT;

    enum fetch_result result = fetch_parts(elf, allowance, parts);

    if (!file_copy_is_current(elf->copy)) {
        guest_elf_clear(elf);
        result = FETCH_HOLES;
    }
    if (result == FETCH_POSTPONED || reader_is_spent(&allowance->reader)) {
        guest_elf_clear(elf);
        result = FETCH_POSTPONED;
    }
    return result;
}

void guest_elf_clear(struct guest_elf *elf)
{
    elf_file_free(elf->file);
    file_copy_free(elf->copy);
    *elf = (struct guest_elf){};
}
