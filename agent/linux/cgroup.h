/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "agent/linux/reader.h"

/* As linux_kernel_cgroup_path(). The reader's budget is set here. */
char *cgroup_read_path(struct kernel_reader *reader, const struct domprof_object *cgroup);
