/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/reason.h"

#include <glib.h>

#include <domprof-ring.h>

#define NO_NUMBER       0xffffU
#define FIRST_INTERRUPT 32U

/* AMD's manual, volume 2, appendix C. */
#define EXIT_CR_WRITE     0x10U
#define EXIT_DR_READ      0x20U
#define EXIT_EXCEPTION    0x40U
#define EXIT_NAMED        0x60U
#define EXIT_NESTED_FAULT 0x400U

/* By their numbers in Xen's public/xen.h. */
static const char *const hypercalls[] = {
    "set_trap_table",
    "mmu_update",
    "set_gdt",
    "stack_switch",
    "set_callbacks",
    "fpu_taskswitch",
    "sched_op_compat",
    "platform_op",
    "set_debugreg",
    "get_debugreg",
    "update_descriptor",
    nullptr,
    "memory_op",
    "multicall",
    "update_va_mapping",
    "set_timer_op",
    "event_channel_op_compat",
    "xen_version",
    "console_io",
    "physdev_op_compat",
    "grant_table_op",
    "vm_assist",
    "update_va_mapping_otherdomain",
    "iret",
    "vcpu_op",
    "set_segment_base",
    "mmuext_op",
    "xsm_op",
    "nmi_op",
    "sched_op",
    "callback_op",
    "xenoprof_op",
    "event_channel_op",
    "physdev_op",
    "hvm_op",
    "sysctl",
    "domctl",
    "kexec_op",
    "tmem_op",
    "argo_op",
    "xenpmu_op",
    "dm_op",
    "hypfs_op",
};

static const char *const exceptions[] = {
    "divide",
    "debug",
    "nmi",
    "breakpoint",
    "overflow",
    "bounds",
    "invalid_opcode",
    "no_fpu",
    "double_fault",
    nullptr,
    "invalid_tss",
    "no_segment",
    "stack",
    "general_protection",
    "page_fault",
    nullptr,
    "x87",
    "alignment",
    "machine_check",
    "simd",
};

static const char *const exits[] = {
    "interrupt",  "nmi",        "smi",        "init",      "interrupt_window",
    "cr0_write",  "idtr_read",  "gdtr_read",  "ldtr_read", "tr_read",
    "idtr_write", "gdtr_write", "ldtr_write", "tr_write",  "rdtsc",
    "rdpmc",      "pushf",      "popf",       "cpuid",     "rsm",
    "iret",       "int",        "invd",       "pause",     "hlt",
    "invlpg",     "invlpga",    "io",         "msr",       "task_switch",
    "ferr",       "shutdown",   "vmrun",      "vmmcall",   "vmload",
    "vmsave",     "stgi",       "clgi",       "skinit",    "rdtscp",
    "icebp",      "wbinvd",     "monitor",    "mwait",     "mwait_armed",
    "xsetbv",     "rdpru",
};

#define NAME_IN(names, index) ((index) < G_N_ELEMENTS(names) ? (names)[index] : nullptr)

static char *spell(const char *prefix, const char *name, uint32_t number)
{
    return name ? g_strdup_printf("%s:%s", prefix, name) : g_strdup_printf("%s:%u", prefix, number);
}

static char *name_exit(uint32_t code)
{
    if (code < EXIT_EXCEPTION)
        return g_strdup_printf("exit:%s%u_%s", code < EXIT_DR_READ ? "cr" : "dr", code % 16,
                               code & EXIT_CR_WRITE ? "write" : "read");
    if (code < EXIT_NAMED)
        return spell("fault", NAME_IN(exceptions, code - EXIT_EXCEPTION), code - EXIT_EXCEPTION);
    if (code <= EXIT_NAMED + 1)
        return g_strdup(exits[code - EXIT_NAMED]);
    return spell(
        "exit", code == EXIT_NESTED_FAULT ? "nested_page_fault" : NAME_IN(exits, code - EXIT_NAMED),
        code);
}

char *reason_name(uint32_t reason)
{
    const uint32_t number = reason & 0xffff;

    switch (reason >> 16) {
    case DOMPROF_REASON_HYPERCALL:
        return number == NO_NUMBER ? g_strdup("hypercall")
                                   : spell("hypercall", NAME_IN(hypercalls, number), number);
    case DOMPROF_REASON_SYSCALL:
        return g_strdup("syscall");
    case DOMPROF_REASON_VECTOR:
        return number >= FIRST_INTERRUPT ? g_strdup("interrupt")
                                         : spell("fault", NAME_IN(exceptions, number), number);
    case DOMPROF_REASON_SVM_EXIT:
        return name_exit(number);
    default:
        return nullptr;
    }
}
