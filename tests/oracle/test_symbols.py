# SPDX-License-Identifier: GPL-2.0-or-later
"""Holds the names, lines and instructions that reports add to those of addr2line and objdump."""

import json
import re

from made_recording import IBS_OP, KERNEL, UNKNOWN, USER, XEN, FolderTest, Recording

SOURCE = """volatile int sink;
static inline __attribute__((always_inline)) void inner(int n) { sink += n * n; /* \x1b[2J */ }
static inline __attribute__((always_inline)) void outer(int n) {
    for (int i = 0; i < n; i++)
        inner(i);
}
__attribute__((noinline)) void work(int n) {
    outer(n);
    sink = 7;
}
void _start(void) { for (;;) work(sink); }
"""
GUEST_PATH = "/guest/bin/app"
KERNEL_FLAGS = "-static -fno-pie -no-pie -Wl,-Ttext-segment=0x200000"


class Symbols(FolderTest):
    def build(self, name="app", flags=""):
        """Returns the build-id, and (address, file offset, text) of each instruction of work()."""
        (self.folder / "app.c").write_text(SOURCE)
        self.output(f"gcc -O2 -g -nostdlib -Wl,--build-id {flags} -o {name} app.c")
        listing = self.output(f"objdump -F --disassemble=work --no-show-raw-insn {name}")
        start, offset = re.search(r"(\w+) <\w+> \(File Offset: (\w+)\):", listing).groups()
        bias = int(start, 16) - int(offset, 16)
        return (re.search(r"Build ID: (\w+)", self.output(f"readelf -n {name}"))[1],
                [(int(address, 16), int(address, 16) - bias, text)
                 for address, text in re.findall(r"^ +(\w+):\t(.*)", listing, re.M)])

    def record(self, flags="", path=GUEST_PATH):
        """One unnamed sample on each instruction of work()."""
        build_id, code = self.build(flags=flags)
        recording = Recording()
        context, image = recording.context("web"), recording.image(path, build_id)
        for _, offset, _ in code:
            recording.sample(context, recording.location(USER, image, offset, base=0x7f0000000000))
        self.save(recording)
        return build_id, code

    def install(self):
        self.output(f"install -D app root{GUEST_PATH}")

    def test_symfs_by_path_and_by_build_id(self):
        for flags in "", "-static -no-pie", "-m32", "-Wl,-z,noseparate-code", "-fuse-ld=gold":
            with self.subTest(flags):
                build_id, code = self.record(flags)
                self.install()
                self.output(f"mkdir -p ids/.build-id/{build_id[:2]}; objcopy --only-keep-debug "
                            f"app ids/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
                self.assertEqual(self.counts("sym"), {UNKNOWN: len(code)})
                for folder in "root", "ids":
                    self.assertEqual(self.counts("symoff", f"--symfs {folder}"),
                                     {f"work+{address - code[0][0]:#x}": 1 for address, *_ in code})

    def test_another_build_id_is_refused(self):
        build_id, _ = self.record()
        other_id, _ = self.build(flags="-O1")
        self.install()
        result = self.run_shell("domprof report --symfs root")
        self.assertNotIn("work", result.stdout)
        self.assertRegex(result.stderr, f"{other_id}.*{build_id}")

    def test_recorded_paths_stay_under_symfs_and_are_plain_files(self):
        self.output("mkdir root; mkfifo root/fifo; ln -s /dev/zero root/zero")
        for path in "/../app", "../app", "/fifo", "/zero":
            _, code = self.record(path=path)
            self.assertEqual(self.counts("sym", "--symfs root"), {UNKNOWN: len(code)})

    def test_debuginfod_only_when_set(self):
        build_id, code = self.record()
        self.output(f"install -D app server/buildid/{build_id}/debuginfo")
        self.assertNotIn("debuginfod", self.run_shell("LD_DEBUG=libs domprof report").stderr)
        result = self.run_shell('DEBUGINFOD_URLS="file://$PWD/server" domprof report -s sym')
        if "install it" in result.stderr:
            self.skipTest("libdebuginfod is not installed")
        self.assertRegex(result.stdout, f" {len(code)} +work\n")

    def test_lines_and_inlined_functions_are_addr2lines(self):
        for flags in "", "-gdwarf-4 -gz", "-m32":
            _, code = self.record(flags)
            self.install()
            expected = [re.findall(r"(\w+)\n(\S+).*\n", self.output(f"addr2line -fie app {address:x}"))
                        for address, *_ in code]
            samples = map(json.loads,
                          self.output("domprof script --symfs root --inline --format json").splitlines())
            self.assertEqual([[(frame["sym"], frame["srcline"]) for frame in sample["stack"]]
                              for sample in samples], expected)
            self.assertEqual(set(self.counts("sym,srcline", "--symfs root")),
                             {f"work {levels[0][1]}" for levels in expected})
            children = self.counts("sym", "--symfs root --inline --children")
            self.assertEqual(children["work"], len(code))
            self.assertEqual(children["inner"], sum(len(levels) == 3 for levels in expected))

    def test_a_guests_file_names_that_domain_only(self):
        for bits in 32, 64:
            _, code = self.build("uni", f"-m{bits} {KERNEL_FLAGS}")
            self.output(r"(printf '\357\273\277'; nm -n uni) | sed 's/$/\r/' >System.map")
            recording = Recording()
            place = recording.location(KERNEL, 0, code[1][0])
            for domain in "uni", "other":
                recording.sample(recording.context(domain), place, place)
            self.save(recording)
            for option in "--vmlinux uni=uni", "--kallsyms uni=System.map":
                self.assertEqual(self.counts("domain,sym", f"{option} --children"),
                                 {"uni work": 1, f"other {UNKNOWN}": 1})
        self.assertIn("DOMAIN=", self.run_shell("domprof report --vmlinux uni", 1).stderr)
        self.assertIn("no line", self.run_shell("domprof report --kallsyms uni=app.c", 1).stderr)
        self.assertIn("ret", self.output("domprof annotate --vmlinux uni=uni work"))

    def test_kernel_and_xen_count_from_their_first_symbol(self):
        for mode, name, anchor, option in ((KERNEL, "[kernel]", "_text", "--vmlinux"),
                                           (XEN, "[xen]", "_stext", "--xen-syms")):
            flags = f"{KERNEL_FLAGS} -D_start={anchor} -e {anchor}"
            build_id, code = self.build("kernel", flags)
            other_id, _ = self.build("other", f"{flags} -O1")
            start = int(re.search(rf"(\w+) T {anchor}", self.output("nm kernel"))[1], 16)
            recording = Recording()
            recording.sample(recording.context("web"), recording.location(
                mode, recording.image(name, build_id), code[0][0] - start, base=0xffffffff9a000000))
            self.save(recording)
            self.assertEqual(self.counts("symoff", f"{option} kernel"), {"work+0x0": 1})
            self.assertRegex(self.run_shell(f"domprof report {option} other", 1).stderr,
                             f"{other_id}.*{build_id}")

    def test_instructions_are_objdumps(self):
        def words(text):
            return re.split("[<#]", text)[0].split()

        for flags in "", "-m32":
            _, code = self.record(flags)
            self.install()
            function, = json.loads(
                self.output("domprof annotate --symfs root --format json work"))["functions"]
            self.assertEqual([(int(line["address"], 16), words(line["instruction"]), line["samples"])
                              for line in function["instructions"]],
                             [(address, words(text), 1) for address, _, text in code])
        text = self.output("domprof annotate --symfs root work")
        self.assertRegex(text, r"# app.c:2 \(inlined inner\) .*sink \+= n \* n; /\* \\x1b\[2J")
        self.assertNotIn("\x1b", text)

    def test_annotate_tells_images_apart_and_shows_ibs(self):
        build_id, code = self.build()
        self.install()
        recording = Recording(IBS_OP)
        context, start = recording.context("web"), code[0][1]
        missing_load = (0, 0, 0, 0, 300 << 32 | 0x81, 0, 0, 0, 0, 0)
        for image_id, count in (build_id, 3), ("ab" * 20, 1):
            place = recording.location(USER, recording.image(GUEST_PATH, image_id), code[1][1],
                                       ("work", start))
            recording.sample(context, place, count=count, ibs=missing_load)
        self.save(recording)
        result = self.run_shell("domprof annotate --symfs root --format json work")
        found, missing = json.loads(result.stdout)["functions"]
        self.assertEqual([found["instructions"][1][name] for name in ("percent", "dc_miss", "lat_p50")],
                         [100, 3, 300])
        self.assertEqual(len(found["instructions"]), len(code))
        self.assertEqual([(line["offset"], line["samples"]) for line in missing["instructions"]],
                         [(hex(code[1][1] - start), 1)])
        self.assertRegex(result.stderr, f"{'ab' * 20}; .*--symfs")
        self.assertIn("no sym 'rest'", self.run_shell("domprof annotate rest", 1).stderr)
        self.assertIn("name a function", self.run_shell("domprof annotate", 2).stderr)
