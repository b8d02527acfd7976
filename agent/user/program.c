/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/user/program.h"

#include <string.h>

#include "agent/shared-symbols.h"
#include "decode/symbols/elf_search.h"
#include "decode/symbols/elf_symbols.h"

#define FIRST_RETRY_ROUNDS 4
#define LAST_RETRY_ROUNDS  256

/* The frames of files in dom0 are not seen here, so their cost is estimated from the code. */
#define CODE_BYTES_PER_FRAME_BYTE 4
#define MAX_ESTIMATE_BYTES        (UINT64_C(4) << 20)

/* Rules that are compiled from frames are kept beside them. */
#define HELD_PER_FRAME_BYTE 2

static void finish_part(struct program *program, const struct program_loader *loader,
                        struct program_part *part, enum fetch_result result, uint64_t held_bytes)
{
    *part = (struct program_part){.tried = true, .result = result, .held_bytes = held_bytes};
    loader->allowance->held_bytes += held_bytes;
    if (result >= FETCH_HOLES) {
        program->tried_cached_pages = program->source.inode.cached_pages;
        program->retry_round = loader->allowance->round + program->retry_wait_rounds + 1;
    }
}

static void forget_part(const struct program_loader *loader, struct program_part *part)
{
    loader->allowance->held_bytes -= part->held_bytes;
    *part = (struct program_part){};
}

static uint64_t estimate_frame_bytes(const struct program *program)
{
    uint64_t bytes = 0;

    for (guint i = 0; i < program->code_segments->len && bytes < MAX_ESTIMATE_BYTES; i++)
        bytes += g_array_index(program->code_segments, GElf_Phdr, i).p_filesz /
                 CODE_BYTES_PER_FRAME_BYTE;
    return MIN(bytes, MAX_ESTIMATE_BYTES);
}

/* The same build in dom0, or NULL. The guest chose the path, so it may not climb out of symfs. */
static struct elf_file *open_twin(const struct program *program, const char *symfs)
{
    if (!program->build_id)
        return nullptr;
    if (symfs && program->path[0] == '/' && !strstr(program->path, "/../")) {
        g_autofree char *path = g_strconcat(symfs, program->path, nullptr);
        g_autoptr(ElfFile) twin = elf_file_open(path, nullptr);

        if (twin && elf_file_check_build_id(twin, program->build_id, nullptr))
            return g_steal_pointer(&twin);
    }
    return elf_search_program(program->build_id);
}

static void load_headers(struct program *program, const struct program_loader *loader)
{
    struct guest_elf elf = {};
    const enum fetch_result result =
        allowance_has_room_for_headers(loader->allowance)
            ? guest_elf_fetch(&elf, loader->allowance, &program->source, GUEST_ELF_HEADERS)
            : FETCH_POSTPONED;
    uint64_t held_bytes = 0;
    GElf_Ehdr header;

    if (elf.file && gelf_getehdr(elf.file->elf, &header)) {
        program->is_elf = true;
        program->is_32_bit = header.e_machine == EM_386;
        program->build_id = g_strdup(elf.file->build_id);
        program->code_segments = g_array_ref(elf.file->code_segments);
        held_bytes = program->code_segments->len * sizeof(GElf_Phdr);
    }
    finish_part(program, loader, &program->headers_part, result, held_bytes);
    guest_elf_clear(&elf);
}

static void load_frames(struct program *program, const struct program_loader *loader)
{
    struct guest_elf *elf = &program->frames_file;
    enum fetch_result result =
        guest_elf_fetch(elf, loader->allowance, &program->source, GUEST_ELF_FRAMES);
    struct elf_file *twin = result == FETCH_HOLES || result == FETCH_REFUSED
                                ? open_twin(program, loader->symfs)
                                : nullptr;

    if (twin) {
        guest_elf_clear(elf);
        *elf = (struct guest_elf){.file = twin, .fetched_bytes = estimate_frame_bytes(program)};
        result = allowance_grant_load(loader->allowance, elf->fetched_bytes) ? FETCH_WHOLE
                                                                             : FETCH_POSTPONED;
    }
    if (result == FETCH_WHOLE || (result == FETCH_HOLES && guest_elf_erase_torn_frames(elf)))
        program->cfi = cfi_table_new(elf->file);
    if (!program->cfi)
        guest_elf_clear(elf);
    finish_part(program, loader, &program->frames_part, result,
                elf->fetched_bytes * HELD_PER_FRAME_BYTE);
}

static void forget_frames(struct program *program, const struct program_loader *loader)
{
    g_clear_pointer(&program->cfi, cfi_table_free);
    guest_elf_clear(&program->frames_file);
    forget_part(loader, &program->frames_part);
}

void program_forget_rules(struct program *program)
{
    if (!program->cfi)
        return;
    cfi_table_free(program->cfi);
    program->cfi = cfi_table_new(program->frames_file.file);
}

static uint64_t count_symbol_bytes(const struct program *program)
{
    uint64_t bytes = 0;

    for (int i = 0; i < SYMBOL_SOURCES; i++)
        bytes += symtab_bytes(program->symbols[i]);
    return bytes;
}

static void read_guest_table(struct program *program, const struct guest_elf *elf,
                             enum symbol_source source)
{
    const uint64_t held_bytes = MIN(count_symbol_bytes(program), ALLOWANCE_MAX_LOAD_BYTES);

