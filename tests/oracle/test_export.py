# SPDX-License-Identifier: GPL-2.0-or-later
"""Opens each export with the tool that it is for, and compares that with `domprof script`."""

import gzip
import html
import json
import os
import pty
import re
import shutil
import subprocess
import unittest
from collections import Counter
from pathlib import Path

import made_recording as made
from made_recording import KERNEL, USER, XEN
from timed_recording import (EXAMPLE, HOSTILE, KERNEL_BASE, PERIOD_NS, READERS, TimedRecording,
                             hostile_recording, pprof, pprof_stacks)

FLAMEGRAPH = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
PROFILER_CLI = READERS / "node_modules/.bin/profiler-cli"

INLINING = """\
static inline __attribute__((always_inline)) void inner(volatile int *p)
{
    *p = 1;
}
void outer(volatile int *p) { inner(p); }
"""


def name_of(frame):
    return ("xen`" if frame["mode"] in ("xen", "idle") else "") + frame["sym"]


class ExportTest(made.FolderTest):
    def setUp(self):
        super().setUp()
        shutil.copy(EXAMPLE, self.folder / "domprof.data")

    def samples(self, options="-e timer"):
        return [json.loads(line)
                for line in self.output(f"domprof script --format json {options}").splitlines()]

    def expected(self, keys, options="-e timer", weigh=lambda sample: sample["period"]):
        sums = Counter()
        for sample in self.samples(options):
            sums[*(str(sample[key]) for key in keys), *map(name_of, sample["stack"])] += weigh(sample)
        return sums

    def save_with_program(self):
        """One sample in `inner`, inlined into `outer` of a real library."""
        (self.folder / "a.c").write_text(INLINING)
        self.run_shell("gcc -O2 -g -fcf-protection=none -shared -Wl,--build-id=0x" + "ab" * 20 +
                       " -o a.so a.c")
        offset = int(re.search(r"(\w+) T outer", self.output("nm a.so"))[1], 16)
        recording = TimedRecording()
        image = recording.image(str(self.folder / "a.so"), "ab" * 20)
        recording.sample(recording.task("web", "a"),
                         recording.location(USER, image, offset, base=0x7f0000000000))
        self.save(recording)


