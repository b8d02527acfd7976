/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A sampled address comes with its page, and the page tells the file even after the process
 * has gone. It also tells where that file is mapped. Any other address is looked up in the
 * live address space, and the mapping that is found serves for a few rounds.
 */
#include "agent/user/programs.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "agent/linux/process.h"
#include "agent/user/files.h"
#include "agent/user/spaces.h"
#include "decode/symbols/demangle.h"

#define MAPPING_TRUST_ROUNDS   4
#define MAX_LOOK_UPS_PER_SPACE 64 /* In one round. */

/* A key is a file's serial and an offset, or has the top bit set and a hash. */
#define KEY_OFFSET_BITS 36
#define KEY_NO_FILE     (UINT64_C(1) << 63)

/* In a page's mapping, these mark anonymous and other pages that belong to no file. */
#define PAGE_MAPPING_FLAGS 3

#define RECENT_PAGES 16U

/* A page of an ELF file that a sample of this round was in. */
struct recent_page {
    uint64_t round;
    struct domprof_object space;
    uint64_t page_va;
    struct domprof_code_page page;
    struct user_code code; /* Of its first byte. */
};

struct programs {
    struct allowance allowance;
    struct program_loader loader;
    struct files *files;
    struct spaces *spaces;
    struct u64map kept_rules; /* The keys of the code that each is for. */
    char *demangled;
    uint64_t version;
    struct recent_page recent[RECENT_PAGES];
};

struct programs *programs_new(struct linux_kernel *kernel, const char *symfs, bool with_cfi)
{
    struct programs *programs = g_new0(struct programs, 1);

    allowance_init(&programs->allowance, kernel);
    programs->loader = (struct program_loader){&programs->allowance, symfs, with_cfi};
    programs->files = files_new(&programs->loader);
    programs->spaces = spaces_new(&programs->allowance);
    return programs;
}

void programs_free(struct programs *programs)
{
    if (!programs)
        return;
    spaces_free(programs->spaces);
    files_free(programs->files);
    u64map_clear(&programs->kept_rules);
    g_free(programs->demangled);
    g_free(programs);
}

void programs_begin_round(struct programs *programs)
{
    programs->version++;
    allowance_begin_round(&programs->allowance);
    if (programs->allowance.round % SWEEP_ROUNDS == 0) {
        spaces_sweep(programs->spaces);
        files_sweep(programs->files);
    }
    /* Early, so that an ordinary round does not run into the limit. */
    if (programs->kept_rules.count >= ALLOWANCE_MAX_RULES * 3 / 4) {
        files_forget_rules(programs->files);
        u64map_clear(&programs->kept_rules);
    }
}

uint64_t programs_version(const struct programs *programs)
{
    return programs->version;
}

static void insert_mapping(struct programs *programs, struct space *space,
                           const struct mapping *mapping)
{
    programs->version++;
    spaces_insert(programs->spaces, space, mapping);
}

bool programs_lack_memory(const struct programs *programs)
{
    return programs->allowance.lacked_memory;
}

static char *read_mapped_path(struct kernel_reader *reader, const struct user_task *task,
                              const struct guest_vma *vma)
{
    struct guest_process process;
    const bool has_root = process_read(reader, task->pid, task->space.va, &process);

    return path_of_file(reader, vma->file_va, has_root ? &process.root : nullptr);
}

/* For a file whose process could not tell its path. Fails only for now. */
static bool ensure_path(struct kernel_reader *reader, struct program *program)
{
    const struct guest_inode *inode = &program->source.inode;

    if (!program->path)
        program->path = path_of_inode(reader, inode);
    if (!program->path && !reader_is_spent(reader))
        program->path = g_strdup_printf("[inode %" PRIu64 "]", inode->identity.number);
    return program->path;
}

/* Completes a mapping of code. A file that is not a regular one counts as no code. */
static bool identify_code(struct programs *programs, const struct user_task *task,
                          const struct guest_vma *vma, struct mapping *mapping)
{
    struct kernel_reader *reader = &programs->allowance.reader;
    struct code_file *file = nullptr;
    g_autofree char *path = nullptr;

    if (vma->kind == VMA_VDSO)
        file = files_by_vdso(programs->files, vma->file_va);
    else if (vma->kind == VMA_OF_FILE)
        file = files_by_mapping(programs->files, reader_member(reader, vma->file_va, FILE_MAPPING));
    if (file && !file->program.path)
        path = read_mapped_path(reader, task, vma);
    if (!vma_confirm(reader, &task->space, vma))
        return false;
    mapping->is_code = file || vma->kind == VMA_ANONYMOUS;
    if (!file)
        return true;
    if (path)
        file->program.path = g_steal_pointer(&path);
    mapping->file_id = file->id;
    return ensure_path(reader, &file->program);
}

