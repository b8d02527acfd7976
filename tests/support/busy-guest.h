/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A made-up guest with one of everything that the agent reads, for the fuzzers. */
#pragma once

#include "agent/user/programs.h"
#include "tests/support/fuzz-damage.h"

#define BUSY_BPF_VA  UINT64_C(0xffffffffc8000000)
#define BUSY_MODULES 3

/* An address in user code, with what the sampler would say of it. */
struct busy_place {
    uint64_t ip;
    struct domprof_code_page page;
};

struct busy_guest {
    struct damage kernel_damage; /* Reaches what is read when the kernel is learned, */
    struct damage user_damage;   /* and what is read for processes. */
    struct fake_linux *guest;
    struct linux_kernel *kernel; /* Learned from the undamaged guest. */
    struct user_task task;
    struct domprof_object cgroup;
    struct busy_place places[7];
};

/* It is never freed. */
void busy_guest_init(struct busy_guest *busy, enum fake_kallsyms_layout layout);
