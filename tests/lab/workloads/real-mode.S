/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A PVH kernel that drops to real mode, and spins at address 0x8020. */
#define LOW 0x8000

#include "../pvh-entry.inc"

_start: mov $low, %esi
        mov $LOW, %edi
        mov $(low_end - low), %ecx
        cld
        rep movsb
        lgdt gdtr
        ljmp $8, $LOW

        .code16
low:    mov %cr0, %eax
        and $~1, %al
        mov %eax, %cr0
        ljmp $0, $(LOW + 0x20)
        .org low + 0x20
1:      jmp 1b
low_end:

        .balign 8
gdt:    .quad 0, 0x00009b000000ffff /* 16-bit code. */
gdtr:   .word 15
        .long gdt
