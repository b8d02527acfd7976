/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/perf/naming.h"

#include "decode/base/names.h"
#include "decode/symbols/elf_search.h"
#include "decode/symbols/elf_symbols.h"
#include "decode/symbols/plain_file.h"
#include "decode/symbols/symbol_lists.h"

#include <linux/fs.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#define MAX_WARNINGS 20
#define PAGE_BYTES   4096

#define RUNNING_KALLSYMS "/proc/kallsyms"

struct naming {
    const struct perf_header *header;
    const struct import_options *options;
    GPtrArray *symtabs;
    GHashTable *symtab_by_file; /* One file can be mapped under any number of names. */
    GStringChunk *strings;
    unsigned warnings;

    const struct origin *kernel;
    struct elf_file *vmlinux;
    char *kallsyms_text; /* That of --kallsyms, until it is parsed. */
    bool tried_kallsyms, uses_running_kernel;
    GHashTable *kallsyms; /* Or NULL, and then the error says why. */
    GError *kallsyms_error;
    uint64_t anchor_address;
};

static void free_symtab(void *symtab)
{
    symtab_free(symtab);
}

struct naming *naming_new(const struct perf_header *header, const struct import_options *options,
                          GError **error)
{
    struct naming *naming = g_new0(struct naming, 1);
    size_t size;

    naming->header = header;
    naming->options = options;
    naming->symtabs = g_ptr_array_new_with_free_func(free_symtab);
    naming->symtab_by_file = g_hash_table_new_full(name_hash, g_str_equal, g_free, nullptr);
    naming->strings = g_string_chunk_new(PAGE_BYTES);

    bool ok = !options->symfs || g_file_test(options->symfs, G_FILE_TEST_IS_DIR) ||
              failure(error, "--symfs takes a folder, and %s is none", options->symfs);

    if (ok && options->vmlinux) {
        naming->vmlinux = elf_file_open(options->vmlinux, error);
        ok = naming->vmlinux;
    }
    if (ok && options->kallsyms) {
        naming->kallsyms_text = plain_file_read(options->kallsyms, &size, error);
        ok = naming->kallsyms_text;
    }
    if (ok)
        return naming;
    naming_free(naming);
    return nullptr;
}

void naming_free(struct naming *naming)
{
    if (!naming)
        return;
    g_ptr_array_unref(naming->symtabs);
    g_hash_table_unref(naming->symtab_by_file);
    g_string_chunk_free(naming->strings);
    elf_file_free(naming->vmlinux);
    g_free(naming->kallsyms_text);
    g_clear_pointer(&naming->kallsyms, g_hash_table_unref);
    g_clear_error(&naming->kallsyms_error);
    g_free(naming);
}

void naming_set_kernel(struct naming *naming, const struct origin *kernel)
{
    if (!naming->kernel)
        naming->kernel = kernel;
}

static bool keep(struct naming *naming, struct symtab *symtab, struct names *names)
{
    g_ptr_array_add(naming->symtabs, symtab);
    names->symtab = symtab;
    return true;
}

static bool keep_elf(struct naming *naming, const struct elf_file *file, struct names *names)
{
    struct stat status = {}; /* The vDSO is the one file in memory. */

    (void)fstat(file->fd, &status);

    g_autofree char *key =
        g_strdup_printf("%jx %jx %s", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino,
                        file->build_id ? file->build_id : "");
    struct symtab *symtab = g_hash_table_lookup(naming->symtab_by_file, key);

    if (!symtab) {
        symtab = elf_search_symbols(file, naming->options->symfs);
        g_ptr_array_add(naming->symtabs, symtab);
        g_hash_table_insert(naming->symtab_by_file, g_steal_pointer(&key), symtab);
    }
    names->symtab = symtab;
    return true;
}

static bool is_this_machine(const struct naming *naming)
{
    struct utsname system;

    return uname(&system) == 0 && g_strcmp0(naming->header->host_name, system.nodename) == 0 &&
           g_strcmp0(naming->header->os_release, system.release) == 0;
}

static char *path_of(const struct naming *naming, const struct origin *origin)
{
    return g_strconcat(naming->options->symfs ? naming->options->symfs : "", origin->name, nullptr);
}

