/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/export/perf-code.h"

#include "decode/base/names.h"
#include "decode/base/text.h"
#include "decode/base/u64map.h"
#include "decode/perf/header.h"
#include "decode/report/key.h"

#include <inttypes.h>
#include <sys/mman.h>

#define KERNEL_SPACE   UINT32_MAX /* In the place of a pid. */
#define BUILD_ID_BYTES 20
/* No processor runs code there. */
#define NO_CODE_ADDRESS (1ULL << 63)

/* A kernel function, a program's mapping or a nameless address, as far as locations lie in it. */
struct piece {
    uint64_t first, last;
    uint64_t file_offset; /* Of the first. */
    char *name;           /* Or NULL. */
    const char *build_id;
    uint16_t cpu_mode;
    uint32_t announced_pid; /* It is known there, if `is_announced`. Saves most look-ups. */
    bool is_announced;
};

/* A piece that perf believes to be in a process, or in the kernel. */
struct tenant {
    uint32_t pid;
    uint64_t first;
    uint32_t piece;
};

struct perf_code {
    const struct recording *recording;
    struct perf_file *file;
    GArray *pieces;
    uint32_t *piece_of_location;
    GTree *tenants;          /* By pid and address. None overlap. */
    struct u64map is_tenant; /* By pid and piece. */
};

struct mmap2_fields {
    uint32_t pid, tid;
    uint64_t start, size, file_offset;
    uint8_t build_id_bytes, reserved[3], build_id[BUILD_ID_BYTES];
    uint32_t protection, flags;
};

struct ksymbol_fields {
    uint64_t start;
    uint32_t size;
    uint16_t type, flags;
};

static struct piece *piece_at(const struct perf_code *code, uint32_t index)
{
    return &g_array_index(code->pieces, struct piece, index);
}

/* Returns what all locations of the piece have in common, for g_free(). */
static char *describe(const struct recording *recording, uint32_t id, struct piece *piece)
{
    const struct location *location = recording_location(recording, id);
    const struct image *image = recording_image(recording, location->image_id);
    const struct symbol *symbol = recording_symbol(recording, location->symbol_id);
    const bool is_xen = location->mode == MODE_XEN || location->mode == MODE_IDLE;
    const uint64_t into_symbol = location->offset - symbol->offset;
    uint64_t anchor = location->ip;

    *piece =
        (struct piece){.first = location->ip, .last = location->ip, .build_id = image->build_id};
    if (location->mode == MODE_USER) {
        piece->cpu_mode = PERF_RECORD_MISC_USER;
        piece->name = g_strdup(image->name);
        piece->file_offset = location->offset;
        anchor -= image->name ? location->offset : 0;
    } else if (symbol->name && location->image_id) {
        piece->cpu_mode = PERF_RECORD_MISC_KERNEL;
        piece->name = g_strconcat(is_xen ? XEN_PREFIX : "", symbol->name, nullptr);
        anchor = piece->first -= into_symbol < MIN(location->ip, UINT32_MAX) ? into_symbol : 0;
    } else if (location->mode != MODE_COUNT) {
        piece->cpu_mode = is_xen ? PERF_RECORD_MISC_HYPERVISOR : PERF_RECORD_MISC_KERNEL;
    }
    return g_strdup_printf("%u %" PRIx64 " %s %s", piece->cpu_mode, anchor,
                           piece->build_id ? piece->build_id : "", piece->name ? piece->name : "");
}

static void find_pieces(struct perf_code *code)
{
    g_autoptr(GHashTable) indices = g_hash_table_new_full(name_hash, g_str_equal, g_free, nullptr);

    for (uint32_t id = 0; id < code->recording->locations->len; id++) {
        if (recording_is_stray(code->recording, id))
            continue;

        struct piece part;
        g_autofree char *key = describe(code->recording, id, &part);
        void *index = GUINT_TO_POINTER(code->pieces->len);

        if (g_hash_table_contains(indices, key)) {
            index = g_hash_table_lookup(indices, key);

            struct piece *piece = piece_at(code, GPOINTER_TO_UINT(index));

            if (part.first < piece->first) {
                piece->first = part.first;
                piece->file_offset = part.file_offset;
            }
            piece->last = MAX(piece->last, part.last);
            g_free(part.name);
        } else {
            g_hash_table_insert(indices, g_steal_pointer(&key), index);
            g_array_append_val(code->pieces, part);
        }
        code->piece_of_location[id] = GPOINTER_TO_UINT(index);
    }
}

static int compare_tenants(const void *left, const void *right, void *)
{
    const struct tenant *a = left;
    const struct tenant *b = right;

    if (a->pid != b->pid)
        return a->pid < b->pid ? -1 : 1;
    return (a->first > b->first) - (a->first < b->first);
}

static void clear_piece(void *piece)
{
    g_free(((struct piece *)piece)->name);
}

struct perf_code *perf_code_new(const struct recording *recording, struct perf_file *file)
{
    struct perf_code *code = g_new(struct perf_code, 1);
    /* Without a mapping for the kernel, perf warns that its addresses were hidden. */
    const struct mmap2_fields kernel = {
        .pid = KERNEL_SPACE, .start = NO_CODE_ADDRESS, .size = 1, .file_offset = NO_CODE_ADDRESS};

    *code = (struct perf_code){
        .recording = recording,
        .file = file,
        .pieces = g_array_new(FALSE, FALSE, sizeof(struct piece)),
        .piece_of_location = g_new(uint32_t, recording->locations->len),
        .tenants = g_tree_new_full(compare_tenants, nullptr, g_free, nullptr),
    };
    g_array_set_clear_func(code->pieces, clear_piece);
    find_pieces(code);
    perf_file_add(file, PERF_RECORD_MMAP2, PERF_RECORD_MISC_KERNEL, &kernel, sizeof(kernel),
                  PERF_KERNEL_NAME "_text");
    return code;
}

