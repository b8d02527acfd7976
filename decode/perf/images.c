/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/perf/images.h"

#include "decode/base/names.h"
#include "decode/export/export.h"
#include "decode/symbols/demangle.h"
#include "decode/symbols/elf_file.h"

#include <inttypes.h>

struct mapped_image {
    struct origin origin;
    struct u64map placement_by_base; /* The index, plus one. */

    /* From the first hit on. */
    uint32_t id;
    struct names names;
    struct u64map symbol_ids; /* By start. */
};

struct images {
    const struct perf_header *header;
    struct naming *naming;
    GHashTable *by_origin;
    GPtrArray *placements; /* The first are those of no image, by mode. */
    GHashTable *strings;
};

static void free_image(void *data)
{
    struct mapped_image *image = data;

    u64map_clear(&image->placement_by_base);
    u64map_clear(&image->symbol_ids);
    g_free(image);
}

static uint32_t add_placement(struct images *images, struct placement placement)
{
    placement.seeds[0] = u64map_new_seed();
    placement.seeds[1] = u64map_new_seed();
    g_ptr_array_add(images->placements, g_memdup2(&placement, sizeof(placement)));
    return images->placements->len;
}

struct images *images_new(const struct perf_header *header, struct naming *naming)
{
    struct images *images = g_new(struct images, 1);

    *images = (struct images){
        .header = header,
        .naming = naming,
        .by_origin = g_hash_table_new_full(name_hash, g_str_equal, g_free, free_image),
        .placements = g_ptr_array_new_with_free_func(g_free),
        .strings = name_set_new(),
    };
    for (enum mode mode = 0; mode < MODE_COUNT; mode++)
        add_placement(images, (struct placement){.mode = mode});
    return images;
}

void images_free(struct images *images)
{
    g_hash_table_unref(images->by_origin);
    g_ptr_array_unref(images->placements);
    g_hash_table_unref(images->strings);
    g_free(images);
}

struct placement *images_nowhere(struct images *images, enum mode mode)
{
    return images->placements->pdata[mode];
}

static struct placement *place(struct images *images, struct origin origin, enum mode mode,
                               uint64_t base)
{
    origin.name = name_set_keep(images->strings, origin.name);
    origin.build_id = name_set_keep(images->strings, origin.build_id);
    origin.symbol = name_set_keep(images->strings, origin.symbol);

    g_autofree char *key = g_strdup_printf(
        "%d %d %p %p %p %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64, mode, origin.kind,
        (const void *)origin.name, (const void *)origin.build_id, (const void *)origin.symbol,
        origin.inode, origin.inode_generation, origin.start, origin.size);
    struct mapped_image *image = g_hash_table_lookup(images->by_origin, key);

    if (!image) {
        image = g_new0(struct mapped_image, 1);
        image->origin = origin;
        g_hash_table_insert(images->by_origin, g_steal_pointer(&key), image);
        if (origin.kind == ORIGIN_KERNEL)
            naming_set_kernel(images->naming, &image->origin);
    }

    uint32_t *number = u64map_slot(&image->placement_by_base, base);

    if (!*number)
        *number =
            add_placement(images, (struct placement){.image = image, .mode = mode, .base = base});
    return images->placements->pdata[*number - 1];
}

/* "/lib/modules/…/snd-pcm.ko.xz" is "[snd_pcm]", as in kallsyms. */
static char *module_name(const char *path)
{
    g_autofree char *file = g_path_get_basename(path);

    if (*path == '[')
        return g_strdup(path);
    return g_strdelimit(g_strdup_printf("[%.*s]", (int)strcspn(file, "."), file), "-", '_');
}

static struct placement *place_in_kernel(struct images *images, const struct perf_mmap *mmap,
                                         const char *build_id)
{
    const bool is_kernel = g_str_has_prefix(mmap->path, PERF_KERNEL_NAME);
    g_autofree char *name = is_kernel ? g_strdup("[kernel]") : module_name(mmap->path);
    struct origin origin = {
        .kind = is_kernel ? ORIGIN_KERNEL : ORIGIN_MODULE,
        .name = name,
        .build_id = build_id ? build_id
                             : perf_header_build_id(images->header,
                                                    is_kernel ? PERF_KERNEL_NAME : mmap->path),
        .start = mmap->start,
        .size = mmap->size,
    };

    if (is_kernel) {
        origin.symbol = mmap->path + strlen(PERF_KERNEL_NAME);
        origin.symbol_address = mmap->file_offset;
    }
    return place(images, origin, MODE_KERNEL, mmap->start);
}

