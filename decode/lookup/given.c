/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/lookup/given.h"

#include "decode/base/names.h"
#include "decode/lookup/rewriter.h"
#include "decode/report/filter.h"
#include "decode/symbols/elf_symbols.h"
#include "decode/symbols/plain_file.h"
#include "decode/symbols/symbol_lists.h"

#include <string.h>

/* What the samples of one context show of its kernel. */
struct evidence {
    uint32_t kernel_image_id;
    bool is_unread; /* It has kernel addresses in no image. */
};

struct giving {
    struct lookup *lookup;
    struct evidence *evidence; /* By context. */
    bool *is_served;           /* The same. */
};

/* One [DOMAIN=]FILE. */
typedef struct gift {
    const char *option;
    char *domain; /* Or NULL. */
    const char *path;
    bool *contexts; /* Those that it is for. */
    struct binary *binary;
    const struct elf_file *file;
    GHashTable *listed; /* As kallsyms_text_parse() gives it, if there is no ELF file. */
} Gift;

static void gift_clear(struct gift *gift)
{
    g_free(gift->domain);
    g_free(gift->contexts);
    binary_free(gift->binary);
    g_clear_pointer(&gift->listed, g_hash_table_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Gift, gift_clear)

static void give(struct lookup *lookup, uint32_t image_id, const char *path)
{
    g_hash_table_insert(lookup->given_paths, GUINT_TO_POINTER(image_id),
                        (char *)recording_keep(lookup->recording, path));
}

static bool check_anchor(const struct elf_file *file, const char *anchor, GError **error)
{
    uint64_t file_offset;

    return elf_symbols_find(file, anchor, &file_offset) ||
           failure(error, "%s has no symbol %s; name a file that is not stripped", file->name,
                   anchor);
}

static bool give_xen(struct lookup *lookup, const char *path, GError **error)
{
    g_autoptr(ElfFile) file = elf_file_open(path, error);

    if (!file)
        return false;
    for (uint32_t id = 1; id < lookup->recorded_image_count; id++) {
        const struct image *image = recording_image(lookup->recording, id);

        if (g_strcmp0(image->name, XEN_IMAGE) != 0)
            continue;
        if (image->build_id && !elf_file_check_build_id(file, image->build_id, error))
            return false;
        give(lookup, id, path);
    }
    return check_anchor(file, "_stext", error);
}

static bool is_unread(const struct location *location)
{
    return location->mode == MODE_KERNEL && location->image_id == ID_UNKNOWN &&
           location->symbol_id == ID_UNKNOWN;
}

static struct evidence *gather_evidence(struct recording *recording)
{
    struct evidence *evidence = g_new0(struct evidence, recording->contexts->len);
    struct batch batch = {};

    for (uint32_t n = 0; n < recording->chunks->len; n++) {
        if (!recording_read(recording, recording_chunk(recording, n),
                            COLUMN_BIT(COLUMN_CONTEXT) | COLUMN_BIT(COLUMN_LOCATION), &batch))
            continue;
        for (uint32_t i = 0; i < batch.head.count; i++) {
            struct evidence *seen = &evidence[batch.columns[COLUMN_CONTEXT][i]];
            const struct location *location =
                recording_location(recording, batch.columns[COLUMN_LOCATION][i]);

            seen->is_unread |= is_unread(location);
            if (g_strcmp0(recording_image(recording, location->image_id)->name, KERNEL_IMAGE) == 0)
                seen->kernel_image_id = location->image_id;
        }
    }
    batch_clear(&batch);
    return evidence;
}

/* Marks the contexts of a domain, named as --domain takes it. */
static bool choose_domain(const struct recording *recording, struct gift *gift, GError **error)
{
    char *lists[] = {gift->domain, nullptr};
    const struct filter_request request = {.lists[KEY_DOMAIN] = lists, .span_ns = UINT64_MAX};
    struct filter filter;
    const bool ok = filter_init(&filter, recording, &request, error);

    gift->contexts = g_new(bool, recording->contexts->len);
    for (uint32_t id = 0; ok && id < recording->contexts->len; id++)
        gift->contexts[id] = !filter.rejects[COLUMN_CONTEXT][id];
    filter_clear(&filter);
    return ok;
}

/* Without a domain, a file is for the one guest that could not be read. */
static bool guess_domain(const struct giving *giving, struct gift *gift, GError **error)
{
    const struct recording *recording = giving->lookup->recording;
    g_autoptr(GHashTable) unread = g_hash_table_new(name_hash, g_str_equal);

    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t id = 0; id < recording->contexts->len; id++) {
            const char *name = all_keys[KEY_DOMAIN].value(recording, id).name;

            if (name && pass == 0 && giving->evidence[id].is_unread)
                g_hash_table_add(unread, (char *)name);
            else if (name && pass == 1 && giving->evidence[id].kernel_image_id)
                g_hash_table_remove(unread, name);
        }
    }

    g_autofree char **names = (char **)g_hash_table_get_keys_as_array(unread, nullptr);
    g_autofree char *list = g_strjoinv(", ", names);

    if (names[0] && names[1])
        return failure(
            error, "%s has several guests that could not be read (%s); say which with %s DOMAIN=%s",
            recording->path, list, gift->option, gift->path);
    gift->domain = g_strdup(names[0]);
    return !gift->domain || choose_domain(recording, gift, error);
}

