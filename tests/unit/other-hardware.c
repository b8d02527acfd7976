/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The whole sampler on what the lab's processor lacks: Intel VMX, PCID and x2APIC. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "decode/ring/reader.h"
#include "tests/fuzz/xen/host.h"

#define RING_PAGES 8U
#define PAGE_COUNT (1 + RING_PAGES)
#define PID        42U
#define PERCPU_VA  (GUEST_KERNEL_VA + 4 * PAGE_SIZE)
#define TASK_VA    (PERCPU_VA + 0x100)
#define STACK_VA   (GUEST_KERNEL_VA + 5 * PAGE_SIZE)
#define USER_VA    (6 * PAGE_SIZE)
#define USER_GS_VA 0x7f0000000000UL

#define CR3_USER_PCID 0x801U
#define CR3_NO_FLUSH  (UINT64_C(1) << 63)
#define CR3_LAM       (UINT64_C(3) << 61)

#define LVT_PENDING 0x1000U
#define LVT_MCE     0xf7U

#define REQUEST(name, ...)                                                                         \
    send_request(&(struct domprof_request){DOMPROF_ABI_VERSION, DOMPROF_OP_##name, {__VA_ARGS__}})

static const struct domprof_domain guest = {.domid = DOM_HVM, .uuid = {DOM_HVM}};
static const struct domprof_event timer = {DOMPROF_SOURCE_TIMER, .period = 1000000};
static const struct domprof_event ibs_op = {DOMPROF_SOURCE_IBS_OP, .period = 65536};
static const struct domprof_event counter = {DOMPROF_SOURCE_COUNTER, .period = 65536};

static struct {
    struct domprof_request request;
    mfn_t mfns[PAGE_COUNT];
} reply;
static struct ring_reader reader;
static struct ring_stacks stacks;

static int send_request(const struct domprof_request *request)
{
    reply.request = *request;
    return host_request(&reply, sizeof(reply));
}

static int open_session(struct domprof_event event)
{
    const int rc = REQUEST(OPEN, .open = {RING_PAGES, 1, 64, DOMPROF_MAX_COST_PERMILLE, {event}});

    if (rc)
        return rc;
    assert_int_equal(REQUEST(ADD_CPU, .add_cpu = {}), 0);
    ring_reader_init(&reader, memory_hold_ring(reply.mfns, PAGE_COUNT), RING_PAGES, 1);
    memory_open_ring(reader.header, PAGE_COUNT);
    reader.stacks = &stacks;
    return 0;
}

static void start(struct domprof_event event)
{
    const struct domprof_recipe recipe = {
        .entry_va = GUEST_ENTRY_VA,
        .root_frame = memory_root_frame(DOM_HVM),
        .percpu_current = 8,
        .task_stack = 32,
        .stack_bytes = PAGE_SIZE,
        .user_regs = 0xf00,
    };

    memory_write_guest(DOM_HVM, PERCPU_VA - GUEST_KERNEL_VA, PERCPU_VA);
    memory_write_guest(DOM_HVM, PERCPU_VA - GUEST_KERNEL_VA + recipe.percpu_current, TASK_VA);
    memory_write_guest(DOM_HVM, TASK_VA - GUEST_KERNEL_VA, PID);
    memory_write_guest(DOM_HVM, TASK_VA - GUEST_KERNEL_VA + recipe.task_stack, STACK_VA);

    assert_int_equal(open_session(event), 0);
    assert_int_equal(REQUEST(SET_RECIPE, .set_recipe = {guest, recipe}), 0);
    assert_int_equal(REQUEST(START, .pad = {}), 0);
    host_schedule(DOM_HVM);
}

static int boot_intel(void **)
{
    host_boot(true);
    return 0;
}

static int boot_amd(void **)
{
    host_boot(false);
    return 0;
}

static int shut_down(void **)
{
    if (reader.header) {
        memory_close_ring(reader.header, PAGE_COUNT);
        memory_release_ring(reader.header, PAGE_COUNT);
        reader.header = nullptr;
    }
    host_shut_down();
    return 0;
}

static struct host_place in_user(void)
{
    return (struct host_place){.in_user = true,
                               .ip = USER_VA,
                               .sp = USER_VA + PAGE_SIZE,
                               .cr3 = memory_root_frame(DOM_HVM) * PAGE_SIZE,
                               .gs_base = USER_GS_VA,
                               .gs_shadow = PERCPU_VA};
}

static struct host_place in_kernel(void)
{
    return (struct host_place){.ip = GUEST_ENTRY_VA,
                               .sp = STACK_VA + 0x800,
                               .cr3 = in_user().cr3,
                               .gs_base = PERCPU_VA,
                               .gs_shadow = USER_GS_VA};
}

static void read_sample(uint32_t mode, uint64_t ip)
{
    host_softirqs();
    ring_reader_begin(&reader);
    assert_int_equal(ring_reader_next(&reader), RING_SAMPLE);
    assert_int_equal(reader.context.mode, mode);
    assert_int_equal(domprof_sample_ip(&reader.record.any), ip);
}

static void tick(struct host_place place, uint32_t mode)
{
    host_pass_time((uint64_t)timer.period * 2);
    host_timer_interrupt(&place);
    read_sample(mode, place.in_xen ? (uintptr_t)_stext : place.ip);
}

static void assert_stack(unsigned int kind, uint64_t ip, uint64_t sp)
{
    assert_true(stacks.present >> kind & 1);
    assert_int_equal(stacks.stacks[kind].record.ip, ip);
    assert_int_equal(stacks.stacks[kind].record.sp, sp);
    assert_true(stacks.stacks[kind].size_bytes > 0);
}

static void vmx_exit_frame_is_the_guests(void **)
{
    start(timer);

    tick(in_user(), DOMPROF_MODE_USER);
    assert_int_equal(reader.context.domid, DOM_HVM);
    assert_int_equal(reader.context.entry_va, GUEST_ENTRY_VA);
    assert_int_equal(reader.context.task.pid, PID);
    assert_stack(DOMPROF_STACK_USER, in_user().ip, in_user().sp);

    tick(in_kernel(), DOMPROF_MODE_KERNEL);
    assert_int_equal(reader.context.task.pid, PID);
    assert_stack(DOMPROF_STACK_KERNEL, in_kernel().ip, in_kernel().sp);
}

static void vmx_sample_in_xen_has_the_task_but_no_reason(void **)
{
    struct host_place place = in_kernel();

    start(timer);
    place.in_xen = true;
    tick(place, DOMPROF_MODE_XEN);
    assert_int_equal(reader.context.reason, DOMPROF_REASON_UNKNOWN);
    assert_int_equal(reader.context.task.pid, PID);
    assert_true(stacks.present >> DOMPROF_STACK_XEN & 1);
    assert_stack(DOMPROF_STACK_KERNEL, place.ip, place.sp);
}

static void vmx_gs_base_counts_only_in_the_kernel(void **)
{
    struct host_place before_swapgs = in_kernel(), forged = in_user();

    start(timer);
    before_swapgs.gs_base = USER_GS_VA;
    before_swapgs.gs_shadow = PERCPU_VA;
    tick(before_swapgs, DOMPROF_MODE_KERNEL);
    assert_int_equal(reader.context.task.pid, PID);

    forged.gs_base = PERCPU_VA;
    forged.gs_shadow = 0;
    tick(forged, DOMPROF_MODE_USER);
    assert_false(reader.context.has_task);
}

static void vmx_guests_that_cannot_be_walked_are_only_counted(void **)
{
    start(timer);
    current->arch.hvm.guest_cr[4] = X86_CR4_LA57;
    tick(in_user(), DOMPROF_MODE_USER);
    assert_false(reader.context.has_task);
    assert_int_equal(reader.context.root_frame, 0);

    host_schedule(DOM_NESTED);
    tick(in_kernel(), DOMPROF_MODE_KERNEL);
    assert_int_equal(reader.context.domid, DOM_NESTED);
    assert_int_equal(reader.context.entry_va, 0);
}

/* The made-up processor aborts if any of AMD's registers is touched. */
static void intel_has_no_nmi_sources(void **)
{
    assert_int_equal(open_session(ibs_op), -EOPNOTSUPP);
    assert_int_equal(open_session(counter), -EOPNOTSUPP);
}

static void cr3_flags_reach_neither_agent_nor_walk(void **)
{
    struct host_place place = in_user();

    start(timer);
    place.cr3 |= CR3_USER_PCID | CR3_NO_FLUSH | CR3_LAM;
    tick(place, DOMPROF_MODE_USER);
    assert_stack(DOMPROF_STACK_USER, place.ip, place.sp);

    assert_int_equal(REQUEST(VCPU_STATE, .vcpu_state = {.domain = guest}), 0);
    assert_int_equal(reply.request.u.vcpu_state.state.root_frame, memory_root_frame(DOM_HVM));
    assert_int_equal(reply.request.u.vcpu_state.state.entry_va, GUEST_ENTRY_VA);
}

static void pti_user_root_serves_for_user_memory_alone(void **)
{
    const unsigned int user_root_page = 7;
    const uint64_t root_frame = memory_root_frame(DOM_HVM);
    struct host_place place = in_user();

    /* An odd frame that maps the lower half, which the kernel's root then does not. */
    start(timer);
    memory_write_guest(DOM_HVM, user_root_page * PAGE_SIZE, (root_frame + 1) * PAGE_SIZE | 1);
    memory_write_guest(DOM_HVM, 0, 0);
    place.cr3 = (root_frame + user_root_page) * PAGE_SIZE | CR3_USER_PCID;
    place.sp = USER_VA + 0x800;

    tick(place, DOMPROF_MODE_USER);
    assert_int_equal(reader.context.task.pid, PID);
    assert_stack(DOMPROF_STACK_USER, place.ip, place.sp);
}

static void x2apic_routes_ibs_through_its_extended_lvt(void **)
{
    *registers_find(MSR_IBS_LVT) |= LVT_PENDING;
    start(ibs_op);
    assert_int_equal(*registers_find(MSR_IBS_LVT), APIC_DM_NMI);
    assert_int_equal(REQUEST(STOP, .pad = {}), 0);
    assert_int_equal(*registers_find(MSR_IBS_LVT), APIC_LVT_MASKED);
}

static void x2apic_lvt_that_is_taken_or_missing_is_refused(void **)
{
    const uint64_t ibs_ctl = *registers_find(MSR_IBS_CTL);

    /* Its MSR does not exist, and would fault. */
    *registers_find(MSR_IBS_CTL) |= 0xf;
    assert_int_equal(open_session(ibs_op), DOMPROF_REFUSED_IBS_OFF);
    *registers_find(MSR_IBS_CTL) = ibs_ctl;

    *registers_find(MSR_IBS_LVT) = LVT_MCE;
    assert_int_equal(open_session(ibs_op), 0);
    assert_int_equal(REQUEST(START, .pad = {}), DOMPROF_REFUSED_LVT_IN_USE);
    assert_int_equal(*registers_find(MSR_IBS_LVT), LVT_MCE);
    *registers_find(MSR_IBS_LVT) = APIC_LVT_MASKED;
}

static void x2apic_self_ipi_follows_only_an_nmi_in_xen(void **)
{
    struct host_place place = in_user();

    start(counter);
    assert_int_equal(*registers_find(MSR_COUNTER_LVT), APIC_DM_NMI);
    registers_fire(place.ip);
    assert_true(host_nmi(&place));
    assert_int_equal(*registers_find(MSR_SELF_IPI), 0);
    read_sample(DOMPROF_MODE_USER, place.ip);

    place.in_xen = true;
    registers_fire(place.ip);
    assert_true(host_nmi(&place));
    assert_int_equal(*registers_find(MSR_SELF_IPI), EVENT_CHECK_VECTOR);
    read_sample(DOMPROF_MODE_XEN, (uintptr_t)_stext);
}

#define ON_INTEL(test) cmocka_unit_test_setup_teardown(test, boot_intel, shut_down)
#define ON_AMD(test)   cmocka_unit_test_setup_teardown(test, boot_amd, shut_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_INTEL(vmx_exit_frame_is_the_guests),
        ON_INTEL(vmx_sample_in_xen_has_the_task_but_no_reason),
        ON_INTEL(vmx_gs_base_counts_only_in_the_kernel),
        ON_INTEL(vmx_guests_that_cannot_be_walked_are_only_counted),
        ON_INTEL(intel_has_no_nmi_sources),
        ON_INTEL(cr3_flags_reach_neither_agent_nor_walk),
        ON_INTEL(pti_user_root_serves_for_user_memory_alone),
        ON_AMD(x2apic_routes_ibs_through_its_extended_lvt),
        ON_AMD(x2apic_lvt_that_is_taken_or_missing_is_refused),
        ON_AMD(x2apic_self_ipi_follows_only_an_nmi_in_xen),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
