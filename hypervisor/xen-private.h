/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Everything that the sampler uses and no header of Xen 4.17 declares. The live
 * patch loader resolves file-local symbols by these names.
 */
#ifndef DOMPROF_XEN_PRIVATE_H
#define DOMPROF_XEN_PRIVATE_H

#include <xen/rwlock.h>
#include <xen/softirq.h>

#include <asm/nmi.h>
#include <asm/regs.h>

#define XEN_LOCAL(file, name) asm("\"" file "#" #name "\"")

typedef void apic_handler_t(struct cpu_user_regs *regs);

extern apic_handler_t *direct_apic_vector[] XEN_LOCAL("arch/x86/irq.c",
                                                      direct_apic_vector);
extern softirq_handler softirq_handlers[] XEN_LOCAL("common/softirq.c",
                                                    softirq_handlers);
extern rwlock_t hypfs_lock XEN_LOCAL("common/hypfs.c", hypfs_lock);

extern nmi_callback_t *nmi_callback XEN_LOCAL("arch/x86/traps.c", nmi_callback);
extern nmi_callback_t *saved_nmi_callback XEN_LOCAL("arch/x86/livepatch.c",
                                                    saved_nmi_callback);
extern unsigned int opt_vpmu_enabled XEN_LOCAL("arch/x86/cpu/vpmu.c",
                                               opt_vpmu_enabled);

/* The instruction after STGI, on the way out of an SVM guest. */
extern const char svm_stgi_label[];

#endif
