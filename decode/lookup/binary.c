/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/lookup/binary.h"

#include "decode/symbols/elf_symbols.h"

#include <unistd.h>

struct binary *binary_new(void)
{
    struct binary *binary = g_new0(struct binary, 1);

    binary->files = g_ptr_array_new_with_free_func((GDestroyNotify)elf_file_free);
    return binary;
}

static unsigned parts_of(const struct elf_file *file)
{
    unsigned parts = BINARY_CODE;
    size_t names = 0;
    GElf_Shdr header;

    elf_getshdrstrndx(file->elf, &names);
    for (Elf_Scn *section = nullptr; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header))
            continue;
        if (header.sh_type == SHT_NOBITS && (header.sh_flags & SHF_EXECINSTR) &&
            !(header.sh_flags & SHF_WRITE))
            parts &= ~BINARY_CODE;
        else if (header.sh_type == SHT_SYMTAB)
            parts |= BINARY_SYMBOLS;
        else if (g_strcmp0(elf_strptr(file->elf, names, header.sh_name), ".debug_line") == 0)
            parts |= BINARY_LINES;
    }
    return parts;
}

void binary_add(struct binary *binary, struct elf_file *file)
{
    const unsigned new_parts = parts_of(file) & ~binary->parts;

    if (new_parts & BINARY_SYMBOLS)
        binary->symbols_file = file;
    if (new_parts & BINARY_LINES)
        binary->lines_file = file;
    if (new_parts & BINARY_CODE)
        binary->code_file = file;
    binary->parts |= new_parts;
    g_ptr_array_add(binary->files, file);
}

/* The file that says where the code lies, or NULL. */
static const struct elf_file *layout_of(const struct binary *binary)
{
    if (binary->code_file || binary->files->len == 0)
        return binary->code_file;
    return binary->files->pdata[0];
}

bool binary_find(const struct binary *binary, const char *name, uint64_t *address)
{
    uint64_t file_offset;

    return binary->symbols_file && elf_symbols_find(binary->symbols_file, name, &file_offset) &&
           elf_file_code_address(binary->symbols_file, file_offset, address);
}

bool binary_address(const struct binary *binary, uint64_t offset, uint64_t *address)
{
    const struct elf_file *layout = layout_of(binary);
    uint64_t file_offset;

    *address = binary->base_address + offset;
    if (binary->is_by_address)
        return layout && elf_file_code_offset(layout, *address, &file_offset);
    return layout && elf_file_code_address(layout, offset, address);
}

const char *binary_symbol(struct binary *binary, uint64_t address, uint64_t *start_address)
{
    const struct elf_file *layout = layout_of(binary);
    uint64_t file_offset;
    uint64_t start_offset = 0;

    if (!layout || !elf_file_code_offset(layout, address, &file_offset))
        return nullptr;
    if (!binary->symtab)
        binary->symtab = elf_symbols_read(layout, binary->symbols_file);

    const char *name = symtab_find(binary->symtab, file_offset, &start_offset);

    *start_address = address - (file_offset - start_offset);
    return name;
}

size_t binary_read(const struct binary *binary, uint64_t address, uint8_t *bytes, size_t size)
{
    uint64_t file_offset;

    if (!binary->code_file || !elf_file_code_offset(binary->code_file, address, &file_offset))
        return 0;

    const ssize_t got = pread(binary->code_file->fd, bytes, size, (off_t)file_offset);

    return MAX(got, 0);
}

void binary_free(struct binary *binary)
{
    if (!binary)
        return;
    lines_free(binary->lines);
    symtab_free(binary->symtab);
    g_ptr_array_unref(binary->files);
    g_free(binary);
}
