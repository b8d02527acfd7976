/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Stubs need not be in the order of their relocations, so each is decoded: it
 * jumps through a slot, and that slot's relocation has the name.
 */
#include "decode/symbols/elf_plt.h"

#include "decode/base/u64map.h"
#include "decode/symbols/elf_table.h"

#include <string.h>

#define ENDBR64       "\xf3\x0f\x1e\xfa"
#define BND_PREFIX    0xf2
#define JUMP_INDIRECT "\xff\x25"
#define JUMP_BYTES    6

#define MAX_STUBS               (1U << 17)
#define MAX_RESOLVER_NAME_BYTES 256

struct stub {
    uint64_t file_offset, size;
    const char *target;
};

struct plt {
    const struct elf_file *file;
    GArray *stubs;
    struct u64map stub_by_slot; /* The index, plus one. */
};

static bool decode_slot(const uint8_t *code, size_t size, uint64_t address, uint64_t *slot)
{
    size_t at = memcmp(code, ENDBR64, strlen(ENDBR64)) == 0 ? strlen(ENDBR64) : 0;
    int32_t displacement;

    at += code[at] == BND_PREFIX;
    if (at + JUMP_BYTES > size || memcmp(code + at, JUMP_INDIRECT, strlen(JUMP_INDIRECT)) != 0)
        return false;
    memcpy(&displacement, code + at + strlen(JUMP_INDIRECT), sizeof(displacement));
    *slot = address + at + JUMP_BYTES + displacement;
    return true;
}

static Elf_Scn *section_named(const struct elf_file *file, const char *name)
{
    size_t names_index;
    GElf_Shdr header;

    if (elf_getshdrstrndx(file->elf, &names_index) != 0)
        return nullptr;

    const Elf_Data *names = elf_section_read(elf_getscn(file->elf, names_index), &header);

    for (Elf_Scn *section = nullptr; names && (section = elf_nextscn(file->elf, section));) {
        if (gelf_getshdr(section, &header) && header.sh_name + strlen(name) < names->d_size &&
            memcmp((const char *)names->d_buf + header.sh_name, name, strlen(name) + 1) == 0)
            return section;
    }
    return nullptr;
}

static void find_stubs(struct plt *plt, const char *section_name)
{
    GElf_Shdr header;
    const Elf_Data *code = elf_section_read(section_named(plt->file, section_name), &header);

    if (!code)
        return;

    struct stub stub = {.size = header.sh_entsize == 8 ? 8 : 16};

    for (size_t at = 0; at + stub.size <= code->d_size && plt->stubs->len < MAX_STUBS;
         at += stub.size) {
        const uint64_t address = header.sh_addr + at;
        uint64_t slot;

        if (decode_slot((const uint8_t *)code->d_buf + at, stub.size, address, &slot) &&
            elf_file_code_offset(plt->file, address, &stub.file_offset))
            *u64map_slot(&plt->stub_by_slot, slot) = g_array_append_val(plt->stubs, stub)->len;
    }
}

/* A function that is chosen at load time goes by the name of the code that chooses. */
static const char *resolver_name(const struct plt *plt, const struct symtab *own, uint64_t address)
{
    uint64_t file_offset;
    uint64_t start;

    if (!elf_file_code_offset(plt->file, address, &file_offset))
        return nullptr;

    const char *name = symtab_find(own, file_offset, &start);
    const bool fits = name && strnlen(name, MAX_RESOLVER_NAME_BYTES) < MAX_RESOLVER_NAME_BYTES;

    return fits && start == file_offset ? name : nullptr;
}

static void find_targets(struct plt *plt, const struct symtab *own, const char *section_name)
{
    GElf_Shdr header;
    Elf_Data *relocations = elf_section_read(section_named(plt->file, section_name), &header);
    struct elf_table table;
    const bool has_table = elf_table_open(&table, plt->file, SHT_DYNSYM);
    GElf_Rela relocation;
    GElf_Sym symbol;

    for (int i = 0; relocations && gelf_getrela(relocations, i, &relocation); i++) {
        const uint32_t number = u64map_get(&plt->stub_by_slot, relocation.r_offset);

        if (!number)
            continue;

        struct stub *stub = &g_array_index(plt->stubs, struct stub, number - 1);

        if (GELF_R_TYPE(relocation.r_info) == R_X86_64_IRELATIVE)
            stub->target = resolver_name(plt, own, relocation.r_addend);
        else if (has_table && gelf_getsym(table.symbols, GELF_R_SYM(relocation.r_info), &symbol))
            stub->target = elf_table_name(&table, &symbol);
    }
}

void elf_plt_add(struct symtab *symtab, const struct elf_file *file, uint64_t max_bytes)
{
    g_autoptr(GArray) stubs = g_array_new(FALSE, FALSE, sizeof(struct stub));
    struct plt plt = {.file = file, .stubs = stubs};
    GElf_Ehdr header;

    if (!gelf_getehdr(file->elf, &header) || header.e_machine != EM_X86_64)
        return;
    find_stubs(&plt, ".plt");
    find_stubs(&plt, ".plt.sec");
    find_stubs(&plt, ".plt.got");
    find_targets(&plt, symtab, ".rela.plt");
    find_targets(&plt, symtab, ".rela.dyn");
    u64map_clear(&plt.stub_by_slot);

    for (guint i = 0; i < stubs->len && symtab_bytes(symtab) <= max_bytes; i++) {
        const struct stub *stub = &g_array_index(stubs, struct stub, i);
        g_autofree char *name = stub->target ? g_strconcat(stub->target, "@plt", nullptr) : nullptr;

        symtab_add(symtab, stub->file_offset, stub->size, name);
    }
    symtab_seal(symtab);
}
