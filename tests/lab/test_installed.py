# SPDX-License-Identifier: GPL-2.0-or-later
"""The README's main job, in a dom0 that has only what a user would have installed."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import scenario
from xenlab import hypervisor, suite

STEPS = ("doctor", "top", "record", "report", "by-mode", "record-g", "children", "export", "diff",
         "record-ibs", "ibs")


def run(*argv, cwd):
    """As from a user's shell, with none of the settings of the make that runs the tests."""
    ours = {"BUILD", "DOMPROF", "MAKEFLAGS", "MAKELEVEL", "MFLAGS", "WERROR"}
    variables = {name: value for name, value in os.environ.items() if name not in ours}
    subprocess.run(argv, cwd=cwd, env=variables, stdout=subprocess.DEVNULL, check=True)


class MainJob:
    guests = ["name=one1,type=pv,run=/files/marked 1 long"]

    @classmethod
    def setUpClass(cls):
        if scenario.BUILT_IN or scenario.DEBUG_XEN:
            raise unittest.SkipTest("the installed payload is for Debian's own build of Xen")
        with tempfile.TemporaryDirectory(prefix="domprof-install-") as folder:
            paths = cls.install(Path(folder), hypervisor.image(scenario.VARIANT))
            cls.lab_options = [word for path in paths for word in ("--install", path)]
            super().setUpClass()

    def test_nothing_else_is_installed(self):
        self.assertEqual(self.text("program"), f"{self.program}\n")
        self.assertEqual({os.path.dirname(path) for path in self.text("payloads").split()},
                         {self.payloads})

    def test_each_step_succeeds(self):
        for step in STEPS:
            self.assertEqual(int(self.text(f"{step}.status")), 0, self.text(f"{step}.err"))
        self.assert_no_live_patch("job.livepatches")

    def test_the_reports_name_the_guest_and_its_task(self):
        self.assertIn("This host can record", self.text("doctor.out"))
        self.assertRegex(self.text("report.out"), r"(?m)^ *[\d.]+% +\d+ +one1 +long +user ")
        self.assertRegex(self.text("by-mode.out"), r"(?m)^ *[\d.]+% +\d+ +user +one1$")
        for step in "children", "diff", "ibs":
            self.assertRegex(self.text(f"{step}.out"), r" one1 +long ")
        self.assertIn("one1", self.text("top.out"))
        self.assertRegex(self.text("profile.html"), r"(?is)^<!doctype html>.*</html>\s*$")

    def test_stacks_go_through_xen(self):
        self.assert_whole("stacks")
        depths = [sum(frame["dso"] == "[xen]" for frame in sample.get("stack", []))
                  for sample in self.samples("stacks")]
        self.assertGreater(max(depths), 1)


class Packages(MainJob, scenario.Scenario):
    command = ["/files/installed", "service"]
    program, payloads = "/usr/bin/domprof", "/usr/lib/domprof/payloads"

    @classmethod
    def install(cls, _folder, xen):
        if not scenario.VARIANT.native:
            raise unittest.SkipTest("the packages are built for this machine's release of Debian")
        run("make", "deb", f"BUILD={scenario.BUILD}", f"XEN_IMAGES={xen.gz.parent}",
            cwd=scenario.ROOT)
        return [next(scenario.BUILD.glob(f"deb/{name}_*.deb")) for name in ("domprof", "domprof-agent")]

    def test_the_services_command_records_until_it_is_stopped(self):
        self.assertEqual(int(self.text("condition.status")), 0)
        self.assertEqual(int(self.text("service.status")), 0, self.text("service.err"))
        self.assert_no_live_patch("service.livepatches")
        first = min((self.out / "recordings").glob("domprof.data.*Z"))
        result = subprocess.run([scenario.BUILD / "domprof", "report", "-s", "domain", "--format",
                                 "json", "-i", first], check=True, capture_output=True, text=True)
        self.assertEqual(result.stderr, "")
        self.assertIn("one1", [row["domain"] for row in json.loads(result.stdout)["rows"]])


class Clone(MainJob, scenario.Scenario):
    command = ["/files/installed"]
    program, payloads = "/usr/local/bin/domprof", "/var/lib/domprof/payloads"

    @classmethod
    def install(cls, folder, xen):
        if not (scenario.ROOT / ".git").exists():
            raise unittest.SkipTest("this is no git checkout, so there is nothing to clone")
        clone, root = folder / "domprof", folder / "root"
        run("git", "clone", "--quiet", "--depth=1", scenario.ROOT.as_uri(), clone, cwd=folder)
        # -O1 is quicker to compile. dom0 has no compiler, so the builder runs here.
        for argv in (["make", f"-j{os.cpu_count()}", "CFLAGS=-O1", "install", f"DESTDIR={root}"],
                     [root / "usr/local/bin/domprof-build-payload", "--all", "--xen", xen.gz.parent,
                      "-o", f"{root}{cls.payloads}"]):
            run(*suite.command(scenario.VARIANT.codename, *argv), cwd=clone)
        return [root]
