/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tests/support/lab-domain.h"

#include <err.h>
#include <string.h>
#include <sys/mman.h>

void lab_open_window(struct window *window, const struct sampler *sampler, uint32_t domid)
{
    struct domprof_domain domain = {.domid = domid};
    xc_domaininfo_t info;

    if (xc_domain_getinfolist(sampler->xen->ctrl, domid, 1, &info) != 1 || info.domain != domid)
        errx(1, "there is no domain %u", domid);
    memcpy(domain.uuid, info.handle, sizeof(domain.uuid));
    window_init(window, sampler->control, &domain, info.max_vcpu_id + 1);
}

void *lab_map_frame(const struct xen *xen, uint32_t domid, uint64_t frame)
{
    void *page = xenforeignmemory_map(xen->memory, domid, PROT_READ | PROT_WRITE, 1,
                                      &(xen_pfn_t){frame}, nullptr);

    if (!page)
        err(1, "cannot map a frame of domain %u", domid);
    return page;
}

struct linux_kernel *lab_learn_kernel(const struct window *window)
{
    GError *error = nullptr;
    struct linux_kernel *kernel = window_learn(window, &error);

    if (!kernel || !linux_kernel_recipe(kernel, &error))
        errx(1, "domain %u: %s", window->domain.domid, error->message);
    return kernel;
}
