/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * All that the sampler uses of Xen 4.17, so that every file of the live patch compiles into a test.
 * The compiler includes this first, and finds Xen's own headers empty. host.h drives it.
 */
#pragma once

#include <errno.h>
#include <glib.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Xen is built without these. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wsign-compare"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-*) */

#define __XEN_LATEST_INTERFACE_VERSION__ 0x00040e00

/* The compiler and the library. CPUs take turns here, so nothing needs to be atomic. */
#define cf_check
#define ACCESS_ONCE(x)             (*(volatile __typeof__(x) *)&(x))
#define ASSERT(condition)          g_assert(condition)
#define BUILD_BUG_ON(condition)    _Static_assert(!(condition), #condition)
#define container_of(p, type, m)   ((type *)((char *)(p) - offsetof(type, m)))
#define min_t(type, a, b)          MIN((type)(a), (type)(b))
#define strlcpy                    g_strlcpy
#define barrier()                  ((void)0)
#define smp_mb()                   ((void)0)
#define smp_wmb()                  ((void)0)
#define block_speculation()        ((void)0)
#define cpu_relax()                ((void)0)
#define array_index_nospec(i, n)   (i)
#define array_access_nospec(a, i)  (a)[i]
#define read_atomic(p)             (*(p))
#define write_atomic(p, value)     (*(p) = (value))
#define cmpxchg(p, old, new)       __sync_val_compare_and_swap(p, old, new)
#define arch_fetch_and_add(p, add) __sync_fetch_and_add(p, add)

/* Time. The TSC counts nanoseconds. */
typedef int64_t s_time_t;
uint64_t rdtsc(void);
#define cpu_khz               1000000UL
#define rdtsc_ordered         rdtsc
#define NOW()                 ((s_time_t)rdtsc())
#define get_s_time_fixed(tsc) (tsc)
#define tsc_ticks2ns(ticks)   (ticks)
#define MICROSECS(n)          ((s_time_t)(n) * 1000)
#define MILLISECS(n)          (MICROSECS(n) * 1000)
#define SECONDS(n)            (MILLISECS(n) * 1000)
#define udelay(us)            ((void)(us))

struct timer {
    void (*function)(void *);
    void *data;
    unsigned int cpu;
    bool active;
    s_time_t expires_ns;
};

void init_timer(struct timer *timer, void (*function)(void *), void *data, unsigned int cpu);
void set_timer(struct timer *timer, s_time_t expires_ns);
void kill_timer(struct timer *timer);
#define stop_timer(timer)        ((timer)->active = false)
#define migrate_timer(timer, to) ((timer)->cpu = (to))

/* Domains. */
#define DOMID_FIRST_RESERVED 0x7ff0U
#define DOMID_XEN            0x7ff2U
#define DOMID_INVALID        0x7ff4U
#define DOMID_IDLE           0x7fffU
#define TF_kernel_mode       1U
#define TRAP_syscall         0x100U
#define X86_EFLAGS_IF        0x200U
#define X86_CR4_LA57         0x1000U
#define VMEXIT_INTR          0x60U
#define VMEXIT_NMI           0x61U
#define VMEXIT_VMMCALL       0x81U

enum {
    RUNSTATE_running,
    RUNSTATE_runnable
};
enum {
    x86_seg_gs
};

struct cpu_user_regs {
    uint64_t rax, rcx, rbp, rip, rsp, rflags;
    uint32_t entry_vector;
    uint16_t cs;
};

struct vmcb_struct {
    uint64_t exitcode, rip, rsp, rax, lstar, kerngsbase;
    unsigned int cpl;
};

struct segment_register {
    uint64_t base;
};

struct vcpu_runstate_info {
    int state;
    uint64_t state_entry_time, time[2];
};

struct vcpu {
    struct domain *domain;
    unsigned int vcpu_id, processor;
    bool is_initialised;
    struct vcpu_runstate_info runstate;
    struct {
        unsigned long flags, guest_table;
        struct {
            uint64_t syscall_callback_eip, gs_base_kernel;
        } pv;
        struct {
            uint64_t guest_cr[5];
            bool long_mode;
            union { /* As in Xen, so that taking one vendor for the other goes wrong. */
                struct {
                    struct vmcb_struct *vmcb;
                } svm;
                struct {
                    uint64_t lstar;
                } vmx;
            };
        } hvm;
    } arch;
};

