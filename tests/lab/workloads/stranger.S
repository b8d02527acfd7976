/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A PVH kernel that is not Linux: it spins in 32-bit mode, without paging. */
        .section .note.Xen, "a", @note
        .long 4, 4, 18 /* XEN_ELFNOTE_PHYS32_ENTRY */
        .asciz "Xen"
        .long _start

        .text
        .code32
        .globl _start
_start: jmp _start
