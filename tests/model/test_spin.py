# SPDX-License-Identifier: GPL-2.0-or-later
"""Checks each model exhaustively with spin, and checks that each seeded fault is found."""

import re
import subprocess
import tempfile
import unittest
from pathlib import Path

MODELS = Path(__file__).resolve().parent


class ModelChecks:
    model = None

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.folder = folder.name
        subprocess.run(["spin", "-a", MODELS / cls.model], cwd=cls.folder, check=True)
        # Partial order reduction is not sound with `provided`, which nests the interrupts.
        subprocess.run(["gcc", "-O1", "-w", "-DSAFETY", "-DNOREDUCE", "-o", "pan", "pan.c"],
                       cwd=cls.folder, check=True)

    def verify(self, fault):
        return subprocess.run(["./pan", "-m100000", "-w22"], cwd=self.folder, text=True,
                              env={"FAULT": fault}, stdout=subprocess.PIPE, check=True).stdout

    def test_every_order_of_events_is_safe(self):
        output = self.verify("0")
        self.assertIn("errors: 0", output)
        self.assertNotRegex(output, "too small|not completed|out of memory")

    def test_seeded_faults_are_found(self):
        faults = re.findall(r"^#define FAULT_(\w+) +(\d+)", (MODELS / self.model).read_text(), re.M)
        self.assertTrue(faults)
        for name, number in faults:
            with self.subTest(name):
                self.assertIn("pan:1: assertion violated", self.verify(number))


class Ring(ModelChecks, unittest.TestCase):
    model = "ring.pml"


class Stop(ModelChecks, unittest.TestCase):
    model = "stop.pml"
