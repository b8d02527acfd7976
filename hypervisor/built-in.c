/* SPDX-License-Identifier: GPL-2.0-only */
/* The sampler as a part of Xen. It hooks nothing until a session is opened. */
#include <xen/init.h>

#include "control.h"
#include "entry.h"

/* `build-payload --built-in` reads this for the frames file. */
/* NOLINTNEXTLINE(misc-use-internal-linkage) */
const uint32_t cpu_info_bytes = sizeof(struct cpu_info);

static int __init cf_check init(void)
{
    entry_init();
    control_hook();

    return 0;
}
__initcall(init);
