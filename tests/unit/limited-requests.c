/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the whole sampler does for a process that has only the limited call. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tests/fuzz/xen/host.h"

#define SEND(size, name, ...)                                                                      \
    send_request(size,                                                                             \
                 &(struct domprof_request){DOMPROF_ABI_VERSION, DOMPROF_OP_##name, {__VA_ARGS__}})
#define AS_BROKER(name, ...) SEND(sizeof(struct domprof_request), name, __VA_ARGS__)
#define AS_WORKER(name, ...) SEND(DOMPROF_LIMITED_BYTES, name, __VA_ARGS__)

static const struct domprof_domain guest = {.domid = DOM_HVM, .uuid = {DOM_HVM}};

static union {
    struct domprof_request request;
    uint8_t bytes[DOMPROF_LIMITED_BYTES];
} buffer;

static int send_request(size_t size, const struct domprof_request *request)
{
    buffer.request = *request;
    return host_request(&buffer, size);
}

static int open_session(void **)
{
    host_boot(false);
    return AS_BROKER(OPEN, .open = {1, 1, 0, 1, {{DOMPROF_SOURCE_TIMER, .period = 1000000}}});
}

static int shut_down(void **)
{
    host_shut_down();
    return 0;
}

static int read_guest(struct domprof_domain domain, uint64_t size)
{
    return AS_WORKER(
        READ, .read = {domain, memory_root_frame(DOM_HVM), GUEST_KERNEL_VA, .bytes_read = size});
}

static void a_guest_can_be_read_only_while_it_is_admitted(void **)
{
    assert_int_equal(read_guest(guest, 8), -EPERM);
    assert_int_equal(AS_WORKER(VCPU_STATE, .vcpu_state = {.domain = guest}), -EPERM);
    assert_int_equal(AS_WORKER(DOMAIN_TIMES, .domain_times = {.domain = guest}), -EPERM);

    /* As after the id has passed to another domain. */
    assert_int_equal(AS_BROKER(ADMIT, .admit = {.domid = DOM_HVM}), 0);
    assert_int_equal(read_guest(guest, 8), -EPERM);

    assert_int_equal(AS_BROKER(ADMIT, .admit = guest), 0);
    assert_int_equal(read_guest(guest, 24), 0);
    assert_int_equal(buffer.request.u.read.bytes_read, 24);
    assert_int_equal(read_guest(guest, UINT64_MAX), 0);
    assert_in_range(buffer.request.u.read.bytes_read, PAGE_SIZE, DOMPROF_MAX_DATA_BYTES);
    assert_int_equal(read_guest((struct domprof_domain){.domid = 0}, 8), -EPERM);

    assert_int_equal(AS_BROKER(CLOSE, .pad = {}), 0);
    assert_int_equal(read_guest(guest, 8), -EPERM);
}

static void nothing_can_be_changed(void **)
{
    assert_int_equal(AS_BROKER(ADMIT, .admit = guest), 0);
    assert_int_equal(AS_WORKER(CLOCK, .pad = {}), 0);

    assert_int_equal(AS_WORKER(ADMIT, .admit = guest), -EPERM);
    assert_int_equal(AS_WORKER(SET_RECIPE, .set_recipe = {.domain = guest}), -EPERM);
    assert_int_equal(AS_WORKER(OPEN, .pad = {}), -EPERM);
    assert_int_equal(AS_WORKER(ADD_CPU, .pad = {}), -EPERM);
    assert_int_equal(AS_WORKER(START, .pad = {}), -EPERM);
    assert_int_equal(AS_WORKER(STOP, .pad = {}), -EPERM);
    assert_int_equal(AS_WORKER(CLOSE, .pad = {}), -EPERM);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_guest_can_be_read_only_while_it_is_admitted, open_session,
                                        shut_down),
        cmocka_unit_test_setup_teardown(nothing_can_be_changed, open_session, shut_down),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
