/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A PVH kernel in long mode. All of its upper half goes through one page table whose
 * entries point at that table, and it changes its system call entry for ever.
 * It maps a page that dom0 grants; read-tables.c has the other half of the mailbox.
 */
#define ROOT    0x400000
#define LEVEL_3 (ROOT + 0x1000)
#define LEVEL_2 (ROOT + 0x2000)
#define LOOP    (ROOT + 0x3000)
#define MAILBOX (ROOT + 0x4000) /* A struct gnttab_map_grant_ref, then a word of that page. */

#define TABLE 0x03 /* Present and writable. */
#define LARGE 0x83

#define EFER  0xc0000080
#define LSTAR 0xc0000082
#define HYPERCALL_GRANT_TABLE_OP 20

#include "../pvh-entry.inc"

_start: cld
        xor %eax, %eax
        mov $ROOT, %edi
        mov $(5 * 1024), %ecx
        rep stosl

        mov $512, %ecx
1:      movl $(LOOP + TABLE), LOOP - 8(, %ecx, 8)
        movl $(LOOP + TABLE), ROOT - 8(, %ecx, 8)
        loop 1b
        movl $(LEVEL_3 + TABLE), ROOT
        movl $(LEVEL_2 + TABLE), LEVEL_3

        /* The first 128 MiB map to themselves. Half of that is RAM. */
        mov $LARGE, %eax
2:      mov %eax, LEVEL_2(, %ecx, 8)
        add $0x200000, %eax
        inc %ecx
        cmp $64, %ecx
        jb 2b

        mov $ROOT, %eax
        mov %eax, %cr3
        mov $0x20, %eax /* PAE */
        mov %eax, %cr4
        mov $EFER, %ecx
        rdmsr
        or $0x101, %eax /* LME and SCE */
        wrmsr
        mov $0x80000011, %eax /* PG, ET and PE */
        mov %eax, %cr0
        lgdt gdtr
        ljmp $8, $wide

        .code64
wide:   mov $0x81000000, %ebp
        mov $MAILBOX, %ebx
again:  add $0x40, %bp
        mov $LSTAR, %ecx
        mov %ebp, %eax
        mov $-1, %edx
        wrmsr
        mov $100000, %ecx
3:      loop 3b

        cmpq $0, (%rbx) /* Where to map, which dom0 writes last. */
        je again
        mov $HYPERCALL_GRANT_TABLE_OP, %eax
        xor %edi, %edi /* GNTTABOP_map_grant_ref */
        mov %rbx, %rsi
        mov $1, %edx
        vmmcall
        mov (%rbx), %rax
        mov (%rax), %rax
        movq $0, (%rbx)
        mov %rax, 32(%rbx)
        jmp again

        .balign 8
gdt:    .quad 0, 0x00af9b000000ffff /* 64-bit code. */
gdtr:   .word 15
        .long gdt
