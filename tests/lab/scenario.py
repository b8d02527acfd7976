# SPDX-License-Identifier: GPL-2.0-or-later
"""A test class that boots the lab once, and reads what its scenario left in /out."""

import json
import os
import re
import shlex
import subprocess
import unittest
from pathlib import Path

from xenlab.variant import Variant

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")
UNKNOWN = "[unknown]"

# Every run of the lab gets these. Tests skip, with a reason, what cannot apply to the variant.
LAB_OPTIONS = shlex.split(os.environ.get("LAB_OPTIONS", ""))
VARIANT = Variant.among(LAB_OPTIONS)
XEN, DEBUG_XEN, BUILT_IN = VARIANT.xen, VARIANT.debug_xen, VARIANT.built_in
FILES = VARIANT.build_folder(BUILD) / "lab-files"
OUT = BUILD / "-".join(["lab-out", *re.findall(r"[\w.]+", " ".join(LAB_OPTIONS))])
needs_live_patch = unittest.skipIf(BUILT_IN, "the sampler is built in, and is no live patch")


def run_lab(out, *arguments, **options):
    """Boots the lab once. The folder `out` then holds its /out, and nothing older."""
    subprocess.run(["rm", "-rf", out], check=True)
    return subprocess.run([ROOT / "tests/lab/run", *LAB_OPTIONS, "--out", out, *arguments],
                          **{"check": True} | options)


def mark(sample):
    """The guest's tag and the thread id in the address of a `marked` task, or None."""
    ip = int(sample["ip"], 16)
    return (ip >> 40, ip >> 12 & 0xFFFFFFF) if 0 < ip >> 40 < 16 else None


class Scenario(unittest.TestCase):
    guests = ()
    lab_options = ()
    command = ()

    @classmethod
    def setUpClass(cls):
        if "--efi" in cls.lab_options and VARIANT.own_build:
            raise unittest.SkipTest("the lab's own builds of Xen have no xen.efi")
        cls.out = OUT / cls.__name__
        guests = [word for guest in cls.guests for word in ("--guest", guest)]
        run_lab(cls.out, "--files", FILES, *cls.lab_options, *guests, "--", *cls.command)

    @classmethod
    def text(cls, name):
        return (cls.out / name).read_text(errors="replace")

    @classmethod
    def domprof(cls, command, recording, *options):
        """Reads a recording on this machine, which is not the one that made it."""
        return subprocess.run([BUILD / "domprof", *command.split(), "-i",
                               cls.out / f"{recording}.data", *options],
                              check=True, capture_output=True, text=True)

    @classmethod
    def report(cls, recording, keys, *options, command="report"):
        return json.loads(
            cls.domprof(command, recording, "-s", keys, "--format", "json", *options).stdout)

    @classmethod
    def rows(cls, recording, key, *options, metric="percent"):
        return {row[key]: row[metric] for row in cls.report(recording, key, *options)["rows"]}

    @classmethod
    def samples(cls, recording, *options):
        lines = cls.domprof("script", recording, "--format", "json", *options).stdout.splitlines()
        return [json.loads(line) for line in lines]

    @staticmethod
    def show(figure):
        print(f"\n    {figure} ", end="", flush=True)

    def assert_no_live_patch(self, name):
        self.assertNotIn("domprof", self.text(name))
        self.assertLessEqual(len(self.text(name).splitlines()), 2)

    def assert_whole(self, recording, *options):
        """No warning from the reader, and every sample accounted for on every CPU."""
        self.assertEqual(self.domprof("report", recording).stderr, "")
        report = self.report(recording, "cpu", *options)
        self.assertGreater(report["taken"], 0)
        for cpu in report["cpus"]:
            self.assertEqual(cpu["taken"], cpu["delivered"] + cpu["lost"] + cpu["skipped"], cpu)
        return report

    def assert_refused(self, step, status, *phrases):
        """One message, which holds the cause and the way out."""
        self.assertEqual(int(self.text(f"{step}.status")), status)
        (message,) = self.text(f"{step}.err").splitlines()
        for phrase in phrases:
            self.assertIn(phrase, message)

    def assert_truthful(self, samples, least):
        """Samples at a marked address belong to the guest and the thread that it names."""
        marked = [sample for sample in samples if mark(sample)]
        unknown = 0
        for sample in marked:
            tag, tid = mark(sample)
            self.assertEqual(sample["mode"], "user", sample)
            self.assertTrue(sample["domain"].endswith(str(tag)), sample)
            if sample["tid"] == UNKNOWN:
                unknown += 1
                continue
            self.assertEqual(sample["tid"], tid, sample)
            self.assertIn(sample["comm"], ("long", "brief", "thread"), sample)
            # A process's second thread comes after its first.
            self.assertTrue(sample["pid"] == tid or
                            sample["comm"] == "thread" and sample["pid"] < tid, sample)
        self.show(f"{len(marked)} marked samples, none misattributed, {unknown} without a task")
        self.assertGreaterEqual(len(marked), least)
        return unknown / len(marked)
