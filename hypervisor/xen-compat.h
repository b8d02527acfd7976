/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * All that differs between versions of Xen, or between a live patch and a Xen
 * with the sampler built in, and all that no header of Xen's declares.
 */
#ifndef DOMPROF_XEN_COMPAT_H
#define DOMPROF_XEN_COMPAT_H

#include <xen/irq.h>
#include <xen/rwlock.h>
#include <xen/softirq.h>

#include <asm/nmi.h>
#include <asm/regs.h>

#if __has_include(<asm/irq-vectors.h>)
#include <asm/irq-vectors.h>
#else
#include <irq_vectors.h>
#endif

/* From Xen 4.19 an interrupt's handler is not given the frame. */
#if __XEN_LATEST_INTERFACE_VERSION__ >= 0x00041300
#define APIC_HANDLER_PARAMETERS void
#define APIC_HANDLER_ARGUMENTS
#define APIC_HANDLER_FRAME get_irq_regs()
#else
#define APIC_HANDLER_PARAMETERS struct cpu_user_regs *regs
#define APIC_HANDLER_ARGUMENTS  regs
#define APIC_HANDLER_FRAME      regs
#endif

typedef void apic_handler_t(APIC_HANDLER_PARAMETERS);

/*
 * The live patch loader resolves Xen's file-local symbols by file and name. In
 * a Xen tree, add-to-xen gives them aliases.
 */
#ifdef CONFIG_DOMPROF
#define SAMPLER_IS_BUILT_IN   true
#define XEN_LOCAL(file, name) asm("domprof_xen_" #name)
#else
#define SAMPLER_IS_BUILT_IN   false
#define XEN_LOCAL(file, name) asm("\"" file "#" #name "\"")
#endif

extern apic_handler_t *direct_apic_vector[] XEN_LOCAL("arch/x86/irq.c",
                                                      direct_apic_vector);
extern softirq_handler softirq_handlers[] XEN_LOCAL("common/softirq.c",
                                                    softirq_handlers);
extern nmi_callback_t *nmi_callback XEN_LOCAL("arch/x86/traps.c", nmi_callback);
extern unsigned int opt_vpmu_enabled XEN_LOCAL("arch/x86/cpu/vpmu.c",
                                               opt_vpmu_enabled);

/* Only a live patch needs these two, which have no alias. */
extern rwlock_t hypfs_lock XEN_LOCAL("common/hypfs.c", hypfs_lock);
extern nmi_callback_t *saved_nmi_callback XEN_LOCAL("arch/x86/livepatch.c",
                                                    saved_nmi_callback);

/* The instruction after STGI, on the way out of an SVM guest. */
extern const char svm_stgi_label[];

#endif