static void put_ksymbol(struct perf_code *code, const struct piece *piece, uint16_t flags)
{
    const struct ksymbol_fields fields = {piece->first, piece->last - piece->first + 1,
                                          PERF_RECORD_KSYMBOL_TYPE_UNKNOWN, flags};
    g_autofree char *name = text_printable(piece->name);

    perf_file_add(code->file, PERF_RECORD_KSYMBOL, 0, &fields, sizeof(fields), name);
}

/*
 * A program without a build-id gets one that no file has. perf would otherwise take names from
 * whatever this machine has at the guest's path.
 */
static void put_mapping(struct perf_code *code, const struct piece *piece)
{
    const char *hex = piece->build_id ? piece->build_id : "";
    const size_t id_bytes = MIN(strspn(hex, "0123456789abcdefABCDEF") / 2, BUILD_ID_BYTES);
    g_autofree char *name = text_printable(piece->name ? piece->name : KEY_UNKNOWN_TEXT);
    struct mmap2_fields fields = {
        .pid = code->file->stamp.pid,
        .tid = code->file->stamp.tid,
        .start = piece->first,
        .size = piece->last - piece->first + 1,
        .file_offset = piece->file_offset,
        .build_id_bytes = id_bytes ? id_bytes : BUILD_ID_BYTES,
        .protection = PROT_READ | PROT_EXEC,
        .flags = MAP_PRIVATE,
    };

    memset(fields.build_id, id_bytes ? 0 : UINT8_MAX, BUILD_ID_BYTES);
    for (size_t i = 0; i < id_bytes; i++)
        fields.build_id[i] =
            g_ascii_xdigit_value(hex[2 * i]) * 16 + g_ascii_xdigit_value(hex[2 * i + 1]);
    perf_file_add(code->file, PERF_RECORD_MMAP2,
                  PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_BUILD_ID, &fields, sizeof(fields),
                  name);
}

/* The tenant that starts last among those that overlap the piece, or NULL. */
static struct tenant *find_overlap(const struct perf_code *code, uint32_t pid,
                                   const struct piece *piece)
{
    GTreeNode *after = g_tree_upper_bound(code->tenants, &(struct tenant){pid, piece->last, 0});
    GTreeNode *node = after ? g_tree_node_previous(after) : g_tree_node_last(code->tenants);
    struct tenant *tenant = node ? g_tree_node_key(node) : nullptr;

    return tenant && tenant->pid == pid && piece_at(code, tenant->piece)->last >= piece->first
               ? tenant
               : nullptr;
}

/* A mapping cannot be withdrawn, only covered. What is left of it would name others' addresses. */
static void evict(struct perf_code *code, struct tenant *tenant)
{
    struct piece *piece = piece_at(code, tenant->piece);

    if (piece->name && tenant->pid == KERNEL_SPACE)
        put_ksymbol(code, piece, PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER);
    else if (piece->name)
        put_mapping(code, &(struct piece){.first = piece->first, .last = piece->last});
    piece->is_announced = false;
    *u64map_slot(&code->is_tenant, u64map_pair(tenant->pid, tenant->piece)) = false;
    g_tree_remove(code->tenants, tenant);
}

static void make_room(struct perf_code *code, uint32_t pid, const struct piece *piece)
{
    for (struct tenant *other; (other = find_overlap(code, pid, piece));)
        evict(code, other);
}

static void move_in(struct perf_code *code, uint32_t pid, uint32_t index)
{
    const struct piece *piece = piece_at(code, index);
    const struct tenant tenant = {pid, piece->first, index};

    make_room(code, pid, piece);
    if (piece->name && pid == KERNEL_SPACE)
        put_ksymbol(code, piece, 0);
    else if (piece->name)
        put_mapping(code, piece);
    g_tree_insert(code->tenants, g_memdup2(&tenant, sizeof(tenant)), nullptr);
    *u64map_slot(&code->is_tenant, u64map_pair(pid, index)) = true;
}

uint16_t perf_code_announce(struct perf_code *code, uint32_t location_id)
{
    /* Such an address is mostly met once, so it is not worth remembering. */
    if (recording_is_stray(code->recording, location_id)) {
        const uint64_t ip = recording_location(code->recording, location_id)->ip;

        make_room(code, code->file->stamp.pid, &(struct piece){.first = ip, .last = ip});
        return PERF_RECORD_MISC_USER;
    }

    const uint32_t index = code->piece_of_location[location_id];
    struct piece *piece = piece_at(code, index);
    const bool is_user = piece->cpu_mode == PERF_RECORD_MISC_USER;
    const uint32_t pid = is_user ? code->file->stamp.pid : KERNEL_SPACE;

    if ((piece->is_announced && piece->announced_pid == pid) ||
        (!is_user && piece->cpu_mode != PERF_RECORD_MISC_KERNEL))
        return piece->cpu_mode;
    if (!u64map_get(&code->is_tenant, u64map_pair(pid, index)))
        move_in(code, pid, index);
    piece->is_announced = true;
    piece->announced_pid = pid;
    return piece->cpu_mode;
}

void perf_code_free(struct perf_code *code)
{
    if (!code)
        return;
    g_array_unref(code->pieces);
    g_free(code->piece_of_location);
    g_tree_unref(code->tenants);
    u64map_clear(&code->is_tenant);
    g_free(code);
}
