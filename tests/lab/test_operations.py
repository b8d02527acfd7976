# SPDX-License-Identifier: GPL-2.0-or-later
"""What operators do, and what goes wrong for them."""

import os
import subprocess
import unittest

import scenario
from scenario import UNKNOWN, needs_live_patch


class Operations(scenario.Scenario):
    guests = ["name=busy,type=pv,run=/files/three-tasks"]
    command = ["/files/operations"]

    def test_doctor_finds_the_host_ready(self):
        self.assertEqual(int(self.text("doctor.status")), 0)
        self.assertIn("can record", self.text("doctor.out"))

    def test_ctrl_c_ends_with_a_whole_recording(self):
        self.assertEqual(int(self.text("interrupted.status")), 0)
        self.assert_whole("interrupted")
        self.assert_no_live_patch("interrupted.livepatches")
        self.assertEqual((self.out / "interrupted.data").stat().st_mode & 0o777, 0o600)

    def test_a_stalled_reader_has_its_losses_counted(self):
        report = self.assert_whole("stalled")
        self.show(report["cpus"])
        for cpu in report["cpus"]:
            self.assertGreater(cpu["lost"], 1000)
        self.assertRegex(self.domprof("report", "stalled").stdout.replace(",", ""),
                         rf"\b{report['lost']} lost")
        self.assertIn(f"{report['lost']} lost", self.text("stalled.err"))

    def test_a_killed_agent_leaves_a_readable_file(self):
        self.assertEqual(len(self.domprof("report", "killed").stderr.splitlines()), 1)
        self.assertIn("one", self.rows("killed", "comm"))
        self.assertIn("left its sampler", self.text("doctor-after-kill.out"))
        self.assertEqual(int(self.text("after-kill.status")), 0)

    def test_only_the_chosen_domains_and_cpus_are_recorded(self):
        report = self.assert_whole("after-kill")
        self.assertEqual([cpu["cpu"] for cpu in report["cpus"] if cpu["taken"]], [1])
        self.assertEqual(set(self.rows("after-kill", "domain")), {"busy"})
        self.assertEqual(set(self.rows("after-kill", "cpu")), {1})

    @needs_live_patch
    def test_a_revert_under_the_agent_loses_no_count(self):
        self.assert_whole("reverted")

    @needs_live_patch
    def test_other_live_patches_come_and_go(self):
        for recording in "covered", "still-covered", "replaced":
            self.assert_whole(recording)
        self.assertIn("stopped, but Xen cannot remove it", self.text("covered.err"))
        self.assertIn("was removed from Xen", self.text("replaced.err"))

    def test_a_full_disk_keeps_what_was_recorded(self):
        self.assertEqual(int(self.text("full-disk.status")), 1)
        self.assertEqual(self.text("full-disk.err").count("No space left"), 1)
        self.assertIn("one", self.rows("full-disk", "comm"))

    def test_a_failed_command_keeps_the_recording(self):
        self.assertEqual(int(self.text("failed-command.status")), 1)
        self.assertIn("status 3", self.text("failed-command.err"))
        self.assert_whole("failed-command")

    def test_each_refusal_names_its_cause_and_the_way_out(self):
        self.assert_refused("second", 1, "another `domprof record`", "kill -INT")
        self.assert_refused("unknown-domain", 1, "'nosuch'", "busy")
        self.assert_refused("unknown-cpu", 2, "'7'", "0-1")
        self.assert_refused("unwritable", 1, "/nowhere/x.data")
        self.assert_refused("not-root", 1, "root", "sudo")
        for step in "second", "unknown-domain", "unknown-cpu":
            self.assertFalse((self.out / f"{step}.data").exists())

    @needs_live_patch
    def test_a_missing_or_foreign_payload_is_refused(self):
        self.assert_refused("no-payload", 1, "no sampler has been built", "domprof-build-payload")
        self.assert_refused("other-build", 1, "another build of Xen", "domprof-build-payload")
        self.assert_refused("doctor-no-payload", 1, "cannot record")
        self.assertIn("domprof-build-payload", self.text("doctor-no-payload.out"))

    def test_an_unreadable_guest_keeps_its_domain_mode_and_address(self):
        self.assertEqual(int(self.text("stranger.status")), 0)
        self.assertEqual(self.text("stranger.err").count("the tasks of stranger"), 1)
        top = self.report("stranger", "vcpu,mode,comm,ip", "--domain", "stranger")["rows"][0]
        self.assertEqual((top["vcpu"], top["mode"], top["comm"], int(top["ip"], 16)),
                         (0, "kernel", UNKNOWN, 0x201000))

    def test_a_guest_in_real_mode_is_in_its_kernel(self):
        top = self.report("stranger", "mode,ip", "--domain", "real-mode")["rows"][0]
        self.assertEqual((top["mode"], int(top["ip"], 16)), ("kernel", 0x8020))
        self.assertNotIn("user", self.rows("stranger", "mode", "--domain", "real-mode"))

    def test_xen_is_left_as_it_was(self):
        self.assert_no_live_patch("livepatches")


@unittest.skipIf(os.path.exists("/sys/hypervisor/type"), "this machine has a hypervisor interface")
class WithoutXen(unittest.TestCase):
    def run_domprof(self, *arguments):
        return subprocess.run([scenario.BUILD / "domprof", *arguments], capture_output=True,
                              text=True, check=False)

    def test_it_says_so(self):
        for command in "doctor", "record":
            result = self.run_domprof(command)
            self.assertEqual(result.returncode, 1)
            self.assertRegex(result.stderr, r"\Adomprof: .*does not run on Xen.*dom0.*\n\Z")

    def test_bad_options_are_usage_errors(self):
        for options in ("-F 0", "-F 1e3", "-F 99999", "-F 10 -c 1000000", "-c 5", "-m 0", "-m 99999",
                        "--max-cost 0", "--max-cost 51", "--always-on", "--keep-age 1d", "--duration -1", "--duration nan", "--duration 5x", "-e nosuch", "--nosuch"):
            result = self.run_domprof("record", *options.split())
            self.assertEqual((result.returncode, len(result.stderr.splitlines())), (2, 1), options)
