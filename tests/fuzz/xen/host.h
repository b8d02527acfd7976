/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A made-up host for the whole sampler: two CPUs that take turns, an x2APIC, and a few domains.
 * It aborts on whatever would harm a real one. It is no stand-in for Xen, which only the lab runs.
 */
#pragma once

#include <domprof-control.h>

/* Each has a vCPU for each CPU, and a UUID of its id and zeros. */
enum host_domain {
    DOM0,
    DOM_PV,
    DOM_HVM,
    DOM_NESTED,
    DOM_PV32,
    DOM_COUNT
};

/*
 * A guest's first four pages are its page tables, from the root down. In any 2 MB of addresses they
 * map its own pages first, and then others' pages, Xen's, MMIO and the rings.
 */
#define GUEST_PAGES     8U
#define GUEST_KERNEL_VA 0xffff888000000000UL
#define GUEST_ENTRY_VA  0xffffffff81000000UL

/* What an interrupt finds a vCPU doing. */
struct host_place {
    bool in_xen, in_user;
    uint64_t ip, sp, cr3, gs_base, gs_shadow;
};

/* From cpus.c. All but the first three act on the CPU that was chosen last. */
void host_boot(bool intel);
void host_shut_down(void); /* Asserts that the sampler has left nothing behind. */
void host_choose_cpu(unsigned int cpu);
void host_apply_patch(void);
void host_revert_patch(void);
int host_request(void *buffer, unsigned int size);
void host_schedule(unsigned int domid); /* The idle vCPU for any id from DOM_COUNT. */
void host_timer_interrupt(const struct host_place *place);
bool host_nmi(const struct host_place *place); /* Whether the sampler claimed it. */
void host_softirqs(void);
void host_pass_time(uint64_t ns);
void host_end_grace_period(void);
void host_set_second_cpu(bool online);

/* From memory.c. */
void memory_boot(void);
void memory_shut_down(void);
void memory_fail_call(unsigned int nth);       /* Of those that allocate or copy. */
void memory_allow_reading(unsigned int domid); /* The one domain whose RAM may be mapped. */
uint64_t memory_root_frame(unsigned int domid);
void memory_write_guest(unsigned int domid, unsigned int offset, uint64_t word);

/* dom0's mapping of a ring. ASan allows access only between open and close. */
void *memory_hold_ring(const mfn_t *mfns, unsigned int count);
void memory_release_ring(const void *ring, unsigned int count);
void memory_open_ring(const void *ring, unsigned int count);
void memory_close_ring(const void *ring, unsigned int count);

/* From domains.c. */
void domains_boot(void);
void domains_shut_down(void);
struct domain *domains_find(unsigned int domid); /* Or NULL. */

/* From registers.c. Those of the chosen CPU. */
#define MSR_IBS_FETCH_CTL 0xc0011030U
#define MSR_IBS_OP_CTL    0xc0011033U
#define MSR_IBS_OP_RIP    0xc0011034U
#define MSR_IBS_CTL       0xc001103aU
#define MSR_SELF_IPI      0x83fU
#define MSR_COUNTER_LVT   0x834U
#define MSR_IBS_LVT       0x851U

void registers_boot(bool intel);
void registers_shut_down(void);
uint64_t *registers_find(unsigned int msr);
void registers_fire(uint64_t ip); /* Each source that runs takes a sample. */