class Files(ExportTest):
    def test_the_ending_tells_the_format(self):
        starts = {"a.pb.gz": b"\x1f\x8b", "A.PPROF": b"\x1f\x8b", "a.folded": b"web;",
                  "a.json": b"{", "a.json.gz": b"\x1f\x8b", "perf.data": b"PERFILE2",
                  "a.html": b"<"}
        for name, start in starts.items():
            with self.subTest(name):
                self.run_shell(f"domprof export -o {name}")
                self.assertTrue((self.folder / name).read_bytes().startswith(start))
                self.assertEqual((self.folder / name).stat().st_mode & 0o777, 0o600)

    def test_a_pipe_gets_the_same_bytes(self):
        for name in "pprof", "folded", "firefox", "perf":
            self.run_shell(f"domprof export --format {name} -o out; "
                           f"domprof export --format {name} -o - | cmp - out")

    def test_mistakes_are_refused(self):
        self.run_shell("ln domprof.data hard.json; ln -s elsewhere soft.json")
        for options, words in {
            "": "name the file", "-o a.txt": "add --format", "-o -": "add --format",
            "-o a --format svg": "not 'svg'", "-o a.perf.gz": "gzipped",
            "-o a.perf --inline": "--inline", "-o domprof.data --format perf": "is a recording",
            "-o hard.json": "is a recording", "-o soft.json": "symbolic link",
        }.items():
            self.assertIn(words, self.run_shell(f"domprof export {options}", 2).stderr)
        self.assertEqual((self.folder / "domprof.data").read_bytes(), EXAMPLE.read_bytes())

    def test_a_terminal_gets_no_binary(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        result = subprocess.run([made.DOMPROF, "export", "--format=pprof", "-o-"], cwd=self.folder,
                                stdout=theirs, stderr=subprocess.PIPE, text=True, check=False)
        self.assertEqual(result.returncode, 2)
        self.assertIn("is a terminal", result.stderr)

    def test_a_failure_keeps_the_old_file(self):
        for name in "a.json", "a.json.gz", "a.pprof", "a.perf":
            (self.folder / name).write_text("old")
            self.run_shell(f"domprof export -o {name} --domain nobody", 1)
            self.assertIn("too large",
                          self.run_shell(f"ulimit -f 0; domprof export -o {name}", 1).stderr)
            self.assertEqual((self.folder / name).read_text(), "old")
        self.assertEqual(list(self.folder.glob(".domprof*")), [])


@unittest.skipUnless(shutil.which("go"), "Go is not installed")
class Pprof(ExportTest):
    def export(self, options=""):
        self.run_shell(f"domprof export -o a.pprof {options}")
        return self.folder / "a.pprof"

    def test_stacks_labels_and_weights(self):
        keys = "domain", "vcpu", "comm", "mode"
        self.assertEqual(pprof_stacks(self.export(), keys), self.expected(keys))
        self.assertEqual(pprof_stacks(self.export(), keys, "samples"),
                         self.expected(keys, weigh=lambda sample: 1))
        raw = pprof(self.export(), "-raw")
        self.assertIn("samples/count cpu/nanoseconds", raw)
        self.assertIn("/usr/sbin/nginx c0ffee [FN]", raw)

    def test_filters_and_events(self):
        options = "--domain web --time 0.2,0.65"
        self.assertEqual(pprof_stacks(self.export(options)),
                         self.expected((), "-e timer " + options))
        self.assertEqual(pprof_stacks(self.export("-e ibs_op"), value="ibs_op"),
                         self.expected((), "-e ibs_op"))

    def test_hosts_stay_apart(self):
        (self.folder / "fleet").mkdir()
        for count, host in enumerate(["xen1", "xen2"], 1):
            recording = TimedRecording(host=host)
            recording.sample(recording.task("web", "a"), recording.function(USER, "f", 0),
                             count=count)
            recording.save(self.folder / f"fleet/{host}.data")
        self.assertEqual(pprof_stacks(self.export("-i fleet"), ["host"], "samples"),
                         {("xen1", "f"): 1, ("xen2", "f"): 2})
        self.assertIn("xen2/web/a 42", self.output("domprof export -i fleet --format firefox -o -"))
        self.assertIn("one machine", self.run_shell("domprof export -i fleet -o a.perf", 1).stderr)

    def test_lines_and_inlined_functions(self):
        self.save_with_program()
        self.assertRegex(pprof(self.export("--lines --inline"), "-traces", "-lines"),
                         r"1ms   inner \S+/a\.c:3 \(inline\)\n +outer \S+/a\.c:5\n-")

    def test_names_stay_text(self):
        self.save(hostile_recording())
        self.assertEqual(pprof_stacks(self.export(), ["domain", "comm"]),
                         {(text,) * 3: PERIOD_NS for text in HOSTILE.values()})


@unittest.skipUnless(FLAMEGRAPH.exists(), "flamegraph.pl is not installed")
class Folded(ExportTest):
    def boxes(self):
        result = self.run_shell(f"domprof export --format folded -o - | perl {FLAMEGRAPH}")
        self.assertEqual(result.stderr, "")
        sums = Counter()
        for name, count in re.findall(r"<title>(.*) \(([\d,]+) samples", result.stdout):
            sums[html.unescape(name).removesuffix("_[k]")] += int(count.replace(",", ""))
        return sums

    def test_totals(self):
        expected = Counter()
        for path, weight in self.expected(["domain", "comm"]).items():
            for name in "all", *path:
                expected[name] += weight
        self.assertEqual(self.boxes(), expected)
        self.assertIn("web;nginx;main;sys_read_[k];xen`do_mmu_[k] 10000000\n",
                      self.output("domprof export --format folded -o -"))

    def test_names_stay_text(self):
        self.save(hostile_recording())
        escaped = {'a;b "c" 12': r'a\x3bb "c"\x2012', "fake_[k]": r"fake_\x5bk]",
                   "</script>": "(/script)"}  # The last is flamegraph.pl's doing.
        self.assertEqual(self.boxes(), {"all": len(HOSTILE) * PERIOD_NS} | {
            escaped.get(text, text): 3 * PERIOD_NS for text in HOSTILE.values()})


class Firefox(ExportTest):
    def export(self, options=""):
        self.run_shell(f"domprof export -o a.json.gz {options}")
        return json.loads(gzip.decompress((self.folder / "a.json.gz").read_bytes()))

    def ask(self, question):
        return json.loads(self.output(f"{PROFILER_CLI} {question} --json"))

    def load(self):
        if not PROFILER_CLI.exists():
            self.skipTest("the Firefox Profiler's profiler-cli is not installed")
        self.run_shell(f"{PROFILER_CLI} load a.json.gz")
        self.addCleanup(self.run_shell, f"{PROFILER_CLI} stop")
        return self.ask("thread list")["threads"]

    def test_the_profiler_has_the_same_totals(self):
        self.export()
        threads = self.load()
        found = Counter()
        modes = Counter()
        for thread in threads:
            summary = self.ask(f"thread samples --include-idle --thread {thread['threadHandle']}")
            for function in summary["topFunctionsBySelf"]:
                name = function["name"].split("!")[-1]
                found[thread["name"].split("/")[0], name] += function["selfSamples"]
            for category in summary["categoryBreakdown"]["categories"]:
                modes[category["name"]] += category["samples"]
        expected = Counter()
        for sample in self.samples():
            expected[sample["domain"], sample["sym"]] += sample["period"] // PERIOD_NS
        self.assertEqual(+found, expected)
        self.assertEqual(+modes, {"User": 45, "Kernel": 40, "Xen": 15, "Idle": 8, "Other": 2})
        self.assertEqual(sum(thread["markerCount"] for thread in threads), 2)

    def test_guests_with_one_pid_stay_apart_and_their_names_text(self):
        self.save(hostile_recording())
        self.export()
        threads = self.load()
        self.assertCountEqual([thread["name"] for thread in threads],
                              [f"{text}/{text} 42" for text in HOSTILE.values()])
        for key in "pid", "tid":
            self.assertEqual(len({thread[key] for thread in threads}), len(HOSTILE))

    def test_a_span_without_samples_loads(self):
        self.export("--time 1.5,")
        self.assertEqual(len(self.load()), 1)

    def test_times_losses_and_partial_weights(self):
        threads = self.export()["threads"]
        self.assertEqual(sorted(time for thread in threads for time in thread["samples"]["time"]),
                         [sample["time_ns"] / 1e6 for sample in self.samples()])
        self.assertEqual([loss["count"] for loss in threads[-1]["markers"]["data"]], [3, 4])
        recording = TimedRecording()
        recording.sample(recording.task("web", "a"), recording.function(USER, "f", 0),
                         period=PERIOD_NS * 5 // 4)
        self.save(recording)
        self.assertEqual(self.export()["threads"][0]["samples"]["weight"], [1.25])

    def test_lines(self):
        self.save_with_program()
        frames = self.export("--lines --inline")["shared"]["frameTable"]
        self.assertEqual((frames["line"], frames["inlineDepth"]), ([5, 3], [0, 1]))


@unittest.skipUnless(shutil.which("perf"), "perf is not installed")
class Perf(ExportTest):
    def perf(self, command):
        return self.output(f"domprof export -o perf.data; perf {command}")

    def leaves(self):
        text = self.perf("script -G -F comm,ip,sym")
        return [re.fullmatch(r" *(.*?) +[0-9a-f]+ (\S+)", line).groups()
                for line in text.splitlines()]

    def test_totals(self):
        report = self.perf("report --stdio --no-children -g none -s comm -F period,sample,comm")
        found = Counter()
        for period, count, comm in re.findall(r"^ +(\d+) +(\d+)  (\S+)", report, re.M):
            found.update({(comm, "period"): int(period), (comm, "count"): int(count)})
        expected = Counter()
        for sample in self.samples(""):
            comm = f"{sample['domain']}/{sample['comm']}"
            expected.update({(comm, "period"): sample["period"], (comm, "count"): 1})
        self.assertEqual(found, expected)
        self.assertIn("Total Lost Samples: 8", report)
        self.assertRegex(self.perf("script"), r"xen`do_mmu\+0x8 .*\n.* sys_read\+0x10 .*\n.*nginx")

    def test_guests_that_share_addresses_keep_their_own_names(self):
        recording = TimedRecording()
        guests = [
            (recording.task("a", "t"), recording.function(KERNEL, "in_a", 0x100)),
            (recording.task("b", "t"), recording.function(KERNEL, "in_b", 0x102)),
            (recording.task("c", "t"), recording.location(KERNEL, 0, 0, base=KERNEL_BASE + 0x104)),
            (recording.task("d", "t"), recording.function(XEN, "in_a", 0x100)),
        ]
        order = [0, 1, 0, 2, 1, 3, 2, 0, 0] * 3
        for index in order:
            recording.sample(*guests[index])
        self.save(recording)
        names = [("a/t", "in_a"), ("b/t", "in_b"), ("c/t", made.UNKNOWN), ("d/t", "xen`in_a")]
        self.assertEqual(self.leaves(), [names[index] for index in order])
        self.assertRegex(self.perf("report --stdio --no-children -g none -s sym -F sample,sym"),
                         r" 12  \[k\] in_a\s+6  ")
        self.run_shell("domprof import perf.data -o back.data")
        self.assertEqual(self.counts("mode,sym", "-i back.data"), self.counts("mode,sym"))

    def test_programs_are_named_only_from_the_recorded_file(self):
        self.save_with_program()
        self.assertEqual(self.leaves(), [("web/a", "outer")])
        offset = int(self.samples("")[0]["ip"], 16) % 0x100000
        for build_id in None, "cd" * 20:
            recording = TimedRecording()
            image = recording.image(str(self.folder / "a.so"), build_id)
            recording.sample(recording.task("web", "a"), recording.location(USER, image, offset))
            self.save(recording)
            self.assertEqual(self.leaves(), [("web/a", made.UNKNOWN)])

    def test_perf_decodes_ibs(self):
        recording = TimedRecording(made.IBS_OP)
        load = (0x6186a, 0x400004, 77 << 16 | 5, 3, 321 << 32 | 0x60081, 0x7f001000, 0x9000, 0, 0, 0)
        recording.sample(recording.task("web", "a"), recording.function(USER, "f", 0), ibs=load)
        self.save(recording)
        dump = self.perf("report -D")
        for pattern in (r"IbsOpRip:\s+0+400004", r"TagToRetCtr +77", r"DcMissLat +321",
                        r"IbsDCLinAd:\s+0+7f001000", r"IbsDCPhysAd:\s+0+9000"):
            self.assertRegex(dump, pattern)
        self.run_shell("domprof import perf.data -o back.data")
        ours, back = self.samples("")[0], self.samples("-i back.data")[0]
        self.assertEqual(back["ibs"], ours["ibs"])

    def test_import_gives_the_samples_back(self):
        def essence(sample, comm):
            stack = [(frame["mode"].replace("idle", "xen"), frame["sym"])
                     if frame["mode"] in ("kernel", "xen", "idle") else frame["dso"]
                     for frame in sample["stack"]]
            return sample["time_ns"], sample["cpu"], sample["period"], comm, stack

        self.run_shell("domprof export -o perf.data -e timer; domprof import perf.data -o back.data")
        self.assertEqual([essence(sample, sample["comm"]) for sample in self.samples("-i back.data")],
                         [essence(sample, f"{sample['domain']}/{sample['comm']}")
                          for sample in self.samples()])

    def test_names_stay_text(self):
        self.save(hostile_recording())
        self.assertEqual([comm for comm, _ in self.leaves()],
                         [f"{text}/{text}" for text in HOSTILE.values()])
