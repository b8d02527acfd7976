# SPDX-License-Identifier: GPL-2.0-or-later
"""What a payload holds, as binutils sees it, and which samplers are refused."""

import gzip
import re
import shutil
import unittest
import uuid

from support import (NAMES_FOR_UNWINDING, PACKAGE, PROLOGUE, BuilderTest, load_hook, output_of,
                     shipped)

from builder.image import OFFSET_MASK, Image

USES_LOCALS = load_hook('printk("%p %p %p\\n", lock, handlers, control);', r'''
extern char lock[] asm("\"common/hypfs.c#hypfs_lock\"");
extern char handlers[] asm("\"common/softirq.c#softirq_handlers\"");
extern char control[] asm("\"drivers/vpci/msix.c#control_read\"");
''')


def symbols(payload, selection):
    return output_of("nm", "--just-symbols", selection, payload).split()


def build_ids(path):
    """{section: build-id}"""
    notes = output_of("readelf", "--notes", path)
    return dict(re.findall(r"found in: (\S+).*?Build ID: (\w+)", notes, re.DOTALL))


class Contents(BuilderTest):
    def assert_built_for(self, payload, xen_id):
        self.assertEqual(payload, self.out / f"{xen_id}.livepatch")
        notes = build_ids(payload)
        self.assertEqual(notes[".livepatch.depends"], xen_id)
        self.assertEqual(notes[".livepatch.xen_depends"], xen_id)
        self.assertNotEqual(notes[".note.gnu.build-id"], xen_id)

    def test_gz_and_plain_elf_give_one_payload_named_by_build_id(self):
        elf = self.folder / "xen.elf"
        elf.write_bytes(gzip.decompress(shipped(".gz").read_bytes()))
        payload = self.build("--package", PACKAGE)
        self.assert_built_for(payload, build_ids(elf)[".note"])
        self.assertEqual(self.build("--xen", elf, "--config", shipped(".config")), payload)

    def test_efi_has_its_own_build_id(self):
        guid = re.search(r"RSDS signature (\w+)", output_of("objdump", "-p", shipped(".efi")))[1]
        self.assert_built_for(self.build("--xen", shipped(".efi")), uuid.UUID(guid).bytes_le.hex())

    def test_local_names_are_spelled_as_in_each_image(self):
        self.write("main.c", USES_LOCALS)
        for suffix, softirq in ((".gz", "common/softirq.c"), (".efi", "common/softirq")):
            imports = symbols(self.build("--xen", shipped(suffix)), "--undefined-only")
            self.assertEqual([name for name in imports if "#" in name],
                             ["common/hypfs.c#hypfs_lock", f"{softirq}#softirq_handlers",
                              "drivers/vpci/msix.c#control_read"])

    def test_all_of_our_symbols_get_the_prefix_and_none_of_xens(self):
        self.write("main.c", load_hook('printk("%s %d\\n", __func__, helper());',
                                       "int helper(void);"))
        self.write("other.c", "static volatile int printk; int domprof_named;\n"
                              "int helper(void) { return printk + domprof_named; }\n")
        payload = self.build("--package", PACKAGE)
        defined = symbols(payload, "--defined-only")
        self.assertEqual([name for name in defined if not name.startswith("domprof_")], [])
        self.assertLessEqual({"domprof_helper", "domprof_printk", "domprof_named"}, set(defined))
        imports = symbols(payload, "--undefined-only")
        self.assertEqual([name for name in imports if "thunk" not in name], ["printk"])

    def test_one_text_section_and_no_debug_info(self):
        headers = output_of("readelf", "-SW", self.build("--package", PACKAGE))
        self.assertIn(".livepatch.hooks.load", headers)
        self.assertNotRegex(headers, r"\.debug|\.text\.load|\.livepatch\.funcs")

    def test_frames_cover_xen_and_the_sampler(self):
        for suffix in (".gz", ".efi"):
            payload = self.build("--xen", shipped(suffix))
            frames = payload.with_suffix(".frames")
            self.assertEqual(build_ids(frames)[".note.gnu.build-id"],
                             build_ids(payload)[".note.gnu.build-id"])
            value_of = {name: int(value, 16) for value, _, name in
                        map(str.split, output_of("nm", frames).splitlines()) if int(value, 16)}
            table = output_of("readelf", "--debug-dump=frames", frames)
            starts = {int(start, 16) for start in re.findall(r"FDE .* pc=(\w+)", table)}
            self.assertLessEqual({value_of["do_softirq"], value_of["domprof_load"]}, starts)
            self.assertEqual(value_of["do_softirq"] & OFFSET_MASK,
                             Image(shipped(suffix)).offset_of["do_softirq"])
            self.assertLessEqual(NAMES_FOR_UNWINDING, set(value_of))

    def test_only_a_change_gives_a_new_payload(self):
        header = self.share / "include/number.h"
        header.write_text("#define NUMBER 1\n")
        self.write("main.c", load_hook('printk("%d\\n", NUMBER);', "#include <number.h>"))
        payload = self.build("--package", PACKAGE)
        first_inode, first_ids = payload.stat().st_ino, build_ids(payload)
        self.assertEqual(self.build("--package", PACKAGE).stat().st_ino, first_inode)
        header.write_text("#define NUMBER 2\n")
        self.assertNotEqual(build_ids(self.build("--package", PACKAGE)), first_ids)

    def test_nothing_is_written_beside_the_builder(self):
        before = sorted(self.share.rglob("*"))
        self.build("--package", PACKAGE)
        self.assertEqual(sorted(self.share.rglob("*")), before)

    @unittest.skipUnless(shutil.which("clang-tidy-22"), "needs clang-tidy-22")
    def test_clang_tidy_sees_our_faults_and_not_xens(self):
        self.write("main.c", PROLOGUE + "#define TWICE(x) x * 2\n")
        self.build("--package", PACKAGE, "--compile-commands",
                   self.folder / "compile_commands.json")
        report = output_of("clang-tidy-22", "-p", self.folder, "--header-filter=.*",
                           "--checks=-*,bugprone-macro-parentheses", self.sampler / "main.c")
        findings = [line for line in report.splitlines() if re.search("warning:|error:", line)]
        self.assertTrue(findings)
        self.assertEqual([line for line in findings if "main.c" not in line], [])


class RefusedSamplers(BuilderTest):
    def refuse(self, pattern, text):
        self.write("main.c", text)
        for suffix in (".gz", ".efi"):
            self.assert_refused(pattern, "--xen", shipped(suffix))

    def test_init_function(self):
        self.refuse("register_cpu_notifier, which is __init",
                    load_hook("register_cpu_notifier(NULL);", "#include <xen/cpu.h>"))

    def test_init_data(self):
        self.refuse("opt_nosmp, which is __init", load_hook(
            'printk("%d\\n", nosmp);', r'extern bool nosmp asm("\"arch/x86/setup.c#opt_nosmp\"");'))

    def test_unknown_symbol(self):
        self.refuse("absent, which is not in", load_hook("absent();", "void absent(void);"))

    def test_local_symbol_of_another_file(self):
        self.refuse("softirq_handlers, which is not in",
                    USES_LOCALS.replace("softirq.c#", "softirq2.c#"))

    def test_per_cpu_variable(self):
        self.refuse("main.c has per-CPU variables",
                    load_hook("this_cpu(count)++;", "DEFINE_PER_CPU(int, count);"))

    def test_replaced_function(self):
        self.refuse("replaces a function", load_hook(
            "", 'struct livepatch_func __section(".livepatch.funcs") patch = {.name = "x"};'))

    def test_warning(self):
        self.refuse("unused variable", load_hook("int unused;"))