static bool open_gift(struct gift *gift, const char *typed, bool is_elf, GError **error)
{
    const char *equals = g_file_test(typed, G_FILE_TEST_EXISTS) ? nullptr : strchr(typed, '=');
    uint64_t unused;
    size_t size;

    gift->option = is_elf ? "--vmlinux" : "--kallsyms";
    gift->domain = equals ? g_strndup(typed, equals - typed) : nullptr;
    gift->path = equals ? equals + 1 : typed;
    if (is_elf) {
        struct elf_file *file = elf_file_open(gift->path, error);

        if (!file) {
            g_prefix_error(error, "--vmlinux takes a kernel as an ELF file, not compressed: ");
            return false;
        }
        gift->file = file;
        gift->binary = binary_new();
        gift->binary->is_by_address = true;
        binary_add(gift->binary, file);
        return gift->binary->symbols_file ||
               failure(error, "%s has no symbols; name a file that is not stripped", gift->path);
    }

    g_autofree char *text = plain_file_read(gift->path, &size, error);

    if (!text)
        return false;
    gift->listed = kallsyms_text_parse(text, "", &unused, error);
    if (!gift->listed) {
        g_prefix_error(error, "%s is no copy of /proc/kallsyms: ", gift->path);
        return false;
    }
    return g_hash_table_size(gift->listed) > 0 ||
           failure(error,
                   "%s has no line like 'ffffffff81000000 T name' in ASCII or UTF-8; if its "
                   "addresses are all 0, copy /proc/kallsyms as root",
                   gift->path);
}

/* Returns whether the file has the build-id of a recorded kernel. */
static bool give_to_kernels(struct lookup *lookup, const struct gift *gift)
{
    bool is_given = false;

    for (uint32_t id = 1; gift->file && id < lookup->recorded_image_count; id++) {
        const struct image *image = recording_image(lookup->recording, id);

        if (g_strcmp0(image->name, KERNEL_IMAGE) == 0 && image->build_id &&
            elf_file_check_build_id(gift->file, image->build_id, nullptr)) {
            give(lookup, id, gift->path);
            is_given = true;
        }
    }
    return is_given;
}

/* The listed function nearest below the address, of whichever module. */
static const char *find_listed(GHashTable *listed, uint64_t address, uint64_t *start)
{
    const char *best = nullptr;
    struct listed_image *image;
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, listed);
    while (g_hash_table_iter_next(&iterator, nullptr, (void **)&image)) {
        uint64_t found_start;
        const char *name = symtab_find(image->symtab, address, &found_start);

        if (name && (!best || found_start > *start)) {
            best = name;
            *start = found_start;
        }
    }
    return best;
}

