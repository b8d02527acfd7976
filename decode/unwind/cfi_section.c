/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/unwind/cfi_section.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#define MAX_SECTION_BYTES (64U << 20)
#define MAX_ENTRY_BYTES   (64U << 10)
#define PAGE_BYTES        4096

#define FORMAT_MASK 0x0f

/* The version and encodings of the one kind of .eh_frame_hdr that linkers write. */
static const uint8_t header_start[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                       DW_EH_PE_datarel | DW_EH_PE_sdata4};

struct index_row {
    uint64_t address;
    uint64_t offset; /* Of the FDE. */
};

struct cfi_section {
    Elf *elf;
    bool is_32_bit;
    bool is_eh_frame;
    Elf_Data *data;
    uint64_t address;
    uint64_t file_offset;

    /* The rows are either those of .eh_frame_hdr, or collected on first use. */
    const uint8_t *header_rows;
    uint64_t header_address;
    GArray *own_rows;
    size_t row_count;
};

/* A missing page would turn the rest of an entry into valid instructions that do nothing. */
static bool runs_into_missing_page(const struct cfi_section *section, uint64_t start, uint64_t end)
{
    static const uint8_t zeros[32];
    const Elf_Data *data = section->data;

    for (uint64_t at = start + PAGE_BYTES - (section->file_offset + start) % PAGE_BYTES; at < end;
         at += PAGE_BYTES) {
        if (memcmp((const uint8_t *)data->d_buf + at, zeros,
                   MIN(sizeof(zeros), data->d_size - at)) == 0)
            return true;
    }
    return false;
}

/* Where the next record starts; 0 at the end of the section. */
static uint64_t record_end(const struct cfi_section *section, uint64_t offset)
{
    const uint8_t *bytes = section->data->d_buf;
    struct wire_cursor cursor = {bytes, bytes + section->data->d_size, false};

    wire_bytes(&cursor, offset);

    const uint64_t size = cfi_unsigned(&cursor, sizeof(uint32_t));

    return size == 0 || wire_bytes(&cursor, size).failed ? 0 : cursor.next - bytes;
}

static bool read_record(const struct cfi_section *section, uint64_t offset, Dwarf_CFI_Entry *record)
{
    const uint64_t end = record_end(section, offset);
    Dwarf_Off next;

    return end != 0 && end - offset <= MAX_ENTRY_BYTES &&
           !runs_into_missing_page(section, offset, end) &&
           dwarf_next_cfi((const unsigned char *)elf_getident(section->elf, nullptr), section->data,
                          section->is_eh_frame, offset, &next, record) == 0;
}

static uint64_t read_encoded(const struct cfi_section *section, struct wire_cursor *cursor,
                             uint8_t encoding)
{
    switch (encoding & FORMAT_MASK) {
    case DW_EH_PE_absptr:
        return cfi_unsigned(cursor, section->is_32_bit ? 4 : 8);
    case DW_EH_PE_udata4:
        return cfi_unsigned(cursor, 4);
    case DW_EH_PE_sdata4:
        return cfi_signed_32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cfi_unsigned(cursor, 8);
    default:
        return wire_fail(cursor);
    }
}

/* Gives the encoding of the FDE's addresses. */
static bool read_augmentation(const struct cfi_section *section, const Dwarf_CIE *cie,
                              uint8_t *encoding)
{
    const uint8_t *data = cie->augmentation_data;

    *encoding = DW_EH_PE_absptr;
    if (cie->augmentation[0] != 'z')
        return cie->augmentation[0] == '\0';

    struct wire_cursor cursor = {data, cie->initial_instructions, false};

    if (!data || cursor.next > cursor.end)
        return false;
    for (const char *letter = cie->augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            *encoding = cfi_unsigned(&cursor, 1);
        else if (*letter == 'P')
            read_encoded(section, &cursor, cfi_unsigned(&cursor, 1));
        else if (*letter == 'L')
            wire_bytes(&cursor, 1);
        else if (*letter != 'S')
            return false;
    }
    return !cursor.failed;
}

static bool read_entry(const struct cfi_section *section, uint64_t offset, struct cfi_entry *entry)
{
    Dwarf_CFI_Entry own;
    Dwarf_CFI_Entry common;
    const Dwarf_CIE *cie = &common.cie;
    uint8_t encoding;

    if (!read_record(section, offset, &own) || dwarf_cfi_cie_p(&own) ||
        !read_record(section, own.fde.CIE_pointer, &common) || !dwarf_cfi_cie_p(&common) ||
        cie->initial_instructions > cie->initial_instructions_end ||
        !read_augmentation(section, cie, &encoding))
        return false;

    *entry = (struct cfi_entry){
        .initial_instructions = {cie->initial_instructions, cie->initial_instructions_end, false},
        .instructions = {own.fde.start, own.fde.end, false},
        .code_factor = cie->code_alignment_factor,
        .data_factor = (uint64_t)cie->data_alignment_factor,
        .ip_column = cie->return_address_register,
        .is_signal = strchr(cie->augmentation, 'S') != nullptr,
        .is_32_bit = section->is_32_bit,
    };

    struct wire_cursor *cursor = &entry->instructions;

    if ((encoding & ~FORMAT_MASK) == DW_EH_PE_pcrel)
        entry->address = section->address + (cursor->next - (const uint8_t *)section->data->d_buf);
    else if (encoding & ~FORMAT_MASK)
        return false;
    entry->address += read_encoded(section, cursor, encoding);
    entry->size = read_encoded(section, cursor, encoding);
    if (cie->augmentation[0] == 'z')
        wire_block(cursor);
    return !cursor->failed;
}

