/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/limited-call.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <xen/hypfs.h>
#include <xen/sys/privcmd.h>

#include <domprof-control.h>

/* Its pages stay where Xen can read them. libxencall cannot place them. */
#define HYPERCALL_MEMORY "/dev/xen/hypercall"

struct arguments {
    privcmd_hypercall_t call;
    char path[sizeof(DOMPROF_CONTROL_PATH)];
};

const unsigned long limited_call_ioctl = IOCTL_PRIVCMD_HYPERCALL;

void *limited_call_prepare(const struct xen *xen, GError **error)
{
    const size_t size = LIMITED_CALL_END_VA - LIMITED_CALL_VA;
    void *buffer = xencall_alloc_buffer(xen->call, DOMPROF_LIMITED_BYTES);
    const int fd = buffer ? open(HYPERCALL_MEMORY, O_RDWR | O_CLOEXEC) : -1;
    struct arguments *arguments = fd < 0
                                      ? MAP_FAILED
                                      : mmap((void *)LIMITED_CALL_VA, size, PROT_READ | PROT_WRITE,
                                             MAP_SHARED | MAP_FIXED_NOREPLACE, fd, 0);

    if (arguments != MAP_FAILED)
        *arguments = (struct arguments){
            .call = {.op = __HYPERVISOR_hypfs_op,
                     .arg = {XEN_HYPFS_OP_write_contents, (uintptr_t)arguments->path,
                             sizeof(arguments->path), (uintptr_t)buffer, DOMPROF_LIMITED_BYTES}},
            .path = DOMPROF_CONTROL_PATH,
        };

    const bool ok =
        ((uintptr_t)arguments == LIMITED_CALL_VA && mprotect(arguments, size, PROT_READ) == 0) ||
        failure(error, "cannot map a page of " HYPERCALL_MEMORY ": %s", g_strerror(errno));

    if (fd >= 0)
        close(fd);
    return ok ? buffer : nullptr;
}

int limited_call_make(int fd)
{
    return ioctl(fd, limited_call_ioctl, LIMITED_CALL_VA);
}