static bool has_inode(const struct elf_file *file, const struct origin *origin)
{
    struct stat status;
    long generation = 0;

    /* An overlay file system may mark the upper half of the number. */
    if (fstat(file->fd, &status) != 0 || (uint32_t)status.st_ino != (uint32_t)origin->inode)
        return false;
    return !origin->inode_generation || ioctl(file->fd, FS_IOC_GETVERSION, &generation) != 0 ||
           (uint32_t)generation == (uint32_t)origin->inode_generation;
}

static bool check_file(const struct naming *naming, const struct elf_file *file,
                       const struct origin *origin, GError **error)
{
    if (origin->build_id)
        return elf_file_check_build_id(file, origin->build_id, error);
    if (origin->kind == ORIGIN_VDSO)
        return is_this_machine(naming) ||
               failure(error, "it has no recorded build-id, and is from another kernel or machine");
    if (naming->options->symfs ||
        (origin->inode ? has_inode(file, origin) : is_this_machine(naming)))
        return true;
    return failure(error, "it has no recorded build-id, and the file here is not the one that was "
                          "mapped; if it is a copy, add `--symfs /`");
}

static struct elf_file *open_own_vdso(GError **error)
{
    const Elf64_Ehdr *start = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    const size_t size = start ? start->e_shoff + (size_t)start->e_shnum * start->e_shentsize : 0;

    return elf_file_from_memory("this kernel's vDSO", start, size, error);
}

static bool load_program(struct naming *naming, const struct origin *origin, struct names *names,
                         GError **error)
{
    g_autofree char *path = path_of(naming, origin);
    g_autoptr(GError) refusal = nullptr;
    g_autoptr(ElfFile) file =
        origin->kind == ORIGIN_VDSO ? open_own_vdso(&refusal) : elf_file_open(path, &refusal);

    if (file && !check_file(naming, file, origin, &refusal))
        g_clear_pointer(&file, elf_file_free);
    if (!file && origin->build_id)
        file = elf_search_program(origin->build_id);
    if (!file)
        return failure(error, "%s%s", refusal->message,
                       origin->build_id && origin->kind == ORIGIN_FILE
                           ? "; put the recorded file under a folder given as --symfs"
                           : "");
    if (file->build_id)
        names->build_id = g_string_chunk_insert(naming->strings, file->build_id);
    return keep_elf(naming, file, names);
}

static bool load_jit(struct naming *naming, const struct origin *origin, struct names *names,
                     GError **error)
{
    g_autofree char *path = path_of(naming, origin);
    size_t size;

    if (!naming->options->symfs && !is_this_machine(naming))
        return failure(error, "it was written on another machine; copy it under a folder given "
                              "as --symfs");

    g_autofree char *text = plain_file_read(path, &size, error);

    return text && keep(naming, perf_map_parse(text), names);
}

static bool check_running(const char *notes_path, const char *build_id, GError **error)
{
    size_t size = 0;
    g_autofree char *notes = plain_file_read(notes_path, &size, nullptr);
    g_autofree char *running = notes ? build_id_from_notes(notes, size) : nullptr;

    return g_strcmp0(running, build_id) == 0 ||
           failure(error, "the running one has the build-id %s, and the recorded one is %s",
                   running ? running : "(none)", build_id);
}

static char *read_kallsyms(struct naming *naming, GError **error)
{
    const char *build_id = naming->kernel->build_id;
    size_t size;

    if (naming->kallsyms_text)
        return g_steal_pointer(&naming->kallsyms_text);
    if (!build_id) {
        (void)failure(error, "the kernel's build-id is not recorded");
        return nullptr;
    }

    g_autoptr(GError) refusal = nullptr;

    naming->uses_running_kernel = check_running("/sys/kernel/notes", build_id, &refusal);
    if (naming->uses_running_kernel)
        return plain_file_read(RUNNING_KALLSYMS, &size, error);

    g_autofree char *cached_path = elf_search_cache_path(build_id, "kallsyms");
    char *text = plain_file_read(cached_path, &size, nullptr);

    if (!text)
        g_propagate_error(error, g_steal_pointer(&refusal));
    return text;
}