/* Asks the guest what is mapped at an address. If it cannot tell, what was known stays. */
static void look_up(struct programs *programs, const struct user_task *task, struct space *space,
                    uint64_t address)
{
    struct guest_vma vma;

    if (space->has_ended || space->look_ups >= MAX_LOOK_UPS_PER_SPACE ||
        !allowance_has_spare_reads(&programs->allowance))
        return;
    space->look_ups++;

    const enum vma_result result =
        vma_find(&programs->allowance.reader, &task->space, address, &vma);

    space->has_ended = result == VMA_SPACE_ENDED;
    if (result != VMA_FOUND)
        return;

    struct mapping mapping = {
        .start = vma.start,
        .end = vma.end,
        .file_offset = vma.file_offset,
        .checked_round = programs->allowance.round,
    };

    if (vma.kind == VMA_NO_CODE || identify_code(programs, task, &vma, &mapping))
        insert_mapping(programs, space, &mapping);
}

/* Code that is in no ELF file may be in the process's map of JIT code. */
static void describe_generated(struct programs *programs, const struct user_task *task,
                               struct space *space, uint64_t ip, struct user_code *code)
{
    *code = (struct user_code){.file_offset = ip};
    if (space && !space->has_ended)
        jit_map_refresh(&space->jit, &programs->allowance, task->pid, task->space.va);
    if (space && space->jit.symbols)
        code->jit_symbol = symtab_find(space->jit.symbols, ip, &code->jit_start);

    const char *name = code->jit_symbol ? code->jit_symbol : "";
    const uint64_t place[] = {ip, code->jit_start};

    code->key =
        KEY_NO_FILE | XXH3_64bits_withSeed(name, strlen(name), XXH3_64bits(place, sizeof(place)));
}

static bool describe_in_file(struct programs *programs, const struct user_task *task,
                             struct space *space, uint64_t ip, struct code_file *file,
                             uint64_t file_offset, struct user_code *code)
{
    struct program *program = &file->program;

    program_prepare(program, &programs->loader);
    if (program->headers_part.result != FETCH_POSTPONED && !program->is_elf) {
        describe_generated(programs, task, space, ip, code);
        if (code->jit_symbol)
            return true;
    }
    *code = (struct user_code){
        .key = (file->serial << KEY_OFFSET_BITS | file_offset) & ~KEY_NO_FILE,
        .file_offset = file_offset,
        .cfi = program->cfi,
        .is_32_bit = program->is_32_bit,
        .program = program,
    };
    return file_offset >> KEY_OFFSET_BITS == 0;
}

/* NULL if no code is known at the address. *file is NULL for anonymous code. */
static const struct mapping *find_mapping(struct programs *programs, const struct user_task *task,
                                          struct space *space, uint64_t ip, uint64_t trust_rounds,
                                          struct code_file **file)
{
    const struct mapping *mapping = space_find(space, ip);
    bool is_current = true;

    *file = mapping && mapping->file_id
                ? files_by_id(programs->files, mapping->file_id, &is_current)
                : nullptr;
    if (!mapping || !is_current ||
        programs->allowance.round - mapping->checked_round >=
            (mapping->is_code ? trust_rounds : 1)) {
        look_up(programs, task, space, ip);
        mapping = space_find(space, ip);
        *file = mapping ? files_by_id(programs->files, mapping->file_id, &is_current) : nullptr;
    }
    return mapping && mapping->is_code && (*file || mapping->file_id == 0) ? mapping : nullptr;
}

static uint64_t offset_in_file(const struct mapping *mapping, uint64_t ip)
{
    return mapping->file_offset + (ip - mapping->start);
}

static bool find_in_space(struct programs *programs, const struct user_task *task, uint64_t ip,
                          uint64_t trust_rounds, struct user_code *code)
{
    struct space *space = spaces_get(programs->spaces, &task->space);
    struct code_file *file;

    if (!space || is_kernel_address(ip))
        return false;

    const struct mapping *mapping = find_mapping(programs, task, space, ip, trust_rounds, &file);

    if (!mapping)
        return false;
    if (file)
        return describe_in_file(programs, task, space, ip, file, offset_in_file(mapping, ip), code);
    describe_generated(programs, task, space, ip, code);
    return true;
}

bool programs_find(struct programs *programs, const struct user_task *task, uint64_t ip,
                   struct user_code *code)
{
    return find_in_space(programs, task, ip, MAPPING_TRUST_ROUNDS, code);
}

