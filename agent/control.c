/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/control.h"

#include <errno.h>
#include <string.h>

#include <xen/hypfs.h>

#include "agent/channel.h"
#include "agent/limited-call.h"

/* Both are in memory that Xen can read and write at any time. */
struct message {
    struct domprof_request request;
    uint8_t data[DOMPROF_MAX_DATA_BYTES];
};

struct call_buffer {
    char path[16];
    struct message message;
};

struct control {
    GMutex lock; /* Covers the buffer or message. */

    xencall_handle *call;
    struct call_buffer *buffer;

    /* The worker has these instead. */
    struct channel *broker;
    int privcmd_fd;
    struct message *limited;
};

struct control *control_open(const struct xen *xen, GError **error)
{
    struct call_buffer *buffer;
    struct control *control;

    if (xencall5(xen->call, __HYPERVISOR_hypfs_op, XEN_HYPFS_OP_get_version, 0, 0, 0, 0) < 0) {
        (void)failure(error, "this Xen has no hypfs, through which the sampler is driven; boot a "
                             "Xen built with CONFIG_HYPFS, such as Debian's");
        return nullptr;
    }
    buffer = xencall_alloc_buffer(xen->call, sizeof(*buffer));
    if (!buffer) {
        (void)failure(error, "cannot allocate a hypercall buffer: %s", g_strerror(errno));
        return nullptr;
    }
    g_strlcpy(buffer->path, DOMPROF_CONTROL_PATH, sizeof(buffer->path));

    control = g_new0(struct control, 1);
    control->call = xen->call;
    control->buffer = buffer;
    g_mutex_init(&control->lock);
    return control;
}

struct control *control_open_limited(const struct xen *xen, struct channel *broker, GError **error)
{
    const struct control control = {
        .broker = broker,
        .privcmd_fd = xencall_fd(xen->call),
        .limited = limited_call_prepare(xen, error),
    };

    return control.limited ? g_memdup2(&control, sizeof(control)) : nullptr;
}

void control_close(struct control *control)
{
    if (!control)
        return;
    if (control->buffer)
        xencall_free_buffer(control->call, control->buffer);
    g_mutex_clear(&control->lock);
    g_free(control);
}

static void take_reply(struct domprof_request *request, void *data, size_t data_size,
                       const struct domprof_request *reply, const void *reply_data)
{
    *request = *reply;
    if (request->op == DOMPROF_OP_READ)
        data_size = MIN(data_size, request->u.read.bytes_read);
    if (data_size > 0)
        memcpy(data, reply_data, data_size);
}

static int ask_broker(struct channel *broker, struct domprof_request *request, void *data,
                      size_t data_size)
{
    const struct errand errand = {.kind = ERRAND_CONTROL, .number = data_size, .request = *request};
    const struct answer *answer = channel_ask(broker, &errand, nullptr);
    const int result = answer->result;

    if (result == 0)
        take_reply(request, data, data_size, &answer->request, answer->bytes);
    channel_release(broker);
    return result;
}

static int call_sampler(struct control *control, struct domprof_request *request, void *data,
                        size_t data_size)
{
    struct message *message = control->limited ? control->limited : &control->buffer->message;
    int result;

    g_mutex_lock(&control->lock);
    message->request = *request;
    if (request->op == DOMPROF_OP_READ)
        message->request.u.read.bytes_read = data_size;
    result = control->limited
                 ? limited_call_make(control->privcmd_fd)
                 : xencall5(control->call, __HYPERVISOR_hypfs_op, XEN_HYPFS_OP_write_contents,
                            (uintptr_t)control->buffer->path, sizeof(DOMPROF_CONTROL_PATH),
                            (uintptr_t)message, sizeof(*request) + data_size);
    if (result < 0)
        result = errno;
    if (result == 0)
        take_reply(request, data, data_size, &message->request, message->data);
    g_mutex_unlock(&control->lock);
    return result;
}

static int admit(struct channel *broker, const struct domprof_domain *domain)
{
    return ask_broker(broker, &(struct domprof_request){.op = DOMPROF_OP_ADMIT, .u.admit = *domain},
                      nullptr, 0);
}

int control_call(struct control *control, struct domprof_request *request, void *data,
                 size_t data_size)
{
    const struct domprof_domain *domain;

    g_assert(data_size <= DOMPROF_MAX_DATA_BYTES);
    request->abi_version = DOMPROF_ABI_VERSION;
    if (!domprof_only_looks(request, &domain) && control->broker)
        return ask_broker(control->broker, request, data, data_size);

    const int result = call_sampler(control, request, data, data_size);

    if (result == EPERM && control->broker && domain && admit(control->broker, domain) == 0)
        return call_sampler(control, request, data, data_size);
    return result;
}

int control_command(struct control *control, uint32_t op)
{
    return control_call(control, &(struct domprof_request){.op = op}, nullptr, 0);
}
