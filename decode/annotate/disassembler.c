/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/annotate/disassembler.h"

#include "decode/symbols/demangle.h"

#include <inttypes.h>

/* bfd.h refuses a program that has not named itself. */
#define PACKAGE "domprof"
#include <dis-asm.h>

#define MAX_INSTRUCTION_BYTES 15

struct disassembler {
    struct binary *binary;
    disassembler_ftype decode;
    disassemble_info info;
    GString *text;
};

G_GNUC_PRINTF(2, 3) static int print_plain(void *text, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_string_append_vprintf(text, format, arguments);
    va_end(arguments);
    return 0;
}

G_GNUC_PRINTF(3, 4)
static int print_styled(void *text, enum disassembler_style, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_string_append_vprintf(text, format, arguments);
    va_end(arguments);
    return 0;
}

static void print_address(bfd_vma address, disassemble_info *info)
{
    struct disassembler *state = info->application_data;
    uint64_t start;
    const char *name = binary_symbol(state->binary, address, &start);

    g_string_append_printf(state->text, "%" PRIx64, (uint64_t)address);
    if (!name)
        return;

    g_autofree char *plain = demangle(name);

    if (address == start)
        g_string_append_printf(state->text, " <%s>", plain);
    else
        g_string_append_printf(state->text, " <%s+0x%" PRIx64 ">", plain,
                               (uint64_t)address - start);
}

struct disassembler *disassembler_new(struct binary *binary)
{
    GElf_Ehdr header;

    if (!binary->code_file || !gelf_getehdr(binary->code_file->elf, &header) ||
        (header.e_machine != EM_X86_64 && header.e_machine != EM_386))
        return nullptr;

    struct disassembler *state = g_new0(struct disassembler, 1);
    disassemble_info *info = &state->info;

    state->binary = binary;
    state->text = g_string_new(nullptr);
    init_disassemble_info(info, state->text, print_plain, print_styled);
    info->arch = bfd_arch_i386;
    info->mach = header.e_machine == EM_X86_64 ? bfd_mach_x86_64 : bfd_mach_i386_i386;
    info->application_data = state;
    info->print_address_func = print_address;
    disassemble_init_for_target(info);
    state->decode = disassembler(info->arch, false, info->mach, nullptr);
    if (!state->decode)
        g_clear_pointer(&state, disassembler_free);
    return state;
}

const char *disassembler_decode(struct disassembler *state, uint64_t address, size_t *size)
{
    uint8_t bytes[MAX_INSTRUCTION_BYTES];

    state->info.buffer = bytes;
    state->info.buffer_vma = address;
    state->info.buffer_length = binary_read(state->binary, address, bytes, sizeof(bytes));
    g_string_truncate(state->text, 0);

    const int decoded = state->info.buffer_length ? state->decode(address, &state->info) : 0;

    state->info.buffer = nullptr;
    *size = MAX(decoded, 0);
    return decoded > 0 ? g_strchomp(state->text->str) : nullptr;
}

void disassembler_free(struct disassembler *state)
{
    if (!state)
        return;
    disassemble_free_target(&state->info);
    g_string_free(state->text, TRUE);
    g_free(state);
}
