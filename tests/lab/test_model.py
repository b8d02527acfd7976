# SPDX-License-Identifier: GPL-2.0-or-later
"""The lab's model of IBS and the counters, as Linux's drivers and perf see it, without Xen."""

import re
import shutil
import statistics
import subprocess
import tempfile
import unittest
from collections import Counter
from pathlib import Path

from scenario import OUT, ROOT, run_lab

MODEL = ROOT / "tests/lab/model"
ROUNDS = 1_000_000  # As in known.c.
CHAIN_BYTES = 8 << 20
PAGE_BYTES = 4096
LINE_BYTES = 64
THIS_CCX, DRAM = 1, 3  # DataSrc
MODIFIED = 0  # CacheHitSt


def output(*argv):
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True,
                          errors="replace").stdout


def decoded(text):
    """One sample of `perf script -D`: its registers and its decimal fields, by perf's names."""
    fields = {name: int(value) for name, value in re.findall(r"\b([A-Z]\w+) +(\d+)", text)}
    registers = re.findall(r"^(Ibs\w+):\s+([0-9a-f]{16})$", text, re.MULTILINE)
    return fields | {name: int(value, 16) for name, value in registers}


class Boot:
    """Boots one processor, and runs the steps of model/record that the mixed-in checks need."""

    processor = None
    kernel = "6.1"
    caps = None
    steps = ()

    @classmethod
    def setUpClass(cls):
        cls.out = OUT / f"model-{cls.processor}"
        with tempfile.TemporaryDirectory() as folder:
            known = Path(folder) / "known"
            output("cc", "-D_GNU_SOURCE", "-O1", "-static", "-pthread", "-o", known,
                   MODEL / "known.c")
            symbols = map(str.split, output("nm", "--defined-only", known).splitlines())
            cls.address = {name: int(address, 16) for address, _, name in symbols}
            for program in (shutil.which("perf"), MODEL / "record"):
                shutil.copy(program, folder)
            run_lab(cls.out, "--no-xen", cls.kernel, "--processor", cls.processor, "--files", folder,
                    "--", "/files/record", *cls.steps, stdout=subprocess.DEVNULL)

    def samples(self, step):
        dump = output("perf", "script", "-D", "-i", self.out / f"{step}.data")
        texts = re.findall(r"^ibs_(?:op|fetch)_ctl:.*?(?=PERF_RECORD_SAMPLE)", dump,
                           re.MULTILINE | re.DOTALL)
        self.assertGreater(len(texts), 100)
        return [decoded(text) for text in texts]

    def top(self, samples, symbol):
        """The samples at a symbol, which must be the commonest instruction address."""
        valid = [sample for sample in samples if not sample["RipInvalid"]]
        counts = Counter(sample["IbsOpRip"] for sample in valid)
        self.assertEqual([ip for ip, _ in counts.most_common(1)], [self.address[symbol]])
        return [sample for sample in valid if sample["IbsOpRip"] == self.address[symbol]]

    def test_linux_finds_the_units(self):
        units = {unit for unit in (self.out / "units").read_text().split() if "ibs" in unit}
        self.assertEqual(units, {unit for unit, bit in (("ibs_fetch", 2), ("ibs_op", 4))
                                 if self.caps & bit})
        if self.caps:
            self.assertIn(f"AMD IBS detected ({self.caps:#010x})",
                          (self.out / "dmesg.log").read_text())

    def test_linux_has_no_complaint(self):
        self.assertNotRegex((self.out / "dmesg.log").read_text(),
                            "unknown reason|Dazed and confused|unchecked MSR|Call Trace")


class Loads(Boot):
    def test_chasing_load_misses_most(self):
        samples = self.samples("chase")
        loads = self.top([s for s in samples if s["LdOp"] and s["DcMiss"]], "chasing_load")
        for load in loads:
            self.assertIn(load["IbsDCLinAd"] - self.address["chain"],
                          range(0, CHAIN_BYTES, LINE_BYTES))
            self.assertEqual(load["IbsDCPhysAd"] % PAGE_BYTES, load["IbsDCLinAd"] % PAGE_BYTES)
            self.assertEqual((load["StOp"], load["BrnRet"], load["OpMemWidth"]), (0, 0, 8))
        self.assertGreater(statistics.mean(load.get("DataSrc") == DRAM for load in loads), 0.9)
        self.assertGreater(statistics.median(load["DcMissLat"] for load in loads), 200)
        self.assertLess(statistics.mean(sample["RipInvalid"] for sample in samples), 0.02)


class Fetches(Boot):
    def test_sprawling_code_misses_most(self):
        samples = self.samples("sprawl")
        code = range(self.address["sprawl_start"], self.address["sprawl_end"])
        inside = [s for s in samples if s["IbsFetchLinAd"] in code]
        # 300 runs through 16,384 jumps, one fetch each, at a period of 4,096.
        self.assertAlmostEqual(len(inside), 1200, delta=240)
        completed = [sample for sample in inside if sample["Comp"]]
        self.assertLess(len(completed), len(inside))
        for fetch in completed:
            self.assertEqual(fetch["IbsFetchPhysAd"] % PAGE_BYTES,
                             fetch["IbsFetchLinAd"] % PAGE_BYTES)
        if self.processor != "zen3":  # perf hides IcMiss there, for erratum 1238.
            self.assertGreater(statistics.mean(fetch["IcMiss"] for fetch in completed), 0.9)


