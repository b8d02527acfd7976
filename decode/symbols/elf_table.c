/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/symbols/elf_table.h"

#include <string.h>

#define PAGE_BYTES     4096
#define MAX_NAME_BYTES 16384
#define MAX_NAME_REUSE 8

static void begin_names(struct elf_table *table, uint64_t strings_file_offset)
{
    table->strings_file_offset = strings_file_offset;
    table->name_bytes_left = (table->strings->d_size + table->symbols->d_size) * MAX_NAME_REUSE;
}

bool elf_table_open(struct elf_table *table, const struct elf_file *file, uint32_t type)
{
    GElf_Shdr header;

    table->symbols = elf_section_read(elf_file_section(file, type), &header);
    if (!table->symbols)
        return false;
    table->strings = elf_section_read(elf_getscn(file->elf, header.sh_link), &header);
    if (!table->strings || header.sh_type != SHT_STRTAB)
        return false;
    begin_names(table, header.sh_offset);
    return true;
}

bool elf_table_open_at(struct elf_table *table, const struct elf_file *file,
                       const struct elf_table_place *place)
{
    table->symbols = elf_getdata_rawchunk(file->elf, (int64_t)place->symbols_offset,
                                          place->symbols_bytes, ELF_T_SYM);
    table->strings = elf_getdata_rawchunk(file->elf, (int64_t)place->strings_offset,
                                          place->strings_bytes, ELF_T_BYTE);
    if (!table->symbols || !table->strings)
        return false;
    begin_names(table, place->strings_offset);
    return true;
}

const char *elf_table_name(struct elf_table *table, const GElf_Sym *symbol)
{
    if (symbol->st_name >= table->strings->d_size)
        return nullptr;

    const char *name = (const char *)table->strings->d_buf + symbol->st_name;
    const size_t room = table->strings->d_size - symbol->st_name;
    const size_t limit = MIN(MIN(room, MAX_NAME_BYTES), table->name_bytes_left);
    const size_t length = strnlen(name, limit);

    table->name_bytes_left -= length;
    if (length == 0 || length == limit)
        return nullptr;

    /* A missing page would cut a name short, into what may be another function's. */
    const bool ends_page =
        (table->strings_file_offset + symbol->st_name + length) % PAGE_BYTES == 0;

    return ends_page && length + 1 < room && name[length + 1] == '\0' ? nullptr : name;
}