/* A loader maps a whole segment, so one page of it places the rest. */
static void learn_from_leaf(struct programs *programs, struct space *space, uint64_t ip,
                            const struct code_file *file, uint64_t file_offset)
{
    struct mapping *known = space_find(space, ip);
    uint64_t start_offset;
    uint64_t end_offset;

    if (known && known->file_id == file->id && offset_in_file(known, ip) == file_offset) {
        known->checked_round = programs->allowance.round;
        return;
    }
    program_find_extent(&file->program, file_offset, &start_offset, &end_offset);

    const struct mapping learned = {
        .start = ip - (file_offset - start_offset),
        .end = ip + (end_offset - file_offset),
        .file_offset = start_offset,
        .file_id = file->id,
        .checked_round = programs->allowance.round,
        .is_code = true,
    };

    if (learned.start <= ip && ip < learned.end)
        insert_mapping(programs, space, &learned);
}

static struct recent_page *recent_page_for(struct programs *programs, uint64_t ip)
{
    return &programs
                ->recent[u64map_mix(ip >> GUEST_PAGE_SHIFT, 0x9e3779b97f4a7c15U) % RECENT_PAGES];
}

static struct user_code moved(struct user_code code, uint64_t bytes)
{
    code.key += bytes;
    code.file_offset += bytes;
    return code;
}

bool programs_recall_leaf(struct programs *programs, const struct user_task *task, uint64_t ip,
                          const struct domprof_code_page *page, struct user_code *code)
{
    const struct recent_page *recent = recent_page_for(programs, ip);

    if (recent->round != programs->allowance.round || ip - recent->page_va >= GUEST_PAGE_BYTES ||
        memcmp(&recent->space, &task->space, sizeof(task->space)) != 0 ||
        memcmp(&recent->page, page, sizeof(*page)) != 0)
        return false;
    *code = moved(recent->code, ip - recent->page_va);
    return true;
}

bool programs_find_leaf(struct programs *programs, const struct user_task *task, uint64_t ip,
                        const struct domprof_code_page *page, struct user_code *code)
{
    if (page->mapping == 0)
        return programs_find(programs, task, ip, code);
    /* It is generated code, or a file's page that was written to. Either may be new. */
    if (page->mapping & PAGE_MAPPING_FLAGS)
        return find_in_space(programs, task, ip, 1, code);

    const uint64_t file_offset = page->index << GUEST_PAGE_SHIFT | ip % GUEST_PAGE_BYTES;
    struct code_file *file = files_by_mapping(programs->files, page->mapping);

    /* The file is gone, or the page has moved. A mapping serves if it agrees with the page. */
    if (!file || !files_owns_page(programs->files, file, page))
        return programs_find(programs, task, ip, code) && code->program &&
               code->program->source.inode.mapping_va == page->mapping &&
               code->file_offset == file_offset;

    struct space *space = spaces_get(programs->spaces, &task->space);

    if (!file->program.path && space)
        look_up(programs, task, space, ip);
    if (!ensure_path(&programs->allowance.reader, &file->program) ||
        !describe_in_file(programs, task, space, ip, file, file_offset, code))
        return false;
    if (space)
        learn_from_leaf(programs, space, ip, file, file_offset);
    if (file->program.is_elf)
        *recent_page_for(programs, ip) =
            (struct recent_page){programs->allowance.round, task->space, ip - ip % GUEST_PAGE_BYTES,
                                 *page, moved(*code, -(ip % GUEST_PAGE_BYTES))};
    return true;
}

bool programs_find_rule(struct programs *programs, const struct user_code *code,
                        struct unwind_rule *rule)
{
    if (code->cfi) {
        if (programs->kept_rules.count >= ALLOWANCE_MAX_RULES)
            return false;
        *u64map_slot(&programs->kept_rules, code->key) = true;
    }
    if (!code->cfi || !cfi_table_find(code->cfi, code->file_offset, rule))
        *rule = unwind_frame_pointer_rule(code->is_32_bit);
    return true;
}

void programs_name(struct programs *programs, const struct user_code *code, struct code_name *name)
{
    *name = (struct code_name){.offset = code->file_offset};
    if (code->program) {
        name->image = code->program->path;
        name->build_id = code->program->build_id;
        name->symbol = program_find_symbol(code->program, &programs->loader, code->file_offset,
                                           &name->symbol_offset);
    } else {
        name->image = code->jit_symbol ? "[jit]" : "[anon]";
        name->symbol = code->jit_symbol;
        name->symbol_offset = code->jit_start;
    }
    g_free(programs->demangled);
    name->symbol = programs->demangled = name->symbol ? demangle(name->symbol) : nullptr;
}