class Counters(Boot):
    def test_cycles_fall_in_the_slow_loop_with_skid(self):
        ips = output("perf", "script", "-F", "ip", "-i", self.out / "cycles.data").split()
        distances = [int(ip, 16) - self.address["chasing_load"] for ip in ips]
        near = [distance for distance in distances if abs(distance) < 16]
        self.assertGreater(len(near), max(1000, 0.8 * len(ips)))
        self.assertGreater(len(set(near)), 1)

    def test_counts_match_the_program(self):
        rows = re.findall(r"^(\d+),,([\w-]+):u", (self.out / "counts").read_text(), re.MULTILINE)
        per_round = {event: int(count) / ROUNDS for count, event in rows}
        self.assertAlmostEqual(per_round["branches"], 2, delta=0.05)
        self.assertAlmostEqual(per_round["branch-misses"], 0.5, delta=0.05)
        self.assertTrue(5 < per_round["instructions"] < 10, per_round)


class Zen4(Loads, Fetches, Counters, unittest.TestCase):
    processor, caps = "zen4", 0xBFF
    steps = ("chase", "sprawl", "cycles", "counts", "branch", "share", "l3-only", "both")

    def test_linux_names_the_memory_level(self):
        lines = output("perf", "script", "-F", "ip,data_src", "-i", self.out / "chase.data")
        levels = Counter(re.findall(rf"LVL ([^|]*).* {self.address['chasing_load']:x}$", lines,
                                    re.MULTILINE))
        self.assertIn("RAM hit", levels.most_common(1)[0][0])

    def test_random_branch_is_mispredicted_most(self):
        branches = [sample for sample in self.samples("branch") if sample["BrnRet"]]
        missed = self.top([sample for sample in branches if sample["OpBrnMisp"]], "random_branch")
        self.assertEqual({(sample["OpBrnTaken"], sample["IbsBrTarget"]) for sample in missed},
                         {(0, self.address["branch_not_taken"]), (1, self.address["branch_taken"])})

    def test_shared_line_comes_modified_from_the_other_core(self):
        adds = self.top([s for s in self.samples("share") if s["LdOp"] and s["DcLockedOp"]],
                        "sharing_add")
        self.assertEqual({add["IbsDCLinAd"] - self.address["shared_line"] for add in adds}, {0, 8})
        self.assertEqual(len({add["IbsDCPhysAd"] // LINE_BYTES for add in adds}), 1)
        sources = [(add.get("DataSrc"), add.get("CacheHitSt")) for add in adds if add["DcMiss"]]
        self.assertGreater(sources.count((THIS_CCX, MODIFIED)), len(adds) / 2)

    def test_l3_filter_keeps_only_dram(self):
        samples = self.samples("l3-only")
        self.top(samples, "chasing_load")
        self.assertEqual({sample["DataSrc"] for sample in samples if sample["LdOp"]}, {DRAM})

    def test_both_units_share_the_interrupt(self):
        samples = self.samples("both")
        self.top([sample for sample in samples if "IbsOpRip" in sample], "chasing_load")
        self.assertGreater(sum("IbsFetchLinAd" in sample for sample in samples), 100)


class Zen2(Loads, Fetches, Counters, unittest.TestCase):
    processor, caps, steps = "zen2", 0x3FF, ("chase", "sprawl", "cycles", "counts")


class Zen3(Loads, Fetches, unittest.TestCase):
    processor, caps, steps = "zen3", 0x3FF, ("chase", "sprawl")


class Zen5(Loads, Fetches, unittest.TestCase):
    processor, kernel, caps, steps = "zen5", "6.12", 0x81BFF, ("chase", "sprawl")


class Zen6(Loads, Fetches, unittest.TestCase):
    processor, kernel, caps, steps = "zen6", "6.12", 0x9FBFF, ("chase", "sprawl")


class Family15(Fetches, unittest.TestCase):
    """No raw op samples: with both IbsBrTarget and IbsOpData4, they overrun Linux's buffer."""

    processor, caps, steps = "fam15", 0x7FF, ("chase-ips", "sprawl")

    def test_chasing_load_takes_most_cycles(self):
        ips = output("perf", "script", "-F", "ip", "-i", self.out / "chase-ips.data").split()
        self.assertEqual(int(statistics.mode(ips), 16), self.address["chasing_load"])


class NoFetch(Loads, unittest.TestCase):
    processor, kernel, caps, steps = "nofetch", "6.12", 0x3FD, ("chase",)

    def test_linux_finds_the_units(self):
        """These kernels offer ibs_fetch whatever CPUID says."""
        self.assertIn("AMD IBS detected (0x000003fd)", (self.out / "dmesg.log").read_text())


class IbsOff(Boot, unittest.TestCase):
    processor, caps = "ibs-off", 0