struct domain {
    uint16_t domain_id;
    uint8_t handle[16];
    bool is_dying, is_hvm, is_32bit, is_nested;
    unsigned int max_vcpus;
    struct vcpu *vcpu[2];
};

extern struct domain *const dom_xen;
extern struct vcpu *idle_vcpu[];

struct domain *rcu_lock_domain_by_id(unsigned int domid);
void rcu_unlock_domain(struct domain *d);
unsigned int hvm_get_cpl(struct vcpu *v);
void hvm_get_segment_register(struct vcpu *v, int segment, struct segment_register *reg);

#define domain_vcpu(d, id)       ((id) < (d)->max_vcpus ? (d)->vcpu[id] : NULL)
#define for_each_vcpu(d, v)      for ((v) = (d)->vcpu[0]; v; (v) = domain_vcpu(d, (v)->vcpu_id + 1))
#define vcpu_runstate_get(v, to) (*(to) = (v)->runstate)
#define is_system_domain(d)      ((d)->domain_id >= DOMID_FIRST_RESERVED)
#define is_pv_domain(d)          (!(d)->is_hvm)
#define is_pv_32bit_domain(d)    ((d)->is_32bit)
#define nestedhvm_enabled(d)     ((d)->is_nested)
#define paging_mode_translate(d) ((d)->is_hvm)
#define is_idle_vcpu(v)          ((v)->domain->domain_id == DOMID_IDLE)
#define is_pv_vcpu(v)            is_pv_domain((v)->domain)
#define is_hvm_vcpu(v)           ((v)->domain->is_hvm)
#define hvm_long_mode_active(v)  ((v)->arch.hvm.long_mode)
#define guest_kernel_mode(v, regs) ((v)->arch.flags & TF_kernel_mode)
#define ring_0(regs)               (((regs)->cs & 3) == 0)
#define vmcb_get_cpl(vmcb)         ((vmcb)->cpl)
#define pagetable_get_pfn(table)   (table)

/* CPUs. */
#define NR_CPUS            2U
#define nr_cpu_ids         NR_CPUS
#define PRIMARY_STACK_SIZE 8192U
#define TASKLET_enqueued   1U
#define LOCAL_TIMER_VECTOR 0xf9U
#define EVENT_CHECK_VECTOR 0xfcU
#define SYS_STATE_active   1
#define system_state       SYS_STATE_active
#define NMI_LOCAL_APIC     2
#define nmi_watchdog       0
#define nmi_cpu            0U

enum {
    SCHED_SLAVE_SOFTIRQ,
    SCHEDULE_SOFTIRQ,
    NR_SOFTIRQS
};

typedef unsigned int cpumask_t;
typedef void (*softirq_handler)(void);
typedef int nmi_callback_t(const struct cpu_user_regs *regs, int cpu);

struct cpu_info {
    struct cpu_user_regs guest_regs;
    struct vcpu *current_vcpu, *curr_vcpu;
    unsigned long softirq_pending, tasklet_work_to_do;
    uint64_t gs_base, gs_shadow;
    unsigned int cpl;
};

extern cpumask_t cpu_online_map;

unsigned int smp_processor_id(void);
struct cpu_info *get_cpu_info(void);
void local_irq_disable(void);
void local_irq_enable(void);
void on_selected_cpus(const cpumask_t *cpus, void (*function)(void *), void *argument, int wait);
void smp_send_nmi_allbutself(void);
nmi_callback_t *set_nmi_callback(nmi_callback_t *callback);

#define current                   (get_cpu_info()->current_vcpu)
#define this_cpu(variable)        (get_cpu_info()->variable)
#define guest_cpu_user_regs()     (&get_cpu_info()->guest_regs)
#define get_stack_bottom()        ((unsigned long)(guest_cpu_user_regs() + 1))
#define read_gs_base()            this_cpu(gs_base)
#define read_gs_shadow()          this_cpu(gs_shadow)
#define raise_softirq(softirq)    (this_cpu(softirq_pending) |= 1U << (softirq))
#define on_each_cpu(...)          on_selected_cpus(&cpu_online_map, __VA_ARGS__)
#define cpu_online(cpu)           (cpu_online_map >> (cpu) & 1)
#define cpumask_of(cpu)           (&(cpumask_t){1U << (cpu)})
#define cpumask_set_cpu(cpu, set) (*(set) |= 1U << (cpu))
#define cpumask_or(to, a, b)      (*(to) = *(a) | *(b))
#define cpumask_and(to, a, b)     (*(to) = *(a) & *(b))
#define cpumask_subset(a, b)      (!(*(a) & ~*(b)))
#define for_each_cpu(cpu, set)                                                                     \
    for ((cpu) = 0; (cpu) < NR_CPUS; (cpu)++)                                                      \
        if (*(set) >> (cpu) & 1)

