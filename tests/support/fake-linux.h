/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A small made-up Linux guest, seen through a struct guest_memory. */
#pragma once

#include "agent/linux/kernel.h"
#include "tests/support/fake-btf.h"
#include "tests/support/fake-kallsyms.h"

/* Offsets from the start of the image. Between code and read-only data is a hole. */
#define FAKE_ALIASES        0x100
#define FAKE_ENTRY          0x800
#define FAKE_FUNCTIONS      0x1000 /* function_0, function_1 and so on. */
#define FAKE_FUNCTION_SIZE  0x20
#define FAKE_FUNCTION_COUNT 17000
#define FAKE_FEW_FUNCTIONS  2100
#define FAKE_CODE_END       0xa0000
#define FAKE_RODATA         0x200000
#define FAKE_KALLSYMS       0x240000
#define FAKE_NOTES          0x2f0000
#define FAKE_ORC            0x2f0800
#define FAKE_BTF            0x2f1000
#define FAKE_DATA           0x300000
#define FAKE_ROOT_TABLE     0x302000
#define FAKE_INIT_TASK      0x304000
#define FAKE_MODULE_LIST    0x305000
#define FAKE_PID_NAMESPACE  0x305100
#define FAKE_DENTRY_TABLE   0x305110
#define FAKE_DENTRY_SHIFT   0x305118
#define FAKE_DENTRY_BUCKETS 0x305120
#define FAKE_BPF_LIST       0x305130
#define FAKE_INIT_CODE      0x306000
#define FAKE_INIT_CODE_END  0x307000
#define FAKE_PERCPU         0x308000
#define FAKE_INIT_STACK     0x30a000
#define FAKE_INIT_STACK_END 0x30e000
#define FAKE_IMAGE_SIZE     0x310000

/* Offsets from the start of the per-CPU symbols. */
#define FAKE_PERCPU_SELF    0x18
#define FAKE_PERCPU_CURRENT 0x48

/* A guest with_processes has this memory too. */
#define FAKE_DIRECT_MAP_VA UINT64_C(0xffff888000000000)
#define FAKE_PAGE_ARRAY_VA UINT64_C(0xffffea0000000000)
#define FAKE_RAM_SIZE      ((size_t)64 << 20)

#define FAKE_BUILD_ID "0123abcd"

/* A module has the functions NAME_first and NAME_second, each with a gap after it. */
#define FAKE_MODULE_SLOTS         16
#define FAKE_MODULE_TEXT_SIZE     0x1000
#define FAKE_MODULE_FUNCTION_SIZE 0x40
#define FAKE_MODULE_SECOND        0x100

struct fake_linux_options {
    enum fake_kallsyms_layout layout; /* The structures are of the same age. */
    uint64_t slide;
    bool without_data_symbols;
    bool without_btf;
    bool cyclic_task;
    bool with_processes;
    bool with_orc; /* One entry, that of a leaf, covers the kernel, and one each module. */
    bool with_few_functions; /* Quicker to learn. */
    uint32_t user_regs;      /* For the kernel to name, if not 0. */
    uint64_t btf_size;       /* To claim, if not 0. */
};

struct fake_linux {
    struct guest_memory memory;
    uint64_t text_va;
    uint64_t percpu_va;
    size_t kallsyms_size;
    uint8_t *image;
    uint8_t *module_area;
    uint64_t last_serial;
    uint8_t *ram;
    size_t ram_used;
    void *page_array;
    bool has_maple_trees;

    /* The rest is for tests to set. vCPU 0 is always offline. */
    uint64_t entry_va;
    bool pti_user_mode;
    unsigned process_lifetime_reads; /* 0 is for ever. */
    uint64_t misread_va;             /* Process roots show a wrong byte here. */
    void (*before_read)(struct fake_linux *guest, uint64_t va);
    unsigned reads;
    uint64_t read_bytes;
};

struct fake_linux *fake_linux_new(const struct fake_linux_options *options);
void fake_linux_free(struct fake_linux *guest);

uint64_t fake_linux_kernel_root(void);

/* Where the guest's byte is kept; NULL if the address is not mapped. */
void *fake_linux_at(const struct fake_linux *guest, uint64_t va);

/* A slot's module always has the same addresses. */
uint64_t fake_linux_module_va(unsigned slot);
struct fake_module *fake_linux_load(struct fake_linux *guest, unsigned slot, const char *name);
void fake_linux_unload(struct fake_linux *guest, unsigned slot);