static bool load_kallsyms(struct naming *naming, GError **error)
{
    if (!naming->kernel)
        return failure(error, "the kernel's mapping is not recorded");
    if (!naming->tried_kallsyms) {
        g_autofree char *text = read_kallsyms(naming, &naming->kallsyms_error);

        naming->tried_kallsyms = true;
        if (text)
            naming->kallsyms = kallsyms_text_parse(
                text, naming->kernel->symbol, &naming->anchor_address, &naming->kallsyms_error);
    }
    return naming->kallsyms ||
           failure(error,
                   "%s; name that kernel's symbols with --kallsyms (such as %s) or --vmlinux",
                   naming->kallsyms_error->message, RUNNING_KALLSYMS);
}

/* KASLR moves the kernel at each boot, so everything is counted from one recorded symbol. */
static bool load_kernel(struct naming *naming, const struct origin *origin, struct names *names,
                        GError **error)
{
    uint64_t anchor;

    if (!origin->symbol_address)
        return failure(error, "its address was hidden from perf; see kernel.kptr_restrict");
    if (naming->vmlinux) {
        if (origin->build_id && !elf_file_check_build_id(naming->vmlinux, origin->build_id, error))
            return false;
        if (!elf_symbols_find(naming->vmlinux, origin->symbol, &anchor))
            return failure(error, "%s has no symbol %s", naming->vmlinux->name, origin->symbol);
        keep_elf(naming, naming->vmlinux, names);
    } else {
        if (!load_kallsyms(naming, error))
            return false;

        const struct listed_image *image = g_hash_table_lookup(naming->kallsyms, "");

        anchor = naming->anchor_address;
        if (!image || !anchor)
            return failure(error, "kallsyms has no address for %s; read it as root",
                           origin->symbol);
        names->symtab = image->symtab;
    }
    names->bias = anchor + origin->start - origin->symbol_address;
    return true;
}

static bool load_module(struct naming *naming, const struct origin *origin, struct names *names,
                        GError **error)
{
    if (!load_kallsyms(naming, error))
        return false;

    const struct listed_image *image = g_hash_table_lookup(naming->kallsyms, origin->name);

    if (!image || image->lowest_address / PAGE_BYTES != origin->start / PAGE_BYTES)
        return failure(error, "kallsyms does not have it at the recorded address; name a copy "
                              "from that time with --kallsyms");

    g_autofree char *notes_path = g_strdup_printf("/sys/module/%.*s/notes/.note.gnu.build-id",
                                                  (int)strlen(origin->name) - 2, origin->name + 1);

    if (naming->uses_running_kernel && origin->build_id &&
        !check_running(notes_path, origin->build_id, error))
        return false;
    names->symtab = image->symtab;
    names->bias = origin->start;
    return true;
}

static bool load(struct naming *naming, const struct origin *origin, struct names *names,
                 GError **error)
{
    switch (origin->kind) {
    case ORIGIN_FILE:
    case ORIGIN_VDSO:
        return load_program(naming, origin, names, error);
    case ORIGIN_JIT:
        return load_jit(naming, origin, names, error);
    case ORIGIN_KERNEL:
        return load_kernel(naming, origin, names, error);
    case ORIGIN_MODULE:
        return load_module(naming, origin, names, error);
    case ORIGIN_KSYMBOL: {
        struct symtab *symtab = symtab_new();

        symtab_add(symtab, 0, origin->size, origin->symbol);
        symtab_seal(symtab);
        return keep(naming, symtab, names);
    }
    default:
        return true;
    }
}

struct names naming_load(struct naming *naming, const struct origin *origin)
{
    struct names names = {.build_id = origin->build_id};
    g_autoptr(GError) error = nullptr;

    if (load(naming, origin, &names, &error))
        return names;

    g_autofree char *message =
        g_strdup_printf("no symbols for %s: %s", origin->name, error->message);

    if (++naming->warnings <= MAX_WARNINGS)
        naming->options->warn(message);
    else if (naming->warnings == MAX_WARNINGS + 1)
        naming->options->warn(
            "more images have no symbols; `domprof report -s dso,sym` shows them");
    return names;
}
