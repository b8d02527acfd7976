/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * In the lab's dom0: falsifies kernel data that a running Linux guest does not use itself.
 *
 *   falsify DOMID lists      its lists of modules and BPF programs lead in circles, /tmp/a is in
 *                            /tmp/a/b, and the name of /tmp/long claims 4 GiB
 *   falsify DOMID btf        the first types of its BTF are noise
 *   falsify DOMID kallsyms   so are the tokens of its symbol table
 */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "agent/linux/kallsyms.h"
#include "agent/linux/path.h"
#include "tests/support/lab-domain.h"

#define BTF_HEADER_BYTES 24
#define NOISE_BYTES      512
#define SCAN_BYTES       ((size_t)256 << 10)

static struct {
    const struct xen *xen;
    struct window window;
    struct kernel_reader reader;
    struct kernel_image image;
} guest;

static void poke(uint64_t va, const void *bytes, size_t size)
{
    const struct guest_memory *memory = &guest.window.memory;

    for (size_t done = 0, part; done < size; done += part) {
        const size_t offset = (va + done) % GUEST_PAGE_BYTES;
        uint64_t frame;

        if (!memory->translate(memory, guest.reader.view.root_frame, va + done, &frame))
            errx(1, "the guest has nothing at that address");

        uint8_t *page = lab_map_frame(guest.xen, guest.window.domain.domid, frame);

        part = MIN(size - done, GUEST_PAGE_BYTES - offset);
        memcpy(page + offset, (const uint8_t *)bytes + done, part);
    }
}

static void poke_word(uint64_t va, uint64_t word)
{
    poke(va, &word, sizeof(word));
}

static void poke_noise(uint64_t va)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    uint32_t noise[NOISE_BYTES / sizeof(uint32_t)];

    for (size_t i = 0; i < G_N_ELEMENTS(noise); i++)
        noise[i] = g_rand_int(random);
    poke(va, noise, sizeof(noise));
}

static uint64_t find_dentry(const char *relative_path)
{
    struct kernel_reader *reader = &guest.reader;
    const uint64_t fs_va = reader_member(reader, guest.image.va[LANDMARK_INIT_TASK], TASK_FS);
    struct guest_path path = path_from(reader, reader_member(reader, fs_va, FS_ROOT_MOUNT),
                                       reader_member(reader, fs_va, FS_ROOT_DENTRY));
    g_auto(GStrv) names = g_strsplit(relative_path, "/", -1);

    for (char **name = names; *name; name++)
        if (!path_enter(reader, &path, *name))
            errx(1, "the guest has no /%s", relative_path);
    return path.dentry_va;
}

static void falsify_lists(void)
{
    struct kernel_reader *reader = &guest.reader;
    const uint64_t module_va =
        reader_value(reader, guest.image.va[LANDMARK_MODULES], sizeof(uint64_t));
    /* Nothing uses the far end of the first task's stack. */
    const uint64_t spare_va = guest.image.va[LANDMARK_INIT_STACK] + GUEST_PAGE_BYTES;

    poke_word(module_va, module_va);
    poke_word(spare_va, spare_va);
    poke_word(guest.image.va[LANDMARK_BPF_SYMBOLS], spare_va);
    poke_word(find_dentry("tmp/a") + reader_offset(reader, DENTRY_PARENT), find_dentry("tmp/a/b"));
    poke(find_dentry("tmp/long") + reader_offset(reader, DENTRY_NAME_LENGTH),
         &(uint32_t){UINT32_MAX}, sizeof(uint32_t));
}

/* The table lies a little before the BTF. */
static void falsify_kallsyms(void)
{
    static const char digits[] = KALLSYMS_DIGIT_TOKENS;
    static uint8_t block[SCAN_BYTES + sizeof(digits)];
    struct kernel_view *view = &guest.reader.view;

    for (uint64_t va = guest.image.va[LANDMARK_BTF_START]; va > view->entry_va; va -= SCAN_BYTES) {
        const uint8_t *end = block + kernel_view_read_some(view, va, block, sizeof(block));

        for (const uint8_t *at = block; (at = memmem(at, end - at, digits, sizeof(digits))); at++) {
            struct kallsyms *table = kallsyms_read(view, va + (at - block));

            if (table) {
                kallsyms_free(table);
                poke_noise(va + (at - block) + sizeof(digits));
                return;
            }
        }
    }
    errx(1, "the guest's symbol table was not found");
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = nullptr;
    g_autoptr(Xen) xen = nullptr;
    g_autoptr(Sampler) sampler = nullptr;
    struct kernel_view *view = &guest.reader.view;

    if (argc != 3)
        errx(2, "usage: falsify DOMID lists|btf|kallsyms");
    if (!(guest.xen = xen = xen_open(&error)) || !(sampler = sampler_load(xen, &error)))
        errx(1, "%s", error->message);
    lab_open_window(&guest.window, sampler, strtoul(argv[1], nullptr, 10));
    if (!kernel_view_open(view, &guest.window.memory, UINT64_MAX, &error) ||
        !kernel_image_learn(&guest.image, view, &error))
        errx(1, "%s", error->message);

    if (g_str_equal(argv[2], "lists")) {
        linux_kernel_open_reader(lab_learn_kernel(&guest.window), &guest.reader);
        view->budget_bytes = UINT64_MAX;
        falsify_lists();
    } else if (g_str_equal(argv[2], "btf")) {
        poke_noise(guest.image.va[LANDMARK_BTF_START] + BTF_HEADER_BYTES);
    } else {
        falsify_kallsyms();
    }
    return 0;
}