/* Gives the domain copies of the locations that the file covers, in an image of their own. */
static void add_guest_image(struct lookup *lookup, const struct gift *gift)
{
    struct recording *recording = lookup->recording;
    const uint32_t count = recording->locations->len;
    const struct image image = {recording_keep(recording, gift->path),
                                gift->file ? recording_keep(recording, gift->file->build_id)
                                           : nullptr};
    const uint32_t image_id = g_array_append_val(recording->images, image)->len - 1;
    GArray *location_ids = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), count);

    for (uint32_t id = 0; id < count; id++) {
        struct location location = *recording_location(recording, id);
        uint32_t new_id = id;
        uint64_t address = 0;
        const char *name = gift->listed && is_unread(&location)
                               ? find_listed(gift->listed, location.ip, &address)
                               : nullptr;

        if (name || (gift->binary && is_unread(&location) &&
                     binary_address(gift->binary, location.ip, &address))) {
            location.image_id = image_id;
            location.offset = location.ip;
            location.symbol_id = name ? lookup_add_symbol(lookup, name, address) : ID_UNKNOWN;
            new_id = g_array_append_val(recording->locations, location)->len - 1;
        }
        g_array_append_val(location_ids, new_id);
    }
    if (gift->file)
        give(lookup, image_id, gift->path);
    if (recording->locations->len == count) {
        g_autofree char *warning =
            g_strdup_printf("warning: %s covers no kernel address of %s", gift->path, gift->domain);

        lookup->finder.warn(warning);
    }
    rewriter_replace(lookup->rewriter, gift->contexts, location_ids);
}

/* A kernel that was read may have moved, so only its build-id can tie a file to it. */
static bool check_kernel(const struct image *kernel, const struct gift *gift, GError **error)
{
    if (gift->file && kernel->build_id)
        return elf_file_check_build_id(gift->file, kernel->build_id, error);
    return failure(error,
                   "%s %s: the kernel was read while recording, and takes only a --vmlinux "
                   "with its build-id, which is %s",
                   gift->option, gift->path, kernel->build_id ? kernel->build_id : "not known");
}

static bool give_guest(const struct giving *giving, const char *typed, bool is_elf, GError **error)
{
    struct lookup *lookup = giving->lookup;
    const struct recording *recording = lookup->recording;
    g_auto(Gift) gift = {};
    uint64_t address;

    if (!open_gift(&gift, typed, is_elf, error))
        return false;
    if (give_to_kernels(lookup, &gift) && !gift.domain)
        return check_anchor(gift.file, "_text", error);
    if (gift.domain ? !choose_domain(recording, &gift, error) : !guess_domain(giving, &gift, error))
        return false;
    for (uint32_t id = 0; id < recording->contexts->len; id++) {
        const uint32_t kernel = giving->evidence[id].kernel_image_id;

        if (gift.contexts && !gift.contexts[id])
            continue;
        if (kernel)
            return check_kernel(recording_image(recording, kernel), &gift, error);
        if (gift.contexts && giving->is_served[id])
            return misuse(error, "%s has two symbol files; give it one", gift.domain);
        giving->is_served[id] = true;
    }
    if (!gift.contexts)
        return failure(error, "%s has no kernel addresses that %s could name", recording->path,
                       gift.path);
    if (gift.binary && binary_find(gift.binary, "kaslr_get_random_long", &address))
        lookup->finder.warn("warning: this Linux moves at each boot, so its names are right only "
                            "in a PV guest or with `nokaslr`; otherwise give --kallsyms a copy of "
                            "the guest's /proc/kallsyms");
    add_guest_image(lookup, &gift);
    return true;
}

bool given_files_apply(struct lookup *lookup, const struct lookup_request *request, GError **error)
{
    if (request->xen_syms && !give_xen(lookup, request->xen_syms, error))
        return false;
    if (!request->vmlinux && !request->kallsyms)
        return true;

    const struct giving giving = {lookup, gather_evidence(lookup->recording),
                                  g_new0(bool, lookup->recording->contexts->len)};
    bool ok = true;

    for (char **typed = request->vmlinux; ok && typed && *typed; typed++)
        ok = give_guest(&giving, *typed, true, error);
    for (char **typed = request->kallsyms; ok && typed && *typed; typed++)
        ok = give_guest(&giving, *typed, false, error);
    g_free(giving.evidence);
    g_free(giving.is_served);
    return ok;
}
