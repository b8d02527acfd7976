/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A live patch that replaces a function, as a security patch does: Xen's version then ends in
 * "-patched". Whoever loads it first puts Xen's build-id in place of each run of 0xdd.
 */
        .macro build_id section, byte
        .section \section, "a", @note
        .balign 4
        .long 4, 20, 3
        .asciz "GNU"
        .fill 20, 1, \byte
        .endm

        build_id .note.gnu.build-id, 0x11
        build_id .livepatch.depends, 0xdd
        build_id .livepatch.xen_depends, 0xdd

        .text
patched_extra_version:
        lea .Lversion(%rip), %rax
        ret
.Lend:

        .section .rodata
.Lversion:
        .asciz "-patched"
.Lname:
        .asciz "xen_extra_version"

        /* A struct livepatch_func. Xen finds the old function by its name. */
        .section .livepatch.funcs, "aw"
        .balign 8
        .quad .Lname, patched_extra_version, 0
        .long .Lend - patched_extra_version
        .long 9 /* Of the old function: room for an ENDBR64 and a jump. */
        .byte 2 /* The version of this layout. */
        .fill 39 + 32
