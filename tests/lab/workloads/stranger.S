/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A PVH kernel that is not Linux: it spins in 32-bit mode, without paging. */
#include "../pvh-entry.inc"

_start: jmp _start
