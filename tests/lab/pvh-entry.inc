/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes a program a PVH kernel, which Xen enters at _start in 32-bit mode. */
        .section .note.Xen, "a", @note
        .long 4, 4, 18 /* XEN_ELFNOTE_PHYS32_ENTRY */
        .asciz "Xen"
        .long _start

        .text
        .code32
        .globl _start