static bool is_anonymous(const char *path)
{
    static const char *const starts[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
                                         "[heap]", "[stack",    "[anon"};

    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
        if (g_str_has_prefix(path, starts[i]))
            return true;
    }
    return false;
}

struct placement *images_place_mmap(struct images *images, const struct perf_record *record)
{
    const struct perf_mmap *mmap = &record->mmap;
    const size_t id_bytes = fields_size(&mmap->build_id);
    g_autofree char *build_id = id_bytes ? build_id_to_hex(mmap->build_id.next, id_bytes) : nullptr;

    if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
        return place_in_kernel(images, mmap, build_id);
    if (is_anonymous(mmap->path)) {
        g_autofree char *name = g_strdup_printf("/tmp/perf-%u.map", record->pid);

        return place(images, (struct origin){.kind = ORIGIN_JIT, .name = name}, MODE_USER, 0);
    }

    struct origin origin = {.name = mmap->path};

    /* A 32-bit process has a vDSO of its own kind. */
    if (g_str_equal(mmap->path, "[vdso]") && mmap->start > UINT32_MAX)
        origin.kind = ORIGIN_VDSO;
    else if (*mmap->path == '/')
        origin.kind = ORIGIN_FILE;
    if (origin.kind != ORIGIN_NONE)
        origin.build_id = build_id ? build_id : perf_header_build_id(images->header, mmap->path);
    if (!origin.build_id) {
        origin.inode = mmap->inode;
        origin.inode_generation = mmap->inode_generation;
    }
    return place(images, origin, MODE_USER,
                 mmap->start - (origin.kind == ORIGIN_FILE ? mmap->file_offset : 0));
}

/* Linux gives every symbol a type. Those without one are from `domprof export`. */
struct placement *images_place_ksymbol(struct images *images, const struct perf_ksymbol *ksymbol)
{
    const bool is_exported = ksymbol->type == PERF_RECORD_KSYMBOL_TYPE_UNKNOWN;
    const bool is_xen = is_exported && g_str_has_prefix(ksymbol->name, XEN_PREFIX);
    const struct origin origin = {
        .kind = ORIGIN_KSYMBOL,
        .name = is_xen                                          ? "[xen function]"
                : is_exported                                   ? "[kernel function]"
                : ksymbol->type == PERF_RECORD_KSYMBOL_TYPE_BPF ? "[bpf]"
                                                                : "[trampoline]",
        .size = ksymbol->size,
        .symbol = ksymbol->name + (is_xen ? strlen(XEN_PREFIX) : 0),
    };

    return place(images, origin, is_xen ? MODE_XEN : MODE_KERNEL, ksymbol->start);
}

static uint32_t symbol_at(struct mapped_image *image, struct writer *writer, uint64_t offset)
{
    const struct names *names = &image->names;
    uint64_t start;
    const char *name =
        names->symtab ? symtab_find(names->symtab, offset + names->bias, &start) : nullptr;

    if (!name)
        return ID_UNKNOWN;

    uint32_t *id = u64map_slot(&image->symbol_ids, start);

    if (!*id) {
        g_autofree char *readable = demangle(name);

        *id = writer_add_symbol(writer, &(struct symbol){readable, start - names->bias});
    }
    return *id;
}

uint32_t images_add_location(struct images *images, struct writer *writer,
                             const struct placement *placement, uint64_t ip, bool is_return)
{
    struct mapped_image *image = placement->image;
    struct location location = {.ip = ip, .mode = placement->mode, .offset = ip - placement->base};

    if (image) {
        if (!image->id) {
            image->names = naming_load(images->naming, &image->origin);
            image->id = writer_add_image(
                writer, &(struct image){image->origin.name, image->names.build_id});
        }
        location.image_id = image->id;
        location.symbol_id = symbol_at(image, writer, location.offset - is_return);
    }
    return writer_add_location(writer, &location);
}