struct rcu_head {
    void (*function)(struct rcu_head *);
};

void call_rcu(struct rcu_head *head, void (*function)(struct rcu_head *));
#define DEFINE_RCU_READ_LOCK(name)   int name
#define rcu_read_lock(lock)          (++*(lock))
#define rcu_read_unlock(lock)        (--*(lock))
#define rcu_assign_pointer(p, value) ((p) = (value))

/* The processor. */
#define X86_VENDOR_INTEL        1U
#define X86_VENDOR_AMD          2U
#define X86_VENDOR_HYGON        16U
#define X86_FEATURE_EXTAPIC     3U
#define X86_FEATURE_IBS         10U
#define MSR_K7_EVNTSEL0         0xc0010000U
#define MSR_K7_PERFCTR0         0xc0010004U
#define MSR_AMD_FAM15H_EVNTSEL0 0xc0010200U
#define MSR_AMD_FAM15H_PERFCTR0 0xc0010201U
#define MSR_X2APIC_FIRST        0x800U
#define APIC_LVTPC              0x340U
#define APIC_SELF_IPI           0x3f0U
#define APIC_DM_NMI             0x400U
#define APIC_LVT_MASKED         0x10000U
#define PCI_VENDOR_ID           0U

typedef unsigned int pci_sbdf_t;

extern struct cpuinfo_x86 {
    unsigned int x86_vendor, x86, x86_model, extended_cpuid_level;
} boot_cpu_data;

uint64_t read_msr_or_fault(unsigned int msr);
void wrmsrl(unsigned int msr, uint64_t value);
uint32_t cpuid_eax(uint32_t leaf);
uint32_t cpuid_ecx(uint32_t leaf);

#define cpu_has_vmx            (boot_cpu_data.x86_vendor == X86_VENDOR_INTEL)
#define cpufeat_mask(feature)  (1U << (feature))
#define rdmsrl(msr, value)     ((value) = read_msr_or_fault(msr))
#define rdmsr_safe(msr, value) (rdmsrl(msr, value), 0)
#define apic_read(reg)         ((uint32_t)read_msr_or_fault(MSR_X2APIC_FIRST + (reg) / 16))
#define apic_write(reg, value) wrmsrl(MSR_X2APIC_FIRST + (reg) / 16, value)
#define send_IPI_self(vector)  apic_write(APIC_SELF_IPI, vector)
#define inb(port)              0
#define PCI_SBDF(segment, bus, slot, fn) (slot)
#define pci_conf_read32(sbdf, reg)       (~(sbdf))
#define pci_conf_write32(...)            g_assert_not_reached()

/* Memory. */
#define PAGE_SIZE             4096UL
#define PAGE_OFFSET(address)  ((address) % PAGE_SIZE)
#define FRAME_COUNT           512U
#define PGC_count_mask        0xffffUL
#define PGC_broken            0x10000UL
#define PGT_writable_page     1U
#define MEMF_no_refcount      1U
#define MEMF_node(node)       ((unsigned int)(node) << 8)
#define NUMA_NO_NODE          0xffU
#define HYPERVISOR_VIRT_START 0xffff800000000000UL
#define HYPERVISOR_VIRT_END   0xffff880000000000UL
#define XEN_VIRT_START        0xffff82d040000000UL
#define XEN_VIRT_END          0xffff82d080000000UL
#define INVALID_MFN           UINT64_MAX

typedef uint64_t mfn_t, paddr_t;
typedef uint8_t nodeid_t;

typedef enum {
    p2m_ram_rw,
    p2m_ram_logdirty,
    p2m_ram_ro,
    p2m_ram_shared,
    p2m_map_foreign,
    p2m_grant_map_rw,
    p2m_mmio_direct,
    p2m_populate_on_demand,
} p2m_type_t;

struct page_info {
    unsigned long count_info;
    struct domain *owner;
    bool allocated, special, is_ring_header;
    unsigned int type_count, map_count;
};

extern struct page_info frame_table[FRAME_COUNT];
extern const nodeid_t memnodemap[4];