    program->symbols[source] =
        elf_symbols_read_within(elf->file, &elf->dynamic, ALLOWANCE_MAX_LOAD_BYTES - held_bytes);
}

/* For want of a whole .symtab in the guest. Returns true if dom0 has one. */
static bool read_other_tables(struct program *program, const struct program_loader *loader,
                              const struct guest_elf *elf)
{
    g_autoptr(ElfFile) twin = open_twin(program, loader->symfs);
    Elf_Scn *partial = elf->file ? elf_file_section(elf->file, SHT_SYMTAB) : nullptr;

    if (partial) {
        read_guest_table(program, elf, SYMBOLS_PARTIAL);
        guest_elf_hide(partial);
    }
    if (twin) {
        program->symbols[SYMBOLS_OF_DOM0] = elf_search_symbols(twin, loader->symfs);
    } else if (elf->file) {
        read_guest_table(program, elf, SYMBOLS_OF_GUEST);
        /* The search for a debug file sets no limit, so it must see no table of the guest's. */
        for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf->file->elf, section));)
            guest_elf_hide(section);
        program->symbols[SYMBOLS_OF_DOM0] = elf_search_symbols(elf->file, loader->symfs);
    }
    allowance_charge(loader->allowance, symtab_bytes(program->symbols[SYMBOLS_OF_DOM0]));
    return twin && elf_file_section(twin, SHT_SYMTAB);
}

static void load_symbols(struct program *program, const struct program_loader *loader)
{
    struct guest_elf elf = {};
    enum fetch_result result = FETCH_POSTPONED;

    if (allowance_grant_memory(loader->allowance))
        result = guest_elf_fetch(&elf, loader->allowance, &program->source, GUEST_ELF_SYMBOLS);
    if (elf.has_whole_symtab)
        read_guest_table(program, &elf, SYMBOLS_OF_GUEST);
    else if (result != FETCH_POSTPONED && read_other_tables(program, loader, &elf))
        result = FETCH_WHOLE;
    for (int i = 0; i < SYMBOL_SOURCES; i++)
        program->symbols[i] = shared_symbols_join(program->symbols[i]);
    finish_part(program, loader, &program->symbols_part, result, count_symbol_bytes(program));
    guest_elf_clear(&elf);
}

static void forget_symbols(struct program *program, const struct program_loader *loader)
{
    for (int i = 0; i < SYMBOL_SOURCES; i++)
        g_clear_pointer(&program->symbols[i], shared_symbols_leave);
    forget_part(loader, &program->symbols_part);
}

void program_prepare(struct program *program, const struct program_loader *loader)
{
    if (!program->headers_part.tried)
        load_headers(program, loader);
    if (loader->with_cfi && program->is_elf && !program->frames_part.tried)
        load_frames(program, loader);
}

static bool may_do_better(const struct program *program, const struct program_part *part)
{
    return part->result == FETCH_POSTPONED ||
           (part->result == FETCH_HOLES &&
            program->source.inode.cached_pages > program->tried_cached_pages);
}

bool program_retry(struct program *program, const struct program_loader *loader)
{
    const bool headers = may_do_better(program, &program->headers_part);
    const bool symbols = may_do_better(program, &program->symbols_part);
    const bool frames = may_do_better(program, &program->frames_part);

    /* With its memory full, the guest would lose the names that it has and get none back. */
    if (!(headers || symbols || frames) || loader->allowance->round < program->retry_round ||
        allowance_memory_is_full(loader->allowance))
        return false;
    program->retry_wait_rounds =
        CLAMP(program->retry_wait_rounds * 2, FIRST_RETRY_ROUNDS, LAST_RETRY_ROUNDS);
    if (headers)
        forget_part(loader, &program->headers_part);
    if (frames)
        forget_frames(program, loader);
    if (symbols)
        forget_symbols(program, loader);
    return true;
}

const char *program_find_symbol(struct program *program, const struct program_loader *loader,
                                uint64_t file_offset, uint64_t *start)
{
    if (program->is_elf && !program->symbols_part.tried)
        load_symbols(program, loader);

    const char *name = nullptr;

    for (int i = 0; !name && i < SYMBOL_SOURCES; i++)
        name = program->symbols[i] ? symtab_find(program->symbols[i], file_offset, start) : nullptr;
    return name;
}

void program_find_extent(const struct program *program, uint64_t file_offset, uint64_t *start,
                         uint64_t *end)
{
    const uint64_t page_mask = GUEST_PAGE_BYTES - 1;
    uint64_t first = file_offset;
    uint64_t last = file_offset;

    for (guint i = 0; program->is_elf && i < program->code_segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(program->code_segments, GElf_Phdr, i);

        if (segment->p_filesz <= FILE_COPY_MAX_BYTES && file_offset >= segment->p_offset &&
            file_offset - segment->p_offset < segment->p_filesz) {
            first = segment->p_offset;
            last = first + segment->p_filesz - 1;
        }
    }
    *start = first & ~page_mask;
    *end = (last | page_mask) + 1;
}

void program_clear(struct program *program, const struct program_loader *loader)
{
    forget_symbols(program, loader);
    forget_frames(program, loader);
    forget_part(loader, &program->headers_part);
    g_clear_pointer(&program->code_segments, g_array_unref);
    g_free(program->build_id);
    g_free(program->path);
}