static int compare_rows(const void *left, const void *right)
{
    const struct index_row *a = left;
    const struct index_row *b = right;

    return (a->address > b->address) - (a->address < b->address);
}

static void collect_rows(struct cfi_section *section)
{
    section->own_rows = g_array_new(FALSE, FALSE, sizeof(struct index_row));
    for (uint64_t offset = 0, end; (end = record_end(section, offset)); offset = end) {
        struct cfi_entry entry;

        if (read_entry(section, offset, &entry) && entry.size > 0)
            g_array_append_vals(section->own_rows, &(struct index_row){entry.address, offset}, 1);
    }
    g_array_sort(section->own_rows, compare_rows);
    section->row_count = section->own_rows->len;
}

static struct index_row row_at(const struct cfi_section *section, size_t index)
{
    int32_t relative[2];

    if (!section->header_rows)
        return g_array_index(section->own_rows, struct index_row, index);
    memcpy(relative, section->header_rows + index * sizeof(relative), sizeof(relative));
    return (struct index_row){section->header_address + (uint64_t)relative[0],
                              section->header_address + (uint64_t)relative[1] - section->address};
}

bool cfi_section_find(struct cfi_section *section, uint64_t address, struct cfi_entry *entry)
{
    size_t passed = 0;

    if (!section)
        return false;
    if (!section->header_rows && !section->own_rows)
        collect_rows(section);
    for (size_t end = section->row_count; passed < end;) {
        const size_t middle = passed + (end - passed) / 2;

        if (row_at(section, middle).address <= address)
            passed = middle + 1;
        else
            end = middle;
    }
    return passed > 0 && read_entry(section, row_at(section, passed - 1).offset, entry) &&
           address - entry->address < entry->size;
}

static Elf_Data *read_bytes(Elf *elf, uint64_t file_offset, uint64_t size)
{
    Elf_Data *data =
        elf_getdata_rawchunk(elf, (int64_t)file_offset, MIN(size, MAX_SECTION_BYTES), ELF_T_BYTE);

    return data && data->d_buf ? data : nullptr;
}

static bool read_header(struct cfi_section *section)
{
    GElf_Phdr segment = {};

    for (int i = 0; segment.p_type != PT_GNU_EH_FRAME; i++) {
        if (!gelf_getphdr(section->elf, i, &segment))
            return false;
    }

    const Elf_Data *data = read_bytes(section->elf, segment.p_offset, segment.p_filesz);

    if (!data || data->d_size < sizeof(header_start) ||
        memcmp(data->d_buf, header_start, sizeof(header_start)) != 0)
        return false;

    const uint8_t *bytes = data->d_buf;
    struct wire_cursor cursor = {bytes + sizeof(header_start), bytes + data->d_size, false};

    section->header_address = segment.p_vaddr;
    section->address = segment.p_vaddr + sizeof(header_start) + cfi_signed_32(&cursor);
    section->row_count = cfi_unsigned(&cursor, 4);
    section->header_rows = wire_bytes(&cursor, section->row_count * 2 * sizeof(int32_t)).next;
    return !cursor.failed;
}

/* The header does not tell where the section ends, so it is taken to fill its segment. */
static bool load_by_header(struct cfi_section *section)
{
    GElf_Phdr segment;

    if (!read_header(section))
        return false;
    for (int i = 0; !section->data && gelf_getphdr(section->elf, i, &segment); i++) {
        const uint64_t inside = section->address - segment.p_vaddr;

        if (segment.p_type == PT_LOAD && inside < segment.p_filesz) {
            section->file_offset = segment.p_offset + inside;
            section->data =
                read_bytes(section->elf, section->file_offset, segment.p_filesz - inside);
        }
    }
    return section->data != nullptr;
}

static bool unpack(Elf_Scn *packed)
{
    GElf_Chdr header;

    return gelf_getchdr(packed, &header) && header.ch_size <= MAX_SECTION_BYTES &&
           elf_compress(packed, 0, 0) > 0;
}

static bool load_by_name(struct cfi_section *section, const char *name)
{
    Elf *elf = section->elf;
    Elf_Scn *found = nullptr;
    GElf_Shdr header;
    size_t names;

    if (elf_getshdrstrndx(elf, &names) != 0)
        return false;
    do {
        found = elf_nextscn(elf, found);
        if (!gelf_getshdr(found, &header))
            return false;
    } while (g_strcmp0(elf_strptr(elf, names, header.sh_name), name) != 0);

    if (header.sh_size > MAX_SECTION_BYTES ||
        ((header.sh_flags & SHF_COMPRESSED) && !unpack(found)))
        return false;
    section->header_rows = nullptr;
    section->data = elf_section_read(found, &header);
    section->address = header.sh_addr;
    section->file_offset = header.sh_offset;
    return section->data != nullptr;
}

struct cfi_section *cfi_section_open_eh_frame(Elf *elf, bool is_32_bit)
{
    struct cfi_section section = {.elf = elf, .is_32_bit = is_32_bit, .is_eh_frame = true};

    if (!load_by_header(&section) && !load_by_name(&section, ".eh_frame"))
        return nullptr;
    return g_memdup2(&section, sizeof(section));
}

struct cfi_section *cfi_section_open_debug_frame(Elf *elf, bool is_32_bit)
{
    struct cfi_section section = {.elf = elf, .is_32_bit = is_32_bit};

    return load_by_name(&section, ".debug_frame") ? g_memdup2(&section, sizeof(section)) : nullptr;
}

void cfi_section_free(struct cfi_section *section)
{
    if (!section)
        return;
    if (section->own_rows)
        g_array_unref(section->own_rows);
    g_free(section);
}
