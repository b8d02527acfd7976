# SPDX-License-Identifier: GPL-2.0-or-later
"""A test class that boots the lab once, and reads what its scenario left in /out."""

import json
import os
import subprocess
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")
UNKNOWN = "[unknown]"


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
        cls.out = BUILD / "lab-out" / cls.__name__
        subprocess.run(["rm", "-rf", cls.out], check=True)
        guests = [word for guest in cls.guests for word in ("--guest", guest)]
        subprocess.run([ROOT / "tests/lab/run", "--files", BUILD / "lab-files", "--out", cls.out,
                        *cls.lab_options, *guests, "--", *cls.command], check=True)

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