void *xzalloc_bytes(size_t size);
void xfree(void *pointer);
struct page_info *alloc_domheap_page(struct domain *d, unsigned int flags);
struct domain *page_get_owner_and_reference(struct page_info *page);
struct page_info *get_page_from_gfn(struct domain *d, uint64_t gfn, p2m_type_t *type, int query);
bool get_page_and_type(struct page_info *page, const struct domain *d, unsigned int type);
void put_page(struct page_info *page);
void put_page_and_type(struct page_info *page);
void put_page_alloc_ref(struct page_info *page);
void clear_domain_page(mfn_t mfn);
void *__map_domain_page(const struct page_info *page);
void unmap_domain_page(const void *va);
void *vmap(const mfn_t *mfns, unsigned int count);
void vunmap(const void *va);

#define xzalloc(type)              ((type *)xzalloc_bytes(sizeof(type)))
#define xmalloc_array(type, count) ((type *)xzalloc_bytes(sizeof(type) * (count)))
#define vzalloc                    xzalloc_bytes
#define vfree                      xfree
#define _mfn(frame)                (frame)
#define mfn_valid(mfn)             ((mfn) < FRAME_COUNT)
#define mfn_to_page(mfn)           (&frame_table[mfn])
#define page_to_mfn(page)          ((mfn_t)((page) - frame_table))
#define maddr_to_mfn(pa)           ((pa) / PAGE_SIZE)
#define pfn_to_paddr(pfn)          ((paddr_t)(pfn) * PAGE_SIZE)
#define pdx_to_pfn(pdx)            (pdx)
#define get_gpfn_from_mfn(mfn)     ((mfn) % 8)
#define page_get_owner(page)       ((page)->owner)
#define is_special_page(page)      ((page)->special)
#define cpu_to_node(cpu)           ((nodeid_t)(cpu))
#define max_page                   FRAME_COUNT
#define memnodemapsize             sizeof(memnodemap)
#define memnode_shift              7

/* The caller's buffer is plain memory here, so that ASan sees any overrun. */
#define XEN_GUEST_HANDLE_PARAM(type) struct guest_handle

struct guest_handle {
    char *p;
};

bool copy_may_fault(void *to, const void *from, size_t size);
#define guest_handle_cast(handle, type)         (handle)
#define guest_handle_add_offset(handle, offset) ((handle).p += (offset))
#define copy_from_guest(to, handle, n)          copy_may_fault(to, (handle).p, sizeof(*(to)) * (n))
#define copy_to_guest(handle, from, n)          copy_to_guest_offset(handle, 0, from, n)
#define copy_to_guest_offset(handle, offset, from, n)                                              \
    copy_may_fault((handle).p + sizeof(*(from)) * (offset), from, sizeof(*(from)) * (n))

/* hypfs, with room for one leaf. */
struct hypfs_entry_leaf {
    struct {
        unsigned int size;
        bool list;
    } e;
    const struct hypfs_funcs *funcs;
    const void *content;
};

struct hypfs_funcs {
    void *enter, *exit, *read, *getsize, *findentry;
    int (*write)(struct hypfs_entry_leaf *leaf, struct guest_handle buffer, unsigned int size);
};

typedef int rwlock_t;
extern struct hypfs_entry_leaf hypfs_root;

int hypfs_add_leaf(struct hypfs_entry_leaf *parent, struct hypfs_entry_leaf *leaf, bool nofault);
#define hypfs_node_enter     NULL
#define hypfs_node_exit      NULL
#define hypfs_read_leaf      NULL
#define hypfs_getsize        NULL
#define hypfs_leaf_findentry NULL
#define list_del(list)       (*(list) = false)
#define write_lock(lock)     (++*(lock))
#define write_unlock(lock)   (--*(lock))
#define HYPFS_FIXEDSIZE_INIT(variable, type, name, value, functions, writable)                     \
    struct hypfs_entry_leaf variable = {.funcs = (functions), .content = &(value)}

/* Xen's code, and the live patch's hooks. */
#define KSYM_NAME_LEN 127

extern const char _stext[256];
extern void (*const livepatch_load)(void), (*const livepatch_unload)(void);

const char *symbols_lookup(unsigned long va, unsigned long *size, unsigned long *offset,
                           char *name);
bool host_is_text(uintptr_t va);
#define is_kernel_text(p)           host_is_text((uintptr_t)(p))
#define pv_hypercall                _stext
#define LIVEPATCH_LOAD_HOOK(hook)   void (*const livepatch_load)(void) = hook;
#define LIVEPATCH_UNLOAD_HOOK(hook) void (*const livepatch_unload)(void) = hook;

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-*) */
