/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For programs in the lab's dom0 that look into a domain. Each function exits on failure. */
#pragma once

#include "agent/sampler.h"
#include "agent/window.h"

void lab_open_window(struct window *window, const struct sampler *sampler, uint32_t domid);

/* A frame as the guest's page tables number it, mapped for writing until the program ends. */
void *lab_map_frame(const struct xen *xen, uint32_t domid, uint64_t frame);

struct linux_kernel *lab_learn_kernel(const struct window *window);
