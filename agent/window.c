/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/window.h"

#include <errno.h>

/* Of the lesson that this thread is giving; NULL outside one. */
static thread_local uint32_t *requests_left;

static int ask(const struct window *window, struct domprof_request *request, void *data,
               size_t data_size)
{
    if (requests_left && *requests_left == 0)
        return EDQUOT;
    if (requests_left)
        --*requests_left;
    return control_call(window->control, request, data, data_size);
}

static const struct window *window_of(const struct guest_memory *memory)
{
    return (const struct window *)((const char *)memory - offsetof(struct window, memory));
}

static int request_vcpu_state(const struct window *window, uint32_t vcpu,
                              struct domprof_vcpu_state *state)
{
    struct domprof_request request = {
        .op = DOMPROF_OP_VCPU_STATE,
        .u.vcpu_state = {.domain = window->domain, .vcpu = vcpu},
    };
    const int result = ask(window, &request, nullptr, 0);

    *state = request.u.vcpu_state.state;
    return result;
}

static bool get_vcpu_state(const struct guest_memory *memory, uint32_t vcpu,
                           struct domprof_vcpu_state *state)
{
    return request_vcpu_state(window_of(memory), vcpu, state) == 0;
}

/* A failed request reads no bytes. */
static struct domprof_read request_read(const struct window *window, uint64_t root_frame,
                                        uint64_t guest_va, void *buffer, size_t size)
{
    struct domprof_request request = {
        .op = DOMPROF_OP_READ,
        .u.read = {.domain = window->domain, .root_frame = root_frame, .guest_va = guest_va},
    };

    ask(window, &request, buffer, size);
    return request.u.read;
}

static size_t read_memory(const struct guest_memory *memory, uint64_t root_frame, uint64_t guest_va,
                          void *buffer, size_t size)
{
    struct budget *budget = window_of(memory)->budget;
    size_t done = 0;

    if (!requests_left && budget && !budget_allows_work(budget))
        return GUEST_READ_REFUSED;
    while (done < size) {
        const size_t part = MIN(size - done, (size_t)DOMPROF_MAX_DATA_BYTES);
        const struct domprof_read read = request_read(window_of(memory), root_frame,
                                                      guest_va + done, (char *)buffer + done, part);

        done += read.bytes_read;
        if (read.bytes_read < part)
            break;
    }
    return done;
}

static bool translate(const struct guest_memory *memory, uint64_t root_frame, uint64_t guest_va,
                      uint64_t *frame)
{
    char byte;
    const struct domprof_read read =
        request_read(window_of(memory), root_frame, guest_va, &byte, 1);

    *frame = read.last_frame;
    return read.bytes_read == 1;
}

void window_init(struct window *window, struct control *control,
                 const struct domprof_domain *domain, uint32_t vcpu_count)
{
    *window = (struct window){
        .memory = {.vcpu_count = vcpu_count,
                   .vcpu_state = get_vcpu_state,
                   .read = read_memory,
                   .translate = translate},
        .control = control,
        .domain = *domain,
    };
}

struct linux_kernel *window_learn(const struct window *window, GError **error)
{
    uint32_t left = BUDGET_LESSON_REQUESTS;
    struct linux_kernel *kernel = nullptr;

    requests_left = &left;
    if (window_check(window, error))
        kernel = linux_kernel_learn(&window->memory, error);
    requests_left = nullptr;

    if (!kernel && left == 0) {
        g_clear_error(error);
        (void)failure(error, "its kernel was not found in %u reads of its memory",
                      BUDGET_LESSON_REQUESTS);
    }
    return kernel;
}

bool window_check(const struct window *window, GError **error)
{
    struct domprof_vcpu_state state;

    switch (request_vcpu_state(window, 0, &state)) {
    case EOPNOTSUPP:
        return failure(error, "it is a 32-bit PV guest, or has nestedhvm on");
    case ESRCH:
        return failure(error, "it ended before it could be read");
    default:
        return true;
    }
}
