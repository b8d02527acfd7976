/* SPDX-License-Identifier: GPL-2.0-or-later */
/* In any domain, asks the sampler to close its session, and prints Xen's answer. */
#include <err.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <xencall.h>
#include <xenctrl.h>

#include <xen/hypfs.h>

#include <domprof-control.h>

struct call_buffer {
    char path[16];
    struct domprof_request request;
};

int main(void)
{
    xencall_handle *call = xencall_open(nullptr, 0);
    struct call_buffer *buffer = call ? xencall_alloc_buffer(call, sizeof(*buffer)) : nullptr;
    int result;

    /* Otherwise a refusal could be the guest kernel's, and say nothing of Xen. */
    if (!buffer || xencall2(call, __HYPERVISOR_xen_version, XENVER_version, 0) <= 0)
        err(1, "no hypercall gets through");

    *buffer = (struct call_buffer){DOMPROF_CONTROL_PATH,
                                   {.abi_version = DOMPROF_ABI_VERSION, .op = DOMPROF_OP_CLOSE}};
    result = xencall5(call, __HYPERVISOR_hypfs_op, XEN_HYPFS_OP_write_contents,
                      (uintptr_t)buffer->path, sizeof(DOMPROF_CONTROL_PATH),
                      (uintptr_t)&buffer->request, sizeof(buffer->request));
    printf("answer: %s\n", result == 0 ? "accepted" : strerrorname_np(errno));
    return 0;
}
